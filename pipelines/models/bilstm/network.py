"""The network as it is trained: a root that picks a window's cluster, and a specialist for each cluster."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipelines.models.bilstm.recipe import BilstmRecipe


class WindowClassifier(nn.Module):
    """Two BiLSTM layers and a linear head: (size, windows, dimension) to (windows, outputs)."""

    def __init__(self, dimension: int, outputs: int, recipe: BilstmRecipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.first = nn.LSTM(dimension, recipe.hidden, bidirectional=True)
        self.second = nn.LSTM(2 * recipe.hidden, recipe.hidden, bidirectional=True)
        self.head = nn.Linear(2 * recipe.hidden + (dimension if recipe.shortcut else 0), outputs)

    def forward(self, vectors: Tensor) -> Tensor:
        states, _ = self.first(vectors)
        if self.training:
            states = states * self._dropout(torch.ones_like(states[0]))  # one mask for a window's words
        states, (last, _) = self.second(states)
        pooled = states.mean(dim=0) if self.recipe.pooling == "mean" else torch.cat(tuple(last), dim=1)
        if self.recipe.shortcut:
            pooled = torch.cat([pooled, vectors.sum(dim=0) / len(vectors) ** 0.5], dim=1)
        logits: Tensor = self.head(self._dropout(pooled))
        return logits

    def penalty(self) -> Tensor:
        """L2 on each layer's input weights, as Keras's `kernel_regularizer` adds it to the loss."""
        terms = [
            strength * weights.square().sum()
            for strength, layer in zip(self.recipe.l2, (self.first, self.second), strict=True)
            for name, weights in layer.named_parameters()
            if name.startswith("weight_ih")
        ]
        return torch.stack(terms).sum()

    def _dropout(self, values: Tensor) -> Tensor:
        return F.dropout(values, self.recipe.dropout, self.training)


class Network(nn.Module):
    """Classes are numbered cluster by cluster. The flat variant has one cluster and no root."""

    cluster_of: Tensor

    def __init__(self, dimension: int, cluster_sizes: Sequence[int], recipe: BilstmRecipe) -> None:
        super().__init__()
        self.sizes = list(cluster_sizes)
        self.root = (
            WindowClassifier(dimension, len(cluster_sizes), recipe) if len(cluster_sizes) > 1 else None
        )
        self.specialists = nn.ModuleList(WindowClassifier(dimension, size, recipe) for size in cluster_sizes)
        self.register_buffer(
            "cluster_of", torch.repeat_interleave(torch.tensor(cluster_sizes)), persistent=False
        )

    @property
    def classifiers(self) -> list[WindowClassifier]:
        """The root, if any, comes first."""
        return [module for module in self.modules() if isinstance(module, WindowClassifier)]

    def forward(self, vectors: Tensor) -> Tensor:
        """P(cluster) × P(class | cluster): (size, windows, dimension) to (windows, classes)."""
        within = torch.cat([specialist(vectors).softmax(dim=1) for specialist in self.specialists], dim=1)
        return within * self.root(vectors).softmax(dim=1)[:, self.cluster_of] if self.root else within

    def loss(self, bags: Tensor, targets: Tensor) -> Tensor:
        """Cross-entropy of each bag's mean probabilities, which is how a document is scored.

        `bags` is (size, bags, windows, dimension) and `targets` (bags, classes). A specialist reads only
        the bags that have a class in its cluster.
        """
        routes = _log_probabilities(self.root, bags) if self.root else bags.new_zeros(*bags.shape[1:3], 1)
        total = bags.new_zeros(())
        for cluster, wanted in enumerate(torch.split(targets, self.sizes, dim=1)):
            if len(own := wanted.any(dim=1).nonzero()[:, 0]):
                within = _log_probabilities(self.specialists[cluster], bags.index_select(1, own))
                means = (routes[own, :, cluster, None] + within).logsumexp(dim=1) - math.log(bags.shape[2])
                total = total - (wanted[own] * means).sum()
        return total / len(targets)


def _log_probabilities(classifier: nn.Module, bags: Tensor) -> Tensor:
    """(size, bags, windows, dimension) to (bags, windows, outputs)."""
    return F.log_softmax(classifier(bags.flatten(1, 2)), dim=1).view(*bags.shape[1:3], -1)
