"""The network in torch: a root that picks a window's cluster, and a specialist for each cluster."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.bilstm import files
from lexstream.pipelines.models.bilstm.recipe import BilstmRecipe
from lexstream.pipelines.models.hardware import to_device, without_tf32

LEAST_CHANCE = 1e-20
WINDOWS_PER_PASS = 16_384  # what fills a card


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
    """The root, which picks a cluster, and each cluster's specialist.

    Classes are numbered cluster by cluster. The flat variant has one cluster and no root.
    """

    cluster_of: Tensor

    def __init__(self, dimension: int, cluster_sizes: Sequence[int], recipe: BilstmRecipe) -> None:
        super().__init__()
        self.sizes = list(cluster_sizes)
        self.root = (
            WindowClassifier(dimension, len(cluster_sizes), recipe) if len(cluster_sizes) > 1 else None
        )
        self.specialists = nn.ModuleList(WindowClassifier(dimension, size, recipe) for size in cluster_sizes)
        cluster_of = torch.repeat_interleave(torch.tensor(cluster_sizes))
        self.register_buffer("cluster_of", cluster_of, persistent=False)

    @property
    def classifiers(self) -> list[WindowClassifier]:
        """The root, if any, comes first."""
        return [module for module in self.modules() if isinstance(module, WindowClassifier)]

    def forward(self, vectors: Tensor) -> Tensor:
        """P(cluster) × P(class | cluster): (size, windows, dimension) to (windows, classes)."""
        within = torch.cat([specialist(vectors).softmax(dim=1) for specialist in self.specialists], dim=1)
        return within * self.root(vectors).softmax(dim=1)[:, self.cluster_of] if self.root else within

    def loss(self, vectors: Tensor, shares: Tensor, targets: Tensor, beneath: Tensor) -> Tensor:
        """Cross-entropy of each bag's mean probabilities, which is how a document is scored.

        `shares` is (bags, windows) and `targets` (bags, classes). A label is also right by any class under
        it, which `beneath` (classes, classes) says. A specialist reads only the bags that have a right class
        in its cluster.
        """
        routes = self.root(vectors).softmax(dim=1) if self.root else vectors.new_ones(vectors.shape[1], 1)
        means = []
        for cluster, right in enumerate(torch.split(targets @ beneath, self.sizes, dim=1)):
            own = shares[right.any(dim=1)].any(dim=0).nonzero()[:, 0]
            if len(own):
                within = self.specialists[cluster](vectors.index_select(1, own)).softmax(dim=1)
                means.append(shares[:, own] @ (routes[own, cluster, None] * within))
            else:
                means.append(torch.zeros_like(right))
        chances = torch.cat(means, dim=1) @ beneath.T
        return -(targets * (chances + LEAST_CHANCE).log()).sum() / len(targets)


class CardClassifiers:
    """Runs the root and the specialists on a GPU, in half precision."""

    windows_per_batch = 32_768

    def __init__(
        self,
        folder: Path,
        recipe: BilstmRecipe,
        dimension: int,
        sizes: list[int],
        device: torch.device,
        dtype: torch.dtype = torch.float16,
    ) -> None:
        network = Network(dimension, sizes, recipe)
        network.load_state_dict(load_file(folder / files.NETWORK))
        self.network, self.device, self.dtype = network.eval().to(device, dtype), device, dtype
        # One window, so that a card on which cuDNN fails does so now.
        blank = np.zeros((1, dimension), np.float32)
        self.probabilities(files.specialist(0), blank, np.zeros((1, recipe.window), np.intp))

    @torch.inference_mode()
    def probabilities(self, name: str, vectors: Floats, windows: NDArray[np.intp]) -> Floats:
        classifier = self.network.get_submodule(name)
        table = to_device(vectors, self.device).to(self.dtype)
        passes = torch.split(to_device(windows, self.device), WINDOWS_PER_PASS)
        with without_tf32():
            logits = torch.cat([classifier(F.embedding(part.T, table)) for part in passes])
        return logits.float().softmax(dim=1).cpu().numpy()
