import numpy as np
import pytest

from lexstream.pipelines.classification import classifier as classifier_module
from lexstream.pipelines.classification import segments
from lexstream.pipelines.classification import verdict as decision
from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.classification.locations import Locations, Zone
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.reading import read_document
from lexstream.schemas.documents import Document, Outline
from tests.support.acts import OMNIBUS
from tests.support.environment import shared


@pytest.fixture(scope="module")
def classifier():
    return Classifier(Bundle.open(BUILT_IN / "eu-directory"))


@pytest.fixture(scope="module")
def omnibus():
    return read_document(OMNIBUS.encode())


def scores(result):
    return [(label.id, label.score) for label in result.labels], result.ranking


def test_each_article_gets_its_own_labels_and_boilerplate_gets_none(classifier, omnibus):
    (result,) = classifier.classify([omnibus], articles=True)
    preamble, *articles = result.segments
    assert preamble.kind == "preamble"
    assert [(s.number, s.heading, [label.path_ids[0] for label in s.labels[:1]]) for s in articles] == [
        ("1", "Cancelled flights", ["07"]),
        ("2", "Cod quota", ["04"]),
        ("3", "Entry into force", []),
    ]
    (passage,) = articles[1].labels[0].evidence
    assert (passage.location, passage.text) == ("Article 2", omnibus.text[passage.start : passage.end])


def test_neither_structure_nor_segments_change_a_documents_labels(classifier, omnibus):
    unstructured = omnibus.model_copy(update={"outline": Outline(), "title": None})
    without, plain = classifier.classify([unstructured, omnibus])
    assert scores(without) == scores(plain) == scores(classifier.classify([omnibus], articles=True)[0])
    assert "segments" not in plain.model_dump()


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("eu-directory", "eu/pre2004-html_31958R0001_en.html"),
        ("eurovoc", "eu/pre2004-html_31958R0001_en.html"),
        ("greek-topics", "greek/fek_A54_2008_pd29.pdf"),
    ],
)
def test_a_batch_may_hold_nothing_but_segments(model, name, monkeypatch):
    classifier = Classifier(Bundle.open(BUILT_IN / model))
    documents = [read_document(shared(f"data/files/{name}").read_bytes())] * 2

    def label_ids():
        results = classifier.classify(documents, articles=True)
        return [[label.id for label in each.labels] for own in results for each in (own, *own.segments)]

    together = label_ids()
    monkeypatch.setattr(classifier_module, "SCORES_AT_ONCE", 1)
    assert len(together) > 2 and label_ids() == together


def test_a_text_without_articles_has_no_segments_and_its_evidence_has_a_line(classifier):
    document = read_document(b"Flights\nAir carriers compensate passengers when a flight is cancelled.")
    (result,) = classifier.classify([document], articles=True)
    assert result.segments == []
    assert {passage.location for passage in result.labels[0].evidence} == {"title", "line 2"}


def test_only_so_many_segments_are_labelled_and_a_warning_says_so(classifier, omnibus, monkeypatch):
    monkeypatch.setattr(segments, "MOST_LABELLED", 2)
    (result,) = classifier.classify([omnibus], articles=True)
    assert [bool(segment.labels) for segment in result.segments[1:]] == [True, False, False]
    assert "segments_cut" in [warning.code for warning in result.warnings]


@pytest.mark.parametrize("name", ["eu/pdf_32022R0868_en.pdf", "eu/oj-prefixed-classes_32013R1123_en.xhtml"])
def test_evidence_lies_where_its_location_says_and_some_is_from_the_body(classifier, name):
    document = read_document(shared(f"data/files/{name}").read_bytes())
    (result,) = classifier.classify([document], articles=True)
    articles = {f"Article {segment.number}": segment for segment in result.segments}
    for label in result.labels:
        in_articles = [passage for passage in label.evidence if passage.location in articles]
        assert in_articles
        for passage in in_articles:
            assert (
                articles[passage.location].start
                <= passage.start
                < passage.end
                <= articles[passage.location].end
            )
            assert (passage.page is not None) == name.endswith(".pdf")


@pytest.mark.parametrize(
    ("words", "location"),
    [
        ("Regulation on", "title"),
        ("THE COUNCIL", "preamble"),
        ("Cod is scarce", "recital 2"),
        ("Done at", "line 17"),
    ],
)
def test_a_place_is_named_as_a_lawyer_would(omnibus, words, location):
    start = omnibus.text.index(words)
    assert Locations(omnibus).evidence(start, start + len(words)).location == location


def test_a_page_names_a_place_that_no_article_does():
    document = Document(text="one two three", language="en", outline=Outline(pages=[0, 4, 4, 8]))
    assert Locations(document).evidence(4, 7).location == "page 3"  # page 2 is blank


def test_a_passage_across_two_articles_is_cut_to_the_one_that_it_names(omnibus):
    first, second = omnibus.outline.pieces[1:3]
    passage = Locations(omnibus).evidence(first.end - 20, second.end)
    assert (passage.start, passage.end, passage.location) == (second.start, second.end, "Article 2")


@pytest.mark.parametrize(("of_body", "wanted"), [(0.1, [0, 1, 3]), (-0.1, [0, 1, 2])])
def test_the_body_is_among_the_evidence_only_if_it_speaks_for_the_label(of_body, wanted):
    passages = np.array([(start, start + 1) for start in range(4)], np.int32)
    zones = np.array([Zone.FORMAL, Zone.PREAMBLE, Zone.PREAMBLE, Zone.BODY], np.uint8)
    found = decision.evidence(np.array([9, 3, 2, of_body], np.float32), passages, zones)
    assert [start for start, _ in found] == wanted
