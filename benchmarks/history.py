"""What the history costs, beside the same system with `history.keep_days = 0`. Exits with 1 past a tenth."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.system import new_system, running, texts, write_folder
from tests.support.environment import OFFLINE_AWS

MOST_COST = 0.1
PASSES = ("first results", "replaced results")


def measure(history, documents):
    """For each pass: documents a second, and CPU seconds per 1,000. The second changes every document."""
    with tempfile.TemporaryDirectory(prefix="lexstream-history-") as scratch:
        system, figures = new_system(Path(scratch)), []
        system.configure(history=history, listing={"max_withdrawn_share": 1})
        with running(system, documents[:600]) as measured:
            inbox = system.services.inbox.store.root
            for number in range(len(PASSES)):
                folder = write_folder(Path(scratch, "load"), [f"{text} {number}" for text in documents])
                os.sync()
                if number:
                    (inbox / "load").rename(Path(scratch, "earlier"))
                started, cpu = time.monotonic(), measured.cpu_seconds().total()
                measured.send(folder)
                seconds, cpu = time.monotonic() - started, measured.cpu_seconds().total() - cpu
                figures.append((len(documents) / seconds, 1000 * cpu / len(documents)))
            entries = sum(1 for _ in system.services.store.scan("history/"))
        assert entries == (0 if history else len(documents))
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="eu_titles", help="short texts are the worst case")
    parser.add_argument("--documents", type=int, default=6000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ.update(OFFLINE_AWS)
    documents, sides = texts(options.corpus, options.documents), {"without": {"keep_days": 0}, "with": {}}
    rounds, costs = {side: [] for side in sides}, []
    for number in range(options.rounds):
        for side in list(sides)[:: -1 if number % 2 else 1]:  # neither always goes first
            rounds[side].append(measure(sides[side], documents))
    for number, name in enumerate(PASSES):
        rates = {}
        for side, figures in rounds.items():
            rates[side], cpu = map(statistics.median, zip(*(each[number] for each in figures), strict=True))
            print(f"{name}, {side} history: {rates[side]:.0f} a second, {cpu:.2f} CPU seconds per 1,000")
        costs.append(1 - rates["with"] / rates["without"])
        print(f"{name}: history costs {costs[-1]:.1%}")
    sys.exit(0 if max(costs) <= MOST_COST else "A target was missed.")


if __name__ == "__main__":
    main()
