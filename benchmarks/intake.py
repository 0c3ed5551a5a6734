"""How soon a dropped document has its result, and what holds it up: python -m benchmarks.intake [PART]...

latency      From an upload to MinIO to its result, with events and by listing alone.
listing      What listing an unchanged bucket costs.
throttled    While S3 refuses a fifth of all calls.
large-files  Live acts beside files of 50 MB.
full-folder  Live acts in a folder of many files.

All have default settings, and the last three stand beside the same system undisturbed. Exits with 1 if a
target is missed.
"""

import json
import os
import random
import sys
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial, wraps

import numpy as np
from more_itertools import chunked

from benchmarks.parts import parser_of, run_parts
from benchmarks.system import texts
from lexstream.workers.producers.listing import Lister
from lexstream.workers.runtime.producer import BUCKET_POLL_SECONDS
from lexstream.workers.storage.folder import FolderStore
from tests.release.versions import STREAM, Installation, today
from tests.support.bench import reconciler
from tests.support.events import EVENT_LIST, notifying_minio
from tests.support.processes import wait_for
from tests.support.s3_proxy import S3Proxy, throttling
from tests.support.servers import MinioServer, RedisServer
from tests.support.system import System

MOST_SECONDS = 1  # at the 95th percentile
WARM_UP_ACTS = 10
EVENTS = {"minio_list": EVENT_LIST}
THROTTLED_SHARE, THROTTLED_DOCUMENTS, THROTTLED_SECONDS = 0.2, 256, 60
LARGE_BYTES, LARGE_FILES = 50_000_000, 40
LIVE_SECONDS = 3  # at the 95th percentile
PATIENCE_SECONDS = 90
WARM_UP = 300  # enough chunks to make every worker load its model


def on_minio(part):
    @wraps(part)
    def run(folder, options):
        with RedisServer(folder / "redis") as redis:
            planned = System(folder / "planned", redis=redis, store="s3://planned", events=EVENTS)
            with notifying_minio(folder / "minio", planned) as minio:
                return part(folder, options, redis, minio)

    return run


