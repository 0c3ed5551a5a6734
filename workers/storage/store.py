"""A bucket or a folder behind one interface. Any failure but "not found" is a StoreOutageError.

It is an ObjectRefusedError only if the store is seen to work otherwise.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


class Entry(NamedTuple):
    """What a listing shows of an object."""

    key: str
    size: int
    fingerprint: str  # opaque; differs whenever the content may
    modified: float  # seconds since the epoch


class Stored(NamedTuple):
    """An object as it was read."""

    entry: Entry
    data: bytes


class Put(NamedTuple):
    """A write that happens only if the object is still as it was read."""

    key: str
    data: bytes
    replaces: str | None  # the fingerprint that was read, or None if there must be no object


class Store(ABC):
    """Objects by their keys, in a folder or a bucket."""

    location: str  # ends in a slash, so that location + key names an object
    parallel_requests = 1

    @abstractmethod
    def scan(self, prefix: str = "", after: str = "") -> Iterator[Entry]:
        """Everything in the folder `prefix` that comes after the key `after`, in a stable order."""

    def starting_with(self, start: str) -> Iterator[Entry]:
        """The objects of one folder whose keys start so."""
        return self.scan(start)

    def scan_readable(self, prefix: str) -> Iterator[Entry]:
        """Goes on past a part that cannot be read, and fails at the end."""
        return self.scan(prefix)

    @abstractmethod
    def listed(self, key: str) -> Entry | None:
        """What a listing shows of one object, which it does even if the object may not be read."""

    @abstractmethod
    def get(self, key: str, max_bytes: int | None = None) -> Stored | None:
        """None if there is no such object. One larger than `max_bytes` comes without its data."""

    @abstractmethod
    def works_apart_from(self, key: str) -> bool:
        """Whether other objects can be read now, so that a failure at `key` is that object's own."""

    @abstractmethod
    def put(self, key: str, data: bytes) -> None: ...

    @abstractmethod
    def put_if(self, puts: Sequence[Put]) -> list[bool]:
        """Whether each one's condition held."""

    @abstractmethod
    def delete(self, key: str) -> None: ...

    @abstractmethod
    def upload(self, key: str, file: Path) -> None: ...

    @abstractmethod
    def download(self, key: str, file: Path) -> None: ...

    def map(self, request: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        """Make many requests, side by side where that pays."""
        if min(self.parallel_requests, len(items)) <= 1:
            return [request(item) for item in items]
        with ThreadPoolExecutor(self.parallel_requests) as pool:
            return list(pool.map(request, items))
