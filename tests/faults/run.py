"""One seeded fault run: documents go through real processes and servers while these are being broken."""

import copy
import random
import re
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from functools import partial

import psutil

from lexstream.workers.decisions.deciding import NoResultError, OutdatedError
from lexstream.workers.decisions.typed_labels import LabelError
from lexstream.workers.errors import OutageError
from lexstream.workers.subscriptions.roster import UnknownSubscriptionError
from tests.faults import sabotage
from tests.faults.checker import check, check_filter, digest
from tests.faults.clients import Clients
from tests.faults.faults import BUCKET_FAULTS, FOLDER_FAULTS
from tests.support.acts import AIR, FISH, VAT
from tests.support.editing import decide
from tests.support.processes import wait_for
from tests.support.system import System

TOPICS = {"07": AIR, "09": VAT, "04": FISH.replace("</body>\n</html>", "")}
FILTERED = "07"
LEASE_SECONDS = 4
LARGE_RUN = 10_000  # from here on, chunks and caps have their usual sizes


class Subscriber(list):
    def append(self, result):
        super().append(digest(result))


class FaultRun:
    """RabbitMQ carries the work on odd seeds, Redis on even ones. Without `minio`, the store is a folder.

    Of three subscribers, one reads a small stream all along, one a RabbitMQ queue, and one is offline
    until the end. Two more show what a filter takes, and what it leaves. Others are added, edited and
    removed on the way.
    """

    def __init__(self, folder, seed, redis, minio, rabbit, documents, variables=None):
        self.random, self.redis, self.minio, self.rabbit = random.Random(seed), redis, minio, rabbit
        self.documents, is_large = documents, documents >= LARGE_RUN
        cap, chunk_documents = (10_000, 128) if is_large else (200, 16)
        self.system = System(
            folder,
            redis=redis,
            minio=minio,
            command=sabotage.COMMAND,
            variables=sabotage.VARIABLES | (variables or {}),
            broker_url=rabbit.url if seed % 2 else redis.url,
            subscriptions=[
                {"name": "online", "cap": cap, "reasons": True},
                {"name": "offline", "cap": cap, "reasons": True},
                {"name": folder.name, "transport": "kombu", "url": rabbit.url, "reasons": True},
                {"name": "filtered", "cap": cap, "filter": {"labels": [FILTERED]}},
                {"name": "unmatched", "cap": cap, "unmatched": True},
            ],
            routes=[{"models": ["eu-directory"], "articles": not is_large}],
            work={"lease_seconds": LEASE_SECONDS, "task_seconds": 12, "chunk_documents": chunk_documents},
            listing={"poll_seconds": 0.5},
            **({} if minio else {"store": str(folder / "store")}),
        )
        self.unfiltered = ("online", "offline", folder.name)
        self.received = {name: Subscriber() for name in (*self.unfiltered, "filtered", "unmatched")}
        self.online = self.received.keys() - {"offline"}
        self.clients = Clients(random.Random(seed), list(TOPICS), cap)
        self.versions, self.deleted, self.unsent, self.restarts = {}, set(), [], 0
        self.decided = defaultdict(list)  # (key, content's hash) -> the reasons of the decisions that stand
        self.removed = {}  # a decision's reason -> the chapter that it took away
        self.former_inboxes = []
        self.forgotten = []  # the spans of time whose results a server has lost, in milliseconds
        self.over, self.restarting = threading.Event(), threading.Lock()

    def play(self, faults=None, poisons=sabotage.POISONS, patience=600):
        """Returns the checker's findings for every subscriber."""
        documents, faults = self.documents, faults or (BUCKET_FAULTS if self.minio else FOLDER_FAULTS)
        self.unsent = [*[""] * (documents - len(poisons)), *poisons]
        self.random.shuffle(self.unsent)
        self.portion = documents // (len(faults) + 2) + 1
        with self.system:
            self.roles = self.system.start_roles()
            _ = self.system.services  # the subscribers keep these connections when the settings change
            jobs = (self._keep_roles_running, partial(self._subscribe, copy.copy(self.system)))
            helpers = [threading.Thread(target=job) for job in jobs]
            for helper in helpers:
                helper.start()
            try:
                self._break_things(faults)
                is_at_rest = self._wait_until_quiet(patience)
            finally:
                self.over.set()
                for helper in helpers:
                    helper.join()
        return self._findings() + ([] if is_at_rest else ["work or deliveries never came to an end"])

    def send_some(self, deciding=True):
        if deciding:
            self.clients.change_one(self.system.services.subscription_manager)
        for poison in [self.unsent.pop() for _ in self.unsent[: self.portion]]:
            key = f"{len(self.versions):05}.txt"
            self._write(key, self._content(key) + poison)
        harmless = [key for key, versions in self.versions.items() if "POISON" not in versions[0]]
        recent = harmless[-3 * self.portion :]
        for key in self.random.sample(recent, len(recent) // 20):
            self.random.choice([self._overwrite, self._restore, self.delete])(key)
        older = harmless[-4 * self.portion : -self.portion] if deciding else []
        for key in self.random.sample(older, min(20, (len(older) + 19) // 20)):
            self._decide(key, self.random.choice(["correct", "remove"]))
            if self.random.random() < 0.3:
                self._decide(key, self.random.choice(["undo", "approve"]))

    @contextmanager
    def roles_stopped(self):
        with self.restarting:
            for role in self.roles.values():
                role.kill()
            yield

    @contextmanager
    def forgetting(self):
        """A result that is made in here may be made a second time. So may one that was then in hand."""
        start = time.time() - 4 * LEASE_SECONDS
        yield
        self.forgotten.append(range(round(1000 * start), round(1000 * time.time())))

    def settle(self, patience=600):
        with suppress(TimeoutError):  # the checker says what is missing
            wait_for(self.system.is_settled, patience, ignoring=[OutageError], interval=1)

    def _break_things(self, faults):
        wait_for(lambda: self.minio or self.system.services.inbox.store.root.exists(), what=self.system.logs)
        self.send_some()
        wait_for(lambda: self.received["online"], what=self.system.logs)
        for fault in self.random.sample(faults, len(faults)):
            self.send_some()
            time.sleep(self.random.uniform(0.2, 1.2))
            fault(self)
        while self.unsent:
            self.send_some()

    def _decide(self, key, action):
        """It is refused if the document has no result yet, has changed since, or lacks what is removed."""
        reason, chosen = f"{self.random.getrandbits(32)}", self.random.choice(list(TOPICS))
        edit = {"remove": [_chapter_of(self.versions[key][-1])]} if action == "remove" else {}
        with suppress(NoResultError, OutdatedError, LabelError):
            done = decide(self.system, key, "correct" if edit else action, chosen, reason=reason, **edit)
            if action == "undo":
                undone = next(each for each in done.before.decisions if each.number == done.decision.undoes)
                self.decided[key, undone.sha256].pop()
                return
            standing = self.decided[key, done.decision.sha256]
            if edit:
                self.removed[reason] = edit["remove"][0]
            elif action == "approve" and standing and standing[-1] in self.removed:
                self.removed[reason] = self.removed[standing[-1]]
            standing.append(reason)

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

    def delete(self, key):
        self.deleted.add(key)
        self.system.delete(key)

    def _keep_roles_running(self):
        """Restarts the dead, and wakes the paused once their leases have passed to others."""
        paused_since = {}
        while not self.over.wait(1):
            for role in self.roles.values():
                with self.restarting:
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

    def _subscribe(self, system):
        while not self.over.wait(0.1):
            for name in list(self.online):
                with suppress(OutageError):
                    while system.poll(name, seconds=0.01, into=self.received[name]):
                        pass
            with suppress(OutageError, UnknownSubscriptionError):  # as while the store is lost
                self.clients.read(system)

    def _wait_until_quiet(self, patience):
        self.settle(patience)
        self.online.add("offline")
        try:
            wait_for(self._is_delivered, patience, ignoring=[OutageError], interval=1)
        except TimeoutError:
            return False
        time.sleep(0.5)  # for the batch in the subscriber's hands
        return True

    def _is_delivered(self):
        announcer = self.system.services.announcer
        names = [*self.received, *self.clients.present]
        return self.system.is_settled() and not any(
            announcer.undelivered.is_behind(name) or self._has_unread(name) for name in names
        )

    def _has_unread(self, name):
        client, stream = self.system.services.redis, "lexstream.online"
        if name != "online" or not client.exists(stream):
            return self.system.services.announcer.queues[name].backlog()
        # Its backlog also counts the entry and the group that faults have left behind.
        read = {group["name"]: group["last-delivered-id"] for group in client.xinfo_groups(stream)}
        return client.xrange(stream, b"(" + read.get(b"lexstream", b"0-0"), count=1)

    def _findings(self):
        inbox, id_of = self.system.services.inbox.store, self.system.id_of
        objects = {id_of(entry.key): inbox.get(entry.key).data for entry in inbox.scan()}
        places = [*self.former_inboxes, id_of("")]

        def ids_of(keys):
            return {place + key for key in keys for place in places}

        moved = ids_of(self.versions) - set(map(id_of, self.versions))
        deleted = ids_of(self.deleted) | moved
        poisoned = ids_of([key for key, versions in self.versions.items() if "POISON" in versions[0]])
        redone = ids_of([key for key, versions in self.versions.items() if len(versions) > 1]) | {
            result.document
            for received in self.received.values()
            for result in received
            if any(result.sequence in span for span in self.forgotten)
        }
        redone |= ids_of([key for key, _ in self.decided])
        decided = {(id_of(key), sha): reasons[-1] for (key, sha), reasons in self.decided.items() if reasons}
        problems = [
            f"{name}: {problem}"
            for name in self.unfiltered
            for problem in check(
                objects, self.received[name], deleted, redone, poisoned, decided, self.removed
            )
        ]
        now = 1000 * time.time()  # a later sequence is from a clock that was ahead
        problems += self.clients.findings(self.received["online"], lambda result: result.sequence < now)
        views = (self.received[name] for name in ("online", "filtered", "unmatched"))
        return problems + check_filter(FILTERED, self.removed, *views)


def _chapter_of(content):
    return re.search(r"Filed under (\d\d)", content)[1]
