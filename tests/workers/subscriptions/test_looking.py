"""`lexstream results` takes nothing from the subscriber."""

import json

import pytest

from tests.support.acts import AIR
from tests.support.versions import run

HOOK = {"name": "hook", "transport": "webhook", "url": "http://127.0.0.1:9/", "secret": "whsec_" + "A" * 32}


def names(results):
    return sorted({result["document"]["id"].rpartition("/")[2] for result in results})


def look(count, *options, status=0):
    done = run("results", "--json", "--count", str(count), "--timeout", "0.5", *options, status=status)
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def new(new_bench, monkeypatch):
    def make(subscription):
        bench = new_bench(subscriptions=[subscription])
        monkeypatch.chdir(bench.system.folder)
        return bench

    return make


def publish(bench, keys):
    for key in keys:
        bench.system.put(key, AIR)
    bench.list()
    bench.work()
    bench.catch_up()


def test_looks_go_on_past_the_cap_and_leave_the_subscriber_everything(new, subscription):
    settings = subscription(cap=4)
    bench, shown = new(settings), []
    for keys in ("abc", "def", "ghi"):
        publish(bench, keys)
        shown += look(2) + look(1)
    assert (len(shown), names(shown)) == (9, list("abcdefghi"))
    assert look(1, status=1) == []

    assert len(bench.system.poll()) == 4
    while bench.catch_up() or bench.system.poll():
        pass
    assert names(bench.system.received) == list("abcdefghi")
    assert look(1, status=1) == []


def test_a_look_takes_nothing_from_a_group_that_exists_or_from_a_webhook(new, redis):
    bench = new(HOOK | {"cap": 8})
    publish(bench, "ab")
    assert names(look(2)) == ["a", "b"]
    redis.client.xgroup_create("lexstream.hook", "webhook", id="0")
    publish(bench, "cdef")
    assert names(look(4)) == list("cdef")
    publish(bench, "g")
    queue = bench.services.announcer.queues["hook"]
    assert names(map(json.loads, queue.take(b"webhook", 100, None).values())) == list("abcdefg")


@pytest.mark.parametrize("transport", ["stream", "kombu"])
def test_consuming_is_explicit(new, transport):
    bench = new({"name": "results", "transport": transport})
    publish(bench, "abc")
    consumed = look(2, "--consume")
    assert bench.services.announcer.queues["results"].backlog() == 1
    assert names(consumed + look(2, status=1)) == list("abc")


def test_a_replay_is_shown_again_even_if_the_stream_is_full(new):
    publish(new({"name": "results", "cap": 2}), "abc")
    assert names(look(3)) == list("abc")
    run("results", "replay")
    assert names(look(3)) == list("abc")
