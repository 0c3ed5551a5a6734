"""Every role, started with the arguments, variables and settings that the chart gives its pod."""

import json
import re
from urllib.parse import urlsplit

import httpx
import pytest

from lexstream.workers.retraining.runs import RetrainingRuns
from tests.pipelines.reading.builders import SCAN, pdf_with_scans
from tests.support.acts import AIR, chapter
from tests.support.containers import RedisContainer, start_container
from tests.support.environment import program
from tests.support.kubernetes import EVERYTHING, render
from tests.support.monitoring import get, scrape, total
from tests.support.processes import wait_for
from tests.support.serving import TOKENS, bearer, printed_address

PASSWORD = "from-the-secret"


def resolved(container, secret):
    """A container's arguments and variables, as the kubelet would work them out."""
    variables = dict(secret) if "envFrom" in container else {}

    def expanded(text):
        return re.sub(r"\$\((\w+)\)", lambda reference: variables[reference[1]], text)

    for each in container["env"]:
        key = each.get("valueFrom", {}).get("secretKeyRef", {}).get("key")
        variables[each["name"]] = secret[key] if key else expanded(each["value"])
    return [expanded(word) for word in container["args"]], variables


def container_of(workload):
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    return container


def start_pod(folder, container, secret, settings, redis):
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    (folder / "settings").mkdir(parents=True)
    for name, text in settings["data"].items():
        (folder / "settings" / name).write_text(text)
    swaps = {mounts[name]: folder / name for name in ("settings", "home")}
    arguments, variables = resolved(container, secret)
    port = container["ports"][0]
    assert variables["LEXSTREAM_MONITORING__HOST"] == "0.0.0.0"
    assert variables["LEXSTREAM_MONITORING__PORT"] == str(port["containerPort"])
    swaps["laws-lexstream-redis:6379"] = f"127.0.0.1:{redis.port}"
    return start_container(folder, ["lexstream", *arguments], variables, swaps)


@pytest.mark.long
def test_a_text_and_a_scan_pass_through_the_roles_of_the_chart(new_system, minio, tmp_path):
    program("tesseract")
    secret, system = minio.variables | {"REDIS_PASSWORD": PASSWORD}, new_system(minio=minio)
    secret["LEXSTREAM_HTTP__TOKENS"] = json.dumps(TOKENS)
    # With the chart's own policy, the built-in networks would wait for a card.
    objects = render(EVERYTHING | {"store": system.settings["store"], "gpu": {"policy": "auto"}})
    containers = {role: container_of(each) for role, each in objects["Deployment"].items()}
    redis_command, _ = resolved(container_of(objects["StatefulSet"]["redis"]), secret)

    with RedisContainer(tmp_path / "redis", redis_command, PASSWORD) as redis:
        system.configure(redis_url=redis.url)
        pods = {}
        for role, container in containers.items():
            pods[role] = start_pod(tmp_path / role, container, secret, objects["ConfigMap"][""], redis)
            system.processes.append(pods[role])
        text, scan = system.put("air.txt", AIR), system.put("scan.pdf", pdf_with_scans(SCAN))

        assert {r["document"]["id"]: chapter(r) for r in system.results(2)} == {text: "07", scan: "04"}
        assert (
            wait_for(RetrainingRuns(system.services.store, "eu-directory").last, what=system.logs).outcome
            == "skipped"
        )
        for role, pod in pods.items():
            assert total(scrape(pod), "lexstream_info", role=role) == 1
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                assert get(pod, containers[role][probe]["httpGet"]["path"]).is_success
        listing = f"{printed_address(pods['serve'])}v1/results"
        for host in ("laws.example", "laws-lexstream-serve.legal.svc"):
            headers = bearer("rita") | {"host": host}
            wait_for(lambda headers=headers: httpx.get(listing, headers=headers).json()["total"] == 2)
        system.settle()
        for scaled in objects["ScaledObject"].values():
            trigger = scaled["spec"]["triggers"][0]["metadata"]
            assert get(pods["beat"], urlsplit(trigger["url"]).path).json()[trigger["valueLocation"]] == 0

        for pod in pods.values():
            pod.popen.terminate()
        for role, pod in pods.items():
            grace = objects["Deployment"][role]["spec"]["template"]["spec"]["terminationGracePeriodSeconds"]
            assert pod.popen.wait(grace) == 0
            assert PASSWORD not in pod.output()
            assert "unknown variable" not in pod.output()
