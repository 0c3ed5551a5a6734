"""Documents that no model could classify, under `dead-letters/` in the store."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import BaseModel

from schemas.documents import Notice
from schemas.results import DocumentInfo
from workers.state.archive import batches, digest_path
from workers.state.store import Store

FOLDER = "dead-letters/"


class DeadLetter(BaseModel):
    format_version: int = 1
    document: DocumentInfo
    error: Notice
    at: datetime


class DeadLetters:
    def __init__(self, store: Store) -> None:
        self.store = store

    def add(self, letter: DeadLetter) -> None:
        self.store.put(_key(letter.document.id), letter.model_dump_json().encode())

    def remove(self, document_id: str) -> None:
        self.store.delete(_key(document_id))

    def get(self, document_id: str) -> DeadLetter | None:
        stored = self.store.get(_key(document_id))
        return DeadLetter.model_validate_json(stored.data) if stored else None

    def count(self) -> int:
        return sum(1 for _ in self.store.scan(FOLDER))

    def __iter__(self) -> Iterator[DeadLetter]:
        for keys in batches((entry.key for entry in self.store.scan(FOLDER)), 100):
            found = self.store.map(self.store.get, keys)
            yield from (DeadLetter.model_validate_json(stored.data) for stored in found if stored)


def _key(document_id: str) -> str:
    return f"{FOLDER}{digest_path(document_id)}.json"
