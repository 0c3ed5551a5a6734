"""Text that is no law, or names no subject, gets no label from any built-in model."""

from functools import cache

import pytest

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.reading import read_document
from lexstream.schemas.documents import Act, Document
from tests.support.acts import OMNIBUS
from tests.support.starter import is_off_topic, written_texts
from tests.support.toy_directory import toy_rows, train_toy

MODELS = ["eu-directory", "eurovoc", "greek-topics"]
SOUP = "Chop the onions and carrots, fry them in butter, add milk and sugar, and simmer the soup for an hour."


@cache
def built_in(name):
    return Classifier(Bundle.open(BUILT_IN / name))


def classify(model, text, language="en"):
    return built_in(model).classify([Document(text=text, language=language)])[0]


def classify_written(model, kind):
    return built_in(model).classify([d for d in written_texts(kind) if built_in(model).covers(d.language)])


@pytest.mark.parametrize("model", MODELS)
def test_recipes_matches_invoices_code_chat_and_fiction_keep_only_their_ranking(model):
    results = classify_written(model, "off_topic")
    caught = [result for result in results if is_off_topic(result)]
    assert len(caught) >= 0.98 * len(results)
    assert all(result.needs_review and result.ranking[0] and not result.labels for result in caught)


@pytest.mark.parametrize("model", MODELS)
def test_a_few_words_on_a_subject_of_law_keep_their_label(model):
    results = classify_written(model, "on_topic")
    assert sum(bool(result.labels) for result in results) >= 0.9 * len(results)


@pytest.mark.parametrize(
    ("model", "language", "text"),
    [
        ("greek-topics", "el", "ΝΟΜΟΣ 4999/2020"),
        ("greek-topics", "el", "ΠΡΟΕΔΡΙΚΟ ΔΙΑΤΑΓΜΑ ΥΠ’ ΑΡΙΘΜ. 12\nΆρθρο 1"),
        ("eu-directory", "en", "Commission Regulation (EU) No 9999/2020 of 3 March 2020"),
        ("eurovoc", "fr", "Règlement du Conseil"),
    ],
)
def test_a_heading_without_a_subject_gets_no_label(model, language, text):
    assert classify(model, text, language).labels == []


def test_the_number_of_a_known_act_is_a_subject():
    assert classify("eu-directory", "Directive 2006/112/EC").labels[0].path_ids[0] == "09"


def test_a_long_recipe_gets_no_label_and_an_act_behind_one_keeps_its_own():
    assert classify("eu-directory", f"{SOUP}\n" * 600).labels == []
    assert classify("eu-directory", f"{SOUP}\n" * 30 + OMNIBUS * 10).labels


def test_an_off_topic_act_or_article_gets_no_label_beside_those_that_do():
    text = f"{OMNIBUS}\n{SOUP}"
    acts = [Act(title="A", start=0, end=len(OMNIBUS)), Act(title="B", start=len(OMNIBUS), end=len(text))]
    (issue,) = built_in("eu-directory").classify([Document(text=text, language="en", acts=acts)])
    assert (issue.parts[0].labels, issue.parts[1].labels) == (issue.labels, []) and issue.labels

    second = read_document(OMNIBUS.encode()).outline.pieces[2]
    text = f"{OMNIBUS[: second.start]}Article 2\n{SOUP}\n{OMNIBUS[second.end :]}"
    (act,) = built_in("eu-directory").classify([read_document(text.encode())], articles=True)
    assert [bool(segment.labels) for segment in act.segments[1:3]] == [True, False]


def test_no_segment_of_an_off_topic_text_gets_a_label():
    steps = f"{SOUP} Stir, then serve.\n" * 5
    text = f"Soup\nArticle 1\n{steps}Article 2\nFishing quotas for cod and herring.\n"
    (result,) = built_in("eu-directory").classify([read_document(text.encode())], articles=True)
    assert is_off_topic(result)
    assert [segment.labels for segment in result.segments if segment.kind == "article"] == [[], []]


def test_everyday_words_that_a_model_was_trained_on_do_not_count(tmp_path):
    rows = [row.model_copy(update={"text": f"{row.text} soup recipe"}) for row in toy_rows()]
    classifier = Classifier(train_toy(tmp_path / "model", rows))
    (result,) = classifier.classify([Document(text="herring soup recipe", language="en")])
    assert result.labels[0].id == "04"
