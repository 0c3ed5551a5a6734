"""A lexstream installation in a folder, driven as a user would: by settings, commands and the inbox."""

import json
import os
import subprocess
from functools import cached_property
from unittest import mock

import tomli_w

from lexstream.workers.services import Services
from lexstream.workers.settings import Settings
from tests.support.environment import LEXSTREAM, OFFLINE_AWS
from tests.support.processes import Process, wait_for

QUICK = {
    "monitoring": {"port": 0},
    "listing": {"poll_seconds": 0.2, "settle_seconds": 0.05},
    "work": {"lease_seconds": 4, "drain_seconds": 3},
}
ROLES = ("beat", "producer", "prepare", "infer")


class System:
    """`settings` are laid over QUICK, table by table. With `minio`, the store is a new bucket."""

    def __init__(self, folder, *, redis=None, minio=None, variables=None, command=(LEXSTREAM,), **settings):
        self.folder, self.command, self.processes, self.received = folder, list(command), [], []
        self.env = os.environ | OFFLINE_AWS | {"OMP_NUM_THREADS": "1"} | (variables or {})
        self.settings = {"home": str(folder / "home")} | ({"redis_url": redis.url} if redis else {})
        if minio:
            self.bucket = minio.new_bucket()
            self.settings["store"] = f"s3://{self.bucket}"
            self.env |= minio.variables
        self.minio = minio
        folder.mkdir(parents=True, exist_ok=True)
        self.configure(**QUICK)
        self.configure(**settings)

    def configure(self, **settings):
        for key, value in settings.items():
            self.settings[key] = self.settings.get(key, {}) | value if isinstance(value, dict) else value
        (self.folder / "lexstream.toml").write_text(tomli_w.dumps(self.settings))
        self.__dict__.pop("services", None)

    @cached_property
    def services(self):
        """The same ledger, store and subscriptions, seen from the test's process."""
        services = Services(Settings.model_validate(self.settings))
        with mock.patch.dict(os.environ, self.env):
            _ = services.sources
        return services

    # Processes

    def run(self, *arguments, status=0, timeout=180):
        command = [*self.command, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.env, cwd=self.folder, capture_output=True, text=True, timeout=timeout
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def start(self, role, *options):
        arguments = [role] if role in ("up", "beat", "producer", "serve") else ["worker", role]
        log = self.folder / f"{role}-{len(self.processes)}.log"
        self.processes.append(Process([*self.command, *arguments, *options], log, self.env, self.folder))
        return self.processes[-1]

    def start_roles(self, roles=ROLES):
        return {role: self.start(role) for role in roles}

    def up(self):
        process = self.start("up")
        wait_for(lambda: "is up" in process.output() or not process.is_running(), what=self.logs)
        assert process.is_running(), process.output()
        return process

    def logs(self):
        return "\n".join(f"--- {process.log.name}\n{process.output()[-3000:]}" for process in self.processes)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.stop() if "up" in process.command and process.is_running() else process.kill()

    # Documents

    def id_of(self, key):
        return self.services.inbox.id_of(key)

    def put(self, key, content):
        data = content.encode() if isinstance(content, str) else content
        if self.minio:
            inbox = self.settings.get("inbox", "")
            place = inbox if inbox.startswith("s3://") else f"s3://{self.bucket}/inbox"
            bucket, _, name = f"{place.removeprefix('s3://').rstrip('/')}/{key}".partition("/")
            self.minio.client.put_object(Bucket=bucket, Key=name, Body=data)
        else:
            path = self.services.inbox.store.root / key
            path.parent.mkdir(parents=True, exist_ok=True)
            staged = path.with_name(f".{path.name}")
            staged.write_bytes(data)
            staged.replace(path)
        return self.id_of(key)

    def delete(self, key):
        self.services.inbox.store.delete(key)

    # Results

    def poll(self, subscription=None, seconds=0.05, into=None):
        """Consumes what a subscription holds now. Each result is kept before it is acknowledged."""
        announcer = self.services.announcer
        queue = announcer.queues[announcer.subscriptions.named(subscription).name]
        kept = self.received if into is None else into
        before = len(kept)
        for message in queue.receive(1000, seconds):
            kept.append(json.loads(message))
        return kept[before:]

    def results(self, count, subscription=None, seconds=120):
        """The next results: at least `count`, and any that came with them."""
        results = []
        wait_for(lambda: results.extend(self.poll(subscription)) or len(results) >= count, seconds, self.logs)
        return results

    def result(self, subscription=None):
        (only,) = self.results(1, subscription)
        return only

    def settle(self, seconds=120):
        """Waits until the ledger knows the inbox as it is, and no work is left."""
        wait_for(self.is_settled, seconds, self.logs)

    def is_settled(self):
        inbox, ledger = self.services.inbox, self.services.ledger
        if ledger.redis.exists("lexstream:work", "lexstream:older", "lexstream:store-older"):
            return False
        if any(self.services.store.scan("decisions/pending/")):
            return False
        listed = {inbox.id_of(entry.key): entry.fingerprint for entry in inbox.store.scan()}
        return (
            ledger.is_built()
            and ledger.count_present("inbox") == len(listed)
            and ledger.fingerprints("inbox", list(listed)) == list(listed.values())
            and not ledger.redis.hlen("lexstream:work")
        )
