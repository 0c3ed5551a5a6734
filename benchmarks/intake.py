"""How soon a dropped object has its result, and what listing an unchanged bucket costs. On MinIO.

    python -m benchmarks.intake [latency] [listing]

It exits 1 if a target is missed.
"""

import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from more_itertools import chunked

from benchmarks.system import texts
from lexstream.workers.producers.listing import Lister
from lexstream.workers.runtime.producer import BUCKET_POLL_SECONDS
from tests.support.bench import reconciler
from tests.support.environment import OFFLINE_AWS
from tests.support.events import EVENT_LIST, notifying_minio
from tests.support.servers import RedisServer
from tests.support.system import System

MOST_SECONDS = 1  # at the 95th percentile
WARM_UP, DROPS, DROPS_WITHOUT_EVENTS = 10, 100, 10
OBJECTS = 100_000
EVENTS = {"minio_list": EVENT_LIST}


def latency(folder, redis, minio):
    waits = {}
    for name, events, count in (("events", EVENTS, DROPS), ("listing alone", {}, DROPS_WITHOUT_EVENTS)):
        redis.client.flushall()
        with System(folder / name, redis=redis, minio=minio, events=events) as system:
            del system.settings["listing"], system.settings["work"]  # the defaults
            system.configure()
            if events:
                system.run("bucket", "wire")
            system.up()
            waits[name] = drop(system, count, pause=0.2 if events else BUCKET_POLL_SECONDS)
        median, p95 = np.percentile(waits[name], [50, 95])
        print(f"Drop to result, {name}: median {median:.3f} s, 95th percentile {p95:.3f} s ({count} acts)")
    return np.percentile(waits["events"], 95) < MOST_SECONDS


def drop(system, count, pause):
    """The seconds from the start of each upload until its result has been read."""
    acts, waits, chance = texts("eu_acts", WARM_UP + count), [], random.Random(0)
    for number, act in enumerate(acts[:WARM_UP]):
        system.put(f"warm-up/{number}.txt", act)
    system.results(WARM_UP)
    for number, act in enumerate(acts[WARM_UP:]):
        time.sleep(chance.uniform(0, pause))
        started, document = time.monotonic(), system.put(f"{number}.txt", act)
        while document not in [result["document"]["id"] for result in system.poll(seconds=1)]:
            assert time.monotonic() < started + 60, system.logs()
        waits.append(time.monotonic() - started)
    return waits


def listing(folder, redis, minio):
    redis.client.flushall()
    system = System(folder / "listing", redis=redis, minio=minio)
    services, requests = system.services, Counter()
    reconciler(services).build_ledger()
    fill(system)
    started = time.monotonic()
    entries = list(services.inbox.store.scan())
    bare = time.monotonic() - started
    for some in chunked(entries, 1000):  # as workers leave the ledger; classifying them all is slow
        known = {services.inbox.id_of(entry.key): entry.fingerprint for entry in some}
        redis.client.hset("lexstream:present:inbox", mapping=known)
    changed = system.put("000/000000.txt", "Amended")  # shows that a change would be seen
    events = services.inbox.store.client.meta.events
    events.register("before-call.s3", lambda model, **_: requests.update([model.name]))
    started = time.monotonic()
    Lister(services.intake, services.inbox, services.settings.listing, BUCKET_POLL_SECONDS).step()
    seconds, queued = time.monotonic() - started, redis.client.hkeys("lexstream:work")
    print(f"Listing {len(entries) - 1:,} unchanged objects and a changed one: {seconds:.1f} s")
    print(f"  boto3 alone: {bare:.1f} s; requests: {dict(requests)}; queued for download: {len(queued)}")
    return (len(entries), set(requests), queued) == (OBJECTS + 1, {"ListObjectsV2"}, [changed.encode()])


def fill(system):
    """Uploading them is slow. MinIO keeps a small object in one nameless file, which can be copied."""
    system.put("000/000000.txt", "An act")
    inbox = system.minio.cwd / "data" / system.bucket / "inbox"
    stored = (inbox / "000/000000.txt/xl.meta").read_bytes()
    for number in range(1, OBJECTS + 1):
        folder = inbox / f"{number // 1000:03}/{number:06}.txt"
        folder.mkdir(parents=True)
        (folder / "xl.meta").write_bytes(stored)


def main():
    os.environ.update(OFFLINE_AWS)
    parts = [part for part in (latency, listing) if part.__name__ in sys.argv or len(sys.argv) == 1]
    with tempfile.TemporaryDirectory() as scratch, RedisServer(Path(scratch, "redis")) as redis:
        folder = Path(scratch)
        planned = System(folder / "planned", redis=redis, store="s3://planned", events=EVENTS)
        with notifying_minio(folder / "minio", planned) as minio:
            met = [part(folder, redis, minio) for part in parts]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
