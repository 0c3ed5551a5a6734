"""Documents a second through the queue, beside `lexstream classify` today and at the release.

    python -m benchmarks.throughput [--short N] [--long N] [--model DIR] [--queue-only]

All documents are dropped at once, and the clock stops when a subscriber has the last result. The queue's
start-up is left out. Memory is the proportional set size of a role with its children. Exits with 1 if a
target is missed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.system import new_system, running, texts, write_folder
from tests.release.versions import released, today
from tests.support.environment import OFFLINE_AWS

SHARE_OF_CLASSIFY = {"eu_titles": 0.6, "eu_acts": 0.8}
TIMES_UNCHUNKED = 3
ROUNDS = 2


def classify_seconds(system, version, folder):
    """On the clock, and of all its processes."""
    started, before = time.monotonic(), sum(os.times()[2:4])
    command = [sys.executable, "-P", "-m", version.package, "classify", "--json", folder]
    variables = system.env | {"PYTHONPATH": str(version.root)}
    run = subprocess.run(command, cwd=system.folder, env=variables, stdout=subprocess.DEVNULL)
    if run.returncode not in (0, 1):
        sys.exit("lexstream classify failed")
    return time.monotonic() - started, sum(os.times()[2:4]) - before


def classify_rates(system, versions, documents):
    """For each version, documents a second with start-up and without. They take turns; the best counts."""
    folders = [
        write_folder(system.folder / "one", documents[:1]),
        write_folder(system.folder / "all", documents),
    ]
    rounds = [[[classify_seconds(system, v, f) for f in folders] for v in versions] for _ in range(ROUNDS)]
    rates = []
    for version, ((one, cpu_of_one), (whole, cpu)) in zip(versions, np.min(rounds, axis=0), strict=True):
        print(f"  classify, {version.name}: {whole:.2f} s for all, {one:.2f} s for one")
        print(
            f"  its processor time a document: {1000 * (cpu - cpu_of_one) / len(documents):.2f} ms",
            flush=True,
        )
        rates.append((len(documents) / whole, len(documents) / (whole - one)))
    return rates


def queue_rate(system, documents, report=False):
    with running(system, documents[:600]) as measured:
        folder = write_folder(system.folder / "load", documents)
        os.sync()
        time.sleep(system.services.inbox.settle_seconds)
        stages, cpu = measured.stage_seconds(), measured.cpu_seconds()
        waits = measured.send(folder)
        if report:
            print("  seconds by stage:", rounded(measured.stage_seconds() - stages))
            cpu = measured.cpu_seconds() - cpu
            print("  CPU seconds by role:", rounded(cpu))
            print(f"  the queue's processor time a document: {1000 * cpu.total() / len(documents):.2f} ms")
            print("  MB by role:", measured.megabytes())
            print("  seconds from the drop of all to a result:", percentiles(waits))
            lone = [write_folder(system.folder / f"lone-{n}", documents[n : n + 1]) for n in range(20)]
            print(
                "  seconds from recording a lone document to its result:",
                percentiles(idle_waits(measured, lone)),
            )
    return len(documents) / waits[-1]


def idle_waits(measured, folders):
    """Submitted as an event would be, so that the listing's interval does not count."""
    time.sleep(measured.system.services.inbox.settle_seconds)
    return [measured.send(folder, announce=True)[0] for folder in folders]


def percentiles(values):
    cuts = statistics.quantiles(values, n=100, method="inclusive")
    return ", ".join(f"p{rank} {cuts[rank - 1]:.3f}" for rank in (50, 95, 99))


def rounded(counter):
    return {name: round(value, 1) for name, value in counter.most_common()}


def compare(folder, corpus, count, model, queue_only):
    documents = texts(corpus, count)
    print(
        f"{count} documents of {corpus}, {statistics.mean(map(len, documents)):.0f} characters each",
        flush=True,
    )
    versions = [today()] if model or queue_only else [released(folder / "release"), today()]
    system = new_system(folder / "classify", model)
    system.settings.pop("work")  # the release knows fewer of its keys
    system.configure()
    *older, (whole, everywhere) = classify_rates(system, versions, documents)
    queued = queue_rate(new_system(folder / "queue", model), documents, report=True)
    print(f"  through the queue: {queued:.0f}/s")
    print(f"  classify without its start-up: {everywhere:.0f}/s; the queue reaches {queued / everywhere:.0%}")
    print(f"  classify with it: {whole:.0f}/s; the queue reaches {queued / whole:.0%}", flush=True)
    for before, _ in older:
        print(f"  that is {whole / before:.2f} times the release's {before:.0f}/s")
    keeps_up = queued >= SHARE_OF_CLASSIFY[corpus] * everywhere
    if queue_only or corpus != "eu_titles":
        return keeps_up and all(whole >= before for before, _ in older)
    single = queue_rate(new_system(folder / "single", model, chunk_documents=1), documents[: count // 10])
    print(f"  one document a task: {single:.0f}/s; chunks are {queued / single:.1f} times as fast")
    return keeps_up and queued >= TIMES_UNCHUNKED * single


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=os.path.abspath, help="a bundle's folder; by default the starter")
    parser.add_argument("--short", type=int, default=20_000, help="how many titles")
    parser.add_argument("--long", type=int, default=4_220, help="how many whole acts")
    parser.add_argument(
        "--queue-only", action="store_true", help="without the release, and without unchunked work"
    )
    options = parser.parse_args()
    os.environ.update(OFFLINE_AWS)
    with tempfile.TemporaryDirectory(prefix="lexstream-throughput-") as scratch:
        loads = {"eu_titles": options.short, "eu_acts": options.long}
        met = [
            compare(Path(scratch, corpus), corpus, count, options.model, options.queue_only)
            for corpus, count in loads.items()
            if count
        ]
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
