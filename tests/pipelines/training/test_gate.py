import random

import pytest

from lexstream.pipelines.training.gate import GateVerdict, judge
from tests.support.toy_directory import AIR, EXCISE, FISH, RAIL, VAT, text_about, toy_rows, train_toy

ROWS = toy_rows()


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    return lambda rows, **keys: train_toy(tmp_path_factory.mktemp("model"), rows, **keys)


@pytest.fixture(scope="module")
def complete(train):
    return train(ROWS)


def test_a_better_model_is_promoted_and_the_verdict_can_be_kept(train, complete):
    verdict = judge(train(toy_rows([AIR, VAT, FISH])), complete, ROWS, ["07.40"])
    assert (verdict.promote, verdict.reasons) == (True, [])
    assert verdict.candidate.overall > verdict.current.overall
    assert GateVerdict.model_validate_json(verdict.model_dump_json()) == verdict


def test_a_tie_is_refused_unless_it_is_shown_to_lie_within_the_tolerance(complete):
    assert "no better" in judge(complete, complete, ROWS, []).reasons[0]
    assert "too little evidence" in judge(complete, complete, ROWS, [], tolerance=1).reasons[0]
    assert judge(complete, complete, ROWS, [], tolerance=5).promote


def test_a_lead_on_few_documents_is_refused_however_often_they_are_translated(train, complete):
    tested = [row for row in ROWS if row.split == "test"]
    rows = [row for row in tested if row.labels == [AIR]] + [row for row in tested if row.labels == [RAIL]][
        :2
    ]
    verdict = judge(train(toy_rows([AIR, VAT, FISH])), complete, rows * 4, [])
    assert (verdict.held_out, verdict.gain.better, verdict.gain.worse) == (14, 2, 0)
    assert verdict.gain.at_least < 0 < verdict.gain.points
    assert "too little evidence" in verdict.reasons[0]


def test_shuffled_labels_are_refused(train, complete):
    labels = random.Random(0).sample([row.labels for row in ROWS], len(ROWS))
    shuffled = [row.model_copy(update={"labels": other}) for row, other in zip(ROWS, labels, strict=True)]
    verdict = judge(complete, train(shuffled), ROWS, [])
    assert not verdict.promote
    assert "worse overall" in verdict.reasons[0]


def test_a_collapsed_label_is_refused_though_the_whole_is_better(train):
    verdict = judge(train(toy_rows([AIR, FISH])), train(toy_rows([AIR, RAIL, VAT, EXCISE])), ROWS, [])
    assert verdict.candidate.overall > verdict.current.overall
    (reason,) = verdict.reasons
    assert "04 Fisheries collapses" in reason


def test_a_fall_that_chance_could_explain_is_no_collapse(train, complete):
    fish = [row for row in ROWS if row.split == "test" and row.labels == [FISH]]
    missed_by_both = [row.model_copy(update={"text": text_about(AIR)}) for row in fish[4:]]
    rows = [row for row in ROWS if row.labels != [FISH]] + fish[:4] + missed_by_both
    verdict = judge(complete, train(toy_rows([AIR, RAIL, VAT, EXCISE])), rows, [], tolerance=50)
    assert (verdict.current.label_f1["04 Fisheries"], verdict.candidate.label_f1["04 Fisheries"]) == (50, 0)
    assert verdict.reasons == []


def test_a_rare_label_may_disappear_unless_someone_subscribes_to_it(train, complete):
    rows = toy_rows([AIR, RAIL, VAT, EXCISE])
    candidate = train(rows)
    assert judge(complete, candidate, rows, ["07", "another model's"], tolerance=5).promote
    assert judge(complete, candidate, rows, ["04"], tolerance=5).reasons == [
        "The subscribed label 04 (04 Fisheries) disappears."
    ]


def test_a_model_that_drops_a_language_is_refused(train, complete):
    assert judge(train(ROWS, glossaries="de"), complete, ROWS, [], 5).reasons == ["It no longer reads de."]


def test_what_either_model_trained_on_does_not_count(train, complete):
    greedy = train(
        [row.model_copy(update={"split": "train"}) if row.split == "test" else row for row in ROWS]
    )
    assert judge(complete, greedy, ROWS, []).held_out == judge(greedy, complete, ROWS, []).held_out == 30
    verdict = judge(complete, greedy, [row for row in ROWS if row.split != "validation"], [])
    assert not verdict.promote
    assert "Only 0 documents" in verdict.reasons[0]
