"""A real clustered BiLSTM, briefly trained by the installed command."""

import subprocess
from pathlib import Path

from tests.support.environment import LEXSTREAM, shared

CORPUS = "data/corpora/eu_summaries.jsonl.gz"  # under ../shared
SETTINGS = {
    "dimension": 32,
    "embedding_epochs": 2,
    "hidden": 16,
    "clusters": "2,3",
    "learning_rate": 0.02,
    "windows_per_epoch": 8,
    "epochs": 4,
}


def train_small_bilstm(out: Path) -> Path:
    """An English bundle named `bilstm`, at `out`."""
    overrides = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    command = [LEXSTREAM, "train", "bilstm", "--corpus", shared(CORPUS), "--out", out, *overrides]
    subprocess.run(command, check=True)
    return out
