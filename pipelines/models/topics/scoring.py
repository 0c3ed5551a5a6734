"""From a topic's strength to its log-odds. Training and serving share this code.

A strength is about 0 for a text that has nothing to do with the topic, and 5 where it is as likely as not.
"""

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.models.base import Floats, Scores
from lexstream.pipelines.models.calibration import NEAREST
from lexstream.schemas.taxonomy import Taxonomy

# Multiples of the strength and of its lead over its siblings, and a bias: about what calibration finds.
TOP_LEVEL, BELOW = (0.6, 0.25, -3.0), (0.5, 0.4, -1.5)


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)
    return scaled


def sibling_groups(taxonomy: Taxonomy) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each run of siblings starts, and each node's run."""
    is_first = np.diff(taxonomy.parents, prepend=-2) != 0
    return np.flatnonzero(is_first), np.cumsum(is_first) - 1


class LogOdds:
    def __init__(self, taxonomy: Taxonomy, own_shares: Floats) -> None:
        self.levels, self.parents = taxonomy.levels, np.array(taxonomy.parents)
        self.starts, self.groups = sibling_groups(taxonomy)
        self.coefficients = np.where(self.parents[:, None] < 0, TOP_LEVEL, BELOW).T.astype(np.float32)
        self.own_shares = own_shares

    def shares(self, mapped: Scores) -> Floats:
        """How much the topics' own strengths count: all, where no source model gave a score."""
        return np.where(np.isnan(mapped), 1, self.own_shares).astype(np.float32)

    def __call__(self, strengths: Floats, mapped: Scores) -> Scores:
        """All are (texts, nodes). `mapped` holds the source models' log-odds, or NaN."""
        own, lead, bias = self.coefficients
        scores = own * strengths + lead * self._leads(strengths) + bias
        shares, from_sources = self.shares(mapped), np.nan_to_num(mapped)
        for level in self.levels:
            if level.start:  # the chance of the parent, times that of the topic given its parent
                joint = -np.logaddexp(0, -scores[:, self.parents[level]]) - np.logaddexp(0, -scores[:, level])
                scores[:, level] = joint - np.log(-np.expm1(joint.clip(max=-NEAREST)))
            scores[:, level] += (1 - shares[:, level]) * (from_sources[:, level] - scores[:, level])
        return np.asarray(scores, np.float32)

    def _leads(self, strengths: Floats) -> Floats:
        """Over the best sibling, or over nothing if that is more."""
        best = np.maximum.reduceat(strengths, self.starts, axis=1)[:, self.groups]
        is_best = strengths >= best
        second = np.maximum.reduceat(np.where(is_best, 0, strengths), self.starts, axis=1)[:, self.groups]
        leads: Floats = strengths - np.where(is_best, second, best).clip(min=0)
        return leads
