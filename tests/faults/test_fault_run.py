"""The short form of `benchmarks/faults.py`, and proof that its checker can fail."""

import hashlib

import pytest

from tests.faults.checker import check, digest
from tests.faults.run import FaultRun
from tests.faults.sabotage import set_trap
from tests.support.fallible_redis import FallibleRedis
from tests.support.processes import wait_for
from tests.support.servers import MinioServer

CONTENT = b"Filed under 07"
GOOD = {
    "type": "classified",
    "event_id": "e1",
    "sequence": 1,
    "document": {"id": "a", "sha256": hashlib.sha256(CONTENT).hexdigest()},
    "model": {"version": "1"},
    "ranking": [[{"id": "07"}]],
    "error": None,
    "review": None,
}
LATER = GOOD | {"event_id": "e2", "sequence": 2}


@pytest.mark.timeout(900)
def test_no_document_is_lost_under_faults(tmp_path, rabbit_server):
    with FallibleRedis(tmp_path / "redis") as redis, MinioServer(tmp_path / "minio") as minio:
        run = FaultRun(tmp_path / "faults", 0, redis, minio, rabbit_server, 120)
        assert run.play(patience=300) == []
    assert run.restarts > 0 and any(run.decided.values())


@pytest.mark.long
def test_the_checker_fails_when_the_sweep_is_off(tmp_path, redis, minio, rabbit_server):
    def kill_a_worker_at_work(run):
        run.settle()  # so that the chunk that is struck holds new documents
        trap = set_trap(run.system, "claimed", "SIGKILL")
        run.send_some(deciding=False)
        wait_for(lambda: not trap.exists())

    run = FaultRun(tmp_path / "unswept", 0, redis, minio, rabbit_server, 12, variables={"SWEEP": "off"})
    problems = run.play(faults=[kill_a_worker_at_work], poisons=(), patience=10)
    assert any(problem.endswith(": lost") for problem in problems)


@pytest.mark.parametrize(
    ("received", "problem"),
    [
        ([GOOD, LATER | {"type": "withdrawn"}], "never deleted"),
        ([GOOD | {"document": {"id": "a", "sha256": "stale"}}], "other content"),
        ([GOOD | {"ranking": [[{"id": "09"}]]}], "another document's labels"),
        ([GOOD, LATER], "new event id"),
        ([GOOD | {"review": {"reason": "undone since"}}], "last decision"),
        ([GOOD, GOOD | {"type": "rejected"}], "one sequence"),
        ([GOOD | {"type": "rejected", "error": {"code": "quarantined"}}], "though harmless"),
        ([GOOD, LATER | {"document": {"id": "b"}}], "not withdrawn"),
    ],
)
def test_the_checker_sees_each_broken_promise(received, problem):
    assert check({"a": CONTENT}, [digest(GOOD)] * 2, set(), set()) == []
    assert any(problem in found for found in check({"a": CONTENT}, list(map(digest, received)), set(), set()))
