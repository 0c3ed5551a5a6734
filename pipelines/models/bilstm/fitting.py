"""The training loop and its examples: bags of windows, early stopping, and a checkpoint after every epoch."""

import copy
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import torch
from more_itertools import chunked
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.bilstm.files import Classes
from lexstream.pipelines.models.bilstm.network import Network
from lexstream.pipelines.models.bilstm.preparer import WindowBatch
from lexstream.pipelines.models.bilstm.recipe import BilstmRecipe
from lexstream.pipelines.models.checkpoint import Checkpoint, Progress
from lexstream.pipelines.models.hardware import best_device, to_device, without_tf32
from lexstream.pipelines.text.windows import spread

log = logging.getLogger(__name__)
# Nearly every step has another number of windows, and oneDNN would keep a plan of megabytes for each.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "0")
MAX_GRADIENT_NORM = 5.0
LOSS_FLOOR = 0.05  # without it a few hopeless documents stop training while the rest still improve
VALIDATION_WINDOWS = 48  # of a document
VALIDATED_AT_ONCE = 32  # documents


class Bag(NamedTuple):
    """Some windows of one document, which are judged together."""

    document: int
    windows: NDArray[np.intp]  # (windows, size)
    shares: Floats  # of each window; they add up to 1


class BagBatch(NamedTuple):
    """The bags of one training step."""

    windows: NDArray[np.intp]  # of all bags: (windows, size)
    shares: Floats  # (bags, windows): 0 where a window is another bag's

    @classmethod
    def of(cls, bags: Sequence[Bag]) -> Self:
        owners = np.repeat(np.arange(len(bags)), [len(bag.windows) for bag in bags])
        shares = np.zeros((len(bags), len(owners)), np.float32)
        shares[owners, np.arange(len(owners))] = np.concatenate([bag.shares for bag in bags])
        return cls(np.concatenate([bag.windows for bag in bags]), shares)


@dataclass
class Examples:
    """The documents to train on. Each list has one item for each document."""

    windows: list[NDArray[np.intp]] = field(default_factory=list)  # (windows, size)
    shares: list[Floats] = field(default_factory=list)  # of each window
    classes: list[list[int]] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)

    def bag(self, document: int, windows: NDArray[np.intp]) -> Bag:
        shares = self.shares[document][windows]
        return Bag(document, self.windows[document][windows], shares / shares.sum())

    def draw(self, per_document: int, bag_size: int, chance: np.random.Generator) -> list[Bag]:
        """Shuffled. A long document gives at most `per_document` windows, or it would outweigh the rest."""
        bags = []
        for document, windows in enumerate(self.windows):
            drawn = chance.permutation(len(windows))[:per_document]
            parts = np.array_split(drawn, -(-len(drawn) // bag_size))
            bags += [self.bag(document, part) for part in parts]
        return [bags[number] for number in chance.permutation(len(bags))]

    def targets(self, class_count: int, balance: float) -> sparse.csr_array:
        """(documents, classes), with rows that add up to 1 on average.

        A document's classes share its weight, and each class weighs its frequency to the power of -balance.
        """
        counts = np.array([len(own) for own in self.classes])
        documents, classes = np.repeat(np.arange(len(counts)), counts), np.concatenate(self.classes)
        shares = (self.weights / counts)[documents]
        weights = shares * np.bincount(classes, shares)[classes] ** -balance
        weights *= len(counts) / weights.sum()
        return sparse.csr_array(
            (weights.astype(np.float32), (documents, classes)), (len(counts), class_count)
        )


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
        vectors = F.embedding(to_device(windows, self.vectors.device).movedim(-1, 0), self.vectors)
        return vectors * F.dropout(torch.ones_like(vectors[..., :1]), self.word_dropout, self.training)


class Fitting:
    """Trains one network.

    Validation sees a moving average of the weights over about an epoch, and the best of those is kept.
    """

    def __init__(
        self, model: EmbeddedNetwork, classes: Classes, recipe: BilstmRecipe, checkpoint: Checkpoint
    ) -> None:
        self.recipe = recipe
        self.checkpoint = checkpoint
        self.device = best_device()
        self.model, self.average = (copy.deepcopy(model).to(self.device) for _ in range(2))
        self.beneath = to_device(np.array([classes.beneath(node) for node in classes.nodes]), self.device)
        groups: list[dict[str, object]] = [
            {"params": [self.model.vectors], "lr": recipe.learning_rate * recipe.embedding_boost},
            {"params": self.model.network.parameters()},
        ]
        self.optimiser = torch.optim.Adam(groups, recipe.learning_rate, fused=True)
        self.history = checkpoint.progress().history

    def run(self, train: Examples, validation: Examples) -> EmbeddedNetwork:
        both = nn.ModuleList([self.model, self.average])
        if self.history:
            self.checkpoint.restore(both, self.optimiser)
            log.info("Resuming after epoch %d.", len(self.history))
        while len(self.history) < min(self.recipe.epochs, self.best_epoch + self.recipe.patience):
            epoch = len(self.history) + 1
            with without_tf32():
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
        bags = examples.draw(self.recipe.windows_per_epoch, self.recipe.bag, chance)
        targets = examples.targets(len(self.beneath), self.recipe.balance)
        steps = list(chunked(bags, max(1, self.recipe.batch_size // self.recipe.bag)))
        console, losses = Console(stderr=True), []
        for step in track(
            steps, f"Epoch {epoch}", console=console, transient=True, disable=not console.is_terminal
        ):
            losses.append(self._step(step, targets[[bag.document for bag in step]].toarray()))
            self._update_average(1 / len(steps) if self.recipe.average_weights else 1)
        return torch.stack(losses).mean().item()

    def _step(self, bags: list[Bag], targets: Floats) -> Tensor:
        batch = BagBatch.of(bags)
        shares, wanted = to_device(batch.shares, self.device), to_device(targets, self.device)
        loss = self.model.network.loss(self.model.embed(batch.windows), shares, wanted, self.beneath)
        self.optimiser.zero_grad()
        penalties = [classifier.penalty() for classifier in self.model.network.classifiers]
        torch.autograd.backward([loss, *penalties])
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
        bags = (
            examples.bag(document, np.array(spread(len(windows), VALIDATION_WINDOWS)))
            for document, windows in enumerate(examples.windows)
        )
        for some in chunked(bags, VALIDATED_AT_ONCE):
            batch = BagBatch.of(some)
            by_window = self.average.network(self.average.embed(batch.windows))
            means = to_device(batch.shares, self.device) @ by_window
            for bag, probabilities in zip(some, means, strict=True):
                right = self.beneath[examples.classes[bag.document]]
                losses.append(-(right @ probabilities + LOSS_FLOOR).log().mean().item())
                hits.append(100.0 * right[:, probabilities.argmax()].max().item())
        if not losses:
            return {}
        return {"validation_loss": float(np.mean(losses)), "validation_accuracy": float(np.mean(hits))}
