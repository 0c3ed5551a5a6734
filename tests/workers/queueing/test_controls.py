"""`pause`, `resume`, `backfill`, and how `status` counts."""

import json
import time

import pytest

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.errors import SettingsError
from lexstream.workers.queueing.controls import COPY, KEY
from lexstream.workers.queueing.redis_access import socket_path
from tests.support.acts import AIR, FISH, VAT
from tests.support.versions import run

TWO = [{"name": "first"}, {"name": "second"}]


@pytest.fixture
def bench(new_bench, monkeypatch):
    bench = new_bench(subscriptions=TWO)
    monkeypatch.chdir(bench.system.folder)
    return bench


def status():
    return json.loads(run("status", "--json").stdout)


def view(results):
    return {each["document"]["id"].rpartition("/")[2]: each["type"] for each in results}


def wipe(bench):
    bench.services.redis.flushall()
    bench.build()
    bench.catch_up()


def test_a_paused_intake_finishes_its_work_in_hand_outlives_redis_and_loses_nothing(bench):
    bench.put("old.txt", AIR)
    bench.system.put("in-hand.txt", AIR)
    bench.list()
    run("pause")
    bench.system.delete("old.txt")
    assert view(bench.put("new.txt", VAT)) == {"in-hand.txt": "classified"}
    assert (bool(status()["paused"]["intake"]), status()["unfinished"]) == (True, 2)
    assert "lexstream resume" in run("status").stdout

    wipe(bench)
    assert view(bench.sync()) == {"old.txt": "classified", "in-hand.txt": "classified"}
    assert "goes on" in run("resume").stdout
    assert view(bench.sync()) == {"new.txt": "classified", "old.txt": "withdrawn"}
    assert "was not paused" in run("resume").stdout


@pytest.mark.parametrize("is_wiped", [False, True])
def test_a_paused_subscription_holds_up_no_other_and_catches_up(bench, is_wiped):
    bench.put("old.txt", AIR, "second")
    run("pause", "--subscription", "second")
    bench.system.delete("old.txt")
    expected = {"old.txt": "withdrawn", "new.txt": "classified"}
    assert view(bench.put("new.txt", VAT, "first")) == expected
    if is_wiped:
        wipe(bench)
    assert "paused" in run("results", "replay", "--subscription", "second").stdout
    assert bench.sync("second") == []
    assert list(status()["paused"]["subscriptions"]) == ["second"]
    assert "second stays paused" in run("resume").stdout

    run("resume", "--subscription", "second")
    bench.catch_up()
    assert view(bench.sync("second")) == expected
    for command in ("pause", "resume"):
        with pytest.raises(SettingsError, match="no subscription secnod"):
            run(command, "--subscription", "secnod")


def test_an_older_copy_of_redis_neither_lifts_nor_revives_a_pause_and_damage_lifts_none(bench):
    redis = bench.services.redis
    run("pause")
    paused = redis.get(COPY)
    redis.delete(COPY)
    bench.reconcile()
    assert bench.put("a.txt", AIR) == []
    bench.services.store.put(KEY, b"{")
    bench.reconcile()
    assert bench.sync() == []

    run("resume")
    redis.set(COPY, paused)
    bench.reconcile()
    assert view(bench.sync()) == {"a.txt": "classified"}


def test_a_pause_can_be_set_while_nothing_runs(new_system, monkeypatch):
    system = new_system()
    monkeypatch.chdir(system.folder)
    run("pause")
    assert not socket_path(system.services.settings.home).exists()
    assert json.loads(system.services.store.get(KEY).data)["intake_paused"]


def test_a_marked_upload_waits_behind_news_even_if_it_is_seen_after_its_end_and_a_wipe(bench):
    run("backfill", "start", bench.system.id_of("archive/"))
    assert status()["backfills"] == ["archive/"]
    for key in ("archive/1.txt", "today.txt"):
        bench.system.put(key, AIR)
    bench.list()
    bench.system.put("archive/2.txt", AIR)
    lanes = {chunk.lane: chunk.ids for chunk in bench.queued()}
    assert lanes == {
        "live": [bench.system.id_of("today.txt")],
        "backfill": [bench.system.id_of("archive/1.txt")],
    }

    run("backfill", "end")
    wipe(bench)
    time.sleep(0.05)  # a file's time is taken from a coarse clock
    causes = {each["document"]["id"][-5:]: each["cause"] for each in bench.put("archive/3.txt", AIR)}
    assert causes == {"1.txt": "backfill", "2.txt": "backfill", "3.txt": "new", "y.txt": "new"}
    assert status()["backfills"] == []
    with pytest.raises(LexstreamError, match="not marked"):
        run("backfill", "end", "archive/")
    with pytest.raises(LexstreamError, match="outside the inbox"):
        run("backfill", "start", "s3://other/archive/")


def test_status_counts_each_document_once(new_bench, second_model, monkeypatch):
    bench = new_bench(routes=[{"models": ["eu-directory", second_model]}])
    monkeypatch.chdir(bench.system.folder)
    for key, content in [("a", AIR), ("a", VAT), ("b", AIR), ("empty", " "), ("redone", " "), ("gone", FISH)]:
        bench.put(f"{key}.txt", content)
    bench.system.delete("gone.txt")
    bench.sync()
    bench.touch("redone.txt")
    assert status()["documents"] == {"total": 4, "classified": 2, "rejected": 1, "unfinished": 1}
    assert "4 (2 classified, 1 rejected, 1 unfinished)" in run("status").stdout
    wipe(bench)
    bench.sync()
    assert status()["documents"] == {"total": 4, "classified": 2, "rejected": 2, "unfinished": 0}
