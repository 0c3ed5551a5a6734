import itertools

import numpy as np
import pytest
from scipy import sparse

from lexstream.pipelines.models.bilstm.clustering import cluster_classes, must_link_kmeans


def inertia(points, clusters):
    return sum(
        ((points[clusters == c] - points[clusters == c].mean(axis=0)) ** 2).sum() for c in set(clusters)
    )


def test_must_link_kmeans_finds_the_best_way_to_keep_every_class_whole():
    chance = np.random.default_rng(0)
    groups = np.repeat(np.arange(6), [30, 3, 12, 5, 20, 2])
    points = chance.normal(size=(6, 3))[groups] + chance.normal(size=(len(groups), 3))
    clusters, reported = must_link_kmeans(sparse.csr_matrix(points), groups, 2, seed=0)
    best = min(inertia(points, np.array(way)[groups]) for way in itertools.product((0, 1), repeat=6))
    assert inertia(points, clusters[groups]) == pytest.approx(best)
    assert reported == pytest.approx(best)


def test_the_silhouette_chooses_k():
    classes = list(range(9)) * 4
    texts = [
        [f"field{c // 3}{n}" for n in range(8)] + [f"class{c}", f"own{n}"] for n, c in enumerate(classes)
    ]
    clustering = cluster_classes(texts, classes, range(2, 9), seed=0)
    assert sorted(clustering.clusters) == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]
    assert [trial["k"] for trial in clustering.trials] == [2, 3, 4, 5, 6, 7, 8]


def test_two_classes_stay_in_one_cluster():
    assert cluster_classes([["tax"], ["fish"]], [4, 7], range(2, 9), seed=0).clusters == [[4, 7]]


def test_even_clusters_do_not_spend_a_specialist_on_one_odd_class():
    classes = list(range(6)) * 4
    texts = [["odd"] if c == 5 else [*"abcdefgh", f"field{c // 3}", f"class{c}"] for c in classes]
    assert sorted(cluster_classes(texts, classes, [2], seed=0).clusters) == [[0, 1, 2, 3, 4], [5]]
    assert sorted(cluster_classes(texts, classes, [2], seed=0, even=True).clusters) == [[0, 1, 2], [3, 4, 5]]
