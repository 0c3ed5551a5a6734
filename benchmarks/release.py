"""Today's code beside the released commit, each under `lexstream up`. Exits with 1 if a target is missed.

`--throughput` sends the same documents through each, in alternating rounds. `--agreement` drops the EU
sample files into a MinIO bucket, with the released starter serving on both sides, and names each file whose
type, labels, scores or ranking differ.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.system import texts, write_folder
from tests.release.versions import STREAM, Installation, decision, messages, released, today
from tests.support.environment import SHARED
from tests.support.processes import wait_for
from tests.support.servers import MinioServer, RedisServer

SHARE_OF_RELEASE = 0.95
WARM_UP = 600  # enough documents to make every worker load its model
PATIENCE_SECONDS = 600


@contextmanager
def up(version, folder, settings, variables=None, before=None):
    """Yields the installation and its Redis. `before` is given both before the start."""
    with RedisServer(folder / "redis") as redis:
        installation = Installation(version, folder, settings | {"redis_url": redis.url}, variables)
        if before:
            before(installation, redis)
        with installation.running():
            process = installation.start("up")
            wait_for(lambda: "is up" in process.output(), what=installation.logs)
            yield installation, redis


def cpu_seconds(*processes):
    """Of these processes and all their descendants, ended ones included."""
    roots = [psutil.Process(process.pid) for process in processes]
    return sum(sum(each.cpu_times()[:4]) for root in roots for each in (root, *root.children(recursive=True)))


def drop(installation, redis, folder, count):
    """Moves a folder into the inbox, and reads its results as a subscriber."""
    folder.rename(installation.home / "inbox" / folder.name)
    while count > 0:
        reply = wait_for(
            lambda: redis.client.xreadgroup("benchmark", "reader", {STREAM: ">"}, block=5000, noack=True),
            PATIENCE_SECONDS,
            installation.logs,
        )
        count -= len(reply[0][1])


def measure(version, documents):
    """Documents a second, and CPU seconds per 1,000 documents. Start-up is left out."""
    with tempfile.TemporaryDirectory(prefix="lexstream-release-") as scratch:
        folder = Path(scratch)
        warm_up, load = (
            write_folder(folder / "warm-up", documents[:WARM_UP]),
            write_folder(folder / "load", documents),
        )
        os.sync()
        with up(version, folder, {}) as (installation, redis):
            redis.client.xgroup_create(STREAM, "benchmark", id="0", mkstream=True)
            drop(installation, redis, warm_up, len(documents[:WARM_UP]))
            started, cpu = time.monotonic(), cpu_seconds(redis, *installation.processes)
            drop(installation, redis, load, len(documents))
            seconds, cpu = time.monotonic() - started, cpu_seconds(redis, *installation.processes) - cpu
    return len(documents) / seconds, 1000 * cpu / len(documents)


def throughput(versions, corpus, count, rounds):
    documents, figures = texts(corpus, count), {version: [] for version in versions}
    print(f"{count} documents of {corpus}, on {len(os.sched_getaffinity(0))} cores", flush=True)

    def show(title, rate, cpu):
        print(f"  {title:18} {rate:7.1f} a second, {cpu:6.2f} CPU seconds per 1,000", flush=True)

    for number in range(rounds):
        for version in versions[:: -1 if number % 2 else 1]:  # neither always goes first
            figures[version].append(measure(version, documents))
            show(f"round {number + 1}, {version.name}", *figures[version][-1])
    medians = [tuple(map(statistics.median, zip(*figures[version], strict=True))) for version in versions]
    for version, median in zip(versions, medians, strict=True):
        show(f"median, {version.name}", *median)
    (old_rate, old_cpu), (rate, cpu) = medians
    print(f"  today has {rate / old_rate:.1%} of the release's rate, for {cpu / old_cpu:.1%} of its CPU time")
    return rate >= SHARE_OF_RELEASE * old_rate


def received(version, folder, minio, files, model):
    """What a subscriber gets for each file that is dropped into a new bucket."""
    bucket = minio.new_bucket()
    settings = {"store": f"s3://{bucket}", "routes": [{"models": [str(model)]}]}
    with up(version, folder, settings, minio.variables) as (installation, redis):
        for file in files:
            minio.client.upload_file(str(file), bucket, f"inbox/{file.name}")

        def all_results():
            found = {result["document"]["id"].rpartition("/")[2]: result for result in messages(redis.client)}
            return found if len(found) == len(files) else None

        return wait_for(all_results, PATIENCE_SECONDS, installation.logs, interval=0.5)


def agreement(versions, folder, files):
    """Both serve the released starter, so that a difference comes from the code and not from the model."""
    model = versions[0].root / "pipelines/starter/eu-directory"
    with MinioServer(folder / "minio") as minio:
        before, after = (
            received(version, folder / version.name, minio, files, model) for version in versions
        )
    differing = [name for name in sorted(before) if decision(before[name]) != decision(after[name])]
    for name in differing:
        old, new = decision(before[name]), decision(after[name])
        print(f"{name} differs in {', '.join(part for part in old if old[part] != new[part])}")
        for version, side in zip(versions, (old, new), strict=True):
            print(f"  {version.name:8} {side['type']} {[(id_, score) for id_, _, score in side['labels']]}")
    types = ", ".join(
        f"{count} {kind}" for kind, count in Counter(each["type"] for each in before.values()).items()
    )
    print(f"{len(files) - len(differing)} of {len(files)} files agree ({types} by the release)")
    return not differing


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--throughput", action="store_true", help="compare the speed through the queue")
    parser.add_argument("--agreement", action="store_true", help="compare the results for real files")
    parser.add_argument("--short", type=int, default=10_000, help="how many titles a round")
    parser.add_argument("--long", type=int, default=3_000, help="how many whole acts a round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--files", type=int, help="how many of the real files; by default all")
    options = parser.parse_args()
    if not (options.throughput or options.agreement):
        parser.error("choose --throughput, --agreement or both")
    with tempfile.TemporaryDirectory(prefix="lexstream-release-") as scratch:
        versions, met = [released(Path(scratch, "code")), today()], []
        if options.agreement:
            files = sorted((SHARED / "data/files/eu").iterdir())[: options.files]
            met.append(agreement(versions, Path(scratch), files))
        if options.throughput:
            loads = {"eu_titles": options.short, "eu_acts": options.long}
            met += [
                throughput(versions, corpus, count, options.rounds)
                for corpus, count in loads.items()
                if count
            ]
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
