"""Turns the first release's unsigned records under `corrections/` into decisions, and deletes them."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import BaseModel

from lexstream.schemas.decisions import Decision
from lexstream.schemas.results import UNKNOWN_VERSION, Classification, Label, ModelInfo
from lexstream.workers.archive.results import Archive
from lexstream.workers.decisions.rulings import text_hash
from lexstream.workers.decisions.training_rows import read_row
from lexstream.workers.errors import AccessRefusedError, NewerFormatError, ObjectRefusedError
from lexstream.workers.storage.records import Records, digest_path

FOLDER = "corrections/"
UNSIGNED = "unknown"


class Correction(BaseModel):
    """The labels that someone gave a document, with no name or time."""

    format_version: int = 1
    document_id: str
    sha256: str  # of the content that was corrected
    model: str
    labels: list[Label]


def migrate_corrections(archive: Archive, append: Callable[[Decision], None]) -> bool:
    """False if one is left, since it or its result cannot be read. Two processes may do this at once."""
    records = Records(archive.store, Correction, removes_damaged=True)
    is_done = True
    for entry in archive.store.scan(FOLDER):
        try:
            correction = records.get(entry.key)
            decision = correction and _decision(archive, correction, entry.modified)
        except (ObjectRefusedError, NewerFormatError):
            decision, is_done = None, False
        if decision:
            with suppress(AccessRefusedError):  # a command may have the right to read only
                append(decision)
                archive.store.delete(entry.key)
    return is_done


def correction_key(document_id: str, model: str) -> str:
    return f"{FOLDER}{model}/{digest_path(document_id)}.json"


def _decision(archive: Archive, correction: Correction, written: float) -> Decision:
    decision = Decision(
        action="correct",
        by=UNSIGNED,
        at=datetime.fromtimestamp(written, UTC),
        migrated=True,
        model=ModelInfo(name=correction.model, version=UNKNOWN_VERSION),
        **correction.model_dump(include={"document_id", "sha256", "labels"}),
    )
    result = archive.current(correction.document_id, [correction.model]).get(correction.model)
    if result and result.model and result.document.sha256 == correction.sha256:
        left_out = {"labels"} if result.cause == "corrected" else set()  # the model's own were not kept
        reviewed = result.model_dump(include=set(Classification.model_fields) - left_out)
        decision.model, decision.reviewed = result.model, Classification(**reviewed)
    row = read_row(archive.store, correction.model, correction.document_id)
    if row:
        decision.text_sha256 = text_hash(row.text)
    return decision
