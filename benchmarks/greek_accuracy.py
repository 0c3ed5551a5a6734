"""How often the first volume and the first chapter of `greek-topics` are accepted.

    python -m benchmarks.greek_accuracy [BUNDLE] [--validation]

The acts are model-labelled. A guess is accepted if it is their best label, or one of up to two others that
they also allow. The validation acts also fitted the blend's weights, so their figures are higher.
"""

import argparse
from pathlib import Path

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.models.blend.recipe import member_folder
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from tests.support.greek_acts import accepted_shares, held_out_acts, validation_acts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundle", nargs="?", type=Path, default=BUILT_IN / "greek-topics")
    parser.add_argument("--validation", action="store_true", help="for choosing settings")
    options = parser.parse_args()
    acts = validation_acts() if options.validation else held_out_acts()
    blend = Bundle.open(options.bundle)
    count = len(getattr(blend.recipe, "members", []))
    members = [Bundle.open(blend.folder / member_folder(number)) for number in range(count)]
    weights = [each["weights"] for each in blend.manifest.metrics.get("members", [])]
    print(f"| {len(acts)} acts | Volume | Chapter | Weight by level |\n|---|---|---|---|")
    for bundle, weight in zip([*members, blend], [*weights, []], strict=True):
        volume, chapter = accepted_shares(Classifier(bundle), acts)
        by_level = " / ".join(f"{share:.2f}" for share in weight)
        print(f"| {bundle.manifest.name} | {volume:.1f} | {chapter:.1f} | {by_level} |")


if __name__ == "__main__":
    main()
