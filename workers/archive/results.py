"""The current results, under `results/` in the store. A sequence is never lowered there.

lexstream:written  Stream: the keys of each announcement. It exists only while a search index reads it.
"""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import Field
from pydantic_core import to_json

from lexstream.schemas.options import is_none
from lexstream.schemas.results import Classification, Label, Result
from lexstream.schemas.work import ArchiveWrite
from lexstream.workers.errors import OutageError, RedisOutageError, StoreOutageError
from lexstream.workers.queueing.ledger import Ledger
from lexstream.workers.storage.folder import FolderStore
from lexstream.workers.storage.records import DAMAGED, Records, Versioned, digest_path
from lexstream.workers.storage.store import Put, Store

NO_MODEL = "_"  # no model's name starts with it
WRITE_ROUNDS = 10  # each lost race takes one
CLOCK_SKEW_SECONDS = 900  # S3 refuses requests from a clock that is further off
NEWS_CAUSES = frozenset({"new", "changed"})
LATER_CAUSES = frozenset({"corrected", "reclassified"})  # of further results for the same text
WRITTEN = "lexstream:written"
KEPT_ENTRIES, KEPT_SECONDS = 500, 600
# Stored, and never sent.
INTERNAL = {"followers", "revises_news", "changed_acts", "removed_labels", "model_output", "wording"}


