"""The current results, under `results/` in the store. A sequence is never lowered there."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeVar

from pydantic import Field, ValidationError
from pydantic_core import to_json

from schemas.results import Result
from workers.state.store import Put, Store

log = logging.getLogger(__name__)

Item = TypeVar("Item")
NO_MODEL = "_"  # no model's name starts with it
CLOCK_SKEW_SECONDS = 900  # S3 refuses requests from a clock that is further off


class Archived(Result):
    # The filtered subscriptions that an earlier result of the document matched. After a pause or a
    # crash, this is how they learn that it has been replaced.
    followers: list[str] = Field([], exclude_if=lambda followers: not followers)

    @cached_property
    def message(self) -> bytes:
        return to_json(self, exclude={"followers"})

    @property
    def stored(self) -> bytes:
        return to_json(self) if self.followers else self.message


class Slot(NamedTuple):
    """What lies at one key of the archive."""

    result: Archived | None = None
    fingerprint: str | None = None


class Saved(NamedTuple):
    current: Archived  # ours, unless the archive already held one at least as new
    replaced: Archived | None


def digest_path(document_id: str) -> str:
    digest = hashlib.sha256(document_id.encode()).hexdigest()
    return f"{digest[:2]}/{digest}"


def result_key(document_id: str, model: str | None) -> str:
    return f"results/{model or NO_MODEL}/{digest_path(document_id)}.json"


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


class Archive:
    def __init__(self, store: Store) -> None:
        self.store = store

    def current(self, document_id: str, models: Iterable[str]) -> dict[str, Archived]:
        """A document's results by model name, where NO_MODEL stands for none."""
        found = {model: self.read(result_key(document_id, model)).result for model in models}
        return {model: result for model, result in found.items() if result}

    def read(self, key: str) -> Slot:
        stored = self.store.get(key)
        if stored is None:
            return Slot()
        try:
            return Slot(Archived.model_validate_json(stored.data), stored.entry.fingerprint)
        except ValidationError:
            log.error("%s%s is not a result and is ignored", self.store.location, key)
            return Slot(None, stored.entry.fingerprint)

    def save(
        self, results: Sequence[tuple[Archived, bool]], followers: Callable[[Archived], list[str]]
    ) -> list[Saved]:
        """Each result comes with whether an older one is expected, which only saves a request."""
        keys = [result_key(result.document.id, result.model_name) for result, _ in results]
        saved: dict[int, Saved] = {}
        unsaved = dict(enumerate(expected for _, expected in results))
        while unsaved:
            to_read = [number for number, expected in unsaved.items() if expected]
            slots = dict(zip(to_read, self.store.map(self.read, [keys[n] for n in to_read]), strict=True))
            puts = {}
            for number in unsaved:
                new, (old, fingerprint) = results[number][0], slots.get(number, Slot())
                if old and old.sequence >= new.sequence:
                    saved[number] = Saved(old, None)
                    continue
                if old:
                    new.followers = sorted({*new.followers, *followers(old)})
                saved[number] = Saved(new, old)
                puts[number] = Put(keys[number], new.stored, fingerprint)
            written = self.store.put_if(list(puts.values()))
            unsaved = {number: True for number, held in zip(puts, written, strict=True) if not held}
        return [saved[number] for number in range(len(results))]

    def discard_modelless(self, document_id: str) -> None:
        self.store.delete(result_key(document_id, None))

    def scan(self, after: str = "", since_sequence: int = 0) -> Iterator[tuple[str, Archived]]:
        """Every current result with its key, from which a later scan can go on."""
        not_before = since_sequence / 1000 - CLOCK_SKEW_SECONDS
        keys = (entry.key for entry in self.store.scan("results/", after) if entry.modified >= not_before)
        for batch in batches(keys, 100):
            for key, (result, _) in zip(batch, self.store.map(self.read, batch), strict=True):
                if result and result.sequence >= since_sequence:
                    yield key, result
