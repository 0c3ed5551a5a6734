"""`status`, `doctor` and the metrics agree on who is running, and on which models open."""

import json
import signal

import pytest

from lexstream.schemas.work import DocumentHint
from lexstream.workers.diagnosis import diagnose
from lexstream.workers.exporter import collectors
from lexstream.workers.exporter.roles import read_roles
from lexstream.workers.exporter.system import status_report, system_collector
from lexstream.workers.queueing import heartbeats
from lexstream.workers.queueing.heartbeats import beating
from lexstream.workers.telemetry import health
from tests.support.bench import Bench
from tests.support.monitoring import total
from tests.support.processes import wait_for
from tests.support.serving import serving


@pytest.fixture(autouse=True)
def quick_and_healthy(monkeypatch):
    monkeypatch.setattr(heartbeats, "BEAT_SECONDS", 0.02)
    monkeypatch.setattr(collectors, "PATIENCE_SECONDS", 60)
    monkeypatch.setattr(health, "_deadlines", {})
    monkeypatch.setattr(health, "_awaited", {})


def missing(services):
    return [role for role, state in read_roles(services).items() if state.is_missing]


def findings(services, check):
    return [(finding.verdict, finding.message) for name, finding in diagnose(services) if name == check]


def test_all_name_the_same_missing_roles(new_system, redis):
    system = new_system(redis=redis)
    services = Bench(system).services
    with beating(services.redis, "prepare"), beating(services.redis, "prepare"):
        wait_for(lambda: read_roles(services)["prepare"].running == 2)
        assert missing(services) == ["beat", "producer", "infer", "train"]
        problems = [notice["message"] for notice in status_report(services)["notices"]]
        assert findings(services, "roles") == [("ok", "Running: 2 prepare.")] + [
            ("warning", problem) for problem in problems
        ]
        metrics = list(system_collector(services).collect())
        assert total(metrics, "lexstream_role_processes", role="prepare") == 2
        assert total(metrics, "lexstream_role_processes", role="infer") == 0
    wait_for(lambda: "prepare" in missing(services))
    printed = system.run("status").stdout
    assert all(f"No {role} " in printed for role in missing(services))


@pytest.mark.parametrize("shift", [-60, 60])
def test_a_killed_process_is_missing_until_its_successor_takes_its_place(new_system, redis, shift):
    services = new_system(redis=redis).services
    last = {"role": "infer", "at": redis.client.time()[0] + shift}
    redis.client.hset(heartbeats.KEY, "killed", json.dumps(last))
    assert "infer" in missing(services)
    with beating(services.redis, "infer"):
        wait_for(lambda: not redis.client.hexists(heartbeats.KEY, "killed"))
        assert "infer" not in missing(services)


def test_a_role_is_heard_by_a_wiped_and_full_redis_and_says_why_it_is_not_ready(new_system, redis):
    services = new_system(redis=redis).services
    with beating(services.redis, "infer"):
        redis.client.config_set("maxmemory", 1)
        redis.client.flushall()
        health.ready_only_when("models", lambda: False)
        wait_for(lambda: read_roles(services)["infer"].troubles == ["models: loading"])


def test_ocr_is_missing_only_while_work_waits_for_it(new_system, redis):
    bench = Bench(new_system(redis=redis))
    assert "ocr" not in missing(bench.services)
    bench.services.intake.submit([DocumentHint(id=bench.system.id_of("scan.pdf"))], "ocr")
    assert "ocr" in missing(bench.services)


def test_status_gives_up_on_a_redis_that_hangs(new_system, redis):
    system = new_system(redis=redis)
    Bench(system)
    redis.signal_group(signal.SIGSTOP)
    done = system.run("status", status=2)
    assert "Cannot use Redis" in done.stderr and not done.stdout


def test_a_routed_model_that_does_not_open_hides_no_other(new_system, redis):
    system = new_system(redis=redis, routes=[{"models": ["greek-topics", "eu-directory"]}])
    services = system.services
    services.store.put("models/greek-topics/current.json", b"rot")
    assert [verdict for verdict, _ in findings(services, "models")] == ["ok", "failed"]
    metrics = list(system_collector(services).collect())
    assert total(metrics, "lexstream_model_info", model="eu-directory") == 1
    assert total(metrics, "lexstream_model_refused", model="greek-topics") == 1
    assert "eu-directory" in system.run("models", "list").stdout
    with serving(services) as api:
        for listed in (api.get("/v1/models").json(), api.get("/v1/retraining").json()):
            assert listed["models"][0]["name"] == "eu-directory"
            assert list(listed["problems"]) == ["greek-topics"]
        assert api.get("/v1/models/eu-directory/labels?q=air").status_code == 200
        assert api.get("/v1/models/greek-topics").status_code == 503
        assert api.get("/v1/projects").status_code == 200
