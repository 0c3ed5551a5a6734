"""The thesis's three variants at one budget and over several seeds, beside `linear` on the same rows.

    python -m benchmarks.encoder_variants [--laws N] [--seeds N] [--set KEY=VALUE]...

The rows are those of a few laws of `greek_articles`. The heads start from the labels' frequencies, as in the
thesis: heads that are fitted beforehand would do most of the work, and make the variants tie.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

from benchmarks.bilstm_questions import cell
from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from tests.support.environment import shared

BUDGET = {"layers": "3", "max_tokens": "32", "max_windows": "1", "epochs": "4", "fit_heads": "false"}
VARIANTS = ["fine-tuned", "label-augmented", "vanilla"]


def accuracy(recipe, rows):
    test = [row for row in rows if row.split == "test"]
    with tempfile.TemporaryDirectory() as folder:
        bundle = train_bundle(recipe, rows, Path(folder, "model"))
        return r_precision(bundle.manifest.taxonomy, Classifier(bundle).rank(test), test)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--laws", type=int, default=9)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    rows = read_corpus([shared("data/corpora/greek_articles.jsonl.gz")])
    laws = random.Random(0).sample(sorted({row.labels[0][0] for row in rows}), options.laws)
    rows = [row for row in rows if row.labels[0][0] in laws]
    print({split: sum(row.split == split for row in rows) for split in ("train", "validation", "test")})
    print("| linear |", " | ".join(map(str, accuracy(load_recipe("linear"), rows))), "|", flush=True)
    for variant in VARIANTS:
        keys = BUDGET | dict(pair.split("=", 1) for pair in options.set) | {"variant": variant}
        start, seeds = time.process_time(), map(str, range(options.seeds))
        runs = [accuracy(load_recipe("encoder", keys | {"seed": seed}), rows) for seed in seeds]
        cells = [
            *map(cell, zip(*runs, strict=True)),
            f"{(time.process_time() - start) / options.seeds:.0f} s",
        ]
        print(f"| {variant} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
