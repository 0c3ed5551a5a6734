"""What a built-in blend loses by asking its network less often: python -m benchmarks.cascade [MODEL]

Each line is for one value of the recipe's `cascade`, with the doubt that this share of the validation rows
reach. A cell has R-precision, as the mean of the first three levels, and the share that the network saw.
"""

import argparse
from statistics import fmean

import numpy as np

from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.models.blend.serving import doubts, mixed
from lexstream.pipelines.models.blend.training import least_doubt
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.training.greek_topics import code_tree, labelled_acts
from lexstream.pipelines.training.starter import CODED
from tests.support.environment import SHARED
from tests.support.starter import rows_of

SHARES = (1, 0.8, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)


def validation_sets(model):
    if model == "eu-directory":
        return {name: rows_of(name, "validation") for name in CODED}
    acts = labelled_acts(SHARED / "data", code_tree(SHARED / "data"))
    return {"greek_acts_unlabelled": [row for row in acts if row.split == "validation"]}


def log_odds_of_all(bundle, rows):
    bundle.decoder.mixture.least_doubt = 0
    return bundle.decoder.ask([bundle.preparer.prepare(row.full_text, row.language) for row in rows])[0]


def outcome(bundle, rows, log_odds, doubt):
    is_asked, log_odds = doubts(log_odds[0]) >= doubt, log_odds.copy()
    log_odds[1:, ~is_asked] = np.nan
    contexts = [bundle.calibrator.context(len(row.full_text), row.language) for row in rows]
    scores = bundle.calibrator.probabilities(mixed(log_odds, bundle.decoder.weights), contexts)
    return fmean(r_precision(bundle.manifest.taxonomy, scores, rows)[:3]), is_asked.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="eu-directory", choices=["eu-directory", "greek-topics"])
    model = parser.parse_args().model
    bundle, sets = Bundle.open(BUILT_IN / model), validation_sets(model)
    log_odds = {name: log_odds_of_all(bundle, rows) for name, rows in sets.items()}
    of_first = np.concatenate([own[0] for name, own in log_odds.items() if name != "eu_summaries"])
    print(f"| `cascade` | Doubt | {' | '.join(sets)} | Mean |\n|---|---|{'---|' * (len(sets) + 1)}")
    for share in SHARES:
        doubt = least_doubt(of_first, share)
        found = [outcome(bundle, rows, log_odds[name], doubt) for name, rows in sets.items()]
        cells = " | ".join(f"{precision:.2f} ({asked:.0%})" for precision, asked in found)
        print(f"| {share} | {doubt:.4f} | {cells} | {fmean(precision for precision, _ in found):.2f} |")


if __name__ == "__main__":
    main()
