"""The training loop: early stopping, and a checkpoint after every epoch."""

import copy
import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F

from pipelines.models.bilstm.batch import Batch
from pipelines.models.bilstm.examples import Examples
from pipelines.models.bilstm.network import Network
from pipelines.models.bilstm.recipe import BilstmRecipe
from pipelines.text.windows import spread

log = logging.getLogger(__name__)

MAX_GRADIENT_NORM = 5.0
LOSS_FLOOR = 0.05  # without it a few hopeless documents stop training while the rest still improve
VALIDATION_WINDOWS = 48  # of a document


class Model(nn.Module):
    """The network with the vectors of the words that training meets. Root and specialists share them."""

    def __init__(self, batch: Batch, cluster_sizes: list[int], recipe: BilstmRecipe) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.tensor(batch.vectors), requires_grad=recipe.trainable)
        self.known_words = len(batch.table_rows)
        self.word_dropout = recipe.word_dropout
        self.network = Network(batch.vectors.shape[1], cluster_sizes, recipe)

    def embed(self, windows: NDArray[np.intp]) -> Tensor:
        """(..., size) to (size, ..., dimension). In training, some words are blanked."""
        vectors = F.embedding(torch.tensor(windows, device=self.vectors.device).movedim(-1, 0), self.vectors)
        return vectors * F.dropout(torch.ones_like(vectors[..., :1]), self.word_dropout, self.training)


class Fitting:
    """Validation sees a moving average of the weights over about an epoch, and the best of those is kept."""

    def __init__(self, model: Model, recipe: BilstmRecipe, checkpoint: Path) -> None:
        self.recipe = recipe
        self.checkpoint = checkpoint
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.model, self.average, self.best = (copy.deepcopy(model).to(self.device) for _ in range(3))
        trained = [weights for weights in self.model.parameters() if weights.requires_grad]
        self.optimiser = torch.optim.Adam(trained, recipe.learning_rate, fused=True)
        self.history: list[dict[str, Any]] = []

    def run(self, train: Examples, validation: Examples) -> Model:
        if self.checkpoint.exists():
            self._restore()
            log.info("Resuming after epoch %d.", len(self.history))
        while len(self.history) < min(self.recipe.epochs, self.best_epoch + self.recipe.patience):
            epoch = len(self.history) + 1
            figures = {"train_loss": self._train(train, epoch), **self._validate(validation)}
            self.history.append({"epoch": epoch, **{key: round(value, 4) for key, value in figures.items()}})
            if self.best_epoch == epoch:
                self.best.load_state_dict(self.average.state_dict())
            self._save()
            log.info("Epoch %d: %s", epoch, ", ".join(f"{key} {value:.3f}" for key, value in figures.items()))
        return self.best.cpu()

    @property
    def best_epoch(self) -> int:
        """Without validation rows, the last."""
        losses = [record.get("validation_loss", -record["epoch"]) for record in self.history]
        return losses.index(min(losses)) + 1 if losses else 0

    def _train(self, examples: Examples, epoch: int) -> float:
        # Seeded by the epoch, so that a resumed run draws what an unbroken one would.
        chance = np.random.default_rng([self.recipe.seed, epoch])
        torch.manual_seed(int(chance.integers(2**63)))
        bags, documents = examples.draw(self.recipe.windows_per_epoch, self.recipe.bag, chance)
        targets = examples.targets(sum(self.model.network.sizes), self.recipe.balance)[documents]
        per_step = max(1, self.recipe.batch_size // self.recipe.bag)
        steps = [slice(start, start + per_step) for start in range(0, len(bags), per_step)]
        console, losses = Console(stderr=True), []
        for step in track(
            steps, f"Epoch {epoch}", console=console, transient=True, disable=not console.is_terminal
        ):
            losses.append(self._step(bags[step], torch.tensor(targets[step].toarray(), device=self.device)))
            self._update_average(1 / len(steps))
        return torch.stack(losses).mean().item()

    def _step(self, bags: NDArray[np.intp], targets: Tensor) -> Tensor:
        loss = self.model.network.loss(self.model.embed(bags), targets)
        self.optimiser.zero_grad()
        torch.autograd.backward([loss, *(tower.penalty() for tower in self.model.network.towers)])
        if self.model.vectors.grad is not None:
            self.model.vectors.grad[self.model.known_words :] = 0  # the bundle keeps no unseen word's vector
        nn.utils.clip_grad_norm_(self.model.network.parameters(), MAX_GRADIENT_NORM, foreach=True)
        self.optimiser.step()
        return loss.detach()

    @torch.no_grad()
    def _update_average(self, share: float) -> None:
        for average, current in zip(self.average.parameters(), self.model.parameters(), strict=True):
            if current.requires_grad:
                average.lerp_(current, share)

    @torch.no_grad()
    def _validate(self, examples: Examples) -> dict[str, float]:
        """By documents, as the model will be used. The loss is smooth where accuracy on few rows jumps."""
        self.average.eval()
        losses, hits = [], []
        for windows, classes in zip(examples.windows, examples.classes, strict=True):
            vectors = self.average.embed(windows[spread(len(windows), VALIDATION_WINDOWS)])
            probabilities = self.average.network(vectors).mean(dim=0)
            losses.append(-(probabilities[classes] + LOSS_FLOOR).log().mean().item())
            hits.append(100.0 * (probabilities.argmax().item() in classes))
        if not losses:
            return {}
        return {"validation_loss": float(np.mean(losses)), "validation_accuracy": float(np.mean(hits))}

    def _models(self) -> nn.Module:
        return nn.ModuleDict({"model": self.model, "average": self.average, "best": self.best})

    def _save(self) -> None:
        tensors = {name: weights.cpu().clone() for name, weights in self._models().state_dict().items()}
        for number, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"adam.{number}.{name}": moment for name, moment in moments.items()}
        partial = self.checkpoint.with_suffix(".partial")
        save_file(tensors, partial, {"history": json.dumps(self.history)})
        partial.replace(self.checkpoint)

    def _restore(self) -> None:
        with safe_open(self.checkpoint, "pt") as file:
            self.history = json.loads(file.metadata()["history"])
        tensors, state = load_file(self.checkpoint), self.optimiser.state_dict()
        for key in [key for key in tensors if key.startswith("adam.")]:
            _, number, name = key.split(".")
            state["state"].setdefault(int(number), {})[name] = tensors.pop(key)
        self.optimiser.load_state_dict(state)
        self._models().load_state_dict(tensors)
