"""The image and the Compose stack, as far as they can be checked without a container engine."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.acts import AIR, chapter
from tests.support.containers import DOCKERFILE, RedisContainer, start_container
from tests.support.environment import OFFLINE_AWS, ROOT, program
from tests.support.processes import free_port
from tests.support.serving import printed_address
from tests.support.tools import run

DEPLOY = ROOT / "deploy"
SECRETS = ["REDIS_PASSWORD", "S3_SECRET_KEY", "GRAFANA_PASSWORD", "HTTP_TOKEN"]


@pytest.fixture(scope="module")
def services():
    options = ["--file", DEPLOY / "compose.yaml", "--env-file", "/dev/null", "--profile", "*"]
    secrets = {"REDIS_PASSWORD": "of-redis", "S3_SECRET_KEY": OFFLINE_AWS["AWS_SECRET_ACCESS_KEY"]}
    secrets |= {"HTTP_TOKEN": "of-an-admin", "GRAFANA_PASSWORD": "of-grafana"}
    rendered = run("docker-compose", *options, "config", "--format", "json", variables=secrets)
    return json.loads(rendered.stdout)["services"]


@pytest.mark.parametrize("absent", SECRETS)
def test_the_stack_does_not_start_without_a_secret_and_says_how_to_make_it(absent):
    variables = dict.fromkeys(SECRETS, "given") | {absent: ""}
    options = ["--file", DEPLOY / "compose.yaml", "--env-file", "/dev/null"]

    refusal = run("docker-compose", *options, "config", variables=variables, succeeds=False).stderr

    assert absent in refusal and "./make-secrets" in refusal


def test_make_secrets_adds_those_that_are_missing_to_a_private_file(tmp_path):
    script, file = shutil.copy(DEPLOY / "make-secrets", tmp_path), tmp_path / ".env"
    file.write_text("REDIS_PASSWORD=mine")
    file.chmod(0o644)

    subprocess.run([script], check=True)
    made = dict(line.split("=") for line in file.read_text().splitlines())

    assert file.stat().st_mode & 0o777 == 0o600
    assert sorted(made) == sorted(SECRETS) and len(set(made.values())) == len(SECRETS)
    assert made.pop("REDIS_PASSWORD") == "mine"
    assert all(re.fullmatch("[0-9a-f]{48}", secret) for secret in made.values())
    run("docker-compose", "--file", DEPLOY / "compose.yaml", "--env-file", file, "config")


def test_the_dockerfile_passes_hadolint():
    run(Path(sys.executable).with_name("hadolint"), "--failure-threshold", "style", DOCKERFILE)


def test_the_cpu_image_has_the_tested_torch():
    (tested,) = re.findall(r"^torch==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)

    assert f"pytorch-cpu={tested} " in DOCKERFILE.read_text()


def test_no_built_image_runs_as_root(services):
    stages = dict(re.findall(r" AS (\w+)\n(.*?)(?=\nFROM |\Z)", DOCKERFILE.read_text(), re.DOTALL))
    targets = {service["build"]["target"] for service in services.values() if "build" in service}

    assert targets == {"cpu", "gpu", "minio"}
    for target in targets:
        assert re.findall(r"^USER (\S+)", stages[target], re.MULTILINE) == ["10001:10001"]


def test_ports_are_on_loopback_only(services):
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}


def test_every_mounted_file_exists(services):
    mounts = [
        mount for each in services.values() for mount in each.get("volumes", []) if mount["type"] == "bind"
    ]

    assert mounts
    assert [mount for mount in mounts if not Path(mount["source"]).exists()] == []


def test_prometheus_scrapes_every_role(services):
    path = DEPLOY / "prometheus" / "prometheus.yaml"
    run("promtool", "check", "config", path)
    (job,) = yaml.safe_load(path.read_text())["scrape_configs"]

    roles = {name for name, service in services.items() if "bucket" in service.get("depends_on", {})}
    assert set(job["dns_sd_configs"][0]["names"]) == roles


def test_a_document_passes_through_the_commands_of_the_stack(services, new_system, tmp_path):
    address, keys = f"127.0.0.1:{free_port()}", services["beat"]["environment"]
    client = {name: keys[name] for name in OFFLINE_AWS if name in keys} | {
        "AWS_ENDPOINT_URL": f"http://{address}"
    }

    with RedisContainer(tmp_path / "redis", services["redis"]["command"], "of-redis") as redis:
        system = new_system(redis=redis, store=keys["LEXSTREAM_STORE"], variables=client)

        def start(name, entrypoint):
            service, folder = services[name], tmp_path / name
            swaps = {
                mount["target"]: mount["source"] for mount in service["volumes"] if mount["type"] == "bind"
            }
            swaps |= {"/var/lib/lexstream": folder, "redis:6379": f"127.0.0.1:{redis.port}"}
            swaps |= {"minio:9000": address, "0.0.0.0:9000": address}
            command = [*entrypoint, *service["command"]]
            system.processes.append(start_container(folder, command, service["environment"], swaps))
            return system.processes[-1]

        start("minio", [program("minio")])
        for _ in ("first up", "second up"):
            assert start("bucket", services["bucket"]["entrypoint"]).popen.wait(120) == 0, system.logs()
        for role in ("beat", "producer", "prepare", "infer"):
            start(role, ["lexstream"])
        inbox, token = f"{printed_address(start('serve', ['lexstream']))}v1/inbox", "Bearer of-an-admin"
        httpx.put(
            f"{inbox}/air.txt", content=AIR, headers={"authorization": token}, timeout=120
        ).raise_for_status()

        assert chapter(system.result()) == "07"
