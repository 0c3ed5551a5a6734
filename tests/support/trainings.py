"""The processes in which retrainings run."""

from contextlib import suppress

import psutil

from tests.support.processes import wait_for


def trainings(*workers):
    found = []
    for worker in workers:
        for child in psutil.Process(worker.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [child] if "lexstream.workers.runtime.retraining_child" in child.cmdline() else []
    return found


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def frozen_training(system, *workers):
    """The next training process, stopped, so that its run takes as long as the test likes."""
    (training,) = wait_for(lambda: trainings(*workers), what=system.logs)
    training.suspend()
    return training
