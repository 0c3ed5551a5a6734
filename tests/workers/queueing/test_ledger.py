import time

import pytest

from lexstream.schemas.work import DocumentHint, PlannedWrite, StageReport
from lexstream.workers.errors import LedgerLostError, OutageError
from lexstream.workers.queueing.ledger import Ledger, read_backlog
from lexstream.workers.settings.work import Work


@pytest.fixture
def ledger(redis):
    ledger = Ledger(redis.client, Work(chunk_documents=3, chunk_bytes=100, max_chunks=2, lease_seconds=0.4))
    ledger.finish_building(ledger.begin_building())
    return ledger


def record(ledger, ids, lane="live", size=1):
    ledger.record("inbox", [DocumentHint(id=id_, size=size, fingerprint="f") for id_ in ids], lane)


def claim_next(ledger):
    deadline = time.monotonic() + 10
    while not (messages := ledger.dispatch()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return ledger.claim(messages[0], "worker")


def sweep_for(ledger, seconds):
    deadline, expired = time.monotonic() + seconds, []
    while time.monotonic() < deadline and not expired:
        expired = ledger.expire_leases()
        time.sleep(0.02)
    return expired


def write(id_, token, floor=0):
    return PlannedWrite(id=id_, token=token, floor=floor, models=["m"])


def test_chunks_are_bounded_by_count_bytes_and_the_lane(ledger):
    record(ledger, "abcdefgh")
    record(ledger, "xyz", "backfill", size=60)
    ledger.dispatch()
    assert sorted("".join(chunk.ids) for chunk in ledger.chunks()) == ["abc", "def", "x", "y"]
    assert read_backlog(ledger).waiting == {"live": 2, "backfill": 1, "ocr": 0}


def test_a_repeated_message_is_claimed_once(ledger):
    record(ledger, "a")
    (message,) = ledger.dispatch()
    assert ledger.claim(message, "one")
    assert ledger.claim(message, "another") is None


def test_a_document_that_changes_in_flight_goes_round_again(ledger):
    record(ledger, "a")
    chunk = claim_next(ledger)
    record(ledger, "a")
    assert ledger.dispatch() == []
    ledger.settle(chunk, StageReport(done={"a": "f"}))
    assert claim_next(ledger).ids == ["a"]


def test_a_lapsed_lease_commits_and_settles_nothing(ledger):
    record(ledger, "ab")
    chunk = claim_next(ledger)
    assert sweep_for(ledger, 10)
    assert ledger.commit(chunk, [write("a", "t")]) is None
    assert not ledger.settle(chunk, StageReport(done={"a": "f", "b": "f"}))
    ledger.dispatch()
    assert sorted(chunk.ids for chunk in ledger.chunks()) == [["a"], ["b"]]


def test_leases_outlive_a_time_when_nobody_could_renew_them(ledger):
    record(ledger, "a")
    chunk = claim_next(ledger)
    ledger.expire_leases()
    time.sleep(0.6)
    assert ledger.expire_leases() == []
    assert ledger.renew(chunk)


def test_only_crashes_while_alone_count(ledger):
    ledger.work = ledger.work.model_copy(update={"max_chunks": 1})
    record(ledger, "ab")
    ledger.settle(claim_next(ledger), StageReport(crashed=["a", "b"]))
    ledger.settle(claim_next(ledger), StageReport(deferred=["a"]))
    ledger.settle(claim_next(ledger), StageReport(crashed=["b"]))
    crashes = {}
    for _ in "ab":
        (item,) = ledger.items(chunk := claim_next(ledger))
        crashes[item.id] = item.crashes
        ledger.settle(chunk, StageReport(done={item.id: "f"}))
    assert crashes == {"a": 0, "b": 1}


def test_a_sequence_is_kept_for_the_same_results_and_rises_for_others(ledger):
    record(ledger, "a")
    chunk = claim_next(ledger)
    future = ledger.now_ms() + 10**9
    assert ledger.commit(chunk, [write("a", "one", floor=future)]) == [future + 1]
    assert ledger.commit(chunk, [write("a", "one", floor=future + 1)]) == [future + 1]
    assert ledger.commit(chunk, [write("a", "two")]) == [future + 2]


def test_work_in_flight_drains_from_a_full_redis(ledger, redis):
    record(ledger, "a")
    chunk = claim_next(ledger)
    redis.client.config_set("maxmemory", 1)
    with pytest.raises(Exception, match="maxmemory"):
        record(ledger, "b")
    assert ledger.renew(chunk)
    assert ledger.settle(chunk, StageReport(done={"a": "f"}))
    assert read_backlog(ledger).unfinished == 0


def test_a_wiped_or_newer_ledger_takes_nothing(ledger, redis):
    marker = ledger.begin_building()
    redis.client.flushall()
    with pytest.raises(LedgerLostError):
        record(ledger, "a")
    with pytest.raises(LedgerLostError):
        ledger.finish_building(marker)
    redis.client.set("lexstream:format", 2)
    with pytest.raises(OutageError, match="newer format"):
        ledger.is_built()


def test_refusals_that_the_first_release_took_up_after_a_rollback_are_forgotten(ledger, redis):
    record(ledger, ["refused"])
    report = StageReport()
    report.postpone("refused", "Access denied", refused=True)
    ledger.settle(claim_next(ledger), report)
    record(ledger, ["in a chunk"])
    ledger.dispatch()
    record(ledger, ["waiting"])
    for id_ in ("refused", "in a chunk", "waiting", "finished"):
        redis.client.zadd("lexstream:refused", {id_: 0})
        redis.client.hset("lexstream:stuck", id_, "Access denied")

    ledger.retry_refused()

    ledger.dispatch()
    lanes = sorted((id_, chunk.lane) for chunk in ledger.chunks() for id_ in chunk.ids)
    assert lanes == [("in a chunk", "live"), ("refused", "backfill"), ("waiting", "live")]
    assert redis.client.hkeys("lexstream:stuck") == [b"refused"]
