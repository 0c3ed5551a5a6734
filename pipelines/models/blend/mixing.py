"""How members' log-odds become the blend's. Training and serving share this code.

Members' log-odds are (members, texts, nodes), with NaN where one has no say: it lacks the label, does not
read the language, or was not asked.
"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.models.base import Floats, Scores
from lexstream.pipelines.models.bundle import VersionedFile
from lexstream.pipelines.models.calibration import RAW_LIMIT
from lexstream.schemas.taxonomy import Taxonomy

MIXTURE = "mixture.json"


class Mixture(VersionedFile):
    FILE = MIXTURE

    version: Literal[1] = 1
    weights: list[list[float]]  # (members, levels), all above 0
    least_doubt: float = 0  # from which the members after the first are asked

    def by_node(self, taxonomy: Taxonomy) -> Floats:
        """(members, nodes)"""
        sizes = [level.stop - level.start for level in taxonomy.levels]
        return np.repeat(np.array(self.weights, np.float32), sizes, axis=1)

    def is_doubtful(self, of_first: Scores) -> NDArray[np.bool_]:
        return doubts(of_first) >= self.least_doubt


def mixed(log_odds: Scores, weights: Floats) -> Scores:
    """(texts, nodes): the weighted mean over the members that have a say."""
    says = weights[:, None] * ~np.isnan(log_odds)
    total, means = says.sum(axis=0), np.full(log_odds.shape[1:], -RAW_LIMIT, np.float32)
    np.divide((says * np.nan_to_num(log_odds)).sum(axis=0), total, out=means, where=total > 0)
    return means


def doubts(log_odds: Scores) -> Floats:
    """For each text, how many labels one member expects to get wrong. Infinite if it has no say."""
    expected = np.nansum(1 / (1 + np.exp(np.abs(log_odds))), axis=1)
    return np.where(np.isnan(log_odds).all(axis=1), np.inf, expected).astype(np.float32)
