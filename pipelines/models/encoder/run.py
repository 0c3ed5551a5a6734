"""Trains one network at one rate from one seed, on the data and objective that all its runs share."""

import logging
import math
import time
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.models.checkpoint import Checkpoint, Progress
from lexstream.pipelines.models.encoder.examples import Example, TrainingBatch, draw_epoch
from lexstream.pipelines.models.encoder.network import (
    EncoderNetwork,
    LevelLoss,
    set_unseen,
    start_at_prior,
    start_from_states,
)
from lexstream.pipelines.models.encoder.pretrained import load_encoder
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe, Loss
from lexstream.pipelines.models.encoder.runtimes import NetworkSpec
from lexstream.pipelines.models.hardware import fast_dtype, to_device
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.taxonomy import Taxonomy

log = logging.getLogger(__name__)
WARM_UP = 0.06  # of all steps; then the rates fall to zero in a straight line
WEIGHT_DECAY = 0.01
GRADIENT_NORM = 1.0
CHECKPOINT_SECONDS = 120
LOSSES_AT_ONCE = 50  # reading a loss waits for the card


@dataclass
class NetworkTask:
    """The data and the objective that all runs of one network share."""

    recipe: EncoderRecipe
    taxonomy: Taxonomy
    spec: NetworkSpec
    loss: Loss
    device: torch.device
    documents: list[Example]
    names: list[Example]  # one for each node, or none
    validation: list[Example]
    validation_rows: list[CorpusRow]
    unlabelled: list[Example]

    @cached_property
    def examples(self) -> list[Example]:
        return self.documents + self.names + self.unlabelled

    @cached_property
    def targets(self) -> Tensor:
        return self.truth(self.documents)

    @cached_property
    def losses(self) -> list[LevelLoss]:
        levels = [self.taxonomy.levels[level] for level in self.spec.levels]
        return LevelLoss.for_levels(self.recipe, self.loss, levels, self.targets.sum(dim=0).float())

    def truth(self, examples: list[Example]) -> Tensor:
        return torch.from_numpy(self.taxonomy.truth([example.labels for example in examples])).to(self.device)

    def wanted(self, examples: list[Example]) -> Tensor:
        """As `truth`, with the soft targets."""
        targets = self.taxonomy.truth([example.labels for example in examples]).astype(np.float32)
        for row, example in zip(targets, examples, strict=True):
            for path in example.soft_targets.keys() & self.taxonomy.index.keys():
                row[self.taxonomy.index[path]] = example.soft_targets[path]
        return to_device(targets, self.device)

    def new_network(self) -> EncoderNetwork:
        encoder = load_encoder(self.recipe)
        if self.device.type == "cpu":  # the fused kernel's backward pass makes a step half as long again
            encoder.set_attn_implementation("eager")
        for module in encoder.modules():
            if isinstance(module, nn.Dropout):
                module.p = self.recipe.dropout
        windows = (window for example in self.examples + self.validation for window in example.windows)
        tokens = np.concatenate([window.tokens for window in windows])
        sizes = [len(loss.class_weights) for loss in self.losses]
        return EncoderNetwork(encoder, self.spec, sizes, tokens).to(self.device)

    def start_heads(self, network: EncoderNetwork) -> None:
        if not self.recipe.fit_heads:
            for _, head, loss in self._levels(network):
                start_at_prior(head, self.targets, loss)
            return
        states, names = _openings(network, self.documents), _openings(network, self.names)
        network.centre.copy_(states.mean(dim=0))
        for n, head, loss in self._levels(network):
            of_level = names[loss.nodes, n] if self.names else None
            start_from_states(head, states[:, n] - network.centre[n], of_level, self.targets, loss)

    def set_unseen_heads(self, network: EncoderNetwork) -> None:
        """Validation documents count too: on its training documents, a model is surer than it will be."""
        documents = self.documents + self.validation
        states, names = _openings(network, documents), _openings(network, self.names)
        seen, members = self.targets.any(dim=0), self.truth(documents)
        for n, head, loss in self._levels(network):
            set_unseen(head, seen[loss.nodes], names[loss.nodes, n], states[:, n], members[:, loss.nodes])

    @torch.no_grad()
    def validate(self, network: EncoderNetwork) -> list[float]:
        """Each head's own R-precision, on the documents' first windows."""
        features = _openings(network, self.validation)
        scores = np.zeros((len(self.validation), len(self.taxonomy.nodes)), np.float32)
        for n, head, loss in self._levels(network):
            scores[:, loss.nodes] = head(features[:, n]).cpu().numpy()
        by_level = r_precision(self.taxonomy, scores, self.validation_rows)
        return [by_level[level] for level in self.spec.levels if level < len(by_level)]

    def _levels(self, network: EncoderNetwork) -> list[tuple[int, nn.Linear, LevelLoss]]:
        return [(n, cast(nn.Linear, network.heads[n]), loss) for n, loss in enumerate(self.losses)]


def _openings(network: EncoderNetwork, examples: list[Example]) -> Tensor:
    return network.read([example.opening for example in examples])


@dataclass
class RunResult:
    """A finished run, by which the best rate and seed are chosen."""

    rate: float
    seed: int
    progress: Progress
    checkpoint: Checkpoint


