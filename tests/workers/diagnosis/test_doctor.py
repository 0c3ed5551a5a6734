import json
import os
import sys

import pytest

from lexstream.workers.diagnosis import checks, diagnose
from tests.support.acts import AIR
from tests.support.cellar import CHALLENGE, CellarStandIn, Stub
from tests.support.servers import RedisServer


def problems(system):
    found = [(check, finding) for check, finding in diagnose(system.services) if finding.verdict != "ok"]
    assert all(finding.fix for _, finding in found)
    return [
        (check, finding.verdict, finding.message)
        for check, finding in found
        if check not in ("gpu", "tesseract")
    ]


def verdicts(system):
    return [(check, verdict) for check, verdict, _ in problems(system)]


def test_a_fresh_installation_passes_with_nothing_running(new_system):
    findings = [json.loads(line) for line in new_system().run("doctor", "--json").stdout.splitlines()]
    assert {finding["check"] for finding in findings} == set(checks(new_system().services)) - {
        "subscriptions",
        "documents",
    }
    assert "is ready for `lexstream up`" in findings[0]["message"]


def test_missing_programs_are_named_with_how_to_install_them(new_system, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    findings = dict(diagnose(new_system().services))
    assert (findings["redis"].verdict, findings["tesseract"].verdict) == ("failed", "warning")
    assert "Install Redis 7" in findings["redis"].fix
    assert "tesseract-ocr-ell" in findings["tesseract"].fix


def test_a_redis_that_can_lose_work_is_reported(new_system, redis):
    system = new_system(redis=redis)
    assert problems(system) == []
    redis.client.config_set("appendonly", "no")
    redis.client.config_set("maxmemory-policy", "allkeys-lru")
    assert verdicts(system) == [("redis", "warning"), ("redis", "warning")]
    redis.client.config_set("maxmemory", "1gb")
    assert verdicts(system) == [("redis", "warning"), ("redis", "failed")]
    redis.client.execute_command("ACL", "SETUSER", "default", "-evalsha")
    assert "script cannot write" in problems(system)[-1][2]


def test_every_failure_is_reported_and_no_secret(new_system, minio, tmp_path):
    with RedisServer(tmp_path / "locked") as locked, CellarStandIn() as cellar:
        locked.client.config_set("requirepass", "the-right-one")
        url = locked.url.replace("//", "//:wrong-password@")
        cellar.faults["myRssId"] = [(202, {}, CHALLENGE)]
        system = new_system(
            minio=minio,
            redis_url=url,
            broker_url=locked.url.replace("//", "//:wrong%2Fpassword@"),
            subscriptions=[{"name": "alerts", "transport": "kombu", "url": url}],
            events={"minio_list": "events"},
            eurlex=cellar.settings(rss_url=f"{cellar.url}/EN/display-feed.rss?myRssId=wrong-hands"),
        )
        system.env["AWS_SECRET_ACCESS_KEY"] = "wrong-secret-key"
        done = system.run("doctor", status=1)
    failed = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("failed")]
    assert failed == ["redis", "broker", "subscriptions", "store", "inbox", "events", "eurlex", "models"]
    assert done.stdout.count("Fix: ") >= len(failed)
    assert "wrong" not in done.stdout + done.stderr


def test_a_healthy_cluster_passes_and_keeps_no_trace(new_system, redis, minio):
    with CellarStandIn() as cellar:
        eurlex = cellar.settings(feed=True, rss_url=f"{cellar.url}/EN/display-feed.rss")
        system = new_system(redis=redis, minio=minio, broker_url=redis.url, eurlex=eurlex)
        system.put("a.txt", AIR)
        assert problems(system) == []
    assert [entry.key for entry in system.services.store.scan()] == ["inbox/a.txt"]


def test_a_store_that_ignores_conditions_fails(new_system):
    def careless(request):
        headers = {"ETag": '"1"', "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
        if "list-type" in request.path:
            return 200, {}, b"<ListBucketResult/>"
        if request.command == "GET" and "doctor" not in request.path:
            return 404, {}, b"<Error><Code>NoSuchKey</Code></Error>"
        return 200, headers, b""

    with Stub(careless) as stub:
        ((check, verdict, message),) = problems(
            new_system(store="s3://laws", variables={"AWS_ENDPOINT_URL": stub.url})
        )
    assert (check, verdict) == ("store", "failed")
    assert "conditional writes" in message


@pytest.mark.parametrize(
    ("settings", "check"),
    [
        ({"routes": [{"models": ["no-such-model"]}]}, "models"),
        ({"subscriptions": [{"name": "a", "filter": {"labels": ["99.99"]}}]}, "models"),
        ({"inbox": f"{os.devnull}/inbox"}, "inbox"),
    ],
)
def test_a_setting_that_names_nothing_fails(new_system, settings, check):
    assert verdicts(new_system(**settings)) == [(check, "failed")]
