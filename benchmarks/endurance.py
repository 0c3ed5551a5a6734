"""Whether memory and metric files stay flat over many documents, and what the ledger keeps of each.

The baseline is the same system after the first portion. Exits with 1 if a target is missed.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.system import STREAM, new_system, running, texts, write_folder
from tests.support.environment import OFFLINE_AWS

PORTIONS = 5
MAX_GROWTH, MAX_LEDGER_BYTES = 1.1, 500
WORKERS = ("prepare", "infer")


def metric_files(measured):
    """Their number and size, found among what the workers have mapped."""
    processes = (process for group in measured.processes().values() for process in group)
    folders = {
        Path(each.path).parent for p in processes for each in p.memory_maps() if each.path.endswith(".db")
    }
    sizes = [file.stat().st_size for folder in folders for file in folder.glob("*.db")]
    return len(sizes), sum(sizes)


def ledger_bytes(redis):
    keys = [key for key in redis.scan_iter("lexstream:*") if key != STREAM.encode()]
    return sum(redis.memory_usage(key, samples=0) or 0 for key in keys)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=100_000)
    count = parser.parse_args().documents
    os.environ.update(OFFLINE_AWS)
    documents, samples = texts("eu_titles", count // PORTIONS), []
    with tempfile.TemporaryDirectory(prefix="lexstream-endurance-") as scratch:
        system = new_system(Path(scratch))
        with running(system, documents[:600]) as measured:
            for portion in range(1, PORTIONS + 1):
                measured.send(write_folder(system.folder / f"portion-{portion}", documents))
                samples.append((measured.megabytes(), metric_files(measured)))
                print(
                    f"{portion * len(documents)}: MB {samples[-1][0]}; metric files, bytes {samples[-1][1]}"
                )
            finished = system.services.ledger.count_present("inbox")
            each = ledger_bytes(measured.redis) / finished
            stored = sum(entry.size for entry in system.services.store.scan("results/")) / finished
            print(f"A finished document with an id of {len(system.id_of('portion-1/000000.txt'))} characters")
            print(f"takes {each:.0f} bytes in the ledger, and its result {stored:.0f} in the store.")
    (first, first_files), (last, last_files) = samples[0], samples[-1]
    flat = all(last[role] <= MAX_GROWTH * first[role] for role in WORKERS) and first_files == last_files
    sys.exit(0 if flat and first_files[0] and each < MAX_LEDGER_BYTES else "A target was missed.")


if __name__ == "__main__":
    main()
