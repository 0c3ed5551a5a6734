"""Rights on the store and the inbox, tried out rather than read from a policy, and what is held up there."""

import os
import uuid
from collections.abc import Iterator
from contextlib import suppress

from lexstream.workers.archive.results import require_mounted
from lexstream.workers.diagnosis.finding import Finding
from lexstream.workers.errors import ObjectRefusedError, OutageError
from lexstream.workers.queueing.ledger import Ledger, read_backlog, read_stuck
from lexstream.workers.storage.folder import FolderStore
from lexstream.workers.storage.records import DAMAGED, UNREADABLE
from lexstream.workers.storage.sources import is_document
from lexstream.workers.storage.store import Put, Store

ACCESS = "Check that it exists and, for a bucket, the AWS_* variables. lexstream needs"
STORE_RIGHTS = (
    f"{ACCESS} to list, read, write and delete (s3:ListBucket, GetObject, PutObject, DeleteObject)."
)
INBOX_RIGHTS = f"{ACCESS} to list and read (s3:ListBucket, GetObject)."

SHOWN = 10
STUCK_FIX = "Remove the cause. The document is tried again by itself."
RECORD_FIXES = {
    DAMAGED: "Restore or redo it if need be (docs/troubleshooting.md#damaged-records), then delete {note}.",
    UNREADABLE: "{note} says why. It goes by itself once the record can be read.",
}


def check_store(store: Store, ledger: Ledger) -> Iterator[Finding]:
    require_mounted(store, ledger)
    if isinstance(store, FolderStore) and not store.root.exists():
        yield _to_be_made(store)
    elif _honours_conditions(store, f"doctor/{uuid.uuid4().hex}"):
        yield Finding("ok", f"{store.location} can be listed, read and written, also conditionally.")
    else:
        message = (
            f"{store.location} does not honour conditional writes, so old results could replace new ones."
        )
        yield Finding("failed", message, "Use a store that obeys If-Match and If-None-Match, as S3 does.")


def check_inbox(inbox: Store, store: Store) -> Iterator[Finding]:
    if isinstance(inbox, FolderStore) and not inbox.root.exists() and not any(store.scan("results/")):
        yield _to_be_made(inbox)
        return
    first = next((entry for entry in inbox.scan() if is_document(entry.key)), None)
    if first:
        with suppress(ObjectRefusedError):  # one object says nothing of our rights
            inbox.get(first.key, max_bytes=0)
        yield Finding("ok", f"{inbox.location} can be listed and read.")
    else:
        yield Finding("ok", f"{inbox.location} can be listed, and holds no document to read.")


def _to_be_made(folder: FolderStore) -> Finding:
    parent = next(parent for parent in folder.root.parents if parent.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
        raise OutageError(f"{folder.location} does not exist, and cannot be made in {parent}.")
    return Finding("ok", f"{folder.location} will be made at the first start.")


def _honours_conditions(store: Store, key: str) -> bool:
    """Some stores accept the headers and ignore them, so the writes that must fail are what counts."""
    next(store.scan("doctor/"), None)
    created = store.put_if([Put(key, b"first", None)])
    try:
        stored = store.get(key)
        fingerprint = stored.entry.fingerprint if stored else ""
        later = [
            Put(key, b"exists", None),
            Put(key, b"matches", fingerprint),
            Put(key, b"is stale", fingerprint),
        ]
        return created + [store.put_if([put])[0] for put in later] == [True, False, True, False]
    finally:
        store.delete(key)


def check_stuck(ledger: Ledger) -> Iterator[Finding]:
    with suppress(OutageError):  # the check of Redis reports that
        count = read_backlog(ledger).stuck
        for document, cause in read_stuck(ledger, SHOWN).items():
            yield Finding("warning", f"{document} is stuck: {cause}", STUCK_FIX)
        yield from _more(count, "documents are stuck")
        if not count:
            yield Finding("ok", "None is stuck.")


def check_records(store: Store) -> Iterator[Finding]:
    with suppress(OutageError):  # the check of the store reports that
        count = 0
        for folder, fix in RECORD_FIXES.items():
            keys, state = [entry.key for entry in store.scan(folder)], folder.rstrip("/")
            for key in keys[:SHOWN]:
                message = f"{key.removeprefix(folder)} was found {state}."
                yield Finding("warning", message, fix.format(note=store.location + key))
            yield from _more(len(keys), f"records are {state}")
            count += len(keys)
        if not count:
            yield Finding("ok", "None was found damaged or unreadable.")


def _more(count: int, what: str) -> Iterator[Finding]:
    if count > SHOWN:
        yield Finding("warning", f"{count - SHOWN} more {what}.")
