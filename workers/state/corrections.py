"""The corrections in force, under `corrections/` in the store. One ends when its document changes."""

from pydantic import BaseModel

from schemas.results import Label
from workers.state.archive import digest_path
from workers.state.store import Store


class Correction(BaseModel):
    format_version: int = 1
    document_id: str
    sha256: str  # of the content that was corrected
    model: str
    labels: list[Label]


class Corrections:
    def __init__(self, store: Store) -> None:
        self.store = store

    def add(self, correction: Correction) -> None:
        self.store.put(_key(correction.document_id, correction.model), correction.model_dump_json().encode())

    def get(self, document_id: str, model: str) -> Correction | None:
        stored = self.store.get(_key(document_id, model))
        return Correction.model_validate_json(stored.data) if stored else None

    def remove(self, document_id: str, model: str) -> None:
        self.store.delete(_key(document_id, model))


def _key(document_id: str, model: str) -> str:
    return f"corrections/{model}/{digest_path(document_id)}.json"
