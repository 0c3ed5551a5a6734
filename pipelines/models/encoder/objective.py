"""The loss that training minimises, and heads that do well on it before the first gradient step.

A random head needs thousands of steps to learn a rare label, and meanwhile sends noise into the encoder.
Linear discriminant analysis on the pretrained states takes one pass. A label's name counts as part of an
example, which is all that a label without documents has.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lexstream.pipelines.models.encoder.recipe import EncoderRecipe, Loss


@dataclass
class LevelLoss:
    kind: Loss
    nodes: slice  # where the level lies among all nodes
    weight: float
    class_weights: Tensor

    @classmethod
    def for_levels(cls, recipe: EncoderRecipe, kind: Loss, levels: list[slice], counts: Tensor) -> list[Self]:
        """`counts` has each node's number of training documents. The levels' weights add up to 1."""
        sizes = [level.stop - level.start if recipe.level_weights == "labels" else 1 for level in levels]
        return [
            cls(kind, level, size / sum(sizes), _class_weights(counts[level], recipe.class_weights))
            for level, size in zip(levels, sizes, strict=True)
        ]

    def __call__(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The mean over documents. Under softmax, one whose paths end above this level costs nothing."""
        true = targets[:, self.nodes].to(logits)
        if self.kind == "sigmoid":
            total = F.binary_cross_entropy_with_logits(
                logits, true, pos_weight=self.class_weights, reduction="sum"
            )
        else:
            true = true / true.sum(dim=1, keepdim=True).clamp(min=1)
            total = F.cross_entropy(logits, true, self.class_weights, reduction="sum")
        return total / len(logits)


def _class_weights(counts: Tensor, balanced: bool) -> Tensor:
    """As scikit-learn's "balanced". A label without documents weighs as if it had one."""
    counts = counts.clamp(min=1)
    return counts.mean() / counts if balanced else counts.new_ones(len(counts))


SHRINKAGE = 0.1  # of the covariance toward a sphere, at least
NAME_WEIGHT = 0.5  # in documents
NAME_SCALE = 0.6  # a name is shorter than a document, so its state lies further out
SHARPNESS_RANGE = (0.02, 1.0)


@torch.no_grad()
def start_at_prior(head: nn.Linear, targets: Tensor, loss: LevelLoss) -> None:
    """With a zero bias, a sigmoid over thousands of rare labels spends its first epoch learning to say no."""
    counts = targets[:, loss.nodes].sum(dim=0)
    positives = (counts + 0.5) * loss.class_weights
    negatives = len(targets) - counts + 0.5 if loss.kind == "sigmoid" else positives.sum()
    head.bias.copy_((positives / negatives).log())
    nn.init.normal_(head.weight, std=0.02)


@torch.no_grad()
def start_from_states(
    head: nn.Linear, states: Tensor, names: Tensor | None, targets: Tensor, loss: LevelLoss
) -> None:
    """`states` (documents, width) is centred. `names` has the state of each of the level's labels' names."""
    start_at_prior(head, targets, loss)
    members = targets[:, loss.nodes].to(states)
    sums, counts = members.T @ states, members.sum(dim=0)[:, None] + NAME_WEIGHT
    if names is not None:
        sums += NAME_WEIGHT * NAME_SCALE * (names - names.mean(dim=0))
    means = sums / counts
    rows, labels = members.nonzero(as_tuple=True)
    # Without the document itself. Else a label with one example would look perfectly learnt.
    other_means = (sums[labels] - states[rows]) / (counts[labels] - 1)
    precision = _precision(states[rows] - means[labels], states)
    weight = means @ precision
    offset = -(weight * means).sum(dim=1) / 2
    held_out = states @ weight.T + offset
    held_out[rows, labels] = (other_means @ precision * (states[rows] - other_means / 2)).sum(dim=1)
    sharpness, shift = _fit_scale(held_out, head.bias.detach(), targets, loss)
    head.weight.copy_(sharpness * weight)
    head.bias.add_(sharpness * offset + shift)


@torch.no_grad()
def set_unseen(head: nn.Linear, seen: Tensor, names: Tensor, states: Tensor, members: Tensor) -> None:
    """Scores each label that has no training documents by a text's likeness to its name.

    Training only ever pushes such a label down. It gets the spread of a typical trained label, and the
    highest bias at which it comes first for none of the documents (`states`) that are not its `members`.
    """
    directions = (names - names.mean(dim=0)) @ _precision(states, states)
    directions /= (states @ directions.T).std(dim=0).clamp(min=1e-12)[:, None]
    trained = head(states)[:, seen]
    weight = directions[~seen] * trained.std(dim=0).median()
    head.weight[~seen] = weight
    room = trained.amax(dim=1, keepdim=True) - states @ weight.T
    head.bias[~seen] = room.masked_fill(members[:, ~seen], torch.inf).amin(dim=0)


def _precision(residuals: Tensor, states: Tensor) -> Tensor:
    """The inverse of the covariance within labels, shrunk the more as there are few documents."""
    count, width = residuals.shape
    shrinkage = max(SHRINKAGE, width / (width + count))
    sphere = torch.eye(width, device=states.device) * states.square().mean().clamp(min=1e-12)
    precision: Tensor = torch.linalg.inv(torch.lerp(residuals.T @ residuals / count, sphere, shrinkage))
    return precision


@torch.enable_grad()
def _fit_scale(scores: Tensor, prior: Tensor, targets: Tensor, loss: LevelLoss) -> tuple[Tensor, Tensor]:
    """The factor and the shift that minimise the loss. The analysis alone is far too sure of itself."""
    sharpness, shift = (scores.new_tensor(start, requires_grad=True) for start in (0.1, 0.0))
    optimiser = torch.optim.LBFGS([sharpness, shift], max_iter=15, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        value = loss(sharpness * scores + shift + prior, targets)
        torch.autograd.backward(value)
        return value

    optimiser.step(objective)  # type: ignore[no-untyped-call]
    return sharpness.detach().clamp(*SHARPNESS_RANGE), shift.detach()
