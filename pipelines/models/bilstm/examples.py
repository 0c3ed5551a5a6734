"""The documents that the network is trained on, and the bags of their windows that make an epoch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lexstream.pipelines.models.base import Floats


class Bag(NamedTuple):
    """Some windows of one document, which are judged together."""

    document: int
    windows: NDArray[np.intp]  # (windows, size)
    shares: Floats  # of each window; they add up to 1


class BagBatch(NamedTuple):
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
    """Each list has one item for each document."""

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
