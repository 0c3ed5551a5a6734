"""Copies objects between stores by their content, a few at a time. Sizes and dates prove nothing."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from more_itertools import chunked

from lexstream.workers.errors import LinkLeadsOutError, ObjectRefusedError
from lexstream.workers.storage.folder import FolderStore
from lexstream.workers.storage.sources import is_document
from lexstream.workers.storage.store import Entry, Put, Store

log = logging.getLogger(__name__)

IN_MEMORY_BYTES = 1_000_000  # a larger object goes by way of a temporary file
AT_ONCE = 64


class Area(NamedTuple):
    """One folder of a store. A name is the rest of a key."""

    store: Store
    prefix: str

    def names(self) -> Iterator[str]:
        keys = (entry.key for entry in self.store.scan(self.prefix))
        return (key.removeprefix(self.prefix) for key in keys if is_document(key))

    def find(self, name: str) -> "Found | None":
        stored = self.store.get(self.prefix + name, IN_MEMORY_BYTES)
        return Found(self.store, stored.entry, stored.data) if stored else None


@dataclass
class Found:
    """An object, whose bytes are at hand if it is small."""

    store: Store
    entry: Entry
    small_data: bytes

    @property
    def is_large(self) -> bool:
        return self.entry.size > IN_MEMORY_BYTES

    @cached_property
    def sha256(self) -> str:
        if not self.is_large:
            return hashlib.sha256(self.small_data).hexdigest()
        with self.as_file() as path, path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def read(self) -> bytes:
        """For a record, which is never too large to hold."""
        stored = self.store.get(self.entry.key) if self.is_large else None
        return stored.data if stored else self.small_data

    def equals(self, other: "Found | None") -> bool:
        return other is not None and self.entry.size == other.entry.size and self.sha256 == other.sha256

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        with TemporaryDirectory(prefix="lexstream-") as folder:
            path = Path(folder, "object")
            self.store.download(self.entry.key, path)
            yield path


# Whether to write an object, given its name, itself, and the different one that is in its place, if any.
Rule = Callable[[str, Found, Found | None], bool]


@dataclass
class Copier:
    """Copies objects and counts them. One that a working store refuses holds up no other."""

    written: int = 0
    failures: list[str] = field(default_factory=list)

    def copy(self, source: Area, target: Area, rule: Rule = lambda *_: True) -> set[str]:
        """Returns the names that the source has."""
        names: set[str] = set()
        slowest = max(source.store, target.store, key=lambda store: store.parallel_requests)
        for some in chunked(source.names(), AT_ONCE):
            names.update(some)
            due = slowest.map(lambda name: self._due(source, target, name, rule), some)
            self._write(target.store, [each for each in due if each])
        return names

    def _due(self, source: Area, target: Area, name: str, rule: Rule) -> tuple[Found, Put] | None:
        with self._noting_refusal():
            if isinstance(target.store, FolderStore) and not _fits(target.store, name):
                location = source.store.location + source.prefix
                raise ObjectRefusedError(f"The name of {location}{name} does not fit in a folder.")
            found, present = source.find(name), target.find(name)
            if found and not found.equals(present) and rule(name, found, present):
                replaces = present.entry.fingerprint if present else None
                return found, Put(target.prefix + name, found.small_data, replaces)
        return None

    def _write(self, store: Store, due: list[tuple[Found, Put]]) -> None:
        small = [put for found, put in due if not found.is_large]
        try:
            self.written += sum(store.put_if(small))
        except ObjectRefusedError:
            for put in small:
                with self._noting_refusal():
                    self.written += sum(store.put_if([put]))
        for found, put in due:
            if found.is_large:
                with self._noting_refusal(), found.as_file() as file:
                    store.upload(put.key, file)
                    self.written += 1

    @contextmanager
    def _noting_refusal(self) -> Iterator[None]:
        try:
            yield
        except LinkLeadsOutError as error:
            log.warning("Left out: %s", error)
        except ObjectRefusedError as error:
            self.failures.append(str(error))


def _fits(folder: FolderStore, name: str) -> bool:
    """A bucket's key may have steps that are empty, hidden or lead upwards."""
    return all(name.split("/")) and folder.is_listed(name)
