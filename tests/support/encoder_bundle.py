"""A real pretrained encoder, briefly fine-tuned by the installed command."""

import subprocess
from pathlib import Path

from tests.support.environment import LEXSTREAM, shared

CORPUS = "data/corpora/eu_summaries.jsonl.gz"  # under ../shared
SETTINGS = {
    "encoder": "sentence-transformers/all-MiniLM-L6-v2",
    "layers": 3,
    "max_tokens": 48,
    "max_windows": 4,
    "epochs": 1,
}


def train_small_encoder(out: Path) -> Path:
    """An English bundle named `encoder`, at `out`."""
    overrides = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    command = [LEXSTREAM, "train", "encoder", "--corpus", shared(CORPUS), "--out", out, *overrides]
    subprocess.run(command, check=True)
    return out
