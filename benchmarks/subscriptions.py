"""What 1,000 subscriptions cost: in the queue's rate, while idle, and in a catch-up.

    python -m benchmarks.subscriptions [--subscriptions N] [--documents N] [--corpus NAME]

The same documents go through two systems. One has only the default subscription. The other also has the many,
each added while it runs, on a label that about a hundredth of the documents have. Idle cost is that of all
roles and Redis, with their metrics scraped every 15 seconds. Exits with 1 if a target is missed.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from benchmarks.system import new_system, running, texts, write_folder
from lexstream.workers.subscriptions.catching_up import CatchUp
from tests.support.environment import OFFLINE_AWS

SHARE = 0.01
LEAST_RATE, MOST_IDLE = 0.7, 0.05
SCRAPE_SECONDS, SETTLE_SECONDS = 15, 5
WARM_UP = 300  # documents, before the subscriptions are added and again after


class Cost(NamedTuple):
    rate: float  # documents a second
    cpu: float  # seconds a document
    idle: float  # of a core


def idle_share(measured):
    """Before the inbox is large, since listing that costs more than all the subscriptions."""
    measured.stage_seconds()  # the first scrape imports and opens things
    time.sleep(SETTLE_SECONDS)
    before, started = measured.cpu_seconds(), time.monotonic()
    measured.stage_seconds()
    time.sleep(SCRAPE_SECONDS)
    return (measured.cpu_seconds() - before).total() / (time.monotonic() - started)


def cost(measured, documents):
    measured.send(write_folder(measured.system.folder / "first", documents[:WARM_UP]))
    idle = idle_share(measured)
    folder = write_folder(measured.system.folder / "load", documents)
    os.sync()
    time.sleep(measured.system.services.inbox.settle_seconds)
    before = measured.cpu_seconds()
    seconds = measured.send(folder)[-1]
    cpu = (measured.cpu_seconds() - before).total()
    return Cost(len(documents) / seconds, cpu / len(documents), idle)


def labels_of_a_hundredth(archive, count):
    """Those nearest to it, rarer and commoner ones in turn, so that their mean share is a hundredth."""
    results = [result for _, result in archive.scan()]
    given = Counter(
        f"{result.model_name}:{id_}"
        for result in results
        for id_ in {id_ for label in result.labels for id_ in label.path_ids}
    )
    shares = {label: times / len(results) for label, times in given.items()}
    nearest = sorted(shares, key=lambda label: abs(shares[label] - SHARE))
    rarer = [label for label in nearest if shares[label] < SHARE][:20]
    commoner = [label for label in nearest if shares[label] >= SHARE][:20]
    chosen, total = [], 0
    for number in range(count):
        side = commoner if total <= SHARE * number else rarer
        chosen.append(side[number % len(side)])
        total += shares[chosen[-1]]
    return chosen


def deliveries(services, names):
    return sum(services.redis.xlen(f"lexstream.{name}") for name in names)


def catch_up(measured, names):
    """Every subscription has missed everything, as after a wipe. Returns the reads of each result."""
    services, (beat, *_) = measured.system.services, measured.processes()["beat"]
    beat.suspend()  # so that this process makes all the reads
    try:
        services.redis.unlink(*(f"lexstream.{name}" for name in names))
        services.announcer.undelivered.add(dict.fromkeys(names, 0))
        step, started = CatchUp(services.announcer, services.archive).step, time.monotonic()
        with mock.patch.object(services.store, "get", wraps=services.store.get) as get:
            while step():
                pass
    finally:
        beat.resume()
    print(f"catch-up: {deliveries(services, names)} deliveries in {time.monotonic() - started:.1f} s")
    return Counter(call.args[0] for call in get.call_args_list if call.args[0].startswith("results/"))


def report(name, found):
    print(
        f"{name}: {found.rate:.0f} documents a second, {1000 * found.cpu:.2f} ms of CPU each, "
        f"idle {found.idle:.1%} of a core",
        flush=True,
    )


def compare(folder, documents, count):
    warm_up = documents[:WARM_UP]
    with running(new_system(folder / "one"), warm_up) as measured:
        one = cost(measured, documents)
        labels = labels_of_a_hundredth(measured.system.services.archive, count)
    report("one subscription", one)
    with running(new_system(folder / "many"), warm_up) as measured:
        services, names = measured.system.services, [f"client-{number}" for number in range(count)]
        for name, label in zip(names, labels, strict=True):
            services.subscription_manager.add({"name": name, "filter": {"labels": [label]}}, "command")
        many = cost(measured, documents)
        report(f"{count} more", many)
        print(f"each took {deliveries(services, names) / count / (WARM_UP + len(documents)):.2%} on average")
        reads = catch_up(measured, names)
    print(f"catch-up: {reads.total()} reads of {len(reads)} results")
    print(
        f"the rate is {many.rate / one.rate:.0%} of that with one, and by CPU time {one.cpu / many.cpu:.0%}"
    )
    print(f"they add {many.idle - one.idle:.1%} of a core while idle")
    is_cheap = many.rate >= LEAST_RATE * one.rate and many.idle - one.idle < MOST_IDLE
    return is_cheap and reads.total() == len(reads)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subscriptions", type=int, default=1000)
    parser.add_argument("--documents", type=int, default=6000)
    parser.add_argument("--corpus", default="eu_titles", help="titles are the quickest, so the hardest case")
    options = parser.parse_args()
    os.environ.update(OFFLINE_AWS)
    with tempfile.TemporaryDirectory(prefix="lexstream-subscriptions-") as scratch:
        is_met = compare(Path(scratch), texts(options.corpus, options.documents), options.subscriptions)
    sys.exit(0 if is_met else "A target was missed.")


if __name__ == "__main__":
    main()
