"""Retraining with real beat and workers."""

import itertools
import json
import signal
import threading
import time
from collections import Counter
from contextlib import contextmanager

import psutil
import pytest

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.reading import read_document
from lexstream.workers.retraining.runner import TRAIN_QUEUE, TRAIN_TASK
from lexstream.workers.retraining.runs import RetrainingQueue, RetrainingRuns, lease_seconds
from tests.support.processes import wait_for
from tests.support.retraining import MODEL, ROUTES, install, put_rows, shuffled_rows, train_weak
from tests.support.system import ROLES
from tests.support.toy_directory import AIR, text_about, toy_rows
from tests.support.trainings import frozen_training, has_ended, trainings


class Traffic:
    """Documents about air transport, which the weak model takes for rail."""

    def __init__(self, system):
        self.system, self.texts, self.numbers = system, {}, itertools.count()

    def put(self):
        number = next(self.numbers)
        text = f"The {text_about(AIR, seed=number)}."
        self.texts[self.system.put(f"{number}.txt", text)] = text

    @contextmanager
    def flowing(self):
        def flow():
            while not stop.wait(0.05):
                self.put()

        stop = threading.Event()
        (thread := threading.Thread(target=flow)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def next_run(system, count):
    """Waits for the run that makes `count`, skipped ones aside."""
    runs = RetrainingRuns(system.services.store, MODEL)
    wait_for(lambda: len(list(runs.history())) >= count, 120, system.logs)
    return next(runs.history())


def wait_for_result_by(system, version):
    wait_for(lambda: version in [result["model"]["version"] for result in system.poll()], what=system.logs)


def test_better_data_is_promoted_under_load_worse_is_refused_and_rollback_works(
    new_system, redis, minio, tmp_path
):
    plan = {"model": MODEL, "every_hours": 3 / 3600, "nice": 0}
    system = new_system(redis=redis, minio=minio, routes=ROUTES, retraining=[plan])
    services, traffic = system.services, Traffic(system)
    weak = install(services, train_weak(tmp_path / "weak"))
    roles = system.start_roles([*ROLES, "train"])

    with traffic.flowing():
        wait_for_result_by(system, weak)
        put_rows(services, toy_rows())
        promoted = next_run(system, 1)
        better = promoted.gate.candidate.version
        wait_for_result_by(system, better)
        put_rows(services, shuffled_rows())
        refused = next_run(system, 2)
    assert (promoted.outcome, refused.outcome) == ("promoted", "refused")
    assert services.registry.promoted(MODEL) == [weak, better]
    roles["train"].kill()
    system.settle()

    # A linear model needs no inference worker.
    roles["infer"].stop()
    traffic.put()
    system.settle()
    system.run("models", "rollback", MODEL)
    while system.poll():
        pass
    assert system.received[-1]["model"]["version"] == better
    assert Counter(result["document"]["id"] for result in system.received) == dict.fromkeys(traffic.texts, 1)

    by_better = [
        result["document"]["id"] for result in system.received if result["model"]["version"] == better
    ]
    system.run("correct", by_better[0], "Air")
    assert system.result()["cause"] == "corrected"
    system.run("reclassify")
    redone = system.results(len(by_better) - 1)
    assert sorted(result["document"]["id"] for result in redone) == sorted(by_better[1:])
    assert {(result["cause"], result["model"]["version"]) for result in redone} == {("reclassified", weak)}

    models = {version: Classifier(services.registry.open(MODEL, version)) for version in (weak, better)}
    for result in (result for result in system.received if result["cause"] != "corrected"):
        document = read_document(traffic.texts[result["document"]["id"]].encode())
        assert result["ranking"] == ranking(document, *[models[result["model"]["version"]]] * 2)
        assert result["ranking"] != ranking(document, models[weak], models[better])  # mixing would show


def ranking(document, preparer, scorer):
    (verdicts,) = scorer.decide([preparer.prepare(document)])
    return scorer.describe(document, verdicts).model_dump()["ranking"]


@pytest.mark.long
def test_one_run_outlasts_leases_repeated_messages_a_wiped_redis_and_its_workers(new_system, redis, tmp_path):
    plan = {"model": MODEL, "every_hours": 1000, "threads": 2, "nice": 1}
    system = new_system(redis=redis, routes=ROUTES, retraining=[plan], work={"lease_seconds": 1.5})
    services, queue = system.services, RetrainingQueue(system.services.store)
    install(services, train_weak(tmp_path / "weak"))
    put_rows(services, toy_rows())

    beat = system.start("beat")
    wait_for(lambda: redis.client.llen(TRAIN_QUEUE), what=system.logs)
    redis.client.flushall()  # the message is lost
    wait_for(lambda: redis.client.llen(TRAIN_QUEUE), what=system.logs)
    # Beat calls until the lease is taken, and a second message would wait, unacknowledged, behind the run.
    beat.signal_group(signal.SIGSTOP)
    workers = [system.start("train"), system.start("train")]
    training = frozen_training(system, *workers)
    assert training.nice() == psutil.Process().nice() + 1
    assert training.environ()["OMP_NUM_THREADS"] == "2"
    assert not redis.client.exists("unacked")  # so no visibility timeout can deliver it again
    beat.signal_group(signal.SIGCONT)

    redis.client.flushall()
    deadline = time.monotonic() + 1.5 * lease_seconds(services.settings.work)
    while time.monotonic() < deadline:
        services.task_sender.send_task(TRAIN_TASK, TRAIN_QUEUE, [])
        time.sleep(0.5)
        assert trainings(*workers) == [training]

    first, second = sorted(workers, key=lambda worker: not trainings(worker))
    assert first.stop(signal.SIGTERM) == 0
    assert has_ended(training)
    assert "Traceback" not in first.output()
    training = frozen_training(system, second)
    assert queue.read().requests[0].crashes == []

    second.kill()
    wait_for(lambda: has_ended(training))
    last = system.start("train")
    assert next_run(system, 1).outcome == "promoted"
    assert len(services.registry.versions()[MODEL]) == 2

    wait_for(lambda: not queue.read().requests)
    system.run("retrain", MODEL, "--queue", "--force")
    for _ in range(services.settings.work.max_crashes):
        (training := frozen_training(system, last)).kill()
        wait_for(lambda ended=training: has_ended(ended))
    assert "crashed 3 times" in next_run(system, 2).reasons[0]
    wait_for(lambda: not queue.read().requests)
    shown = json.loads(system.run("models", "show", MODEL, "--json").stdout)
    assert [run["outcome"] for run in shown["runs"]] == ["failed", "promoted"]
