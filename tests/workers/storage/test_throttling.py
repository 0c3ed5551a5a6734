"""S3 that is busy, down or loses replies: real MinIO behind a proxy."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from lexstream.workers.errors import StoreOutageError
from lexstream.workers.runtime.worker import stage_runner
from lexstream.workers.storage import bucket
from lexstream.workers.storage.store import Put
from tests.support.acts import AIR
from tests.support.s3_proxy import SLOW_DOWN, S3Error, S3Proxy

LOST_REPLY = S3Error(500, "InternalError", after_serving=True)


@pytest.fixture
def proxy(minio, monkeypatch):
    monkeypatch.setattr(bucket, "backoff", lambda *_: 0.001)
    with S3Proxy(minio) as proxy:
        yield proxy


@pytest.fixture
def bench(new_bench, proxy):
    return new_bench(minio=proxy)


def failing(times, error):
    """A rule under which each request fails so many times before it is served."""
    tries = Counter()

    def rule(request):
        tries[request] += 1
        return error if tries[request] <= times else None

    return rule


@pytest.mark.parametrize("error", [SLOW_DOWN, S3Error(500, "InternalError"), S3Error(429, "TooManyRequests")])
def test_throttling_sends_no_document_round_again(bench, proxy, caplog, error):
    for number in range(5):
        bench.system.put(f"{number}.txt", AIR)
    proxy.rule = failing(4, error)
    assert [result["type"] for result in bench.sync()] == ["classified"] * 5
    assert "again" not in caplog.text


def test_an_outage_is_noticed_and_then_costs_few_requests_until_it_ends(bench, proxy):
    store = bench.services.store
    proxy.rule = lambda _: S3Error(502, "BadGateway")
    for attempts in (bucket.ATTEMPTS_WHILE_BUSY, 2):
        proxy.requests.clear()
        with pytest.raises(StoreOutageError, match="BadGateway"):
            store.get("a")
        assert len(proxy.requests) == attempts
    proxy.rule = lambda _: None
    store.put("a", b"back")
    proxy.rule = failing(4, SLOW_DOWN)
    assert store.get("a").data == b"back"


def test_an_outage_counts_against_no_document(bench, proxy):
    bench.system.put("a.txt", AIR)
    bench.list()
    (chunk,) = bench.queued()
    proxy.rule = lambda _: SLOW_DOWN
    stage_runner(bench.services).run(chunk)
    assert [item.crashes for item in bench.services.ledger.items(chunk)] == [0]


def test_a_refusal_is_not_repeated(bench, proxy):
    store = bench.services.store
    proxy.rule = lambda _: S3Error(403, "AccessDenied")
    with pytest.raises(StoreOutageError):
        store.put("refused", b"")
    assert sum(request.path.endswith("refused") for request in proxy.requests) == 1


def test_a_conditional_put_whose_reply_was_lost_has_succeeded(bench, proxy):
    store, replaces = bench.services.store, None
    for data in (b"first", b"second"):
        proxy.rule = failing(1, LOST_REPLY)
        assert store.put_if([Put("pointer", data, replaces)]) == [True]
        replaces = store.get("pointer").entry.fingerprint


@pytest.mark.parametrize("data", [b"ours!!", b""])
def test_a_repeated_conditional_put_still_loses_to_another_writer(bench, proxy, data):
    store = bench.services.store
    store.put("pointer", b"theirs")
    proxy.rule = failing(1, LOST_REPLY)
    assert store.put_if([Put("pointer", data, None)]) == [False]
    assert store.get("pointer").data == b"theirs"


def test_loops_that_read_at_once_keep_their_connections(bench, proxy, caplog):
    store = bench.services.store
    keys = [str(number) for number in range(store.parallel_requests)]
    all_in_flight = threading.Barrier(3 * len(keys), timeout=30)

    def hold_until_all_came(_):
        all_in_flight.wait()

    proxy.rule = hold_until_all_came
    with ThreadPoolExecutor(3) as loops:
        assert list(loops.map(lambda _: store.map(store.get, keys), range(3))) == [[None] * len(keys)] * 3
    assert "Connection pool is full" not in caplog.text


def test_a_conflict_is_tried_again_and_never_taken_for_a_failed_condition(bench, proxy):
    conflict = S3Error(409, "ConditionalRequestConflict")
    bench.put("a.txt", AIR)
    twice = failing(2, conflict)
    proxy.rule = lambda request: twice(request) if "/history/" in request.path else None
    bench.put("a.txt", f"{AIR} Amended.")
    past = bench.services.history.of(bench.system.id_of("a.txt"), ["eu-directory"])
    assert [entry.cause for entry in past] == ["new", "changed"]


def test_a_lasting_conflict_is_soon_given_up_and_is_no_outage_of_other_requests(bench, proxy):
    store = bench.services.store
    proxy.rule = lambda _: S3Error(409, "ConditionalRequestConflict")
    proxy.requests.clear()
    with pytest.raises(StoreOutageError, match="Conflict"):
        store.put_if([Put("k", b"1", None)])
    assert len(proxy.requests) == 5
    proxy.rule = failing(4, SLOW_DOWN)
    assert store.get("k") is None


def test_a_write_sends_its_body_without_asking_first(bench):
    store, sent = bench.services.store, []
    store.client.meta.events.register("before-send.s3", lambda request, **_: sent.append(request.headers))
    assert store.put_if([Put("k", b"1", None)]) == [True]
    assert ["Expect" in headers for headers in sent] == [False]
