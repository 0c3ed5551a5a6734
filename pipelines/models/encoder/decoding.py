"""From each level's logits to scores that agree along the taxonomy's paths."""

import numpy as np
from scipy.special import expit, softmax

from pipelines.models.base import Floats
from pipelines.models.encoder.recipe import Loss
from schemas.taxonomy import Taxonomy

SMALLEST = 1e-30
LARGEST = 1 - 1e-7


class PathDecoder:
    """Each head alone may pick a subject that is not under the chapter picked. So whole paths are scored,
    by the geometric mean of the probabilities along them, which favours no length of path. Where labels
    exclude each other the paths compete, and a node has the sum of those under it; else it has the best.
    """

    def __init__(self, taxonomy: Taxonomy, loss: Loss) -> None:
        self.levels = taxonomy.levels
        self.parents = np.array(taxonomy.parents)
        self.depths = np.array([len(node.path) for node in taxonomy.nodes], np.float32)
        self.is_leaf = ~np.isin(np.arange(len(self.parents)), self.parents)
        self.exclusive = loss == "softmax"

    def __call__(self, logits: Floats) -> Floats:
        """(documents, nodes) to log-odds of the same shape. No node scores above its parent."""
        paths = self._probabilities(logits)
        np.log(np.maximum(paths, SMALLEST), out=paths)
        for level in self.levels[1:]:
            paths[:, level] += paths[:, self.parents[level]]
        paths /= self.depths
        if self.exclusive:
            paths = softmax(np.where(self.is_leaf, paths * len(self.levels), -np.inf), axis=1)
        else:
            paths = np.exp(paths)
        for level in reversed(self.levels[1:]):
            self._pass_up(paths, level, np.add if self.exclusive else np.maximum)
        paths = paths.clip(SMALLEST, LARGEST)
        odds: Floats = np.log(paths / (1 - paths))
        return odds

    def _probabilities(self, logits: Floats) -> Floats:
        if not self.exclusive:
            return np.asarray(expit(logits))
        return np.hstack([softmax(logits[:, level], axis=1) for level in self.levels])

    def _pass_up(self, paths: Floats, level: slice, combine: np.ufunc) -> None:
        """Siblings are neighbours, since a level is sorted by path."""
        parents, starts = np.unique(self.parents[level], return_index=True)
        paths[:, parents] = combine(paths[:, parents], combine.reduceat(paths[:, level], starts, axis=1))
