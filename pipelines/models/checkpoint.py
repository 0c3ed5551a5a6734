"""Saves and restores a torch training run, in safetensors files that are published by renaming."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

WEIGHTS = "weights."


class Progress(BaseModel):
    """How far a training run has come."""

    step: int = 0
    loss_sum: float = 0  # in the current epoch
    history: list[dict[str, Any]] = []
    best_epoch: int = 0
    best: list[float] = []  # the best epoch's figures on validation
    scaler: dict[str, Any] = {}  # the gradient scaler's state, in fp16


@dataclass
class Checkpoint:
    """One run's folder: `latest` to resume from, and the weights of the `best` epoch."""

    folder: Path

    def progress(self) -> Progress:
        if not self._path("latest").exists():
            return Progress()
        with safe_open(self._path("latest"), "pt") as file:
            return Progress.model_validate_json(file.metadata()["progress"])

    def save(self, progress: Progress, network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        tensors = {WEIGHTS + name: value for name, value in network.state_dict().items()}
        for number, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}.{name}": value for name, value in state.items()}
        self._write("latest", tensors, progress)

    def restore(self, network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        weights, states = {}, optimiser.state_dict()
        for key, value in load_file(self._path("latest")).items():
            if key.startswith(WEIGHTS):
                weights[key.removeprefix(WEIGHTS)] = value
            else:
                number, name = key.split(".")
                states["state"].setdefault(int(number), {})[name] = value
        network.load_state_dict(weights)
        optimiser.load_state_dict(states)

    def finish(self, progress: Progress) -> None:
        """Frees the optimiser's state, which is twice the model's size."""
        self._write("latest", {}, progress)

    def save_best(self, network: nn.Module) -> None:
        self._write("best", network.state_dict(), Progress())

    def restore_best(self, network: nn.Module) -> None:
        network.load_state_dict(load_file(self._path("best")))

    def _write(self, name: str, tensors: dict[str, Tensor], progress: Progress) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self._path("partial")
        on_host = {key: value.cpu() for key, value in tensors.items()}  # on CUDA an LSTM's share memory
        save_file(on_host, partial, {"progress": progress.model_dump_json()})
        partial.replace(self._path(name))

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"
