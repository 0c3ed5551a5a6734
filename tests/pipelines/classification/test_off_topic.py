"""Text that is no law, or names no subject, gets no label from any built-in model."""

from functools import cache

import pytest

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.classification.describing import apply_review_goal
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.reading import read_document
from lexstream.schemas.documents import Act, Document
from lexstream.schemas.options import ResultOptions
from tests.support.acts import OMNIBUS
from tests.support.starter import is_off_topic, rows_of, written_texts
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


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kind", ["short", "less_plain"])
def test_no_label_on_text_without_a_sign_of_law_goes_unreviewed(model, kind):
    for result in classify_written(model, kind):
        if result.labels:
            assert result.needs_review
            assert "no_sign_of_law" in [warning.code for warning in result.warnings]


@pytest.mark.parametrize("model", ["eu-directory", "eurovoc"])
def test_the_name_of_a_dish_gets_no_label_and_a_query_keeps_its_own(model):
    assert classify(model, "Chicken soup").labels == []
    for query in ("Quotas for cod in the North Sea", "Reduced rates of VAT on books"):
        assert classify(model, query).labels
    assert classify(model, "Quotas for cod in the North Sea").warnings == []


def test_a_review_goal_does_not_clear_text_without_a_sign_of_law():
    result = classify("eu-directory", "Fisheries")
    apply_review_goal(result, built_in("eu-directory").bundle.manifest, ResultOptions(review_share=0.01))
    assert result.labels and result.needs_review


@pytest.mark.parametrize("model", ["eu-directory", "eurovoc"])
def test_excerpts_of_real_law_in_22_languages_are_seldom_taken_for_off_topic(model):
    rows = rows_of("eurovoc_parallel", "validation")[::5]
    excerpts = [Document(text=row.text[len(row.text) // 2 :][:200], language=row.language) for row in rows]
    assert sum(map(is_off_topic, built_in(model).classify(excerpts))) < 0.14 * len(rows)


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
