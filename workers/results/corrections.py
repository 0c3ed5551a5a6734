"""Corrections, in two places.

corrections/<model>/           those in force; one ends when its document changes
training/<model>/corrections/  the corrected texts as corpus rows, which stay
"""

from collections.abc import Iterable, Iterator

from pydantic import BaseModel

from schemas.documents import Document
from schemas.results import Label
from workers.storage.records import Records, digest_path
from workers.storage.store import Store

ROWS_FOLDER = "corrections"


class Correction(BaseModel):
    format_version: int = 1
    document_id: str
    sha256: str  # of the content that was corrected
    model: str
    labels: list[Label]


class CorrectedRow(BaseModel):
    """In the corpus format. Without an id, `read_corpus` derives one from the text."""

    id: str | None
    language: str
    text: str
    labels: list[list[str]]
    document: str  # for people only


class Corrections:
    def __init__(self, store: Store) -> None:
        self.store, self.records = store, Records(store, Correction, removes_damaged=True)

    def add(self, correction: Correction) -> None:
        self.records.put(_key(correction.document_id, correction.model), correction)

    def add_training_row(self, correction: Correction, document: Document) -> None:
        """Replaces the row of any earlier correction of the document."""
        row = CorrectedRow(
            id=document.celex,
            language=document.language,
            text=document.text,
            labels=[label.path for label in correction.labels],
            document=correction.document_id,
        )
        key = f"{training_folder(correction.model)}{ROWS_FOLDER}/{digest_path(correction.document_id)}.jsonl"
        self.store.put(key, f"{row.model_dump_json(exclude_none=True)}\n".encode())

    def of(self, document_id: str, models: Iterable[str]) -> dict[str, Correction]:
        found = {model: self.records.get(_key(document_id, model)) for model in models}
        return {model: correction for model, correction in found.items() if correction}

    def documents_since(self, seconds: float) -> Iterator[str]:
        """The ids of the documents corrected from that time on."""
        keys = (entry.key for entry in self.store.scan("corrections/") if entry.modified >= seconds)
        return (correction.document_id for _, correction in self.records.each(keys))

    def remove(self, document_id: str, model: str) -> None:
        self.store.delete(_key(document_id, model))


def training_folder(model: str) -> str:
    return f"training/{model}/"


def _key(document_id: str, model: str) -> str:
    return f"corrections/{model}/{digest_path(document_id)}.json"
