"""One seeded fault run: documents go through real processes and servers while these are being broken."""

import random
import threading
import time
from contextlib import suppress

import psutil

from tests.faults import sabotage
from tests.faults.checker import check
from tests.faults.faults import ALL_FAULTS
from tests.support.acts import AIR, FISH, VAT
from tests.support.processes import wait_for
from tests.support.system import System
from workers.errors import OutageError

TOPICS = {"07": AIR, "09": VAT, "04": FISH.replace("</body>\n</html>", "")}
LEASE_SECONDS = 4
SETTINGS = {
    "work": {"lease_seconds": LEASE_SECONDS, "task_seconds": 12, "chunk_documents": 16},
    "listing": {"poll_seconds": 0.5},
}


class FaultRun:
    """RabbitMQ carries the work on odd seeds, Redis on even ones.

    Of three subscribers, one reads a small stream all along, one a RabbitMQ queue, and one is offline
    until the end.
    """

    def __init__(self, folder, seed, redis, minio, rabbit, variables=None):
        self.random, self.redis, self.minio, self.rabbit = random.Random(seed), redis, minio, rabbit
        self.system = System(
            folder,
            redis=redis,
            minio=minio,
            command=sabotage.COMMAND,
            variables=sabotage.VARIABLES | (variables or {}),
            broker_url=rabbit.url if seed % 2 else redis.url,
            subscriptions=[
                {"name": "online", "cap": 200},
                {"name": "offline", "cap": 200},
                {"name": folder.name, "transport": "kombu", "url": rabbit.url},
            ],
            **SETTINGS,
        )
        self.received = {"online": [], "offline": [], folder.name: []}
        self.online = {"online", folder.name}
        self.versions, self.deleted, self.unsent, self.restarts = {}, set(), [], 0
        self.over = threading.Event()

    def play(self, documents, faults=ALL_FAULTS, poisons=sabotage.POISONS, patience=600):
        """Returns the checker's findings for every subscriber."""
        self.unsent = [*[""] * (documents - len(poisons)), *poisons]
        self.random.shuffle(self.unsent)
        self.portion = documents // (len(faults) + 2) + 1
        with self.system:
            self.roles = self.system.start_roles()
            helpers = [threading.Thread(target=job) for job in (self._keep_roles_running, self._subscribe)]
            for helper in helpers:
                helper.start()
            try:
                self._break_things(faults)
                self._wait_until_quiet(patience)
            finally:
                self.over.set()
                for helper in helpers:
                    helper.join()
        return self._findings()

    def send_some(self):
        for poison in [self.unsent.pop() for _ in self.unsent[: self.portion]]:
            key = f"{len(self.versions):05}.txt"
            self._write(key, self._content(key) + poison)
        harmless = [key for key, versions in self.versions.items() if "POISON" not in versions[0]]
        recent = harmless[-3 * self.portion :]
        for key in self.random.sample(recent, len(recent) // 20):
            self.random.choice([self._overwrite, self._restore, self._delete])(key)

    def _break_things(self, faults):
        self.send_some()
        wait_for(lambda: self.received["online"], what=self.system.logs)
        for fault in self.random.sample(faults, len(faults)):
            self.send_some()
            time.sleep(self.random.uniform(0.2, 1.2))
            fault(self)
        while self.unsent:
            self.send_some()

    def _content(self, key):
        chapter, text = self.random.choice(list(TOPICS.items()))
        return f"{text}\nFiled under {chapter} as {key}, draft {self.random.getrandbits(32)}.\n"

    def _write(self, key, content):
        self.versions.setdefault(key, []).append(content)
        self.system.put(key, content)

    def _overwrite(self, key):
        self._write(key, self._content(key))

    def _restore(self, key):
        self._write(key, self.versions[key][0])

    def _delete(self, key):
        self.deleted.add(key)
        self.minio.client.delete_object(Bucket=self.system.bucket, Key=f"inbox/{key}")

    def _keep_roles_running(self):
        """Restarts the dead, and wakes the paused once their leases have passed to others."""
        paused_since = {}
        while not self.over.wait(0.3):
            for role in self.roles.values():
                if not role.is_running():
                    role.kill()
                    role.start()
                    self.restarts += 1
                with suppress(psutil.Error):
                    parent = psutil.Process(role.pid)
                    for process in (parent, *parent.children()):
                        if process.status() != psutil.STATUS_STOPPED:
                            paused_since.pop(process.pid, None)
                        elif (
                            time.time()
                            > paused_since.setdefault(process.pid, time.time()) + 2 * LEASE_SECONDS
                        ):
                            process.resume()

    def _subscribe(self):
        while not self.over.wait(0.1):
            for name in list(self.online):
                with suppress(OutageError):
                    self.system.poll(name, seconds=0.01, into=self.received[name])

    def _wait_until_quiet(self, patience):
        with suppress(TimeoutError):  # the checker says what is missing
            wait_for(self.system.is_settled, patience, ignoring=[OutageError], interval=1)
        self.online.add("offline")
        with suppress(TimeoutError):
            wait_for(self._is_delivered, patience, ignoring=[OutageError], interval=1)
        time.sleep(0.5)  # for the batch in the subscriber's hands

    def _is_delivered(self):
        announcer = self.system.services.announcer
        return not any(
            announcer.undelivered.is_behind(n) or announcer.queues[n].backlog() for n in self.received
        )

    def _findings(self):
        client, bucket = self.minio.client, self.system.bucket
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix="inbox/")
        keys = [item["Key"] for page in pages for item in page.get("Contents", [])]
        objects = {
            f"s3://{bucket}/{key}": client.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys
        }
        deleted = {f"s3://{bucket}/inbox/{key}" for key in self.deleted}
        rewritten = {
            f"s3://{bucket}/inbox/{key}" for key, versions in self.versions.items() if len(versions) > 1
        }
        return [
            f"{name}: {problem}"
            for name, received in self.received.items()
            for problem in check(objects, received, deleted, rewritten)
        ]
