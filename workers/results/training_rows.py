"""Decided texts as corpus rows, under `training/<model>/corrections/`. A row outlasts its document."""

from collections.abc import Iterable
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from schemas.decisions import Decision, text_hash
from workers.storage.records import digest_path
from workers.storage.store import Store

ROWS_FOLDER = "corrections"


class DecidedRow(BaseModel):
    """In the corpus format. Without an id, `read_corpus` derives one from the text."""

    id: str | None = None
    language: str
    text: str
    labels: list[list[str]] = []
    document: str = ""  # for people only


class TrainingRows:
    """A row's key comes from its text's hash. In the first release it came from the document's id."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def find(self, decision: Decision, document_ids: Iterable[str]) -> DecidedRow | None:
        """The row that holds the decision's text."""
        for name in (str(decision.text_sha256), *document_ids):
            row = self.get(decision.model.name, name)
            if row and text_hash(row.text) == decision.text_sha256:
                return row
        return None

    def get(self, model: str, name: str) -> DecidedRow | None:
        stored = self.store.get(row_key(model, name))
        with suppress(ValidationError):  # a retraining names it
            return DecidedRow.model_validate_json(stored.data) if stored else None
        return None

    def put(self, decision: Decision, row: DecidedRow) -> None:
        row.labels, row.document = [label.path for label in decision.labels], decision.document_id
        key = row_key(decision.model.name, str(decision.text_sha256))
        self.store.put(key, f"{row.model_dump_json(exclude_none=True)}\n".encode())

    def remove(self, model: str, names: Iterable[str | None]) -> None:
        """`names` are hashes of texts, or ids of documents."""
        for name in filter(None, set(names)):
            self.store.delete(row_key(model, name))


def training_folder(model: str) -> str:
    return f"training/{model}/"


def row_key(model: str, name: str) -> str:
    return f"{training_folder(model)}{ROWS_FOLDER}/{digest_path(name)}.jsonl"
