"""An encoder bundle's accuracy on a test split: on this device's tuned path, and on the plain model."""

import argparse
from pathlib import Path

import numpy as np

from pipelines.classification.classifier import Classifier
from pipelines.corpora import read_corpus
from pipelines.metrics.hierarchy import by_frequency
from pipelines.metrics.ranking import r_precision
from pipelines.models.bundle import Bundle
from pipelines.models.encoder.layout import Layout, network_folder
from pipelines.models.encoder.runtimes.plain import PlainRuntime
from pipelines.models.hardware import best_device
from tests.support.environment import SHARED

GREEK_ARTICLES = SHARED / "data/corpora/greek_articles.jsonl.gz"


def use_plain_model(bundle):
    bundle.predictor.runtimes = [
        PlainRuntime(network_folder(bundle.folder, number), spec, best_device())
        for number, spec in enumerate(Layout.read(bundle.folder).towers)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--corpus", type=Path, default=GREEK_ARTICLES)
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    bundle, rows = Bundle.open(arguments.bundle), read_corpus([arguments.corpus])
    taxonomy, test = bundle.manifest.taxonomy, [row for row in rows if row.split == arguments.split]

    tuned = Classifier(bundle).rank(test)
    print(f"{type(bundle.predictor.runtimes[0]).__name__}: {r_precision(taxonomy, tuned, test)}", flush=True)
    for group in by_frequency(taxonomy, tuned, test, (row for row in rows if row.split == "train")):
        print(f"  level {group.level}, {group.group}: {group.r_precision:.1f} of {group.occurrences}")
    use_plain_model(bundle)
    plain = Classifier(bundle).rank(test)
    print(f"Plain model: {r_precision(taxonomy, plain, test)}")
    same = [np.mean(tuned[:, at].argmax(axis=1) == plain[:, at].argmax(axis=1)) for at in taxonomy.levels]
    print("Same top label:", ", ".join(f"{share:.1%}" for share in same))


if __name__ == "__main__":
    main()
