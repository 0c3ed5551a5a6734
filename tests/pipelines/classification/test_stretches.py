"""A subject that fills much of a long text is found wherever it stands."""

import pytest

from lexstream.pipelines.classification import stretches
from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.reading import read_document
from lexstream.schemas.documents import Document
from tests.support.environment import shared
from tests.support.toy_directory import AIR, FISH, RAIL, VAT, text_about, train_toy


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return Classifier(train_toy(tmp_path_factory.mktemp("model"), max_characters=20_000))


def omnibus(*paths):
    """Each subject fills some 9,000 characters."""
    return "\n".join(text_about(path, seed=line) for path in paths for line in range(25))


def classify(classifier, text):
    return classifier.classify([Document(text=text, language="en")])[0]


def text_of(name):
    return read_document(shared(f"data/files/{name}").read_bytes()).text


@pytest.mark.parametrize(
    ("paths", "ids"),
    [
        ([AIR] * 8, {"07.40"}),
        ([AIR] * 7 + [FISH] + [AIR] * 8, {"07.40"}),
        ([AIR] * 5 + [FISH] * 3, {"07.40", "04"}),
        ([AIR] * 4 + [RAIL] * 4, {"07.40", "07.20"}),
        ([VAT] * 3 + [FISH] * 3 + [AIR] * 3, {"09.30", "04", "07.40"}),
    ],
    ids=["one subject", "an aside", "at the end", "under one top label", "three subjects"],
)
def test_every_subject_that_fills_much_of_the_text_is_a_label(classifier, paths, ids):
    result = classify(classifier, omnibus(*paths))
    assert {label.id for label in result.labels} == ids
    assert {label.id for label in result.labels} <= {each.id for level in result.ranking for each in level}
    assert result.coverage == 1


def test_a_very_long_text_is_sampled_and_coverage_says_so(classifier):
    text = omnibus(AIR) * 40 + omnibus(FISH) * 40
    result = classify(classifier, text)
    assert {label.id for label in result.labels} == {"07.40", "04"}
    assert result.coverage == pytest.approx(stretches.MOST_STRETCHES * 20_000 / len(text), abs=0.001)


def test_an_ordinary_text_is_read_once(classifier):
    assert len(classifier.prepare(Document(text=omnibus(AIR, AIR), language="en"))) == 1


@pytest.mark.parametrize("model", ["eu-directory", "eurovoc"])
def test_two_real_acts_in_either_order_get_the_subjects_of_both(model):
    classifier = Classifier(Bundle.open(BUILT_IN / model))
    acts = [text_of("eu/akn_32014L0092_en.xml"), text_of("eu/pre2004-html_32001L0029_en.html") * 2]
    subjects = [classify(classifier, act).labels[0].path[0] for act in acts]
    assert subjects[0] != subjects[1]
    for first, second in ((0, 1), (1, 0)):
        text = f"{acts[first]}\n{acts[second]}"
        labels = classify(classifier, text).labels
        assert {*subjects} <= {label.path[0] for label in labels}
        evidence = next(label.evidence for label in labels if label.path[0] == subjects[second])
        assert evidence and all(text[each.start : each.end] == each.text for each in evidence)
        assert all(each.start > len(acts[first]) for each in evidence)


@pytest.mark.parametrize("model", ["eu-directory", "eurovoc"])
@pytest.mark.parametrize("name", ["more/oj2024_32024R1689_en.xhtml", "eu/akn_32016R0679_en.xml"])
def test_a_long_act_on_one_subject_gains_no_label(model, name, monkeypatch):
    classifier, text = Classifier(Bundle.open(BUILT_IN / model)), text_of(name)
    result = classify(classifier, text)
    monkeypatch.setattr(stretches, "spans_of", lambda *_: [])
    as_a_whole = classify(classifier, text)
    assert result.labels == as_a_whole.labels
    assert result.coverage > as_a_whole.coverage


@pytest.mark.parametrize("model", ["eu-directory", "eurovoc"])
@pytest.mark.parametrize("length", [6_000, 12_000, 24_000, 40_000])
def test_the_subject_of_three_quarters_of_a_shorter_text_is_found(model, length, request):
    if model == "eurovoc" and length in (12_000, 24_000):
        request.applymarker(pytest.mark.xfail(reason="The screen finds these recitals alike.", strict=True))
    classifier = Classifier(Bundle.open(BUILT_IN / model))
    first = text_of("eu/pre2004-html_32001L0029_en.html")[: length // 4]
    second = text_of("eu/akn_32014L0092_en.xml")[: 3 * length // 4]
    subjects = {classify(classifier, act).labels[0].path[0] for act in (first, second)}
    assert len(subjects) == 2
    assert subjects <= {label.path[0] for label in classify(classifier, f"{first}\n{second}").labels}


@pytest.mark.parametrize(
    ("paths", "ids"),
    [([AIR, FISH, FISH], {"07.40", "04"}), ([AIR, FISH, FISH, AIR], {"07.40", "04"}), ([AIR] * 3, {"07.40"})],
    ids=["at the end", "in the middle", "one subject"],
)
def test_a_subject_that_fills_much_of_a_shorter_text_is_found_wherever_it_stands(classifier, paths, ids):
    text = "\n".join(text_about(path, seed=line) for path in paths for line in range(8))
    result = classify(classifier, text)
    assert {label.id for label in result.labels} == ids
    assert result.coverage == 1


@pytest.mark.parametrize("length", [6_000, 20_000, 40_000])
def test_a_real_act_on_one_subject_is_read_once(length):
    act = Document(text=text_of("eu/akn_32014L0092_en.xml")[:length], language="en")
    assert len(Classifier(Bundle.open(BUILT_IN / "eu-directory")).prepare(act)) == 1
