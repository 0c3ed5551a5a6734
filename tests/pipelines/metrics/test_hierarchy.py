import numpy as np
import pytest

from lexstream.pipelines.metrics.labels import GroupScore, by_frequency, hierarchical_f1
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.taxonomy import Taxonomy


def row(*labels):
    return CorpusRow(id="1", language="en", split="test", text="", labels=list(labels))


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        ([("a", "b", "c")], (100, 100, 100)),
        ([("a", "b")], (100, 200 / 3, 80)),
        ([("a", "x", "c")], (100 / 3, 100 / 3, 100 / 3)),
        ([("x", "b", "c")], (0, 0, 0)),
        ([], (0, 0, 0)),
    ],
)
def test_hierarchical_f1_credits_the_ancestors_that_are_right(predicted, expected):
    score = hierarchical_f1([predicted], [row(("a", "b", "c"))])
    assert (score.precision, score.recall, score.f1) == pytest.approx(expected)


def test_labels_are_grouped_by_their_number_of_training_documents():
    taxonomy = Taxonomy.from_paths([("a", "ten"), ("a", "nine")])  # a, nine, ten
    training = [row(("a", "ten"))] * 10 + [row(("a", "nine"))] * 9
    rows = [row(("a", "ten")), row(("a", "nine")), row(("a", "nine")), row(("a", "unseen"))]
    scores = np.array([[1, 0, 1], [1, 1, 0], [1, 0, 1], [1, 0, 1]])

    assert by_frequency(taxonomy, scores, rows, training) == [
        GroupScore(1, "frequent", labels=1, occurrences=4, r_precision=100),
        GroupScore(2, "frequent", labels=1, occurrences=1, r_precision=100),
        GroupScore(2, "few-shot", labels=1, occurrences=2, r_precision=50),
        GroupScore(2, "zero-shot", labels=1, occurrences=1, r_precision=0),
    ]
