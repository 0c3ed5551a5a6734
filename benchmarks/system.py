"""A running system to measure: default settings, a private Redis and a folder as the store."""

import gzip
import json
import re
import time
from collections import Counter
from contextlib import contextmanager
from itertools import cycle, islice

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from lexstream.schemas.work import DocumentHint
from lexstream.workers.settings.work import Work
from tests.support.environment import SHARED
from tests.support.system import System

STREAM = "lexstream.results"


def texts(corpus, count):
    with gzip.open(SHARED / f"data/corpora/{corpus}.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    return [f"{row['title'] or ''}\n{row['text']}".strip() for row in islice(cycle(rows), count)]


def write_folder(folder, documents):
    folder.mkdir(parents=True)
    for number, text in enumerate(documents):
        (folder / f"{number:06}.txt").write_text(text, encoding="utf-8")
    return folder


class Running:
    def __init__(self, system):
        self.system, self.up, self.redis = system, system.up(), system.services.redis
        self.redis.xgroup_create(STREAM, "benchmark", id="0", mkstream=True)

    def send(self, folder, announce=False):
        """Moves a settled folder into the inbox and reads its results. Returns the seconds each one took."""
        services = self.system.services
        keys = [f"{folder.name}/{file.name}" for file in folder.iterdir()]
        started = time.monotonic()
        folder.rename(services.inbox.store.root / folder.name)
        if announce:
            services.intake.submit([DocumentHint(id=services.inbox.id_of(key)) for key in keys])
        return self.waits(len(keys), started)

    def waits(self, count, started):
        """Reads so many results. Returns the seconds from `started` to each."""
        waits = []
        while len(waits) < count:
            reply = self.redis.xreadgroup("benchmark", "reader", {STREAM: ">"}, block=5000, noack=True)
            waits += [time.monotonic() - started] * (len(reply[0][1]) if reply else 0)
        return waits

    def processes(self):
        """Each role's process and its children."""
        roles = psutil.Process(self.up.pid).children()
        last_words = ([word for word in role.cmdline() if not word.startswith("-")][-1] for role in roles)
        names = [
            "redis" if r.name() == "redis-server" else word for r, word in zip(roles, last_words, strict=True)
        ]
        return {name: [role, *role.children(recursive=True)] for name, role in zip(names, roles, strict=True)}

    def megabytes(self):
        """Proportional set size, so that what a child shares with its parent counts once."""
        groups = self.processes().items()
        return {
            name: round(sum(each.memory_full_info().pss for each in group) / 1e6) for name, group in groups
        }

    def cpu_seconds(self):
        groups = self.processes().items()
        return Counter({name: sum(sum(each.cpu_times()[:2]) for each in group) for name, group in groups})

    def stage_seconds(self):
        seconds = Counter()
        for url in re.findall(r"Metrics at (\S+)", self.up.output()):
            for family in text_string_to_metric_families(httpx.get(url, timeout=60).text):
                for sample in family.samples:
                    if sample.name == "lexstream_stage_seconds_sum":
                        seconds[sample.labels["stage"]] += sample.value
        return seconds


def new_system(folder, model=None, minio=None, **work):
    system = System(folder, minio=minio)
    places = {key: value for key, value in system.settings.items() if key in ("home", "store")}
    system.settings = places | {"monitoring": {"port": 0}}
    system.env.pop("OMP_NUM_THREADS")
    system.configure(work=Work(**work).model_dump(), **({"routes": [{"models": [model]}]} if model else {}))
    return system


@contextmanager
def running(system, warm_up):
    """`warm_up` has enough documents to make every worker load its model."""
    with system:
        measured = Running(system)
        measured.send(write_folder(system.folder / "warm-up", warm_up))
        yield measured
