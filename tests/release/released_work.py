"""Runs under a released commit only, whose modules it imports, to leave what an upgrade will find.

One process plays every role, so that it can stop each document where its name says.
"""

import json
import os
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest import mock

from tests.support.retraining import install, put_rows, retrain_in_process, train_weak
from tests.support.toy_directory import AIR, FISH, RAIL, VAT, text_about, toy_rows
from workers.cli.app import app
from workers.retraining.schedule import TRAIN_QUEUE, TRAIN_TASK
from workers.runtime import producer
from workers.services import Services
from workers.settings import load_settings

release, folder = sys.argv[1], Path(sys.argv[2])
services = Services(load_settings())
ledger, inbox = services.ledger, services.settings.home / "inbox"

if release == "68f058c":
    from schemas.work import Sighting as DocumentHint
    from workers.retraining.agenda import Agenda as RetrainingQueue
    from workers.stages.lease import run_ticket

    task_sender, run_stage = services.courier, partial(run_ticket, services)
else:
    from schemas.work import DocumentHint
    from workers.retraining.queue import RetrainingQueue
    from workers.runtime.shadow import shadow_scorer
    from workers.runtime.worker import stage_runner

    task_sender, run_stage = services.task_sender, stage_runner(services).run


def command(*words):
    assert not app(words, standalone_mode=False)


def put(name, subject=AIR):
    path = inbox / f"{name}.txt"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"The {text_about(subject, seed=name)}." if subject else "")


def delete(name):
    (inbox / f"{name}.txt").unlink()


def record(name, lane="live"):
    """As the producer does when it sees a change."""
    key, hint = f"{name}.txt", {"gone": True}
    if (inbox / key).exists():
        entry = services.inbox.store.get(key).entry
        hint = {"size": entry.size, "fingerprint": entry.fingerprint}
    ledger.record("inbox", [DocumentHint(id=services.inbox.id_of(key), **hint)], lane)


def work_on(chunk):
    assert services.redis.lpop(chunk.queue)  # its message, as a worker would
    run_stage(chunk)


def chunk_of(name):
    (chunk,) = (chunk for chunk in ledger.chunks() if services.inbox.id_of(f"{name}.txt") in chunk.ids)
    return chunk


def finish(*changed):
    for name in changed:
        record(name)
    task_sender.dispatch()
    while ledger.chunks():
        work_on(ledger.chunks()[0])


def advance(name, stages, subject, lane="live"):
    put(name, subject)
    record(name, lane)
    task_sender.dispatch()
    for _ in range(stages):
        work_on(chunk_of(name))


def die_with_lease(name):
    with mock.patch.object(ledger, "settle", side_effect=SystemExit), suppress(SystemExit):
        work_on(chunk_of(name))


def retrain_a_model():
    """Gives the model `laws` two promoted versions and a retraining record."""
    install(services, train_weak(folder / "weak"))
    put_rows(services, toy_rows())
    assert retrain_in_process(services).outcome == "promoted"


def produce():
    """Until EUR-Lex's feed is read, and the one text that it has is fetched."""
    with mock.patch.object(producer, "run_loops") as run_loops:
        producer.run_producer(services)
    steps = [step for name, step in run_loops.call_args[0][0].items() if not name.startswith("watching")]
    for _ in range(100):
        for step in steps:
            step()
        if ledger.count_present("eurlex"):
            return
        time.sleep(0.1)
    raise TimeoutError("Nothing was fetched.")


def leave_results():
    for name in (
        "classified",
        "corrected",
        "withdrawn",
        "being-corrected",
        "being-changed",
        "being-withdrawn",
    ):
        put(f"laws/{name}")
    put("eu/classified")
    put("laws/rejected", None)
    produce()
    finish()
    delete("laws/withdrawn")
    command("correct", "laws/corrected.txt", "04")
    finish("laws/withdrawn")


def leave_decisions_and_shadow_records():
    names = [f"laws/{name}" for name in ("approved", "undone", "outdated", "purged", "being-approved")]
    for name in names:
        put(name, RAIL)
    finish(*names)
    scorer = shadow_scorer(services)
    while not scorer.step():
        pass
    command("approve", "laws/approved.txt", "--by", "ana", "--reason", "Plainly rail")
    for name in ("undone", "outdated", "purged"):
        command("correct", f"laws/{name}.txt", "04", "--by", "ben")
    finish()
    command("undo", "laws/undone.txt", "--by", "ana")
    put("laws/outdated", VAT)
    delete("laws/purged")
    finish("laws/outdated", "laws/purged")
    command("purge", "laws/purged.txt", "--yes")
    finish()
    with mock.patch.dict(os.environ, LEXSTREAM_REDIS_URL=f"unix://{folder}/down.sock"):
        command("approve", "laws/being-approved.txt", "--by", "ana")


def leave_a_former_inbox():
    former = services.settings.model_copy(update={"inbox": str(folder / "former")})
    Services(former).decisions.places.note_inbox()


def leave_work_in_flight():
    for stages, stage in enumerate(["queued", "prepared", "inferred"]):
        advance(f"laws/{stage}", stages, RAIL)
        advance(f"laws/{stage}-in-bulk", stages, VAT, "backfill")
        advance(f"eu/{stage}", stages, FISH)
    advance("laws/leased", 1, AIR)
    die_with_lease("laws/leased")
    advance("laws/unannounced", 2, FISH)
    with mock.patch.object(services.announcer, "announce", side_effect=SystemExit):
        die_with_lease("laws/unannounced")

    command("correct", "laws/being-corrected.txt", "09.30")
    RetrainingQueue(services.store).request("eu-directory")
    task_sender.send_task(TRAIN_TASK, TRAIN_QUEUE, [])
    for name in ("laws/waiting", "eu/waiting", "laws/being-changed", "laws/unseen"):
        put(name, VAT)
    delete("laws/being-withdrawn")
    for name in ("laws/waiting", "eu/waiting", "laws/being-changed", "laws/being-withdrawn"):
        record(name)


def leave_controls():
    command("backfill", "start", "laws/archive/")
    command("pause", "--subscription", "paused")
    command("pause")


retrain_a_model()
leave_results()
if release != "68f058c":
    leave_a_former_inbox()
    leave_decisions_and_shadow_records()
leave_work_in_flight()
if release != "68f058c":
    leave_controls()
(folder / "chunks.json").write_text(json.dumps([chunk.model_dump() for chunk in ledger.chunks()]))
