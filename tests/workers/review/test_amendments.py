"""An editor's additions and removals outlive an amendment."""

import json

import pytest

from lexstream.schemas.work import ALL_MODELS
from lexstream.workers.decisions.records import DOCUMENTS
from tests.support.act_versions import NOTICE, version
from tests.support.acts import VAT
from tests.support.bench import Bench
from tests.support.editing import corrected, decide

ADDED = "15.20"
FISHING = "Fishing vessels shall land their catches of cod and herring within the fishing quotas. " * 30


@pytest.fixture
def bench(new_system, redis):
    return Bench(new_system(redis=redis))


def ids(result):
    return {label["id"] for label in result["labels"]}


def chapters(result):
    return {id_[:2] for id_ in ids(result)}


def is_carried(result):
    review = result["review"]
    return bool(review and review["carried_over"] and review["by"] == "ana" and result["needs_review"])


@pytest.mark.parametrize("names", ["aaa", "abc", "aba"])
def test_an_addition_outlives_amendments_and_a_wiped_redis_until_it_is_undone(bench, redis, names):
    bench.put(names[0], version(0))
    corrected(bench, names[0], add=[ADDED])
    for number in (1, 2):
        redis.client.flushall()
        bench.build()
        bench.catch_up()
        bench.sync()
        (amended,) = bench.put(names[number], version(number))
        assert is_carried(amended) and ADDED in ids(amended) and "07" in chapters(amended)
    bench.touch(names[2], redo=[ALL_MODELS])
    assert bench.sync() == []
    bench.system.configure(routes=[{"models": ["eu-directory"], "articles": True}])
    bench.touch(names[2], redo=[ALL_MODELS])
    (reclassified,) = bench.sync()
    assert is_carried(reclassified) and ids(reclassified) == ids(amended)

    decide(bench.system, names[2], "undo")
    (undone,) = bench.sync()
    assert (undone["review"], ids(undone)) == (None, ids(amended) - {ADDED})
    (later,) = bench.put("d", version(2, year=2022).replace("every year", "every month"))
    assert later["review"] is None and ADDED not in ids(later)


@pytest.mark.parametrize("labels", [[ADDED], []])
def test_the_models_new_labels_come_and_those_that_she_removed_do_not(bench, labels):
    (first,) = bench.put("a", version(0))
    corrected(bench, "a", *labels)
    about_fish = version(1).replace("air carriers and airports", "fishing quotas for cod") + FISHING
    (amended,) = bench.put("a", about_fish)
    assert is_carried(amended) and "04" in chapters(amended) - chapters(first)
    assert set(labels) <= ids(amended) and "07" not in chapters(amended)
    (repealed,) = bench.put("a", NOTICE)
    assert ids(repealed) == ids(amended)


def test_a_new_decision_ends_it_and_knows_what_the_model_gave(bench):
    bench.put("a", version(0))
    corrected(bench, "a", add=[ADDED])
    (amended,) = bench.put("a", version(1))
    decision = decide(bench.system, "a", "approve", by="bo").decision
    (approved,) = bench.sync()
    assert (approved["review"]["carried_over"], approved["needs_review"]) == (False, False)
    assert {label.id for label in decision.model_labels} == ids(amended) - {ADDED}
    assert ADDED in ids(bench.put("a", version(2))[0])


def test_a_plain_approval_signs_no_later_text(bench):
    bench.put("a", version(0))
    decide(bench.system, "a", "approve")
    (amended,) = bench.put("a", version(1))
    assert (amended["review"], amended["earlier_review"]["by"], amended["needs_review"]) == (
        None,
        "ana",
        True,
    )


def test_a_file_that_is_saved_again_keeps_its_signature(bench):
    bench.put("a", version(0))
    (signed,) = corrected(bench, "a", add=[ADDED])
    for text in (version(0).replace("\n\n", "\n\n\n").replace(" shall ", "\nshall "), version(0).upper()):
        (saved,) = bench.put("a", text)
        assert (saved["review"], saved["needs_review"], ids(saved)) == (signed["review"], False, ids(signed))
        known = bench.services.decider.look_up(bench.system.id_of("a"), None).document.text
        passages = [each for label in saved["labels"] for each in label["evidence"]]
        assert passages and all(known[each["start"] : each["end"]] == each["text"] for each in passages)


@pytest.mark.parametrize("other", [version(0).replace("2015/999", "2016/111"), VAT])
def test_a_different_act_under_the_same_name_starts_afresh(bench, other):
    bench.put("a", version(0))
    corrected(bench, "a", add=[ADDED])
    for text in (other, f"{other}\nArticle 9\nIt applies from tomorrow."):
        (result,) = bench.put("a", text)
        assert result["review"] is None and ADDED not in ids(result)


def test_a_decision_of_the_first_format_carries_over(bench):
    bench.put("a", version(0))
    corrected(bench, "a", add=[ADDED])
    store = bench.services.store
    (entry,) = store.scan(DOCUMENTS)
    stored = json.loads(store.get(entry.key).data)
    later = {"act", "part", "segment", "seen", "added", "removed", "carried"}
    old = {name: value for name, value in stored.items() if name not in later} | {"format_version": 1}
    store.put(entry.key, json.dumps(old).encode())
    for key, number in [("a", 1), ("b", 2)]:
        (amended,) = bench.put(key, version(number))
        assert is_carried(amended) and ADDED in ids(amended)
