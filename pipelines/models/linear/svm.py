"""One linear SVM for each label, and the search for their C."""

import logging
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold
from sklearn.svm import LinearSVC

from pipelines.metrics.ranking import r_precision
from pipelines.models.base import Floats, TrainingJob
from pipelines.models.linear.recipe import LinearRecipe

log = logging.getLogger(__name__)

FOLDS = 3
TOLERANCE = 0.1  # liblinear's own default for the dual; scikit-learn's 1e-4 is slower and no better


@dataclass
class Problem:
    job: TrainingJob[LinearRecipe]
    vectors: csr_matrix  # (training rows, terms)

    def __post_init__(self) -> None:
        taxonomy, rows = self.job.taxonomy, self.job.train
        self.row_weights = np.array([row.weight for row in rows])
        self.truth = taxonomy.truth([row.labels for row in rows])
        self.ends = np.zeros_like(self.truth)
        for number, row in enumerate(rows):
            self.ends[number, [taxonomy.index[path] for path in row.labels]] = True

    def fit(self, node: int, c: float, rows: NDArray[Any] | slice = slice(None)) -> Floats:
        """The terms' weights, then the bias."""
        truth, counted = self.truth[rows, node], ~self._undecided(node)[rows]
        positives, negatives = truth.sum(), (~truth & counted).sum()
        if not positives or not negatives:
            return np.append(np.zeros(self.vectors.shape[1]), 1 if positives else -1).astype(np.float32)
        weights = np.where(truth, (negatives / positives) ** self.job.recipe.balance, counted)
        svm = LinearSVC(C=c, dual=True, tol=TOLERANCE, random_state=self.job.recipe.seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(self.vectors[rows], truth, sample_weight=weights * self.row_weights[rows])
        return np.append(svm.coef_, svm.intercept_).astype(np.float32)

    def cross_validate(self, c: float) -> float:
        """R-precision at the top level. Rows that share an id stay in one fold."""
        taxonomy, rows = self.job.taxonomy, self.job.train
        ids = [row.id for row in rows]
        scores = np.zeros(self.truth.shape, np.float32)
        for fitted, held_out in GroupKFold(min(FOLDS, len(set(ids)))).split(ids, groups=ids):
            for node in range(taxonomy.levels[0].stop):
                weights = self.fit(node, c, fitted)
                scores[held_out, node] = self.vectors[held_out] @ weights[:-1] + weights[-1]
        figure = r_precision(taxonomy, scores, rows)[0]
        log.info("C = %g: R-precision %.1f in cross-validation", c, figure)
        return figure

    def _undecided(self, node: int) -> NDArray[np.bool_]:
        """A row whose path ends above the node says nothing about it, and so is no counter-example."""
        taxonomy = self.job.taxonomy
        ancestors = taxonomy.implied([taxonomy.nodes[node].path[:-1]])
        return np.asarray(self.ends[:, ancestors].any(axis=1) & ~self.truth[:, node])
