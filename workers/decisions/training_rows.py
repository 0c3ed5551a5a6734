"""Decided texts as corpus rows, under `training/<model>/corrections/`. A row outlasts its document.

A row's key comes from its text's hash, so copies of a text share it. In the first release it came from
the document's id. An act that was decided on within a file of several has a row of its own.
"""

from pydantic import BaseModel, ValidationError

from lexstream.workers.storage.records import digest_path
from lexstream.workers.storage.store import Store

ROWS_FOLDER = "corrections"


class DecidedRow(BaseModel):
    """A decided text in the corpus format. Without an id, `read_corpus` derives one from the text."""

    id: str | None = None
    language: str
    text: str
    labels: list[list[str]] = []
    document: str = ""  # for people only


def read_row(store: Store, model: str, name: str) -> DecidedRow | None:
    stored = store.get(row_key(model, name))
    try:
        return DecidedRow.model_validate_json(stored.data) if stored else None
    except ValidationError:  # a retraining names it
        return None


def training_folder(model: str) -> str:
    return f"training/{model}/"


def row_name(text_sha256: str, part: int | None) -> str:
    return f"{text_sha256}/{part}" if part else text_sha256


def row_key(model: str, name: str) -> str:
    """`name` is a `row_name`, or a document's id."""
    return f"{training_folder(model)}{ROWS_FOLDER}/{digest_path(name)}.jsonl"
