"""Documents a second through the queue, beside `lexstream classify` and one document a task.

Start-up is left out on every side. Exits with 1 if a target is missed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.system import new_system, running, texts, write_folder
from tests.support.environment import OFFLINE_AWS

SHARE_OF_CLASSIFY, TIMES_UNCHUNKED = 0.7, 3
CORES = len(os.sched_getaffinity(0))


def classify_rate(system, documents, processes):
    """The documents are shared out between the processes."""

    def seconds(name, share):
        folders = [write_folder(system.folder / f"{name}-{n}", share[n::processes]) for n in range(processes)]
        started = time.monotonic()
        runs = [
            subprocess.Popen(
                [*system.command, "classify", "--json", folder],
                cwd=system.folder,
                env=system.env,
                stdout=subprocess.DEVNULL,
            )
            for folder in folders
        ]
        if any(run.wait() not in (0, 1) for run in runs):
            sys.exit("lexstream classify failed")
        return time.monotonic() - started

    start_up = seconds(f"few-{processes}", documents[: 20 * processes])
    return (len(documents) - 20 * processes) / (seconds(f"all-{processes}", documents) - start_up)


def queue_rate(system, documents, report=False):
    with running(system, documents[:600]) as measured:
        folder = write_folder(system.folder / "load", documents)
        os.sync()
        time.sleep(system.services.inbox.settle_seconds)
        stages, cpu = measured.stage_seconds(), measured.cpu_seconds()
        waits = measured.send(folder)
        if report:
            print("  seconds by stage:", rounded(measured.stage_seconds() - stages))
            print("  CPU seconds by role:", rounded(measured.cpu_seconds() - cpu))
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


def compare(folder, corpus, count, model, unchunked):
    documents = texts(corpus, count)
    print(
        f"{count} documents of {corpus}, {statistics.mean(map(len, documents)):.0f} characters each",
        flush=True,
    )
    alone = classify_rate(new_system(folder / "classify", model), documents, 1)
    everywhere = classify_rate(new_system(folder / "classify", model), documents, CORES)
    queued = queue_rate(new_system(folder / "queue", model), documents, report=True)
    print(f"  through the queue: {queued:.0f}/s")
    print(f"  lexstream classify: {alone:.0f}/s; the queue reaches {queued / alone:.0%} of it")
    print(f"  {CORES} of those side by side: {everywhere:.0f}/s; {queued / everywhere:.0%}", flush=True)
    if not unchunked:
        return queued >= SHARE_OF_CLASSIFY * everywhere
    single = queue_rate(new_system(folder / "single", model, chunk_documents=1), documents[: count // 10])
    print(f"  one document a task: {single:.0f}/s; chunks are {queued / single:.1f} times as fast")
    return queued >= SHARE_OF_CLASSIFY * everywhere and queued >= TIMES_UNCHUNKED * single


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=os.path.abspath, help="a bundle's folder; by default the starter")
    parser.add_argument("--short", type=int, default=20_000, help="how many titles")
    parser.add_argument("--long", type=int, default=4_000, help="how many whole acts")
    options = parser.parse_args()
    os.environ.update(OFFLINE_AWS)
    with tempfile.TemporaryDirectory(prefix="lexstream-throughput-") as scratch:
        loads = {"eu_titles": options.short, "eu_acts": options.long}
        met = [
            compare(Path(scratch, corpus), corpus, count, options.model, unchunked=corpus == "eu_titles")
            for corpus, count in loads.items()
            if count
        ]
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
