"""A toy model named `laws`, and data that would give it a better or a worse successor."""

import random

from lexstream.workers.retraining.runs import RetrainingQueue, RetrainingRuns
from lexstream.workers.runtime.retraining_child import retrain
from tests.support.toy_directory import AIR, RAIL, toy_rows, train_toy

MODEL = "laws"
ROUTES = [{"models": [MODEL]}]


def train_weak(out, **keys):
    """It has learned to take air transport for rail, and rail for air."""
    swapped = {AIR: RAIL, RAIL: AIR}
    rows = [
        row.model_copy(update={"labels": [swapped.get(row.labels[0], row.labels[0])]})
        for row in toy_rows(train=10)
    ]
    return train_toy(out, rows, **{"name": MODEL} | keys)


def shuffled_rows():
    rows = toy_rows()
    learned = [row for row in rows if row.split != "test"]
    labels = random.Random(0).sample([row.labels for row in learned], len(learned))
    for row, wrong in zip(learned, labels, strict=True):
        row.labels = wrong
    return rows


def install(services, bundle):
    services.registry.add(bundle)
    services.registry.promote(bundle.manifest.name, bundle.manifest.version)
    return bundle.manifest.version


def put_rows(services, rows, name="corpus.jsonl", model=MODEL):
    services.store.put(f"training/{model}/{name}", "\n".join(row.model_dump_json() for row in rows).encode())


def retrain_in_process(services, model=MODEL, force=False, promote=None):
    """What the runner's child does, without the cost of starting one."""
    queue = RetrainingQueue(services.store)
    if not queue.read().pending(model):
        queue.request(model, force=force, promote=promote)
    request, holder = queue.claim()
    try:
        retrain(services, holder)
    finally:
        run = RetrainingRuns(services.store, model).get(request.id)
        queue.release(holder, finished=bool(run))
    return run
