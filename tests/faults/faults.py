"""What a fault run does to the system. Each fault takes the run, and leaves the servers running."""

import json
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import kombu
import psutil
from redis import ResponseError

from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.schemas.work import queue_name
from lexstream.workers.archive.results import result_key
from lexstream.workers.errors import OutageError
from lexstream.workers.queueing.controls import RESTORED
from lexstream.workers.queueing.intake import CHUNK_TASK
from tests.faults.sabotage import TRAPS, set_trap
from tests.support import backups
from tests.support.processes import wait_for
from tests.support.system import ROLES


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


def roll_back_redis(run):
    with run.forgetting():
        copy = run.redis.copy_data()
        _go_on(run)
        run.redis.come_back_as(copy)


def fail_over_redis(run):
    with run.forgetting():
        run.redis.fail_over()


def jump_clock(run):
    run.redis.shift_clock(3600)
    _go_on(run)
    run.redis.shift_clock(0)


def restore_store(run):
    """Redis must outlast the repair, since nothing else remembers the lost results."""
    wait_for(run.system.services.ledger.is_built, 600, ignoring=[OutageError])
    with run.forgetting():
        backup = backups.back_up(run.system)
        _go_on(run, deciding=False)  # those decisions would be lost with the store
        with run.roles_stopped():
            backups.lose_store(run.system)
            backups.restore(run.system, backup)
    kept = {entry.key for entry in run.system.services.inbox.store.scan()}
    run.deleted |= run.versions.keys() - kept
    wait_for(lambda: not run.system.services.store.get(RESTORED), 600, ignoring=[OutageError])
    run.settle()


def move_inbox(run):
    """All roles are killed at their work, and a few documents are left behind."""
    system, former = run.system, run.system.services.inbox
    with run.roles_stopped():
        keys = [entry.key for entry in former.listed()]
        left = set(run.random.sample(keys, len(keys) // 30))
        place = f"s3://{run.minio.new_bucket()}/moved" if run.minio else str(system.folder / "moved")
        system.configure(inbox=place)
        for key in set(keys) - left:
            system.put(key, former.store.get(key).data)
    run.deleted |= left
    run.former_inboxes.append(former.id_prefix)
    _go_on(run)
    kill_role(run)


def damage_result_and_delete(run):
    """Here too only the ledger knows the document, until the withdrawal is stored."""
    services = run.system.services
    wait_for(services.ledger.is_built, 600, ignoring=[OutageError])
    # A Redis that has just gone back in time does not know it yet.
    wait_for(lambda: not services.ledger.older_copy(), 600, ignoring=[OutageError])
    for key in (key for key, versions in run.versions.items() if "POISON" not in versions[0]):
        stored_at = result_key(run.system.id_of(key), "eu-directory")
        if key not in run.deleted and services.store.get(stored_at):
            services.store.put(stored_at, b"\0" * 100)
            run.delete(key)
            wait_for(lambda at=stored_at: b"withdrawn" in services.store.get(at).data, 600, run.system.logs)
            return


def unmount_store(run):
    store = Path(run.system.settings["store"])
    volume = store.rename(store.with_name("volume"))
    store.mkdir()
    time.sleep(3)
    volume.replace(store)  # fails if anything was written to the mount point


def never_acknowledge(run):
    run.send_some()
    with suppress(ResponseError):  # no group, just after a wipe
        for _, [(_, fields)] in run.redis.client.xreadgroup(
            "lexstream", "stuck", {"lexstream.online": ">"}, 1, 3000
        ):
            run.received["online"].append(json.loads(fields[b"json"]))


def abandon_group(run):
    run.redis.client.xgroup_create("lexstream.online", "once", id="0", mkstream=True)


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


def _go_on(run, deciding=True):
    run.send_some(deciding)
    time.sleep(run.random.uniform(2, 4))


def _restart(run, server):
    server.kill()
    time.sleep(run.random.uniform(0.2, 2))
    server.start()


PROCESS_FAULTS = [kill_role, kill_role, kill_child, pause_role, terminate_role, *map(trap, TRAPS)]
REDIS_FAULTS = [restart_redis, fill_redis, wipe_redis, roll_back_redis, fail_over_redis, jump_clock]
STORE_FAULTS = [restore_store, move_inbox, damage_result_and_delete]
OTHER_FAULTS = [restart_rabbitmq, never_acknowledge, abandon_group, promote_model, send_junk]
FOLDER_FAULTS = [*PROCESS_FAULTS, *REDIS_FAULTS, *STORE_FAULTS, *OTHER_FAULTS, unmount_store]
BUCKET_FAULTS = [*PROCESS_FAULTS, *REDIS_FAULTS, *STORE_FAULTS, *OTHER_FAULTS, restart_minio, deny_access]