class TrainingRun:
    """Trains one network at one rate from one seed."""

    def __init__(self, task: NetworkTask, rate: float, seed: int) -> None:
        torch.manual_seed(seed)
        self.task, self.rate, self.seed = task, rate, seed
        self.network = task.new_network()
        self.optimiser = torch.optim.AdamW(self._parameter_groups(), weight_decay=0, fused=True)
        self.peak_rates = [group["lr"] for group in self.optimiser.param_groups]
        self.scaler = torch.GradScaler(task.device.type, enabled=fast_dtype(task.device) == torch.float16)
        self.steps_per_epoch = math.ceil(len(task.examples) / task.recipe.batch_size)
        self.steps = self.steps_per_epoch * task.recipe.epochs

    def complete(self, checkpoint: Checkpoint) -> None:
        """Goes on from the checkpoint, to the same weights as if it had never stopped."""
        progress = checkpoint.progress()
        if progress.step:
            checkpoint.restore(self.network, self.optimiser)
            if progress.scaler:
                self.scaler.load_state_dict(progress.scaler)
            log.info("Resuming at step %d of %d.", progress.step, self.steps)
        else:
            self.task.start_heads(self.network)
        for epoch in range(len(progress.history), self.task.recipe.epochs):
            self._epoch(epoch, progress, checkpoint)
            self._validate(progress, checkpoint)
            if epoch + 1 < self.task.recipe.epochs:
                self._save(progress, checkpoint)
        checkpoint.finish(progress)

    def batches(self, epoch: int) -> list[TrainingBatch]:
        recipe, random = self.task.recipe, np.random.default_rng([abs(self.seed), epoch])
        return draw_epoch(self.task.examples, recipe.batch_size, recipe.token_dropout, random)

    def step(self, batch: TrainingBatch, number: int) -> Tensor:
        """Gives the loss, which a card may not have computed yet."""
        torch.manual_seed(self.seed * self.steps + number)  # dropout that a resumed run repeats
        warm_up = WARM_UP * self.steps
        factor = min((number + 1) / warm_up, (self.steps - number) / (self.steps - warm_up), 1)
        for group, peak in zip(self.optimiser.param_groups, self.peak_rates, strict=True):
            group["lr"] = peak * factor
        loss = self._loss(batch)
        torch.autograd.backward(self.scaler.scale(loss))
        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self.network.parameters(), GRADIENT_NORM)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        return loss.detach()

    def _save(self, progress: Progress, checkpoint: Checkpoint) -> None:
        progress.scaler = self.scaler.state_dict()
        checkpoint.save(progress, self.network, self.optimiser)

    def _loss(self, batch: TrainingBatch) -> Tensor:
        self.network.train()
        true = self.task.wanted([example for _, example in batch])
        levels = zip(self.task.losses, self.network([tokens for tokens, _ in batch]), strict=True)
        return torch.stack([loss.weight * loss(logits, true) for loss, logits in levels]).sum()

    def _epoch(self, epoch: int, progress: Progress, checkpoint: Checkpoint) -> None:
        saved, losses = time.monotonic(), []
        for batch in self.batches(epoch)[progress.step - epoch * self.steps_per_epoch :]:
            losses.append(self.step(batch, progress.step))
            progress.step += 1
            is_due = time.monotonic() - saved >= CHECKPOINT_SECONDS
            if is_due or len(losses) == LOSSES_AT_ONCE:
                self._add_losses(losses, progress)
                losses = []
            if is_due:
                self._save(progress, checkpoint)
                saved = time.monotonic()
        self._add_losses(losses, progress)

    def _add_losses(self, losses: list[Tensor], progress: Progress) -> None:
        for loss in losses:
            progress.loss_sum += loss.item()
        if not math.isfinite(progress.loss_sum):
            raise RecipeError(f"Training diverged at the rate {self.rate:g}. Set lower `rates`.")

    def _validate(self, progress: Progress, checkpoint: Checkpoint) -> None:
        """Without validation rows, the last epoch counts as the best."""
        scores = self.task.validate(self.network)
        epoch, loss = len(progress.history) + 1, progress.loss_sum / self.steps_per_epoch
        record = {"epoch": epoch, "loss": round(loss, 4)}
        progress.history.append({**record, **({"validation_r_precision": fmean(scores)} if scores else {})})
        progress.loss_sum = 0
        log.info("Epoch %d: loss %.3f, R-precision on validation %s.", epoch, loss, scores or "unknown")
        if sum(scores) >= sum(progress.best):
            progress.best_epoch, progress.best = epoch, scores
            checkpoint.save_best(self.network)

    def _parameter_groups(self) -> list[dict[str, object]]:
        recipe, words = self.task.recipe, self.network.embeddings.weight
        words.requires_grad_(recipe.embedding_boost > 0)
        heads = list(self.network.heads.parameters())
        apart = set(map(id, [words, *heads]))
        body = [weight for weight in self.network.parameters() if id(weight) not in apart]
        return [
            {"params": [w for w in body if w.ndim > 1], "lr": self.rate, "weight_decay": WEIGHT_DECAY},
            {"params": [w for w in body if w.ndim == 1], "lr": self.rate},
            {"params": [words], "lr": self.rate * recipe.embedding_boost},
            {"params": heads, "lr": recipe.head_rate},
        ]
