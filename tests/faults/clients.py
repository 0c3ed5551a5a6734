"""The subscriptions of a fault run that are added, edited and removed while it goes on."""

import threading
import time
from dataclasses import dataclass, field

from lexstream.workers.subscriptions.stored import REREAD_SECONDS
from tests.faults.checker import check_client, digest

NAMES = ("ann", "bob", "cem")  # few, so that each is used again


@dataclass
class Client:
    """One subscription, from when it is added until it is removed."""

    labels: list[str]  # those that its filter has had, one at a time
    since: int  # from this sequence on, it must get all that has the last of them
    received: list = field(default_factory=list)

    def append(self, result):
        self.received.append(digest(result))

    def __len__(self):
        return len(self.received)

    def __getitem__(self, place):
        return self.received[place]


class Clients:
    def __init__(self, random, labels, cap):
        self.random, self.labels, self.cap = random, labels, cap
        self.present, self.former, self.changes = {}, [], []
        self._lock = threading.Lock()  # so that no result is put down to another holder of the name

    def change_one(self, manager):
        name, label = self.random.choice(NAMES), self.random.choice(self.labels)
        action = self.random.choice(["edit", "remove", "replace"]) if name in self.present else "add"
        wanted = {"filter": {"labels": [label]}}
        with self._lock:
            if action in ("remove", "replace"):
                manager.remove(name)
                self.former.append(self.present.pop(name))
            if action in ("add", "replace"):
                manager.add({"name": name, "cap": self.cap, **wanted}, "command")
                self.present[name] = Client([label], _now())
            if action == "edit":  # a Redis that is full or goes back in time may not pass it on at once
                manager.edit(name, wanted, "command")
                self.present[name].labels.append(label)
                self.present[name].since = _now() + 1000 * REREAD_SECONDS
        self.changes.append(action)

    def read(self, system):
        with self._lock:
            for name, client in self.present.items():
                while system.poll(name, seconds=0.001, into=client):
                    pass

    def findings(self, published, is_timely):
        """`published` is what a subscriber without a filter got. `is_timely` says if a sequence is a time."""
        timely = [result for result in published if is_timely(result)]
        present = [(name, each, timely) for name, each in self.present.items()]
        return [
            f"{name}: {problem}"
            for name, client, due in [*present, *(("a removed one", each, []) for each in self.former)]
            for problem in check_client(client.labels, client.since, client.received, due, published)
        ]


def _now():
    return round(1000 * time.time())
