"""What a killed run needs to go on, in safetensors files that are published by renaming."""

from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import BaseModel, JsonValue
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

WEIGHTS = "weights."


class Progress(BaseModel):
    step: int = 0
    loss_sum: float = 0  # in the current epoch
    history: list[dict[str, JsonValue]] = []
    best_epoch: int = 0
    best: list[float] = []  # the best epoch's R-precision on validation, for each of the tower's levels


@dataclass
class Checkpoint:
    """One run's folder: `latest` to resume from, and the weights of the `best` epoch."""

    folder: Path

    def progress(self) -> Progress:
        if not self._path("latest").exists():
            return Progress()
        with safe_open(self._path("latest"), "pt") as file:
            return Progress.model_validate_json(file.metadata()["progress"])

    def save(self, progress: Progress, tower: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        tensors = {WEIGHTS + name: value for name, value in tower.state_dict().items()}
        for number, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}.{name}": value for name, value in state.items()}
        self._write("latest", tensors, progress)

    def restore(self, tower: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        weights, states = {}, optimiser.state_dict()
        for key, value in load_file(self._path("latest")).items():
            if key.startswith(WEIGHTS):
                weights[key.removeprefix(WEIGHTS)] = value
            else:
                number, name = key.split(".")
                states["state"].setdefault(int(number), {})[name] = value
        tower.load_state_dict(weights)
        optimiser.load_state_dict(states)

    def finish(self, progress: Progress) -> None:
        """Frees the optimiser's state, which is twice the model's size."""
        self._write("latest", {}, progress)

    def save_best(self, tower: nn.Module) -> None:
        self._write("best", tower.state_dict(), Progress())

    def restore_best(self, tower: nn.Module) -> None:
        tower.load_state_dict(load_file(self._path("best")))

    def _write(self, name: str, tensors: dict[str, Tensor], progress: Progress) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self._path("partial")
        save_file(tensors, partial, {"progress": progress.model_dump_json()})
        partial.replace(self._path(name))

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"
