"""A document's past: its decisions, its current results, and under `history/` those that were replaced.

A result is written there only just before another takes its place, so a first result costs nothing.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from more_itertools import chunked

from lexstream.schemas.decisions import FileAction, HistoryEntry
from lexstream.schemas.results import Result
from lexstream.workers.archive.results import NO_MODEL, Archive
from lexstream.workers.decisions.records import Decisions
from lexstream.workers.storage.records import Records
from lexstream.workers.storage.store import Put

FOLDER = "history/"
DAY_SECONDS = 24 * 3600


class History:
    """Keeps replaced results, and lists them with a document's decisions."""

    def __init__(self, archive: Archive, decisions: Decisions, keep_days: float | None) -> None:
        self.archive, self.decisions, self.keep_days = archive, decisions, keep_days
        self.store, self.records = archive.store, Records(archive.store, HistoryEntry)

    def keep(self, replaced: Sequence[Result]) -> None:
        if replaced and self.keep_days != 0:
            self.append(map(HistoryEntry.of_result, replaced))

    def note_file(self, document_id: str, action: FileAction, by: str) -> None:
        """Says who has put a file into the inbox, or taken it out."""
        now = datetime.now(UTC)
        self.append([HistoryEntry(kind="file", at=now, document_id=document_id, file=action, by=by)])

    def append(self, entries: Iterable[HistoryEntry]) -> None:
        """An entry that is already there stays as it is."""
        self.store.put_if(
            [Put(self._key(each), each.model_dump_json(exclude_none=True).encode(), None) for each in entries]
        )

    def of(self, document_id: str, models: Iterable[str]) -> list[HistoryEntry]:
        """Oldest first. `models` are the routed ones; those that its past names are added."""
        slots = {NO_MODEL, *models}
        current = self.current(document_id, slots)  # first, or one replaced meanwhile would be missed
        past = self.replaced(document_id)
        decided = list(map(HistoryEntry.of_decision, self.decisions.of(document_id)))
        current += self.current(document_id, {e.model.name for e in (*past, *decided) if e.model} - slots)
        results = {self._key(each): each for each in (*past, *map(HistoryEntry.of_result, current))}
        return sorted([*decided, *results.values()], key=lambda entry: (entry.at, entry.kind != "decision"))

    def replaced(self, document_id: str) -> list[HistoryEntry]:
        """What is stored of it here, oldest first."""
        entries = self.records.contents(self.store.starting_with(self._prefix(document_id)))
        return sorted(entries, key=lambda entry: entry.at)

    def current(self, document_id: str, slots: Iterable[str]) -> list[Result]:
        """Also those under the ids that it had in a former inbox."""
        ids, slots = self.decisions.places.ids_of(document_id), sorted(slots)
        return [result for id_ in ids for result in self.archive.current(id_, slots).values()]

    def scan(self) -> Iterator[HistoryEntry]:
        """The replaced results and the purges of every document."""
        return self.records.contents(self.store.scan(FOLDER))

    def remove_expired(self) -> float:
        """One step of beat. Decisions and the records of uploads and purges are kept for ever."""
        if self.keep_days is not None:
            oldest = time.time() - self.keep_days * DAY_SECONDS
            expired = (entry.key for entry in self.store.scan(FOLDER) if entry.modified < oldest)
            for keys in chunked((key for key in expired if ".result." in key), 1000):
                self.store.map(self.store.delete, keys)
        return DAY_SECONDS

    def _prefix(self, document_id: str) -> str:
        return f"{FOLDER}{self.decisions.digest(document_id)}."

    def _key(self, entry: HistoryEntry) -> str:
        moment = entry.sequence or round(1000 * entry.at.timestamp())
        slot = entry.model.name if entry.model else NO_MODEL
        return f"{self._prefix(entry.document_id)}{entry.kind}.{moment}.{slot}.json"
