"""One network trained at one rate from one seed."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from pipelines.errors import RecipeError
from pipelines.models.checkpoint import Checkpoint, Progress
from pipelines.models.encoder.examples import TrainingBatch, draw_epoch
from pipelines.models.encoder.task import NetworkTask
from pipelines.models.hardware import fast_dtype

log = logging.getLogger(__name__)

WARM_UP = 0.06  # of all steps; then the rates fall to zero in a straight line
WEIGHT_DECAY = 0.01
GRADIENT_NORM = 1.0
CHECKPOINT_SECONDS = 120


@dataclass
class RunResult:
    rate: float
    seed: int
    progress: Progress
    checkpoint: Checkpoint

    @property
    def score(self) -> float:
        return fmean(self.progress.best or [0])


def fit(task: NetworkTask, rate: float, seed: int, checkpoint: Checkpoint) -> RunResult:
    """Goes on from the checkpoint, to the same weights as if it had never stopped."""
    if len(checkpoint.progress().history) < task.recipe.epochs:
        TrainingRun(task, rate, seed).complete(checkpoint)
    return RunResult(rate, seed, checkpoint.progress(), checkpoint)


class TrainingRun:
    def __init__(self, task: NetworkTask, rate: float, seed: int) -> None:
        torch.manual_seed(seed)
        self.task, self.rate, self.seed = task, rate, seed
        self.network = task.new_network()
        self.optimiser = torch.optim.AdamW(self._parameter_groups(), weight_decay=0, fused=True)
        self.peak_rates = [group["lr"] for group in self.optimiser.param_groups]
        self.scaler = torch.GradScaler(enabled=fast_dtype(task.device) == torch.float16)
        self.steps_per_epoch = math.ceil(len(task.examples) / task.recipe.batch_size)
        self.steps = self.steps_per_epoch * task.recipe.epochs

    def complete(self, checkpoint: Checkpoint) -> None:
        progress = checkpoint.progress()
        if progress.step:
            checkpoint.restore(self.network, self.optimiser)
            log.info("Resuming at step %d of %d.", progress.step, self.steps)
        else:
            self.task.start_heads(self.network)
        for epoch in range(len(progress.history), self.task.recipe.epochs):
            self._epoch(epoch, progress, lambda: checkpoint.save(progress, self.network, self.optimiser))
            self._validate(progress, checkpoint)
            if epoch + 1 < self.task.recipe.epochs:
                checkpoint.save(progress, self.network, self.optimiser)
        checkpoint.finish(progress)

    def batches(self, epoch: int) -> list[TrainingBatch]:
        recipe, random = self.task.recipe, np.random.default_rng([abs(self.seed), epoch])
        return draw_epoch(self.task.examples, recipe.batch_size, recipe.token_dropout, random)

    def step(self, batch: TrainingBatch, number: int) -> float:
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
        return loss.item()

    def _loss(self, batch: TrainingBatch) -> Tensor:
        self.network.train()
        true = self.task.truth([example for _, example in batch])
        levels = zip(self.task.losses, self.network([tokens for tokens, _ in batch]), strict=True)
        return torch.stack([loss.weight * loss(logits, true) for loss, logits in levels]).sum()

    def _epoch(self, epoch: int, progress: Progress, save: Callable[[], None]) -> None:
        saved = time.monotonic()
        for batch in self.batches(epoch)[progress.step - epoch * self.steps_per_epoch :]:
            progress.loss_sum += self.step(batch, progress.step)
            progress.step += 1
            if not math.isfinite(progress.loss_sum):
                raise RecipeError(f"Training diverged at the rate {self.rate:g}. Set lower `rates`.")
            if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                save()
                saved = time.monotonic()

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
