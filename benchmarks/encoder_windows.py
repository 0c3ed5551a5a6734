"""Whether an encoder gains from reading only the passages that `linear` finds most telling.

    python -m benchmarks.encoder_windows [--keep DIR]

On `eu_summaries`, beside the same encoder with its usual windows. DIR may be that of `blend_accuracy`.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.blend_accuracy import figures, rows_in, trained
from lexstream.pipelines.metrics.ranking import paired_gain

CORPUS = "eu_summaries"
PASSAGES = 3  # beside the opening one, which holds the title


def telling(row, linear):
    """No label of the row is looked at: the passages are those that support `linear`'s own first choice."""
    text = row.full_text
    features = linear.preparer.prepare(text, row.language)
    (prediction,) = linear.predictor.predict([features])
    support = prediction.support(int(prediction.scores.argmax()))
    best = [number for number in (-support).argsort() if number][:PASSAGES]
    kept = [text[start:end] for start, end in features.passages[[0, *best]]]
    return row.model_copy(update={"title": None, "text": "\n".join(kept)})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--keep", type=Path, metavar="DIR")
    options = parser.parse_args()
    rows = rows_in(CORPUS)
    with tempfile.TemporaryDirectory() as scratch:
        ((folder := options.keep or Path(scratch)) / "telling").mkdir(parents=True, exist_ok=True)
        linear = trained("linear", CORPUS, rows, folder)
        cut = [telling(row, linear) for row in rows]
        (usual_levels, usual), (levels, own) = (
            figures(trained("encoder", CORPUS, each, where), [row for row in each if row.split == "test"])
            for each, where in ((rows, folder), (cut, folder / "telling"))
        )
    gain = paired_gain([a - b for a, b in zip(own, usual, strict=True)])
    print(f"Usual windows: {usual_levels}. Telling passages: {levels}.")
    print(f"The gain is {gain.points:+.1f} ({gain.at_least:+.1f} to {gain.at_most:+.1f}).")


if __name__ == "__main__":
    main()
