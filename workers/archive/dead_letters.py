"""Documents that no model could classify, under `dead-letters/` in the store."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from pydantic import BaseModel

from lexstream.schemas.documents import Notice
from lexstream.schemas.results import DocumentInfo
from lexstream.workers.storage.records import Records, digest_path
from lexstream.workers.storage.store import Store

FOLDER = "dead-letters/"


class DeadLetter(BaseModel):
    """Why a document has no labels."""

    format_version: int = 1
    document: DocumentInfo
    error: Notice
    at: datetime


class DeadLetters:
    """Keeps one dead letter a document."""

    def __init__(self, store: Store) -> None:
        self.store, self.records = store, Records(store, DeadLetter, removes_damaged=True)

    def add(self, letter: DeadLetter) -> None:
        self.records.put(dead_letter_key(letter.document.id), letter)

    def remove(self, document_id: str) -> None:
        self.store.delete(dead_letter_key(document_id))

    def get(self, document_id: str) -> DeadLetter | None:
        return self.records.get(dead_letter_key(document_id))

    def count(self, apart_from: Iterable[str] = ()) -> int:
        """`apart_from` are documents' ids."""
        left_out = set(map(dead_letter_key, apart_from))
        return sum(entry.key not in left_out for entry in self.store.scan(FOLDER))

    def __iter__(self) -> Iterator[DeadLetter]:
        return self.records.contents(self.store.scan(FOLDER))


def dead_letter_key(document_id: str) -> str:
    return f"{FOLDER}{digest_path(document_id)}.json"
