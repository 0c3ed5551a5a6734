"""An encoder bundle on this device's tuned path and on the plain model, beside `linear` on the same rows.

python -m benchmarks.encoder_accuracy [BUNDLE]

Without a bundle it measures `linear` alone.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.metrics.labels import by_frequency
from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.encoder.layout import Layout, network_folder
from lexstream.pipelines.models.encoder.runtimes.plain import PlainRuntime
from lexstream.pipelines.models.hardware import best_device
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from tests.support.environment import SHARED

GREEK_ARTICLES = SHARED / "data/corpora/greek_articles.jsonl.gz"


def use_plain_model(bundle):
    bundle.predictor.runtimes = [
        PlainRuntime(network_folder(bundle.folder, number), spec, best_device())
        for number, spec in enumerate(Layout.read(bundle.folder).towers)
    ]


def measure(name, bundle, rows, split):
    """Prints the bundle's figures and returns its scores."""
    taxonomy, test = bundle.manifest.taxonomy, [row for row in rows if row.split == split]
    scores = Classifier(bundle).rank(test)
    print(f"{name}: {r_precision(taxonomy, scores, test)}", flush=True)
    for group in by_frequency(taxonomy, scores, test, (row for row in rows if row.split == "train")):
        print(f"  level {group.level}, {group.group}: {group.r_precision:.1f} of {group.occurrences}")
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundle", type=Path, nargs="?")
    parser.add_argument("--corpus", type=Path, default=GREEK_ARTICLES)
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    rows, split = read_corpus([arguments.corpus]), arguments.split
    with tempfile.TemporaryDirectory() as folder:
        measure("linear", train_bundle(load_recipe("linear"), rows, Path(folder, "linear")), rows, split)
    if arguments.bundle:
        bundle = Bundle.open(arguments.bundle)
        tuned = measure(type(bundle.predictor.runtimes[0]).__name__, bundle, rows, split)
        use_plain_model(bundle)
        plain, levels = measure("Plain model", bundle, rows, split), bundle.manifest.taxonomy.levels
        same = [np.mean(tuned[:, at].argmax(axis=1) == plain[:, at].argmax(axis=1)) for at in levels]
        print("Same top label:", ", ".join(f"{share:.1%}" for share in same))


if __name__ == "__main__":
    main()
