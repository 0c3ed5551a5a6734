"""What a fault run does to the system. Each fault takes the run, and leaves the servers running."""

import json
import shutil
import signal
import time
from contextlib import suppress

import kombu
import psutil
from redis import ResponseError

from pipelines.models.bundle import BUILT_IN, Bundle
from schemas.work import queue_name
from tests.faults.sabotage import TRAPS, set_trap
from tests.support.system import ROLES
from workers.queueing.task_sender import CHUNK_TASK


def kill_role(run):
    run.roles[run.random.choice(ROLES)].signal_group(signal.SIGKILL)


def kill_child(run):
    with suppress(psutil.Error, IndexError):
        run.random.choice(
            psutil.Process(run.roles[run.random.choice(["prepare", "infer"])].pid).children()
        ).kill()


def pause_role(run):
    run.roles[run.random.choice(ROLES)].signal_group(signal.SIGSTOP)


def terminate_role(run):
    run.roles[run.random.choice(ROLES)].popen.terminate()


def trap(point):
    def spring_at(run):
        set_trap(run.system, point, run.random.choice(["SIGKILL", "SIGSTOP"]))

    spring_at.__name__ = f"trap_{point}"
    return spring_at


def restart_redis(run):
    _restart(run, run.redis)


def restart_minio(run):
    _restart(run, run.minio)


def restart_rabbitmq(run):
    _restart(run, run.rabbit)


def deny_access(run):
    """The server comes back with another password, so every request gets a 403."""
    proper = run.minio.env
    run.minio.kill()
    run.minio.env = proper | {"MINIO_ROOT_PASSWORD": "another-password"}
    run.minio.launch()
    time.sleep(4)
    run.minio.env = proper
    _restart(run, run.minio)


def fill_redis(run):
    client = run.redis.client
    client.config_set("maxmemory", client.info("memory")["used_memory"] + 1_000_000)
    deadline = time.monotonic() + 3
    run.send_some()
    while time.monotonic() < deadline:
        try:
            client.rpush("ballast", b"x" * 100_000)
        except ResponseError:
            time.sleep(0.01)
    client.delete("ballast")
    client.config_set("maxmemory", 0)


def wipe_redis(run):
    run.redis.client.flushall()


def promote_model(run):
    folder = shutil.copytree(BUILT_IN / "eu-directory", run.system.folder / "promoted")
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"version": "promoted"}))
    run.system.services.registry.add(Bundle.open(folder))
    run.system.services.registry.promote("eu-directory", "promoted")


def send_junk(run):
    services = run.system.services
    for queue in (queue_name("prepare", "live"), queue_name("infer", "live")):
        services.task_sender.send_task(CHUNK_TASK, queue, [{"format": 99, "shard": "x"}])
        services.task_sender.send_task(CHUNK_TASK, queue, [])
        services.task_sender.send_task("lexstream.from-the-future", queue, [])
        if services.broker_url.startswith("amqp"):
            with kombu.Connection(services.broker_url) as connection:
                for kind in ("application/json", "application/x-python-serialize", "text/plain"):
                    connection.Producer().publish(
                        b"\xff{", queue, content_type=kind, content_encoding="utf-8"
                    )
        else:
            run.redis.client.lpush(queue, b"\xffnot json", "[1, 2]", '{"body": "?"}', "null")


def _restart(run, server):
    server.kill()
    time.sleep(run.random.uniform(0.2, 2))
    server.start()


PROCESS_FAULTS = [kill_role, kill_role, kill_child, pause_role, terminate_role, *map(trap, TRAPS)]
SERVER_FAULTS = [restart_redis, restart_minio, restart_rabbitmq, deny_access, fill_redis, wipe_redis]
ALL_FAULTS = [*PROCESS_FAULTS, *SERVER_FAULTS, promote_model, send_junk]
