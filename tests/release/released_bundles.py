"""Runs under a released commit only. Trains a bundle of each family, and classifies a folder's texts."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import torch

from tests.support import toy_directory, toy_encoder, toy_laws
from workers.cli.app import app

# A release rounds the BiLSTM to bf16 where the processor has it. Today's scores are those without rounding.
without_bf16 = {name: has for name, has in torch.cpu.get_capabilities().items() if "bf16" not in name}
torch.cpu.get_capabilities = lambda: without_bf16

folder = Path(sys.argv[1])
toy_directory.train_toy(folder / "linear")
toy_laws.train_tiny(folder / "bilstm", toy_laws.corpus(toy_laws.LANGUAGES), embedding_epochs=2, epochs=1)
rows = toy_encoder.toy_rows()
for row, other in zip(rows[::3], reversed(rows), strict=False):  # without noise, every score is 0 or 1
    row.labels = other.labels
pretrained = toy_encoder.toy_encoder(folder / "pretrained")
toy_encoder.train_toy(pretrained, folder / "encoder", rows, name="encoder")
with (folder / "released.jsonl").open("w") as output, redirect_stdout(output):
    app(["classify", "--json", str(folder / "texts")], standalone_mode=False)
