"""Records what events say, and only then acknowledges them. Their order is never relied on."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from urllib.parse import unquote_plus

from pydantic import AliasChoices, BaseModel, Field, JsonValue
from pydantic_core import from_json

from lexstream.schemas.work import DocumentHint, Lane
from lexstream.workers.producers.events.queues import EventMessage, EventQueue, inbox_bucket
from lexstream.workers.producers.listing import BULK, ListingAfterBurst
from lexstream.workers.queueing.controls import Controls, controls_in_force
from lexstream.workers.queueing.intake import Intake
from lexstream.workers.settings.work import Listing
from lexstream.workers.storage.sources import is_document

log = logging.getLogger(__name__)

# By how an event's name starts. Any other, such as MinIO's ObjectAccessed, changes nothing.
CREATED = ("ObjectCreated", "Object Created")
REMOVED = ("ObjectRemoved", "LifecycleExpiration", "Object Deleted")
AT_ONCE = 500
MAX_KEY_BYTES = 1024
DELETION_WINDOW_SECONDS = 60


class ObjectChange(NamedTuple):
    """An object that an event says was written or removed."""

    bucket: str
    key: str
    size: int
    etag: str | None
    removed: bool
    at: float | None = None  # seconds since the epoch


class _Bucket(BaseModel):
    name: str


class _Object(BaseModel):
    key: str
    size: int | None = Field(None, ge=0, lt=2**53)
    etag: str | None = Field(None, max_length=200, validation_alias=AliasChoices("eTag", "etag"))


class _Subject(BaseModel):
    bucket: _Bucket
    object: _Object


class _Record(BaseModel):
    """One of S3's or MinIO's records, or an EventBridge event."""

    version: str = Field("2", pattern=r"^2(\.|$)", validation_alias="eventVersion")
    name: str = Field(validation_alias=AliasChoices("eventName", "detail-type"))
    subject: _Subject = Field(validation_alias=AliasChoices("s3", "detail"))
    time: JsonValue = Field(None, validation_alias=AliasChoices("eventTime", "time"))

    @property
    def at(self) -> float | None:
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(str(self.time)).timestamp()
        return None


def changes_in(body: str | bytes) -> list[ObjectChange]:
    """Raises ValueError for what is no S3 event."""
    changes = []
    for record in map(_Record.model_validate, _records(from_json(body))):
        name, bucket, item = record.name.removeprefix("s3:"), record.subject.bucket, record.subject.object
        if name.startswith(CREATED + REMOVED):
            etag, removed = item.etag and item.etag.strip('"'), name.startswith(REMOVED)
            key = unquote_plus(item.key)
            changes.append(ObjectChange(bucket.name, key, item.size or 0, etag, removed, record.at))
    return changes


def _records(message: JsonValue) -> Iterator[JsonValue]:
    match message:
        case {"Records": list(records)} | [{"Event": list(records)}]:
            yield from records
        case {"Message": str(inner)}:  # SNS
            yield from _records(from_json(inner))
        case {"Event": "s3:TestEvent"}:
            pass
        case _:
            yield message


class EventConsumer:
    """Submits the documents that the inbox's events name."""

    def __init__(self, intake: Intake, queue: EventQueue, rules: Listing) -> None:
        self.intake, self.queue, self.rules, self.inbox = intake, queue, rules, intake.sources.inbox
        self.bucket = inbox_bucket(self.inbox.store)
        self.deletions: deque[float] = deque()  # when each recent one was heard of
        self.listing = ListingAfterBurst(intake.ledger)

    def step(self) -> float:
        ledger = self.intake.ledger
        self.listing.request_when_due()
        room = ledger.room("live") if ledger.is_built() else 0
        if not room:
            return 0.5
        messages = self.queue.receive(min(room, AT_ONCE))
        if messages:
            heard = (change for message in messages for change in self._changes(message))
            changes = {(change.key, change.removed): change for change in heard}
            controls = controls_in_force(ledger.redis)
            hints = self._without_mass_deletion([self._hint(change, controls) for change in changes.values()])
            self._submit_marked([hint for hint in hints if hint.backfill])
            hints = [hint for hint in hints if not hint.backfill]
            is_bulk = BULK < len(hints) <= ledger.room("backfill")
            lane: Lane = "backfill" if is_bulk else "live"
            self.intake.submit(hints, lane)
            self.queue.acknowledge(messages)
        return 0

    def _submit_marked(self, hints: list[DocumentHint]) -> None:
        """What does not fit is left to the listing, so that the events of live documents get through."""
        room = self.intake.ledger.room("backfill") if hints else 0
        self.intake.submit(hints[:room], "backfill")
        if hints[room:]:
            self.listing.note_change()

    def _changes(self, message: EventMessage) -> list[ObjectChange]:
        try:
            return [change for change in changes_in(message.body) if self._is_in_inbox(change)]
        except ValueError:
            log.warning("Discarded a message on the event queue that is no S3 event: %r", message.body[:200])
            return []

    def _is_in_inbox(self, change: ObjectChange) -> bool:
        """A key that a store may refuse to read would be retried for ever. If it exists, it gets listed."""
        key, steps = change.key, set(change.key.split("/"))
        is_plain = len(key.encode()) <= MAX_KEY_BYTES and "\0" not in key and not steps & {"", ".", ".."}
        is_ours = change.bucket == self.bucket.bucket and key.startswith(self.bucket.prefix)
        return is_ours and is_plain and is_document(key)

    def _hint(self, change: ObjectChange, controls: Controls) -> DocumentHint:
        key = change.key.removeprefix(self.bucket.prefix)
        document_id = self.inbox.id_of(key)
        if change.removed:
            return DocumentHint(id=document_id, gone=True)
        is_marked = controls.is_backfill(key, change.at or time.time())
        return DocumentHint(
            id=document_id, size=change.size, fingerprint=change.etag or None, backfill=is_marked
        )

    def _without_mass_deletion(self, hints: list[DocumentHint]) -> list[DocumentHint]:
        """A burst of deletions is left to the listing, which sees all of it and can put it on hold."""
        now, kept = time.monotonic(), [hint for hint in hints if not hint.gone]
        self.deletions.extend([now] * (len(hints) - len(kept)))
        while self.deletions and self.deletions[0] < now - DELETION_WINDOW_SECONDS:
            self.deletions.popleft()
        if len(kept) == len(hints) or not self._is_burst():
            return hints
        self.listing.note_change()
        return kept

    def _is_burst(self) -> bool:
        rules, ledger = self.rules, self.intake.ledger
        is_large = ledger.count_present(self.inbox.name) >= rules.large_inbox
        is_fast = len(self.deletions) > rules.max_withdrawn_share * rules.large_inbox
        return (is_large and is_fast) or ledger.held_withdrawals(self.inbox.name) > 0
