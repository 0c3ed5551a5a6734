"""Real neural models, briefly trained on the openings of English summaries by the installed command."""

import subprocess
from collections import Counter

import numpy as np

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.metrics.ranking import r_precision
from tests.support.environment import LEXSTREAM, shared
from tests.support.toy_laws import write_corpus

CORPUS = "data/corpora/eu_summaries.jsonl.gz"  # under ../shared
SETTINGS = {
    "bilstm": {
        "dimension": 32,
        "embedding_epochs": 2,
        "hidden": 16,
        "clusters": "2,3",
        "learning_rate": 0.02,
        "windows_per_epoch": 6,
        "epochs": 4,
    },
    "encoder": {
        "encoder": "sentence-transformers/all-MiniLM-L6-v2",
        "layers": 2,
        "max_tokens": 32,
        "max_windows": 4,
        "epochs": 1,
    },
}


def openings():
    return [row.model_copy(update={"text": row.text[:1500]}) for row in read_corpus([shared(CORPUS)])]


def train_small(family, out):
    """A bundle named as its family, at `out`."""
    overrides = [f"--set={key}={value}" for key, value in SETTINGS[family].items()]
    corpus = write_corpus(out.with_suffix(".jsonl"), openings())
    subprocess.run([LEXSTREAM, "train", family, "--corpus", corpus, "--out", out, *overrides], check=True)
    return out


def lead_over_commonest_label(bundle):
    """In points of R-precision on the test split."""
    rows, taxonomy = openings(), bundle.manifest.taxonomy
    tested = [row for row in rows if row.split == "test"]
    counts = Counter(path for row in rows if row.split == "train" for path in row.labels)
    commonest = np.tile([counts[node.path] for node in taxonomy.nodes], (len(tested), 1))
    (trained,) = r_precision(taxonomy, Classifier(bundle).rank(tested), tested)
    return trained - r_precision(taxonomy, commonest, tested)[0]
