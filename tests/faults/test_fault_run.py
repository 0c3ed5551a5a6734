"""The short form of `benchmarks/faults.py`, and proof that its checker can fail."""

import hashlib

import pytest

from tests.faults.checker import check, check_client, check_filter, digest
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
    "labels": [],
    "parts": [],
}
LATER = GOOD | {"event_id": "e2", "sequence": 2}


@pytest.mark.timeout(900)
def test_no_document_is_lost_under_faults(tmp_path, rabbit_server):
    with FallibleRedis(tmp_path / "redis") as redis, MinioServer(tmp_path / "minio") as minio:
        run = FaultRun(tmp_path / "faults", 0, redis, minio, rabbit_server, 120)
        assert run.play(patience=300) == []
    assert run.restarts > 0 and any(run.decided.values()) and run.former_inboxes
    assert {"add", "edit", "remove"} <= set(run.clients.changes)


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


def test_the_checker_takes_a_carried_decision_only_from_an_earlier_text_of_the_document():
    def problems(decided):
        carried = GOOD | {"review": {"reason": "r", "carried_over": True}}
        return check({"a": CONTENT}, [digest(carried)], set(), set(), (), decided)

    assert problems({("a", "earlier"): "r"}) == []
    assert problems({("b", "earlier"): "r"})
    assert problems({("a", "earlier"): "r", ("a", GOOD["document"]["sha256"]): "newer"})


def test_the_checker_sees_a_document_that_stands_twice_after_a_move():
    objects, before = {"a": CONTENT}, LATER | {"document": GOOD["document"] | {"id": "former/a"}}
    withdrawal = before | {"type": "withdrawn", "event_id": "e3", "sequence": 3}
    assert check(objects, list(map(digest, [GOOD, before])), {"former/a"}, set()) == [
        "former/a: deleted or moved, but not withdrawn"
    ]
    assert check(objects, list(map(digest, [GOOD, before, withdrawal])), {"former/a"}, set()) == []


@pytest.mark.parametrize("where", ["labels", "parts", "segments"])
def test_the_checker_sees_a_removed_label_wherever_it_goes_out(where):
    def problems(*path_ids):
        labels = [{"path_ids": path_ids}]
        signed = GOOD | {
            "review": {"reason": "r"},
            where: labels if where == "labels" else [{"labels": labels}],
        }
        decided = {("a", GOOD["document"]["sha256"]): "r"}
        return check({"a": CONTENT}, [digest(signed)], set(), set(), (), decided, {"r": "07"})

    assert problems("09") == []
    assert problems("07", "07.40") == ["a: a removed label still goes out"]


def test_the_checker_sees_a_removed_label_that_stays_in_a_filter():
    first, signed = digest(GOOD), digest(LATER | {"review": {"reason": "r"}})
    removal = ("07", {"r": "07"}, [first, signed])
    assert check_filter(*removal, filtered=[first, signed], unmatched=[signed]) == []
    assert "still matches" in check_filter(*removal, filtered=[first, signed], unmatched=[])[0]
    assert "never heard" in check_filter(*removal, filtered=[first], unmatched=[signed])[0]
    approved = signed._replace(event_id="e3", sequence=3)
    assert check_filter("07", {"r": "07"}, [first, signed, approved], [first, signed], [approved]) == []


def test_the_checker_sees_what_a_new_subscription_misses_or_inherits():
    air = GOOD | {"labels": [{"path_ids": ["07", "07.40"]}]}
    sent, gone = digest(air | {"matched": [{"label": "07.40"}]}), digest(LATER | {"type": "withdrawn"})
    assert check_client(["07"], 1, [sent], [sent], [sent]) == []
    assert check_client(["07"], 2, [], [sent], [sent]) == []
    assert "never came" in check_client(["07"], 1, [], [sent], [sent])[0]
    assert "never came" in check_client(["07"], 1, [sent], [sent, gone], [sent, gone])[0]
    assert "no reason" in check_client(["09"], 1, [sent], [], [])[0]
