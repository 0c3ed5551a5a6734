import runpy

import numpy as np
import pytest
from sklearn.metrics import ndcg_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.metrics import labels
from lexstream.pipelines.metrics.labels import confusion, tallies
from lexstream.pipelines.metrics.ranking import calibration_errors, r_precision, ranking_scores
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.taxonomy import Taxonomy
from tests.support.environment import shared


def paths(letters):
    return [(letter,) for letter in letters]


def row(letters):
    return CorpusRow(id="x", language="en", split="test", text="x", labels=paths(letters))


def test_r_precision_equals_the_independent_scorers():
    rows = read_corpus([shared("data/corpora/eu_parallel_directory.jsonl.gz")])
    taxonomy = Taxonomy.from_paths(path for one in rows[:45] for path in one.labels)  # so some are unknown
    scores = np.random.default_rng(0).random((len(rows), len(taxonomy.nodes)))
    for one, own in zip(rows, scores, strict=True):
        own[taxonomy.implied(one.labels)] += 0.5

    def ranking(own, level):
        return [{"path": taxonomy.nodes[level.start + n].path} for n in np.argsort(-own[level])[:10]]

    results = [{"ranking": [ranking(own, level) for level in taxonomy.levels]} for own in scores]
    expected = runpy.run_path(shared("tools/score.py"))["r_precision"](
        [one.model_dump() for one in rows], results
    )
    assert r_precision(taxonomy, scores, rows) == expected


def test_r_precision_is_not_capped_at_ten_labels():
    taxonomy = Taxonomy.from_paths(paths("abcdefghijklmnop"))
    assert r_precision(taxonomy, -np.arange(16)[None], [row("abcdefghijkl")]) == [100]


def test_precision_at_k_counts_the_true_among_the_best_and_ndcg_equals_scikit_learns():
    taxonomy, rows = Taxonomy.from_paths(paths("abcdefghijkl")), [row("acl"), row("b")]
    scores = np.tile(-np.arange(12), (2, 1))
    (found,) = ranking_scores(taxonomy, scores, rows)
    assert found.precision_at == {1: 50, 3: 50, 5: 30, 10: 15}
    truth = taxonomy.truth([one.labels for one in rows])
    assert found.ndcg_at == {k: round(100 * ndcg_score(truth, scores, k=k), 1) for k in (1, 3, 5, 10)}


def test_the_calibration_error_counts_every_label_given_at_its_own_level():
    taxonomy = Taxonomy.from_paths(map(tuple, ["axp", "ay", "b"]))  # a, b, ax, ay, axp
    scores = np.array([[0.95, 0.65, 0.75, 0.55, 0.1]] * 2)
    given = [[("a", "x"), ("a", "y"), ("b",)]] * 2
    rows = [row("").model_copy(update={"labels": [("a", "x")]}), row("a")]  # the second ends at level 1
    assert calibration_errors(taxonomy, scores, given, rows) == [0.35, 0.4, None]


@pytest.mark.parametrize("average", ["micro", "macro"])
def test_averages_equal_scikit_learns(average):
    true, chosen = ["ab", "a", "c", "bd", "a"], ["a", "ab", "", "e", "a"]
    [tally] = tallies(rows := list(map(row, true)))
    for one, letters in zip(rows, chosen, strict=True):
        tally.add(one, paths(letters))
    table = MultiLabelBinarizer().fit(true + chosen).transform
    expected = precision_recall_fscore_support(table(true), table(chosen), average=average, zero_division=0)
    found = getattr(tally.averages(), average)
    assert [found.precision, found.recall, found.f1] == pytest.approx(
        [100 * x for x in expected[:3]], abs=0.01
    )


def test_confusions_account_for_every_true_and_every_extra_label():
    pairs = [("a", "a"), ("a", "bc"), ("ab", "b"), ("c", "ca")]
    found = confusion([row(true) for true, _ in pairs], [paths(chosen) for _, chosen in pairs])
    assert found.labels == ["a", "b", "c"]
    assert found.counts == [[1, 0.5, 0.5, 1], [0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0]]


def test_confusions_among_too_many_labels_fold_the_rarest_and_lose_none(monkeypatch):
    monkeypatch.setattr(labels, "MOST_CONFUSED", 1)
    found = confusion([row("abc"), row("a"), row("bc"), row("a")], [paths(x) for x in ("abc", "b", "", "a")])
    assert (found.labels, found.folded) == (["a", "2 other labels"], 2)
    assert found.counts == [[2, 1, 0], [0, 2, 2], [0, 0, 0]]
