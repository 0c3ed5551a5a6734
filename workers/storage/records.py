"""Versioned JSON in the store: the one way in which lexstream keeps a record.

A damaged record is copied to `damaged/<key>` and reads as absent, so that the next write replaces it.
A record of a newer format is never replaced: reading it is a NewerFormatError.
A listing skips a record that it cannot read, and leaves the reason at `unreadable/<key>`.
"""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

from more_itertools import chunked
from pydantic import BaseModel, ValidationError

from lexstream.workers.errors import (
    AccessRefusedError,
    NewerFormatError,
    ObjectRefusedError,
    OutageError,
    StoreOutageError,
    with_retries,
)
from lexstream.workers.storage.store import Entry, Put, Store, Stored

log = logging.getLogger(__name__)

Content = TypeVar("Content", bound=BaseModel)
Value = TypeVar("Value")
DAMAGED, UNREADABLE = "damaged/", "unreadable/"
READ_AT_ONCE = 100


class Versioned(NamedTuple, Generic[Content]):
    """What lies at a key. To replace it, hand its fingerprint to `put_if`."""

    content: Content | None = None
    entry: Entry | None = None

    @property
    def fingerprint(self) -> str | None:
        return self.entry.fingerprint if self.entry else None

    @property
    def is_damaged(self) -> bool:
        return self.content is None and self.entry is not None


class Records(Generic[Content]):
    """The records of one type. The default of its `version_field` is the format that this release writes.

    `removes_damaged` is for records that nothing would replace, and whose absence is no more misleading.
    """

    def __init__(
        self,
        store: Store,
        kind: type[Content],
        version_field: str = "format_version",
        *,
        removes_damaged: bool = False,
    ) -> None:
        self.removes_damaged = removes_damaged
        self.store, self.kind, self.version_field = store, kind, version_field
        self.version: int = kind.model_fields[version_field].default

    def read(self, key: str) -> Versioned[Content]:
        stored = self.store.get(key)
        return Versioned(self._parse(stored), stored.entry) if stored else Versioned()

    def get(self, key: str) -> Content | None:
        return self.read(key).content

    def read_or_skip(self, key: str) -> Versioned[Content] | None:
        """None if this record alone cannot be read. An outage of the whole store is raised."""
        try:
            return self._read_patiently(key)
        except (NewerFormatError, StoreOutageError) as error:
            is_own = isinstance(error, NewerFormatError | ObjectRefusedError)
            if not is_own and not self.store.works_apart_from(key):
                raise
            log.warning("Skipped: %s", error)
            self._note_unreadable(key, error)
            return None

    def each(self, keys: Iterable[str], at_once: int = READ_AT_ONCE) -> Iterator[tuple[str, Content]]:
        for some in chunked(keys, at_once):
            found = zip(some, self.store.map(self.read_or_skip, some), strict=True)
            yield from ((key, each.content) for key, each in found if each and each.content)

    def contents(self, entries: Iterable[Entry]) -> Iterator[Content]:
        """The records that a listing shows, without those that cannot be read."""
        return (content for _, content in self.each(entry.key for entry in entries))

    def put(self, key: str, content: Content) -> None:
        self.store.put(key, content.model_dump_json().encode())

    def put_if(self, key: str, content: Content, replaces: str | None) -> bool:
        return self.store.put_if([Put(key, content.model_dump_json().encode(), replaces)])[0]

    def update(self, key: str, change: Callable[[Content], Value]) -> Value:
        """`change` edits the record, or a blank one, in place. It runs again after a lost race or reply."""
        while True:
            found = self.read(key)
            content = found.content or self.kind()
            before, value = content.model_dump_json(), change(content)
            if content.model_dump_json() == before or self.put_if(key, content, found.fingerprint):
                return value

    def _parse(self, stored: Stored) -> Content | None:
        content, version = None, 0
        try:
            content = self.kind.model_validate_json(stored.data)
            version = getattr(content, self.version_field)
        except ValidationError:
            with suppress(ValueError, LookupError, TypeError):
                version = int(json.loads(stored.data)[self.version_field])
        if version > self.version:
            name = self.store.location + stored.entry.key
            raise NewerFormatError(f"{name} has a newer format. Upgrade lexstream.")
        if content is None:
            self._set_aside(stored)
        return content

    def _set_aside(self, stored: Stored) -> None:
        key, is_news = stored.entry.key, True
        with suppress(OutageError):  # a command may have the right to read only
            copy = self.store.get(DAMAGED + key)
            is_news = copy is None or copy.data != stored.data
            if is_news:
                self.store.put(DAMAGED + key, stored.data)
            # Read again, to spare a sound record that has replaced it meanwhile.
            if self.removes_damaged and self.store.get(key) == stored:
                self.store.delete(key)
        if is_news:
            log.error(
                "%s%s is damaged and is ignored. A copy is kept in %s", self.store.location, key, DAMAGED
            )

    def _read_patiently(self, key: str) -> Versioned[Content]:
        """A failure that names no cause in the object is mostly a passing one."""
        try:
            return self.read(key)
        except AccessRefusedError:
            raise
        except StoreOutageError:
            return with_retries(lambda: self.read(key), attempts=2)

    def _note_unreadable(self, key: str, error: Exception) -> None:
        """An outage here fails the listing, since without the note nobody would come back to the record."""
        note = Put(UNREADABLE + key, str(error).encode(errors="backslashreplace"), None)
        with suppress(AccessRefusedError):  # a command may have the right to read only
            self.store.put_if([note])


def digest_path(name: str | bytes) -> str:
    """A key of bounded length for any name, spread over 256 folders."""
    digest = hashlib.sha256(name.encode() if isinstance(name, str) else name).hexdigest()
    return f"{digest[:2]}/{digest}"
