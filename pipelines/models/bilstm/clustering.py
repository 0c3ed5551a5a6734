"""Groups of similar classes, found by k-means on documents with must-link constraints (Vala 2019, 4.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import pairwise_distances, silhouette_score

from lexstream.pipelines.embeddings.vectors import Texts

TERMS = 20_000
EVENING_ROUNDS = 10
SILHOUETTE_SAMPLE = 3_000  # it needs every distance between two documents


@dataclass
class Clustering:
    """The groups into which the classes fall."""

    clusters: list[list[int]]  # the classes of each
    trials: list[dict[str, Any]] = field(default_factory=list)  # k, silhouette and inertia of each k tried


def cluster_classes(
    texts: Texts, classes: Sequence[int], candidates: Sequence[int], seed: int, even: bool = False
) -> Clustering:
    """Of the candidates for k, the one with the best silhouette. Text n belongs to class `classes[n]`.

    With too few classes to give some cluster two of them, all are left in one.
    """
    names, members = np.unique(classes, return_inverse=True)
    feasible = sorted({k for k in candidates if 1 < k < len(names)})
    if not feasible:
        return Clustering([names.tolist()])
    points = TfidfVectorizer(analyzer=list, sublinear_tf=True, max_features=TERMS).fit_transform(texts)
    sample = np.random.default_rng(seed).permutation(len(texts))[:SILHOUETTE_SAMPLE]
    distances = pairwise_distances(points[sample])
    assignments = {}
    trials: list[dict[str, Any]] = []
    for k in feasible:
        assignments[k], inertia = must_link_kmeans(points, members, k, seed, even)
        silhouette = _silhouette(distances, assignments[k][members[sample]])
        trials.append({"k": k, "silhouette": round(silhouette, 5), "inertia": round(inertia, 2)})
    best = assignments[max(trials, key=lambda trial: trial["silhouette"])["k"]]
    return Clustering([names[best == cluster].tolist() for cluster in np.unique(best)], trials)


def must_link_kmeans(
    points: Any, groups: NDArray[np.intp], k: int, seed: int, even: bool = False
) -> tuple[NDArray[np.intp], float]:
    """The cluster of each group of points, and the points' inertia.

    A group that moves as one costs its own scatter, which is constant, plus its size times its centre's
    squared distance. So weighted k-means on the centres solves the constrained problem exactly as posed.
    """
    sizes = np.bincount(groups)
    centres = sparse.csr_matrix((1 / sizes[groups], (groups, np.arange(len(groups))))) @ points
    fit = KMeans(k, n_init=10, random_state=seed).fit(centres, sample_weight=sizes)
    clusters, inertia = fit.labels_, fit.inertia_
    if even:
        clusters, inertia = _evened(centres.toarray(), sizes, fit.cluster_centers_)
    scatter = points.power(2).sum() - (sizes @ centres.power(2)).sum()
    return clusters, float(scatter + inertia)


def _evened(
    centres: NDArray[np.float64], sizes: NDArray[np.intp], means: NDArray[np.float64]
) -> tuple[NDArray[np.intp], float]:
    """Goes on with k-means, where each cluster has seats for only its share of the groups."""
    k = len(means)
    seats = np.arange(len(centres)) % k
    for _ in range(EVENING_ROUNDS):
        costs = sizes[:, None] * pairwise_distances(centres, means) ** 2
        clusters = seats[linear_sum_assignment(costs[:, seats])[1]]
        means = np.array([np.average(centres, 0, sizes * (clusters == cluster)) for cluster in range(k)])
    return clusters, float(sizes @ np.square(centres - means[clusters]).sum(axis=1))


def _silhouette(distances: NDArray[np.float64], clusters: NDArray[np.intp]) -> float:
    defined = 1 < len(set(clusters)) < len(clusters)
    return float(silhouette_score(distances, clusters, metric="precomputed")) if defined else -1.0
