"""Whether throttling, large files or a full folder hold up other documents. Exits with 1 on a miss.

Each scenario runs under `lexstream up` with default settings, beside the same system undisturbed.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from more_itertools import chunked

from benchmarks.release import up
from benchmarks.system import texts
from lexstream.workers.storage.folder import FolderStore
from tests.release.versions import STREAM, released, today
from tests.support.processes import wait_for
from tests.support.s3_proxy import S3Proxy, throttling
from tests.support.servers import MinioServer

THROTTLED_SHARE, THROTTLED_DOCUMENTS, THROTTLED_SECONDS = 0.2, 256, 60
LARGE_BYTES, LARGE_FILES = 50_000_000, 40
LIVE_SECONDS = 3  # at the 95th percentile
PATIENCE_SECONDS = 90
WARM_UP = 300  # enough chunks to make every worker load its model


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


def throttled(version, folder, _):
    acts = texts("eu_acts", THROTTLED_DOCUMENTS)
    with MinioServer(folder / "minio") as minio, S3Proxy(minio) as proxy:
        bucket = minio.new_bucket()
        with up(version, folder, {"store": f"s3://{bucket}"}, proxy.variables) as (_, redis):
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
def folder_inbox(version, folder, before=None):
    with up(version, folder, {"work": {"drain_seconds": 0}}, before=before) as (installation, redis):
        yield FolderInbox(installation, redis)


def large_files(version, folder, options):
    source = folder / "large.html"
    with folder_inbox(version, folder) as inbox:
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


def full_folder(version, folder, options):
    with folder_inbox(version, folder / "empty") as inbox:
        inbox.live_latency("undisturbed", options.live)
    with folder_inbox(version, folder / "full", partial(fill, options.files)) as inbox:
        return inbox.live_latency(f"among {options.files:,} files", 2 * options.live) < LIVE_SECONDS


def fill(count, installation, redis):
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


SCENARIOS = {scenario.__name__: scenario for scenario in (throttled, large_files, full_folder)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=SCENARIOS, help="may be repeated")
    parser.add_argument("--release", action="store_true", help="also measure the released commit")
    parser.add_argument("--live", type=int, default=20, help="how many live acts in a baseline")
    parser.add_argument("--files", type=int, default=100_000, help="how many files in the full folder")
    options, missed = parser.parse_args(), []
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory(prefix="lexstream-interference-") as scratch:
        versions = [today(), *([released(Path(scratch, "code"))] if options.release else [])]
        for name in options.only or SCENARIOS:
            for version in versions:
                print(f"{name}, {version.name}, on {len(os.sched_getaffinity(0))} cores")
                if not SCENARIOS[name](version, Path(scratch, name, version.name), options):
                    missed += [name] if version is versions[0] else []
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
