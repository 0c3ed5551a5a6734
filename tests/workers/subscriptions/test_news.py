"""What a subscriber to `new` and `changed` hears of decisions and reclassifications, and who gets reasons."""

import pytest

from lexstream.schemas.work import ALL_MODELS, DocumentHint
from tests.support.acts import AIR, FISH, VAT
from tests.support.editing import corrected, decide
from tests.support.toy_directory import AIR as AIR_PATH
from tests.support.versions import act, run

AVIATION = {"name": "aviation", "filter": {"labels": ["07.40"], "causes": ["new", "changed"]}}


def heard(results):
    return [
        (each["cause"], any("07.40" in label["path_ids"] for label in each["labels"])) for each in results
    ]


def backfill(bench, key, text):
    bench.system.put(key, text)
    bench.services.intake.submit([DocumentHint(id=bench.system.id_of(key), backfill=True)])
    bench.work()


def test_entering_and_leaving_are_delivered_whatever_came_between(new_bench):
    bench = new_bench(subscriptions=[AVIATION])
    assert bench.put("a", FISH) == []
    assert corrected(bench, "a", "09") == []
    assert heard(corrected(bench, "a", "07.40")) == [("corrected", True)]
    assert heard(corrected(bench, "a", "04")) == [("corrected", False)]
    decide(bench.system, "a", "undo")
    assert [enters for _, enters in heard(bench.sync())] == [True]


def test_a_backfilled_document_is_news_only_by_a_label_that_an_editor_brings(new_bench):
    signed = {"name": "signed", "filter": AVIATION["filter"] | {"needs_review": False}}
    bench = new_bench(subscriptions=[AVIATION, signed])
    backfill(bench, "air", AIR)
    backfill(bench, "fish", FISH)
    decide(bench.system, "air", "approve")
    assert (bench.sync(), bench.sync("signed")) == ([], [])
    assert heard(corrected(bench, "fish", add=["eu-directory:07.40"])) == [("corrected", True)]


@pytest.mark.parametrize("setback", ["a pause", "a wiped Redis"])
def test_an_entry_is_caught_up(new_bench, redis, monkeypatch, setback):
    bench = new_bench(subscriptions=[AVIATION])
    monkeypatch.chdir(bench.system.folder)
    bench.put("a", FISH)
    run("pause", "--subscription", "aviation")
    assert corrected(bench, "a", "07.40") == []
    run("resume", "--subscription", "aviation")
    if setback == "a wiped Redis":
        redis.client.flushall()
        bench.build()
    bench.catch_up()
    assert heard(bench.system.poll()) == [("corrected", True)]


def test_a_reclassification_brings_what_came_as_news_and_no_backfill(new_laws_bench):
    bench = new_laws_bench(subscriptions=[AVIATION])
    backfill(bench, "old", act(AIR_PATH, 1))
    assert bench.put("live", act(AIR_PATH, 2)) == []
    decide(bench.system, "live", "approve")
    bench.sync()
    decide(bench.system, "live", "undo")
    assert bench.sync() == []
    run("models", "promote", "laws@v2")
    for key in ("old", "live"):
        bench.touch(key, redo=[ALL_MODELS])
    (result,) = bench.sync()
    assert (result["document"]["id"], result["cause"]) == (bench.system.id_of("live"), "reclassified")


def test_a_reason_goes_only_where_it_is_asked_for(new_bench, monkeypatch):
    others = [{"name": "stream"}, {"name": "queue", "transport": "kombu"}]
    bench = new_bench(subscriptions=[{"name": "desk", "reasons": True}, *others])
    monkeypatch.chdir(bench.system.folder)
    bench.put("a", AIR)
    (signed,) = corrected(bench, "a", "04", reason="The minister rang")
    (changed,) = bench.put("a", VAT)
    assert signed["review"]["reason"] == changed["earlier_review"]["reason"] == "The minister rang"
    for name in ("stream", "queue"):
        run("results", "replay", "--subscription", name)
        shown = run("results", "--subscription", name, "--json", "--timeout", "0.1").stdout
        assert '"ana"' in shown and "minister" not in shown
        _, signed, changed, replayed = bench.system.poll(name)
        assert (signed["review"]["by"], signed["review"]["reason"]) == ("ana", None)
        assert (changed["earlier_review"]["reason"], replayed) == (None, changed)
        assert not {"followers", "revises_news"} & signed.keys()
