"""One linear SVM for each label, and the search for their C."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_matrix, csr_matrix, vstack
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold
from sklearn.svm import LinearSVC

from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.models.base import Floats, TrainingJob
from lexstream.pipelines.models.linear.recipe import LinearRecipe
from lexstream.schemas.taxonomy import Taxonomy

log = logging.getLogger(__name__)

FOLDS = 3
MANY_LABELS = 2_000  # past this, weights are sparse and each SVM sees only the rows that matter to it
SAMPLED_ROWS = 300
HARDEST_ROWS = (300, 600)  # added before each fit
TOLERANCE = 0.1  # liblinear's own default for the dual; scikit-learn's 1e-4 is slower and no better

Mask = NDArray[np.bool_]  # of training rows


@dataclass
class SvmProblem:
    job: TrainingJob[LinearRecipe]
    vectors: csr_matrix  # (training rows, terms)

    def __post_init__(self) -> None:
        taxonomy, rows = self.job.taxonomy, self.job.train
        self.row_weights = np.array([row.weight for row in rows])
        self.has_many_labels = len(taxonomy.nodes) > MANY_LABELS
        self.truth = self._table([taxonomy.implied(row.labels) for row in rows])
        self.ends = self._table([[taxonomy.index[path] for path in row.labels] for row in rows])

    def fit(self, node: int, c: float, rows: Mask | None = None) -> Floats:
        """The terms' weights, then the bias."""
        rows = np.ones(len(self.job.train), bool) if rows is None else rows
        truth = _rows_with(self.truth, [node]) & rows
        against = rows & ~truth & ~self._undecided(node)
        if not truth.any() or not against.any():
            return np.append(np.zeros(self.vectors.shape[1]), 1 if truth.any() else -1).astype(np.float32)
        weights = np.where(truth, (against.sum() / truth.sum()) ** self.job.recipe.balance, against)
        weights = weights * self.row_weights
        if self.has_many_labels:
            return self._fit_on_hardest(truth, against, weights, c)
        return self._fit_on(rows, truth, weights, c)

    def cross_validate(self, c: float) -> float:
        """R-precision at the top level. Rows that share an id stay in one fold."""
        taxonomy, rows = self.job.taxonomy, self.job.train
        top_level = Taxonomy(nodes=taxonomy.nodes[taxonomy.levels[0]])
        ids = [row.id for row in rows]
        shares = []
        for fitted, held_out in GroupKFold(min(FOLDS, len(set(ids)))).split(ids, groups=ids):
            chosen = np.isin(np.arange(len(rows)), fitted)
            weights = vstack(
                [csr_matrix(self.fit(node, c, chosen)) for node in range(taxonomy.levels[0].stop)]
            )
            terms, bias = weights[:, :-1].T.tocsr(), weights[:, -1].toarray().ravel()
            scores = (terms[vector.indices].T @ vector.data + bias for vector in self.vectors[held_out])
            shares.append(len(held_out) * r_precision(top_level, scores, [rows[n] for n in held_out])[0])
        figure = sum(shares) / len(rows)
        log.info("C = %g: R-precision %.1f in cross-validation", c, figure)
        return figure

    def _fit_on(self, rows: Mask, truth: Mask, weights: NDArray[Any], c: float) -> Floats:
        svm = LinearSVC(C=c, dual=True, tol=TOLERANCE, random_state=self.job.recipe.seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(self.vectors if rows.all() else self.vectors[rows], truth[rows], weights[rows])
        return np.append(svm.coef_, svm.intercept_).astype(np.float32)

    def _fit_on_hardest(self, truth: Mask, against: Mask, weights: NDArray[Any], c: float) -> Floats:
        """Nearly the SVM of all rows, ten times as fast: rows far from its margin would not move it."""
        others, rows = np.flatnonzero(against), truth.copy()
        rows[others[:: max(len(others) // SAMPLED_ROWS, 1)]] = True
        fitted = np.append(np.asarray(self.vectors[truth].sum(axis=0)), 0)  # the examples' centre, to start
        for count in HARDEST_ROWS:
            left, count = np.flatnonzero(against & ~rows), max(count, int(truth.sum()))
            scores = (self.vectors @ fitted[:-1])[left]
            rows[left[np.argpartition(scores, -count)[-count:]] if len(left) > count else left] = True
            fitted = self._fit_on(rows, truth, weights, c)
        return fitted

    def _undecided(self, node: int) -> Mask:
        """A row whose path ends above the node says nothing about it, and so is no counter-example."""
        taxonomy = self.job.taxonomy
        return _rows_with(self.ends, taxonomy.implied([taxonomy.nodes[node].path[:-1]]))

    def _table(self, nodes: list[list[int]]) -> csc_matrix:
        """(rows, nodes), from each row's nodes."""
        columns, shape = np.concatenate(nodes), (len(nodes), len(self.job.taxonomy.nodes))
        starts = np.cumsum([0, *map(len, nodes)])
        return csr_matrix((np.ones(len(columns), bool), columns, starts), shape).tocsc()


def _rows_with(table: csc_matrix, nodes: Sequence[int]) -> Mask:
    rows = np.zeros(table.shape[0], bool)
    for node in nodes:
        rows[table.indices[table.indptr[node] : table.indptr[node + 1]]] = True
    return rows
