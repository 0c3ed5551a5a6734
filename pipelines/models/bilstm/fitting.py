"""The training loop: early stopping, and a checkpoint after every epoch."""

import copy
import logging

import numpy as np
import torch
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn
from torch.nn import functional as F

from pipelines.models.bilstm.batches import Examples, WindowBatch
from pipelines.models.bilstm.network import Network
from pipelines.models.bilstm.recipe import BilstmRecipe
from pipelines.models.checkpoint import Checkpoint, Progress
from pipelines.models.hardware import best_device
from pipelines.text.windows import spread

log = logging.getLogger(__name__)

MAX_GRADIENT_NORM = 5.0
LOSS_FLOOR = 0.05  # without it a few hopeless documents stop training while the rest still improve
VALIDATION_WINDOWS = 48  # of a document


class EmbeddedNetwork(nn.Module):
    """The network with the vectors of the words that training meets. Root and specialists share them."""

    def __init__(self, batch: WindowBatch, cluster_sizes: list[int], recipe: BilstmRecipe) -> None:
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

    def __init__(self, model: EmbeddedNetwork, recipe: BilstmRecipe, checkpoint: Checkpoint) -> None:
        self.recipe = recipe
        self.checkpoint = checkpoint
        self.device = best_device()
        self.model, self.average = (copy.deepcopy(model).to(self.device) for _ in range(2))
        trained = [weights for weights in self.model.parameters() if weights.requires_grad]
        self.optimiser = torch.optim.Adam(trained, recipe.learning_rate, fused=True)
        self.history = checkpoint.progress().history

    def run(self, train: Examples, validation: Examples) -> EmbeddedNetwork:
        both = nn.ModuleList([self.model, self.average])
        if self.history:
            self.checkpoint.restore(both, self.optimiser)
            log.info("Resuming after epoch %d.", len(self.history))
        while len(self.history) < min(self.recipe.epochs, self.best_epoch + self.recipe.patience):
            epoch = len(self.history) + 1
            figures = {"train_loss": self._train(train, epoch), **self._validate(validation)}
            self.history.append({"epoch": epoch, **{key: round(value, 4) for key, value in figures.items()}})
            if self.best_epoch == epoch:
                self.checkpoint.save_best(self.average)
            self.checkpoint.save(Progress(history=self.history), both, self.optimiser)
            log.info("Epoch %d: %s", epoch, ", ".join(f"{key} {value:.3f}" for key, value in figures.items()))
        self.checkpoint.restore_best(self.average)
        return self.average.cpu()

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
            self._update_average(1 / len(steps) if self.recipe.average_weights else 1)
        return torch.stack(losses).mean().item()

    def _step(self, bags: NDArray[np.intp], targets: Tensor) -> Tensor:
        loss = self.model.network.loss(self.model.embed(bags), targets)
        self.optimiser.zero_grad()
        torch.autograd.backward(
            [loss, *(classifier.penalty() for classifier in self.model.network.classifiers)]
        )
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
