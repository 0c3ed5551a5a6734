"""A file of several acts is classified act by act."""

import pytest

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.reading import read_document
from lexstream.schemas.documents import Act, Document
from tests.support.environment import shared
from tests.support.toy_directory import AIR, FISH, VAT, WORDS, text_about, train_toy


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return Classifier(train_toy(tmp_path_factory.mktemp("toy") / "bundle"))


def issue_of(*texts):
    """Its table of contents is about something else."""
    text, acts = f"{WORDS[VAT] * 20}\n", []
    for number, own in enumerate(texts):
        acts.append(Act(title=str(number), start=len(text), end=len(text) + len(own)))
        text += f"{own}\n"
    return Document(text=text, language="en", acts=acts)


def best_scores(labels):
    return {label.id: label.score for label in sorted(labels, key=lambda label: label.score)}


def test_an_issue_has_the_best_score_of_each_label_over_its_acts(classifier):
    texts = [text_about(AIR), text_about(FISH), text_about(AIR, seed=1, words=40)]
    alone = classifier.classify([Document(text=text, language="en") for text in texts])

    (issue,) = classifier.classify([issue_of(*texts)])

    assert [best_scores(part.labels) for part in issue.parts] == [best_scores(own.labels) for own in alone]
    assert sorted(label.id for label in issue.labels) == ["04", "07.40"]
    assert best_scores(issue.labels) == best_scores(label for own in alone for label in own.labels)
    for level, ranked in enumerate(issue.ranking):
        assert best_scores(ranked) == best_scores(label for own in alone for label in own.ranking[level])
        assert ranked == sorted(ranked, key=lambda label: -label.score)
    scores = classifier.scores(issue_of(*texts))
    assert scores.max() == pytest.approx(issue.ranking[0][0].score, abs=1e-4)


def test_an_issue_needs_review_if_one_of_its_acts_does(classifier):
    clear = [text_about(AIR), text_about(FISH)]
    doubtful = "Chop the onions and fry them in butter, then simmer the soup for half an hour."
    sure, unsure = classifier.classify([issue_of(*clear), issue_of(*clear, doubtful)])
    assert (sure.needs_review, unsure.needs_review) == (False, True)


def test_a_gazette_issue_has_the_labels_and_evidence_of_its_seven_decisions():
    classifier = Classifier(Bundle.open(BUILT_IN / "greek-topics"))
    document = read_document(shared("data/files/greek/fek_B433_2018_many_acts.pdf").read_bytes())

    (issue,) = classifier.classify([document], articles=True)

    assert len(issue.parts) == len(classifier.prepare(document)) == 7
    of_parts = [label for part in issue.parts for label in part.labels]
    assert best_scores(issue.labels) == best_scores(of_parts)
    assert all(label in of_parts for label in issue.labels)
    passages = [(part, each) for part in issue.parts for label in part.labels for each in label.evidence]
    assert passages and all(part.start <= each.start < each.end <= part.end for part, each in passages)
