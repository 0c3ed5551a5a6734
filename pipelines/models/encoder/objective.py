"""What training minimises."""

from dataclasses import dataclass
from typing import Self

from torch import Tensor
from torch.nn import functional as F

from pipelines.models.encoder.recipe import EncoderRecipe, Loss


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
            true /= true.sum(dim=1, keepdim=True).clamp(min=1)
            total = F.cross_entropy(logits, true, self.class_weights, reduction="sum")
        return total / len(logits)


def _class_weights(counts: Tensor, balanced: bool) -> Tensor:
    """As scikit-learn's "balanced". A label without documents weighs as if it had one."""
    counts = counts.clamp(min=1)
    return counts.mean() / counts if balanced else counts.new_ones(len(counts))