@on_minio
def latency(folder, options, redis, minio):
    waits = {}
    for name, events, count in (
        ("events", EVENTS, 5 * options.live),
        ("listing alone", {}, options.live // 2),
    ):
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
    acts, waits, chance = texts("eu_acts", WARM_UP_ACTS + count), [], random.Random(0)
    for number, act in enumerate(acts[:WARM_UP_ACTS]):
        system.put(f"warm-up/{number}.txt", act)
    system.results(WARM_UP_ACTS)
    for number, act in enumerate(acts[WARM_UP_ACTS:]):
        time.sleep(chance.uniform(0, pause))
        started, document = time.monotonic(), system.put(f"{number}.txt", act)
        while document not in [result["document"]["id"] for result in system.poll(seconds=1)]:
            assert time.monotonic() < started + 60, system.logs()
        waits.append(time.monotonic() - started)
    return waits


@on_minio
def listing(folder, options, redis, minio):
    system = System(folder / "listing", redis=redis, minio=minio)
    services, requests = system.services, Counter()
    reconciler(services).build_ledger()
    fill_bucket(system, options.files)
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
    return (len(entries), set(requests), queued) == (options.files + 1, {"ListObjectsV2"}, [changed.encode()])


def fill_bucket(system, count):
    """Uploading them is slow. MinIO keeps a small object in one nameless file, which can be copied."""
    system.put("000/000000.txt", "An act")
    inbox = system.minio.cwd / "data" / system.bucket / "inbox"
    stored = (inbox / "000/000000.txt/xl.meta").read_bytes()
    for number in range(1, count + 1):
        folder = inbox / f"{number // 1000:03}/{number:06}.txt"
        folder.mkdir(parents=True)
        (folder / "xl.meta").write_bytes(stored)


@contextmanager
def up(folder, settings, variables=None, before=None):
    """Yields the installation and its Redis. `before` is given both before the start."""
    with RedisServer(folder / "redis") as redis:
        installation = Installation(today(), folder, settings | {"redis_url": redis.url}, variables)
        if before:
            before(installation, redis)
        with installation.running():
            process = installation.start("up")
            wait_for(lambda: "is up" in process.output(), what=installation.logs)
            yield installation, redis


class Subscriber:
    """Knows when each result reached the stream, by Redis's clock, which is this machine's."""

    def __init__(self, redis):
        self.client, self.position, self.results = redis.client, "0", {}

    def arrivals(self, names, deadline):
        """The times of those that are there by the deadline."""
        while not self.results.keys() >= set(names) and time.time() < deadline:
            for _, entries in self.client.xread({STREAM: self.position}, block=200):
                for self.position, fields in entries:
                    result = json.loads(fields[b"json"])
                    if result["type"] != "classified":
                        sys.exit(f"{result['document']['id']} was not classified: {result['error']}")
                    name = result["document"]["id"].partition("/inbox/")[2]
                    self.results[name] = int(self.position.partition(b"-")[0]) / 1000
        return {name: self.results[name] for name in names if name in self.results}


def throttled(folder, _):
    acts = texts("eu_acts", THROTTLED_DOCUMENTS)
    with MinioServer(folder / "minio") as minio, S3Proxy(minio) as proxy:
        bucket = minio.new_bucket()
        with up(folder, {"store": f"s3://{bucket}"}, proxy.variables) as (_, redis):
            subscriber = Subscriber(redis)

            def load(name, documents):
                started = time.time()
                names = [f"{name}/{number}.txt" for number in range(len(documents))]
                for key, text in zip(names, documents, strict=True):
                    minio.client.put_object(Bucket=bucket, Key=f"inbox/{key}", Body=text.encode())
                arrived = subscriber.arrivals(names, started + THROTTLED_SECONDS)
                return [at - started for at in arrived.values() if at - started <= THROTTLED_SECONDS]

            load("warm-up", acts[:10])
            for title, share in (("undisturbed", 0), ("a fifth of S3 calls throttled", THROTTLED_SHARE)):
                proxy.rule = throttling(share)
                waits = load(str(share), acts)
                print(f"  {title}: {len(waits)} of {len(acts)} finish, in {max(waits, default=0):.1f} s")
    return len(waits) == len(acts)


class FolderInbox:
    def __init__(self, installation, redis):
        self.root, self.redis, self.subscriber = installation.home / "inbox", redis.client, Subscriber(redis)
        names = [f"warm-up-{number}.txt" for number in range(WARM_UP)]
        for name, title in zip(names, texts("eu_titles", WARM_UP), strict=True):
            (self.root / name).write_text(title, encoding="utf-8")
        self.subscriber.arrivals(names, time.time() + PATIENCE_SECONDS)

    def live_latency(self, title, count):
        """Drops acts at random moments, without waiting for results. Returns the 95th percentile."""
        chance, dropped = random.Random(0), {}
        for number, act in enumerate(texts("eu_acts", count)):
            time.sleep(chance.uniform(0, 1))
            dropped[name := f"{title} {number}.txt"] = time.time()
            (self.root / name).write_text(act, encoding="utf-8")
        arrived = self.subscriber.arrivals(dropped, deadline := time.time() + PATIENCE_SECONDS)
        median, p95 = np.percentile(
            [arrived.get(name, deadline) - at for name, at in dropped.items()], [50, 95]
        )
        late = f"; {count - len(arrived)} never came, and count as the time waited" * (len(arrived) < count)
        print(f"  {title}: median {median:.2f} s, 95th percentile {p95:.2f} s of {count} acts{late}")
        return p95


@contextmanager
def folder_inbox(folder, before=None):
    with up(folder, {"work": {"drain_seconds": 0}}, before=before) as (installation, redis):
        yield FolderInbox(installation, redis)


def large_files(folder, options):
    source = folder / "large.html"
    with folder_inbox(folder) as inbox:
        inbox.live_latency("undisturbed", options.live)
        source.write_bytes(large_page())
        names = [f"large-{number}.html" for number in range(LARGE_FILES)]
        for name in names:
            os.link(source, inbox.root / name)
        wait_for(lambda: inbox.redis.hlen("lexstream:work") >= LARGE_FILES - 2)
        p95 = inbox.live_latency(f"beside {LARGE_FILES} files of 50 MB", 3 * options.live)
        finished = len(inbox.subscriber.arrivals(names, time.time() + 0.2))
        print(f"  {finished} of the large files were classified meanwhile")
    return p95 < LIVE_SECONDS and finished < LARGE_FILES


def large_page():
    """Real acts as HTML, with enough markup to keep the text within the limit on characters."""
    text = "\n".join(texts("eu_acts", 1000))[:15_000_000].replace("&", "&amp;").replace("<", "&lt;")
    lines = [line.encode() for line in text.splitlines()]
    padding = b"x" * ((LARGE_BYTES - sum(map(len, lines))) // len(lines) - len('<p id=""></p>'))
    body = b"".join(b'<p id="%s">%s</p>' % (padding, line) for line in lines)
    return b'<!DOCTYPE html><html><head><meta charset="utf-8"></head><body>%s</body></html>' % body


def full_folder(folder, options):
    with folder_inbox(folder / "empty") as inbox:
        inbox.live_latency("undisturbed", options.live)
    with folder_inbox(folder / "full", partial(fill_folder, options.files)) as inbox:
        return inbox.live_latency(f"among {options.files:,} files", 2 * options.live) < LIVE_SECONDS


def fill_folder(count, installation, redis):
    """The ledger is given the files' fingerprints, as if they had been classified long ago."""
    root = installation.home / "inbox"
    for number in range(count):
        if number % 1000 == 0:
            (part := root / f"{number // 1000:03}").mkdir(parents=True)
        (part / f"{number}.txt").touch()
    store = FolderStore(root)
    for entries in chunked(store.scan(), 10_000):
        known = {store.location + entry.key: entry.fingerprint for entry in entries}
        redis.client.hset("lexstream:present:inbox", mapping=known)


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--live", type=int, default=20, help="how many live acts in a baseline")
    parser.add_argument("--files", type=int, default=100_000, help="how many in a full folder or bucket")
    run_parts(parser, [latency, listing, throttled, large_files, full_folder])


if __name__ == "__main__":
    main()