class StoredResult(Result):
    """A result with what the archive notes beside it."""

    # The filtered subscriptions that an earlier result of the document matched. After a pause or a
    # crash, this is how they learn that it has been replaced.
    followers: list[str] = Field(default_factory=list, exclude_if=lambda followers: not followers)

    # It revises a result that was `new` or `changed`, and not one of a backfill.
    revises_news: bool = Field(False, exclude_if=lambda revises: not revises)

    # For filters: the labels that each act which it amends, repeals or corrects had when it was published,
    # and the ids of those that an editor has removed.
    changed_acts: dict[str, list[Label]] = Field(default_factory=dict, exclude_if=lambda acts: not acts)
    removed_labels: list[str] = Field(default_factory=list, exclude_if=lambda ids: not ids)

    # What the model said, where decisions are laid over it. The next decision starts from this.
    model_output: Classification | None = Field(None, exclude_if=is_none)

    # Of a rejected file that could be read. No text is stored, so this tells if it was only saved again.
    wording: str | None = Field(None, exclude_if=is_none)

    # When it was archived, in milliseconds, since `sequence` may come from a clock that was wrong.
    archived_at: int = Field(default_factory=lambda: time.time_ns() // 10**6, exclude=True)

    @cached_property
    def message(self) -> bytes:
        """One that was stored without `review` is announced again without it."""
        return to_json(self, exclude=INTERNAL | ({"review"} - self.model_fields_set))

    @cached_property
    def message_without_reasons(self) -> bytes:
        public = self.without_reasons()
        if public is self:
            return self.message
        return to_json(public, exclude=INTERNAL)

    @property
    def stored(self) -> bytes:
        return to_json(self) if any(getattr(self, field) for field in INTERNAL) else self.message

    @property
    def key(self) -> str:
        return result_key(self.document.id, self.model_name)

    @property
    def came_as_news(self) -> bool:
        return self.cause in NEWS_CAUSES or self.revises_news


class Saved(NamedTuple):
    """What a write has left in the archive."""

    current: StoredResult  # ours, unless the archive already held one at least as new
    replaced: StoredResult | None


def result_key(document_id: str, model: str | None) -> str:
    return f"results/{model or NO_MODEL}/{digest_path(document_id)}.json"


class Archive:
    """Reads and replaces each document's current results."""

    def __init__(self, store: Store) -> None:
        self.store, self.records = store, Records(store, StoredResult, "schema_version")

    def current(self, document_id: str, models: Iterable[str]) -> dict[str, StoredResult]:
        """A document's results by model name, where NO_MODEL stands for none."""
        return {slot: each.content for slot, each in self.slots(document_id, models).items() if each.content}

    def slots(self, document_id: str, models: Iterable[str]) -> dict[str, Versioned[StoredResult]]:
        return {model: self.records.read(result_key(document_id, model)) for model in models}

    def save(
        self,
        results: Sequence[tuple[StoredResult, bool]],
        followers: Callable[[StoredResult, StoredResult], list[str]],
        before_replacing: Callable[[list[StoredResult]], None],
    ) -> list[Saved]:
        """Each result comes with whether an older one is expected, which only saves a request."""
        keys = [result.key for result, _ in results]
        saved: dict[int, Saved] = {}
        unsaved = dict(enumerate(expected for _, expected in results))
        for _ in range(WRITE_ROUNDS):
            to_read = [number for number, expected in unsaved.items() if expected]
            read = self.store.map(self.records.read, [keys[number] for number in to_read])
            found = dict(zip(to_read, read, strict=True))
            puts = {}
            for number in unsaved:
                new, present = results[number][0], found.get(number, Versioned())
                old = present.content
                if old and present.entry and old.sequence >= new.sequence:
                    old.archived_at = round(1000 * present.entry.modified)
                    saved[number] = Saved(old, None)
                    continue
                if old:
                    new.followers = sorted({*new.followers, *followers(old, new)})
                    new.revises_news = old.came_as_news and new.cause in LATER_CAUSES
                saved[number] = Saved(new, old)
                puts[number] = Put(keys[number], new.stored, present.fingerprint)
            replaced = (saved[number].replaced for number in puts)
            before_replacing([old for old in replaced if old])
            written = self.store.put_if(list(puts.values()))
            unsaved = {number: True for number, held in zip(puts, written, strict=True) if not held}
            if not unsaved:
                return [saved[number] for number in range(len(results))]
        raise StoreOutageError(f"Cannot write {self.store.location}{keys[min(unsaved)]}: it keeps changing.")

    def amend(self, result: StoredResult, replaces: str | None) -> None:
        """Writes the same result with other followers."""
        if not self.store.put_if([Put(result.key, result.stored, replaces)])[0]:
            raise StoreOutageError(f"Cannot write {self.store.location}{result.key}: it has just changed.")

    def lacks(self, write: ArchiveWrite) -> bool:
        """Whether a result is gone, or an earlier one is back in its place."""
        found = self.records.read_or_skip(write.key)
        if found is None:
            return False
        return found.content.sequence < write.sequence if found.content else not found.is_damaged

    def damaged(self) -> dict[str, str | None]:
        """The fingerprint of each result that was found damaged and still is, by its key."""
        keys = [entry.key.removeprefix(DAMAGED) for entry in self.store.scan(f"{DAMAGED}results/")]
        found = zip(keys, self.store.map(self.records.read_or_skip, keys), strict=True)
        return {key: each.fingerprint for key, each in found if each and each.is_damaged}

    def discard_modelless(self, document_id: str) -> None:
        self.store.delete(result_key(document_id, None))

    def scan(self, after: str = "", since_sequence: int = 0) -> Iterator[tuple[str, StoredResult]]:
        """Every current result with its key, from which a later scan can go on."""
        found = self.records.each(self.keys(after, since_sequence))
        return ((key, result) for key, result in found if result.sequence >= since_sequence)

    def keys(self, after: str, since_sequence: int) -> Iterator[str]:
        """Of the results that may have this sequence or a higher one."""
        not_before = since_sequence / 1000 - CLOCK_SKEW_SECONDS
        return (entry.key for entry in self.store.scan("results/", after) if entry.modified >= not_before)


def require_mounted(store: Store, ledger: Ledger) -> None:
    """Tells a store that is not mounted from a new one, since a command may come before the first start."""
    if isinstance(store, FolderStore) and not (store.root / "results").is_dir():
        with suppress(RedisOutageError):  # only the ledger knows
            if ledger.remembers_results():
                raise StoreOutageError(
                    f"The folder {store.root / 'results'} is missing. Is its volume mounted?"
                )


def same_labels(one: Result, other: Result) -> bool:
    """Whether two results give the whole, its parts and its segments the same labels, whatever the scores."""
    return _labelling(one) == _labelling(other)


def label_digest(result: Result) -> str:
    """Equal where `same_labels` holds."""
    return hashlib.sha256(repr(_labelling(result)).encode()).hexdigest()[:16]


def is_decided(result: Result) -> bool:
    """Whether its labels are an editor's."""
    return result.review is not None or result.cause == "corrected"  # the first release had no `review`


def _labelling(result: Result) -> object:
    return (
        result.type,
        result.error and result.error.code,
        _names(result.labels),
        [_names(part.labels) for part in result.parts],
        None if result.segments is None else [_names(segment.labels) for segment in result.segments],
    )


def _names(labels: list[Label]) -> list[tuple[str, ...]]:
    return sorted((label.id, *label.path) for label in labels)


def note_written(redis: Any, keys: Iterable[str]) -> None:
    with suppress(OutageError):  # only a hint: the index also compares itself with the store
        redis.xadd(
            WRITTEN, {"keys": "\n".join(keys)}, maxlen=KEPT_ENTRIES, approximate=False, nomkstream=True
        )


class WrittenKeys:
    """Follows the keys of the results that are announced."""

    def __init__(self, redis: Any) -> None:
        self.redis, self._position = redis, b""

    def next(self) -> list[str] | None:
        """The keys of the next announcements. None if some were missed, as at the start or after a wipe."""
        entries = self.redis.xrange(WRITTEN, self._position, count=5) if self._position else []
        is_unbroken = bool(entries) and entries[0][0] == self._position
        self._position = entries[-1][0] if is_unbroken else self.redis.xadd(WRITTEN, {"keys": ""})
        self.redis.expire(WRITTEN, KEPT_SECONDS)
        if not is_unbroken:
            return None
        return [key for _, each in entries[1:] for key in each[b"keys"].decode().split()]
