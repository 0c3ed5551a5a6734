"""The `lexstream` command with faults wired in: `python -m tests.faults.sabotage worker prepare`.

Poison is a word in a document. A trap is a file in `traps/`, named after a point in the code and holding a
signal's name: the next process to pass that point removes the file and sends itself the signal.
"""

import os
import random
import signal
import sys
import time
from pathlib import Path

from lexstream.pipelines.classification import engine
from lexstream.pipelines.classification.classifier import Classifier
from lexstream.workers import cli
from lexstream.workers.archive.results import Archive
from lexstream.workers.queueing.ledger import Ledger
from tests.support.environment import ROOT

COMMAND = (sys.executable, "-m", "tests.faults.sabotage")
VARIABLES = {"PYTHONPATH": str(ROOT)}
POISONS = ("POISON-CHILD", "POISON-WORKER", "POISON-HANG", "POISON-MODEL")
TRAPS = {
    "recorded": (Ledger, "record"),
    "dispatched": (Ledger, "dispatch"),
    "claimed": (Ledger, "claim"),
    "read": (engine, "read_document"),
    "inferred": (Classifier, "decide"),
    "committed": (Ledger, "commit"),
    "archived": (Archive, "save"),
    "settled": (Ledger, "settle"),
}
MODEL_POISON_MARK = 0.123456


def before(owner, name, action):
    original = getattr(owner, name)
    setattr(owner, name, lambda *args, **options: (action(*args), original(*args, **options))[1])


def after(owner, name, action):
    original = getattr(owner, name)

    def wrapped(*args, **options):
        value = original(*args, **options)
        action(value, *args)
        return value

    setattr(owner, name, wrapped)


def poison_reader(data, *_):
    if b"POISON-WORKER" in data:
        os.killpg(0, signal.SIGKILL)
    if b"POISON-CHILD" in data:
        os.kill(os.getpid(), signal.SIGKILL)
    if b"POISON-HANG" in data:
        time.sleep(3600)


def mark_model_poison(features, _classifier, document, *_):
    if "POISON-MODEL" in document.text:
        features[0].coverage = MODEL_POISON_MARK


def poison_model(_, documents, *_states):
    if any(features[0].coverage == MODEL_POISON_MARK for features in documents):
        os.kill(os.getpid(), signal.SIGKILL)
    with Path("inferred.log").open("a") as log:
        log.write(f"{len(documents)}\n")
    time.sleep(float(os.environ.get("SECONDS_A_DOCUMENT", 0)) * len(documents))


def send_half_on(need_device, *_):
    """The model is sure of the tests' documents, which would never meet the inference worker."""
    need_device[:] = [needs or random.random() < 0.5 for needs in need_device]


def spring(point):
    def action(value, *_):
        trap = Path("traps", point)
        try:
            name = trap.read_text() if value or point == "recorded" else None
            if name:
                trap.unlink()
        except FileNotFoundError:
            return
        if name:
            os.kill(os.getpid(), signal.Signals[name])

    return action


def set_trap(system, point, signal_name):
    """Returns the trap's file, which is gone once it has sprung."""
    trap = system.folder / "traps" / point
    trap.parent.mkdir(exist_ok=True)
    trap.write_text(signal_name)
    return trap


def documents_inferred(system):
    log = system.folder / "inferred.log"
    return sum(map(int, log.read_text().split())) if log.exists() else 0


if __name__ == "__main__":
    before(engine, "read_document", poison_reader)
    after(Classifier, "prepare", mark_model_poison)
    after(Classifier, "need_device", send_half_on)
    before(Classifier, "decide", poison_model)
    for point, place in TRAPS.items():
        after(*place, spring(point))
    if os.environ.get("SWEEP") == "off":
        Ledger.expire_leases = Ledger.chunks = lambda _: []
    cli.main()
