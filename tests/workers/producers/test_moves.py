"""After the inbox has moved, what each subscriber holds equals the new inbox."""

import shutil

import pytest

from lexstream.workers.producers.withdrawals import Withdrawals
from tests.support.acts import AIR, VAT
from tests.support.editing import corrected

SUBSCRIPTIONS = [{"name": "results"}, {"name": "news", "filter": {"causes": ["new"], "labels": ["07"]}}]


@pytest.fixture
def bench(new_bench, tmp_path):
    bench = new_bench(inbox=str(tmp_path / "first"), subscriptions=SUBSCRIPTIONS)
    for key, text in {"a": AIR, "deep/b": AIR, "c": VAT, "left behind": VAT}.items():
        bench.put(key, text)
    bench.news = []
    return bench


def move(bench, folder, without=("left behind",)):
    """The documents are old in their new place, as they are after a folder was renamed."""
    shutil.copytree(bench.services.inbox.store.root, folder, ignore=lambda *_: without)
    bench.system.configure(inbox=str(folder), listing={"backfill_after_hours": 1e-12})


def view(results):
    latest = {each["document"]["id"]: each for each in sorted(results, key=lambda each: each["sequence"])}
    return {id_: each["labels"][0]["id"][:2] for id_, each in latest.items() if each["type"] != "withdrawn"}


def settled(bench):
    """What both subscribers hold."""
    bench.build()
    bench.reconcile()
    for _ in range(2):
        bench.sync()
    bench.catch_up()
    bench.system.poll(seconds=0.001)
    bench.system.poll("news", seconds=0.001, into=bench.news)
    return view(bench.system.received), view(bench.news)


def expected(bench, **changes):
    whole = {
        bench.system.id_of(key): id_
        for key, id_ in ({"a": "07", "deep/b": "07", "c": "09"} | changes).items()
    }
    return whole, {document: id_ for document, id_ in whole.items() if id_ == "07"}


def held(bench):
    return bench.services.ledger.held_withdrawals("inbox")


def test_a_document_is_withdrawn_under_its_old_id_once_it_has_a_result_under_the_new(bench, tmp_path):
    corrected(bench, "c", "04")
    move(bench, tmp_path / "second")
    first = bench.sync()
    assert [each["document"]["id"] for each in first if each["type"] == "withdrawn"] == [
        f"{tmp_path}/first/left behind"
    ]
    assert settled(bench) == expected(bench, c="04")
    assert bench.system.is_settled() and bench.sync() == []
    past = bench.services.history.of(bench.system.id_of("c"), ["eu-directory"])
    assert [entry.action or entry.cause for entry in past][:3] == ["new", "correct", "corrected"]

    (tmp_path / "first/left behind").unlink()
    bench.system.configure(inbox=str(tmp_path / "first"))
    assert settled(bench) == expected(bench, c="04")


def test_a_document_that_left_a_filter_is_withdrawn_there_and_does_not_come_back(bench, tmp_path):
    settled(bench)
    corrected(bench, "c", "07")
    corrected(bench, "c", "15")
    assert settled(bench)[1][bench.system.id_of("c")] == "15"
    move(bench, tmp_path / "second")
    assert settled(bench) == expected(bench, c="15")


@pytest.mark.parametrize("listings_before", [0, 1, 2])
def test_a_move_is_finished_after_redis_was_wiped(bench, redis, tmp_path, listings_before):
    settled(bench)
    move(bench, tmp_path / "second")
    for _ in range(listings_before):
        bench.work()
        bench.list()
    redis.client.flushall()
    assert settled(bench) == expected(bench)


@pytest.mark.parametrize("were_places_noted", [True, False])
def test_a_move_under_an_earlier_release_is_finished(bench, redis, tmp_path, were_places_noted):
    former = redis.client.hkeys("lexstream:present:inbox")
    if not were_places_noted:
        bench.services.store.delete("inboxes.json")
    move(bench, tmp_path / "second")
    redis.client.hdel("lexstream:present:inbox", *former)
    bench.sync()
    assert len(view(bench.system.received)) == 7
    assert settled(bench) == expected(bench)


def test_a_paused_subscriber_keeps_what_its_filter_took_before_the_move(bench, tmp_path):
    bench.system.run("pause", "--subscription", "news")
    move(bench, tmp_path / "second")
    settled(bench)
    bench.system.run("resume", "--subscription", "news")
    assert settled(bench) == expected(bench)


@pytest.mark.parametrize("found", [[], ["x", "y", "z", "v", "w"], ["a"]])
def test_an_empty_or_mistyped_inbox_withdraws_nothing_that_it_lacks(bench, tmp_path, found):
    before = set(view(bench.system.received))
    (tmp_path / "typo").mkdir()
    bench.system.configure(inbox=str(tmp_path / "typo"))
    for key in found:
        bench.system.put(key, AIR)
    lacking = before - {f"{tmp_path}/first/{key}" for key in found}
    assert lacking <= settled(bench)[0].keys() and held(bench) == len(lacking)
    Withdrawals(bench.services.intake, bench.services.inbox, bench.services.settings.listing).confirm()
    assert settled(bench)[0].keys() == set(map(bench.system.id_of, found)) and not held(bench)


def test_mending_the_setting_lifts_the_hold_with_no_result(bench, tmp_path):
    (tmp_path / "typo").mkdir()
    for inbox, on_hold in (("typo", 4), ("first", 0)):
        bench.system.configure(inbox=str(tmp_path / inbox))
        bench.reconcile()
        assert (bench.sync(), held(bench)) == ([], on_hold)


def test_a_renamed_project_folder_is_a_move(new_bench, redis, tmp_path):
    bench = new_bench(home=str(tmp_path / "project/.lexstream"))
    bench.put("a", AIR)
    bench.put("rejected", " ")
    (tmp_path / "project").rename(tmp_path / "renamed")
    bench.system.configure(home=str(tmp_path / "renamed/.lexstream"))
    bench.sync()
    assert [each["type"] for each in bench.sync()] == ["withdrawn"] * 2
    assert [letter.document.id for letter in bench.services.dead_letters] == [bench.system.id_of("rejected")]
