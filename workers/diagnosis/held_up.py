"""The documents and records that wait for an operator, while all else goes on."""

from collections.abc import Iterator
from contextlib import suppress

from lexstream.workers.diagnosis.finding import Finding, Severity
from lexstream.workers.errors import OutageError
from lexstream.workers.queueing.ledger import Ledger, read_backlog, read_stuck
from lexstream.workers.storage.records import DAMAGED, UNREADABLE
from lexstream.workers.storage.store import Store

SHOWN = 10
STUCK_FIX = "Remove the cause. The document is tried again by itself."
RECORD_FIXES = {
    DAMAGED: "Restore or redo it if need be (docs/operations.md#damaged-records), then delete {note}.",
    UNREADABLE: "{note} says why. It goes by itself once the record can be read.",
}


def check_stuck(ledger: Ledger) -> Iterator[Finding]:
    with suppress(OutageError):  # the check of Redis reports that
        count = read_backlog(ledger).stuck
        for document, cause in read_stuck(ledger, SHOWN).items():
            yield Finding(Severity.WARNING, f"{document} is stuck: {cause}", STUCK_FIX)
        yield from _more(count, "documents are stuck")
        if not count:
            yield Finding(Severity.OK, "None is stuck.")


def check_records(store: Store) -> Iterator[Finding]:
    with suppress(OutageError):  # the check of the store reports that
        count = 0
        for folder, fix in RECORD_FIXES.items():
            keys, state = [entry.key for entry in store.scan(folder)], folder.rstrip("/")
            for key in keys[:SHOWN]:
                message = f"{key.removeprefix(folder)} was found {state}."
                yield Finding(Severity.WARNING, message, fix.format(note=store.location + key))
            yield from _more(len(keys), f"records are {state}")
            count += len(keys)
        if not count:
            yield Finding(Severity.OK, "None was found damaged or unreadable.")


def _more(count: int, what: str) -> Iterator[Finding]:
    if count > SHOWN:
        yield Finding(Severity.WARNING, f"{count - SHOWN} more {what}.")
