"""How often the gate passes a candidate that is 3 points worse, or better: python -m benchmarks.gate

Two linear models are trained on less and on more of `eu_titles`. The rest of its training and validation rows
are weighted so that one leads by exactly 3 points, and the whole gate judges seeded draws of them.
"""

import random
import tempfile
import time
from pathlib import Path
from statistics import fmean
from unittest import mock

import numpy as np
from scipy.optimize import brentq

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.gate import judge
from lexstream.pipelines.training.train import train_bundle
from tests.support.starter import rows_of

LEAD = 3  # points
TRAINED_ON = (2400, 3200)  # rows
TRIALS = {10: 400, 30: 400, 100: 200, 300: 100, 1000: 200}


def weights_for_lead(differences):
    def tilted(slope):
        weights = np.exp(slope * differences)
        return weights / weights.sum()

    return tilted(brentq(lambda slope: tilted(slope) @ differences - LEAD, -0.1, 0.1))


def passes(current, candidate, rows):
    """By the gate, and by only comparing the two means."""
    verdict = judge(current, candidate, rows, [])
    return verdict.promote, verdict.candidate.overall >= verdict.current.overall


def main(folder):
    shuffled = rows_of("eu_titles", split="train")
    random.Random(0).shuffle(shuffled)
    worse, better = (
        train_bundle(load_recipe("linear", {}), shuffled[:n], folder / str(n)) for n in TRAINED_ON
    )
    rows = shuffled[max(TRAINED_ON) :] + rows_of("eu_titles", split="validation")
    seen = {*worse.manifest.trained_texts, *better.manifest.trained_texts}
    rows = [row for row in rows if row.text_digest not in seen]  # as the gate leaves them out
    scores = {each.folder: Classifier(each).rank(rows) for each in (worse, better)}
    marks = [
        [
            fmean(r_precision(each.manifest.taxonomy, own[None], [row]))
            for row, own in zip(rows, scores[each.folder], strict=True)
        ]
        for each in (worse, better)
    ]
    differences = np.subtract(marks[1], marks[0])
    print(
        f"{len(rows)} rows; lead before weighting {differences.mean():.1f}, deviation {differences.std():.1f}"
    )
    weights, draws = weights_for_lead(differences), np.random.default_rng(0)

    def known_scores(classifier, drawn):
        return scores[classifier.bundle.folder][[int(row.id.split("/")[0]) for row in drawn]]

    print("| Documents | Trials | Worse passes | by the means | Better passes | by the means |")
    print("|---|---|---|---|---|---|")
    with mock.patch.object(Classifier, "rank", known_scores):
        for size, trials in TRIALS.items():
            outcomes = []
            for numbers in draws.choice(len(rows), (trials, size), p=weights):
                drawn = [rows[n].model_copy(update={"id": f"{n}/{place}"}) for place, n in enumerate(numbers)]
                outcomes.append([*passes(better, worse, drawn), *passes(worse, better, drawn)])
            shares = " | ".join(f"{share:.1%}" for share in np.mean(outcomes, axis=0))
            print(f"| {size} | {trials} | {shares} |", flush=True)
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
