"""How long a killed worker's documents take on default settings, beside as many undisturbed.

A whole worker is killed while it holds a chunk, and `up` starts it again. Most of the time is the wait for
its lease to run out.
"""

import os
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.system import new_system, running, texts, write_folder
from tests.support.environment import OFFLINE_AWS
from tests.support.processes import wait_for

MAX_SECONDS = 60
DOCUMENTS = 500
ROLES = {"prepare": "prepare", "infer": "infer", "publish": "prepare"}  # by stage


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


def main():
    os.environ.update(OFFLINE_AWS)
    documents, slowest = texts("eu_acts", DOCUMENTS), 0
    with tempfile.TemporaryDirectory(prefix="lexstream-recovery-") as scratch, ThreadPoolExecutor() as pool:
        system = new_system(Path(scratch))
        with running(system, documents) as measured:
            for stage in (None, *ROLES):
                folder = write_folder(system.folder / str(stage), documents)
                time.sleep(system.services.inbox.settle_seconds)
                waits = pool.submit(measured.send, folder)
                if stage:
                    kill_at_work(measured, stage)
                seconds = waits.result()[-1]
                print(
                    f"killed in {stage or 'no stage'}: {DOCUMENTS} documents in {seconds:.1f} s", flush=True
                )
                slowest = max(slowest, seconds)
    sys.exit(0 if slowest < MAX_SECONDS else "The target was missed.")


if __name__ == "__main__":
    main()
