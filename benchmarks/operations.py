"""A running system under strain, on default settings: python -m benchmarks.operations [PART]...

recovery   How long a killed worker's documents take, beside as many undisturbed. A whole worker is killed
           while it holds a chunk, and `up` starts it again. Most of the time is the wait for its lease.
endurance  Whether memory and metric files stay flat after the first portion of many titles, and what the
           ledger and the store keep of each.

Exits with 1 if a target is missed.
"""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.parts import parser_of, run_parts
from benchmarks.system import STREAM, new_system, running, texts, write_folder
from tests.support.processes import wait_for

MOST_RECOVERY_SECONDS = 60
RECOVERED_DOCUMENTS = 500
ROLES = {"prepare": "prepare", "infer": "infer", "publish": "prepare"}  # by stage
PORTIONS = 5
MAX_GROWTH, MAX_LEDGER_BYTES = 1.1, 500
WORKERS = ("prepare", "infer")


def kill_at_work(measured, stage):
    """Kills the whole worker that holds a chunk in this stage. It is paused first, to be sure of that."""
    ledger, worker = measured.system.services.ledger, measured.processes()[ROLES[stage]][0]

    def is_at_work():
        return any(chunk.holder and chunk.stage == stage for chunk in ledger.chunks())

    while True:
        wait_for(is_at_work, interval=0.001)
        os.killpg(worker.pid, signal.SIGSTOP)
        caught = is_at_work()
        os.killpg(worker.pid, signal.SIGKILL if caught else signal.SIGCONT)
        if caught:
            return


def recovery(scratch, _):
    documents, system, seconds = texts("eu_acts", RECOVERED_DOCUMENTS), new_system(scratch), []
    with running(system, documents) as measured, ThreadPoolExecutor() as pool:
        for stage in (None, *ROLES):
            folder = write_folder(scratch / str(stage), documents)
            time.sleep(system.services.inbox.settle_seconds)
            waits = pool.submit(measured.send, folder)
            if stage:
                kill_at_work(measured, stage)
            seconds.append(waits.result()[-1])
            print(f"killed in {stage or 'no stage'}: {len(documents)} documents in {seconds[-1]:.1f} s")
    return max(seconds) < MOST_RECOVERY_SECONDS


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


def endurance(scratch, options):
    documents, system, samples = texts("eu_titles", options.documents // PORTIONS), new_system(scratch), []
    with running(system, documents[:600]) as measured:
        for portion in range(1, PORTIONS + 1):
            measured.send(write_folder(scratch / f"portion-{portion}", documents))
            samples.append((measured.megabytes(), metric_files(measured)))
            print(f"{portion * len(documents)}: MB {samples[-1][0]}; metric files, bytes {samples[-1][1]}")
        finished = system.services.ledger.count_present("inbox")
        each = ledger_bytes(measured.redis) / finished
        stored = sum(entry.size for entry in system.services.store.scan("results/")) / finished
        print(f"A finished document with an id of {len(system.id_of('portion-1/000000.txt'))} characters")
        print(f"takes {each:.0f} bytes in the ledger, and its result {stored:.0f} in the store.")
    (first, first_files), (last, last_files) = samples[0], samples[-1]
    flat = all(last[role] <= MAX_GROWTH * first[role] for role in WORKERS) and first_files == last_files
    return flat and first_files[0] > 0 and each < MAX_LEDGER_BYTES


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--documents", type=int, default=100_000, help="for endurance")
    run_parts(parser, [recovery, endurance])


if __name__ == "__main__":
    main()
