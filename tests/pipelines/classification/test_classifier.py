import pytest

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.errors import RejectedError
from lexstream.schemas.documents import Act, Document
from tests.support.toy_directory import AIR, FILLER, FISH, VAT, WORDS, text_about, train_toy
from tests.support.toy_laws import law, train_tiny


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return Classifier(train_toy(tmp_path_factory.mktemp("model"), jurisdiction="EU", max_characters=5_000))


def classify(classifier, text, **fields):
    return classifier.classify([Document(text=text, language="en", **fields)])[0]


def test_a_clear_document_gets_its_whole_path_and_no_review(classifier):
    result = classify(classifier, text_about(AIR), jurisdiction="EU")
    assert [(label.path, label.path_ids) for label in result.labels] == [(list(AIR), ["07", "07.40"])]
    assert [level[0].id for level in result.ranking] == ["07", "07.40"]
    assert (result.needs_review, result.warnings) == (False, [])


def test_familiar_words_that_favour_no_label_need_review(classifier):
    result = classify(classifier, FILLER)
    assert (result.needs_review, result.warnings) == (True, [])


def test_off_topic_text_gets_no_label_and_needs_review_however_sure_the_model_is(classifier):
    result = classify(
        classifier, "Fillet the catch of herring, roll in oats, fry in butter, serve with lemon."
    )
    assert result.ranking[0][0].score > 0.9 and result.labels == []
    assert (result.needs_review, [warning.code for warning in result.warnings]) == (True, ["off_topic"])


@pytest.mark.parametrize("text", ["", " \n", "12 34 §", "x" * 10_000, "\ud800 法律"])
def test_text_without_words_needs_review_and_has_no_label(classifier, text):
    result = classifier.classify([Document.model_construct(text=text, language="en")])[0]
    assert (result.needs_review, result.labels) == (True, [])


def test_another_jurisdiction_is_classified_with_a_warning(classifier):
    result = classify(classifier, text_about(VAT), jurisdiction="GR")
    assert (result.labels[0].id, result.needs_review) == ("09.30", True)
    assert [warning.code for warning in result.warnings] == ["other_jurisdiction"]


def test_another_jurisdiction_gets_no_best_guess(classifier):
    acts = [Act(title="A", start=0, end=len(FILLER))]
    own, other = (classify(classifier, FILLER, jurisdiction=code, acts=acts) for code in ("EU", "GR"))
    assert own.labels[0].score < 0.5 and own.parts[0].labels
    assert (other.labels, other.parts[0].labels, other.ranking) == ([], [], own.ranking)


def test_another_language_is_rejected_naming_those_covered(classifier):
    with pytest.raises(RejectedError, match="language is fr; linear covers en"):
        classifier.prepare(Document(text="Le règlement", language="fr"))


def test_each_act_gets_its_own_labels_with_evidence_offsets_into_the_whole_text(classifier):
    first = f"😀 {text_about(AIR)}\n"
    text = f"{first}{text_about(seed=1, words=50)}\n{WORDS[FISH] * 3}"
    acts = [Act(title="A", start=0, end=len(first)), Act(title="B", start=len(first), end=len(text))]
    air, fish = classify(classifier, text, acts=acts).parts
    assert (air.labels[0].id, fish.labels[0].id) == ("07.40", "04")
    passage = fish.labels[0].evidence[0]
    assert "herring" in passage.text
    assert text[passage.start : passage.end] == passage.text


def test_coverage_tells_how_much_of_a_long_document_was_read(classifier):
    assert classify(classifier, text_about(AIR, words=5_000)[:20_000], coverage=0.5).coverage == 0.125


def test_an_empty_batch_is_no_error(classifier):
    assert classifier.decide([]) == []


def test_another_family_is_calibrated_and_reviewed_alike(tmp_path):
    classifier = Classifier(train_tiny(tmp_path / "model"))
    texts = [law(("Money", "Tax")), "Fillet the herring, roll in oats, fry in butter, serve with lemon."]
    tax, supper = (classify(classifier, text) for text in texts)
    assert len(classifier.bundle.manifest.calibration) == 2
    assert (tax.labels[0].path, tax.needs_review, supper.needs_review) == (["Money", "Tax"], False, True)
    assert tax.labels[0].evidence
