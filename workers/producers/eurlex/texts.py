"""Fetched texts in the store, and their way into the ledger."""

from lexstream.pipelines.errors import NeedsOcrError, RejectedError
from lexstream.pipelines.reading import read_document
from lexstream.schemas.eurlex import PendingFetch
from lexstream.schemas.limits import Limits
from lexstream.schemas.work import DocumentHint, Lane
from lexstream.workers.producers.listing import Lister
from lexstream.workers.queueing.intake import Intake
from lexstream.workers.storage.sources import DocumentSource
from lexstream.workers.storage.store import Entry, Put, Stored


class FetchedText:
    """One language of one act. Make it before fetching, so that a slow fetch cannot undo a later one."""

    def __init__(self, intake: Intake, limits: Limits, celex: str, language: str) -> None:
        self.intake, self.limits, self.source = intake, limits, intake.sources.eurlex
        self.store = self.source.store
        self.id = f"eurlex:{celex}:{language}"
        self.key = self.source.key_of(self.id)
        self.stored = self.store.get(self.key)

    def keep(self, data: bytes, fetch: PendingFetch) -> bool:
        """False if another producer wrote the text meanwhile, and it must be fetched again."""
        is_old = fetch.kind != "news"
        if is_old and not self.stored:
            self.store.put(_old_marker(self.source, self.key), b"")
        if not self.stored or not self._says_the_same(self.stored, data):
            replaces = self.stored.entry.fingerprint if self.stored else None
            if not self.store.put_if([Put(self.key, data, replaces)])[0]:
                return False
        self._submit(is_old, lane_of(fetch.kind))
        return True

    def _says_the_same(self, stored: Stored, data: bytes) -> bool:
        """Cellar renders a text anew, with other comments and ids, whenever its converter changes."""
        if stored.data == data:
            return True
        try:
            old, new = (read_document(page, self.limits) for page in (stored.data, data))
        except (RejectedError, NeedsOcrError):
            return False
        return old.text.split() == new.text.split()

    def _submit(self, is_old: bool, lane: Lane) -> None:
        """Also an unchanged text, if a kill came between storing and submitting it."""
        present = self.store.get(self.key, max_bytes=0)
        if present and self.intake.ledger.fingerprints("eurlex", [self.id]) != [present.entry.fingerprint]:
            _, size, fingerprint, _ = present.entry
            hint = DocumentHint(id=self.id, size=size, fingerprint=fingerprint, backfill=is_old)
            self.intake.submit([hint], lane)


class TextLister(Lister):
    """The safety net. An old act that it is first to see, as after a wiped Redis, must not pass for news."""

    def hint(self, document_id: str, entry: Entry) -> DocumentHint:
        hint = super().hint(document_id, entry)
        if not hint.backfill:
            hint.backfill = self.source.store.get(_old_marker(self.source, entry.key)) is not None
        return hint


def lane_of(kind: str) -> Lane:
    return "backfill" if kind == "backfill" else "live"


def _old_marker(source: DocumentSource, key: str) -> str:
    return f"cellar/old/{key.removeprefix(source.folder)}"
