"""Runs under the released code only, whose modules it imports, to leave what an upgrade will find."""

import json
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from unittest import mock

from workers.retraining.agenda import Agenda
from workers.retraining.correcting import correct
from workers.stages.lease import run_ticket

from schemas.work import Sighting
from tests.support.retraining import install, put_rows, retrain_in_process, train_weak
from tests.support.toy_directory import toy_rows
from workers.cli.app import app
from workers.retraining.schedule import TRAIN_QUEUE, TRAIN_TASK
from workers.services import Services
from workers.settings import load_settings
from workers.stages.publish import publish


def retrain_a_model(services, folder):
    """Gives the model `laws` two promoted versions and a retraining record."""
    install(services, train_weak(folder / "weak"))
    put_rows(services, toy_rows())
    assert retrain_in_process(services).outcome == "promoted"


def train_each_family(_, folder):
    """Also classifies the folder's texts, while torch is loaded."""
    from tests.support import toy_directory, toy_encoder, toy_laws

    toy_directory.train_toy(folder / "linear")
    toy_laws.train_tiny(folder / "bilstm", toy_laws.corpus(toy_laws.LANGUAGES))
    rows = toy_encoder.toy_rows()
    for row, other in zip(rows[::3], reversed(rows), strict=False):  # without noise, every score is 0 or 1
        row.labels = other.labels
    pretrained = toy_encoder.toy_encoder(folder / "pretrained")
    toy_encoder.train_toy(pretrained, folder / "encoder", rows, name="encoder")
    with (folder / "released.jsonl").open("w") as output, redirect_stdout(output):
        app(["classify", "--json", str(folder / "texts")], standalone_mode=False)


def leave_work_in_flight(services, _):
    """Takes each new document as far as its name says, and prints the ledger's chunks."""
    ledger, inbox = services.ledger, services.inbox

    def record(key, lane="live"):
        entry = inbox.store.get(key).entry
        sighting = Sighting(id=inbox.id_of(key), size=entry.size, fingerprint=entry.fingerprint)
        ledger.record("inbox", [sighting], lane)

    def receive(key):
        """Takes the document's message off its queue, as a worker would."""
        (chunk,) = (chunk for chunk in ledger.chunks() if inbox.id_of(key) in chunk.ids)
        assert services.redis.lpop(chunk.queue)
        return chunk

    def advance(key, stages, lane="live"):
        record(key, lane)
        services.courier.dispatch()
        for _ in range(stages):
            run_ticket(services, receive(key))

    for stages, name in enumerate(["queued", "prepared", "inferred"]):
        advance(f"laws/{name}.txt", stages)
        advance(f"laws/{name}-in-bulk.txt", stages, "backfill")
        advance(f"eu/{name}.txt", stages)

    # Workers that die with their lease: one on claiming, one between archiving and announcing.
    advance("laws/leased.txt", 1)
    assert ledger.claim(receive("laws/leased.txt"))
    advance("laws/unannounced.txt", 2)
    with mock.patch.object(services.announcer, "announce", side_effect=SystemExit), suppress(SystemExit):
        publish(services, ledger.claim(receive("laws/unannounced.txt")))

    correct(services, inbox.id_of("laws/being-corrected.txt"), ["09.30"], None)
    Agenda(services.store).request("eu-directory")
    services.courier.send_task(TRAIN_TASK, TRAIN_QUEUE, [])
    for key in ("laws/waiting.txt", "eu/waiting.txt", "laws/being-changed.txt"):
        record(key)
    ledger.record("inbox", [Sighting(id=inbox.id_of("laws/being-withdrawn.txt"), gone=True)], "live")
    print(json.dumps([chunk.model_dump() for chunk in ledger.chunks()]))


if __name__ == "__main__":
    step, folder = sys.argv[1:]
    globals()[step](Services(load_settings()), Path(folder))
