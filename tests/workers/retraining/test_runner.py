"""What holding the lease does when the store or the lease goes away. A sleeping child stands for training."""

import subprocess

import pytest

from lexstream.workers.errors import OutageError
from lexstream.workers.retraining.runner import work_on_next
from lexstream.workers.retraining.runs import RetrainingQueue, RetrainingRun, RetrainingRuns
from tests.support.retraining import MODEL


@pytest.fixture
def queue(system):
    system.configure(work={"lease_seconds": 0.1})
    queue = RetrainingQueue(system.services.store)
    queue.request(MODEL)
    return queue


@pytest.fixture
def children(monkeypatch):
    started = []

    class Sleeper(subprocess.Popen):
        def __init__(self, _, **options):
            super().__init__(["sleep", "600"], **options)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Sleeper)
    return started


def unreachable(*_):
    raise OutageError("gone")


def deleted(queue, _):
    queue.store.delete("retraining/_agenda.json")
    return False


@pytest.mark.parametrize(("renew", "crashes"), [(unreachable, [[]]), (deleted, [])])
def test_training_stops_when_the_lease_cannot_be_renewed(
    system, queue, children, monkeypatch, renew, crashes
):
    monkeypatch.setattr(RetrainingQueue, "renew", renew)
    assert work_on_next(system.services.settings, system.services.store) is None
    assert [child.poll() for child in children] == [-9]
    assert queue.read().lease is None
    assert [request.crashes for request in queue.read().requests] == crashes


def test_a_run_that_has_its_verdict_is_not_made_again(system, queue, children):
    run = RetrainingRun(id=queue.read().requests[0].id, model=MODEL, outcome="promoted")
    RetrainingRuns(system.services.store, MODEL).add(run)
    assert work_on_next(system.services.settings, system.services.store) == run
    assert children == queue.read().requests == []
