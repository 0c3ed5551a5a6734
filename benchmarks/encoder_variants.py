"""The thesis's three variants at one budget, beside `linear`, on the test split of `greek_articles`.

python -m benchmarks.encoder_variants [MODEL]...
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.encoder_accuracy import GREEK_ARTICLES
from pipelines.classification.classifier import Classifier
from pipelines.corpora import read_corpus
from pipelines.metrics.ranking import r_precision
from pipelines.recipes import load_recipe
from pipelines.training.train import train_bundle

BUDGET = {"layers": "3", "max_tokens": "32", "max_windows": "1", "epochs": "1", "batch_size": "32"}
MODELS = ["vanilla", "fine-tuned", "label-augmented", "linear"]


def accuracy(model, rows, test):
    with tempfile.TemporaryDirectory() as folder:
        recipe = (
            load_recipe(model) if model == "linear" else load_recipe("encoder", BUDGET | {"variant": model})
        )
        bundle = train_bundle(recipe, rows, Path(folder, model))
        return r_precision(bundle.manifest.taxonomy, Classifier(bundle).rank(test), test)


def main():
    rows = read_corpus([GREEK_ARTICLES])
    test = [row for row in rows if row.split == "test"]
    for model in sys.argv[1:] or MODELS:
        start = time.process_time()
        scores = accuracy(model, rows, test)
        print(f"{model:<16}{scores}, {time.process_time() - start:.0f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
