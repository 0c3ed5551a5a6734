import pytest

from lexstream.pipelines.corpora.thesaurus import respelt
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.taxonomy import Node

ITALY = ("72 GEOGRAPHY", "7236 political geography", "1519 Italy")
LISTED = [
    Node(id="1519", path=ITALY),
    Node(id="1", path=("A", "1 general")),
    Node(id="2", path=("B", "2 general")),
]


def spelt(*labels):
    return respelt([CorpusRow(id="x", language="en", split="train", text="x", labels=labels)], LISTED)[
        0
    ].labels


@pytest.mark.parametrize(
    "path",
    [
        ("1519",),
        ("italy",),
        ("http://eurovoc.europa.eu/1519",),
        ("72 GEOGRAPHY", "7206 Europe", "1519 Italy"),
    ],
)
def test_a_concept_is_known_by_its_number_name_or_uri_under_any_parent(path):
    assert spelt(path) == spelt(path, ITALY) == [ITALY]


def test_a_name_that_two_labels_share_is_not_guessed():
    assert spelt(("general",), ("2 general",)) == [("general",), ("B", "2 general")]
