"""Real neural models, briefly trained on English summaries by the installed command."""

import subprocess
from collections import Counter

import numpy as np

from pipelines.classification.classifier import Classifier
from pipelines.corpora import read_corpus
from pipelines.metrics.ranking import r_precision
from tests.support.environment import LEXSTREAM, shared

CORPUS = "data/corpora/eu_summaries.jsonl.gz"  # under ../shared
SETTINGS = {
    "bilstm": {
        "dimension": 32,
        "embedding_epochs": 2,
        "hidden": 16,
        "clusters": "2,3",
        "learning_rate": 0.02,
        "windows_per_epoch": 8,
        "epochs": 4,
    },
    "encoder": {
        "encoder": "sentence-transformers/all-MiniLM-L6-v2",
        "layers": 3,
        "max_tokens": 48,
        "max_windows": 4,
        "epochs": 1,
    },
}


def train_small(family, out):
    """A bundle named as its family, at `out`."""
    overrides = [f"--set={key}={value}" for key, value in SETTINGS[family].items()]
    subprocess.run(
        [LEXSTREAM, "train", family, "--corpus", shared(CORPUS), "--out", out, *overrides], check=True
    )
    return out


def lead_over_commonest_label(bundle):
    """In points of R-precision on the test split."""
    rows, taxonomy = read_corpus([shared(CORPUS)]), bundle.manifest.taxonomy
    tested = [row for row in rows if row.split == "test"]
    counts = Counter(path for row in rows if row.split == "train" for path in row.labels)
    commonest = np.tile([counts[node.path] for node in taxonomy.nodes], (len(tested), 1))
    (trained,) = r_precision(taxonomy, Classifier(bundle).rank(tested), tested)
    return trained - r_precision(taxonomy, commonest, tested)[0]
