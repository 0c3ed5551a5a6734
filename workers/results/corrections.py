"""Turns the unsigned records under `corrections/`, which the first release wrote, into decisions."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import BaseModel

from schemas.decisions import Decision, text_hash
from schemas.results import UNKNOWN_VERSION, Classification, Label, ModelInfo
from workers.errors import NewerFormatError, ObjectRefusedError
from workers.results.archive import Archive
from workers.results.decisions import Decisions
from workers.results.training_rows import TrainingRows
from workers.storage.records import Records, digest_path

FOLDER = "corrections/"
UNSIGNED = "unknown"


class Correction(BaseModel):
    format_version: int = 1
    document_id: str
    sha256: str  # of the content that was corrected
    model: str
    labels: list[Label]


class CorrectionMigration:
    def __init__(self, decisions: Decisions, archive: Archive) -> None:
        self.decisions, self.archive, self.store = decisions, archive, decisions.store
        self.records = Records(self.store, Correction, removes_damaged=True)

    def migrate_all(self) -> None:
        for key, _ in self.records.each(entry.key for entry in self.store.scan(FOLDER)):
            with suppress(ObjectRefusedError, NewerFormatError):  # of its result; it is tried again later
                self._migrate(key)

    def migrate(self, document_id: str, models: Iterable[str]) -> None:
        for key in correction_keys(document_id, models):
            self._migrate(key)

    def _migrate(self, key: str) -> None:
        """Two processes may do this at once, and either may die halfway."""
        correction, entry = self.records.read(key)
        if correction is None or entry is None:
            return
        decision = self._decision(correction, datetime.fromtimestamp(entry.modified, UTC))
        while True:
            known, decision.number = self.decisions.read(correction.document_id)
            is_there = any(each.model.name == correction.model and each.at >= decision.at for each in known)
            if is_there or self.decisions.append(decision):
                break
        self.store.delete(key)

    def _decision(self, correction: Correction, at: datetime) -> Decision:
        decision = Decision(
            action="correct",
            by=UNSIGNED,
            at=at,
            migrated=True,
            model=ModelInfo(name=correction.model, version=UNKNOWN_VERSION),
            **correction.model_dump(include={"document_id", "sha256", "labels"}),
        )
        result = self.archive.current(correction.document_id, [correction.model]).get(correction.model)
        if result and result.model and result.document.sha256 == correction.sha256:
            left_out = {"labels"} if result.cause == "corrected" else set()  # the model's own were not kept
            reviewed = result.model_dump(include=set(Classification.model_fields) - left_out)
            decision.model, decision.reviewed = result.model, Classification(**reviewed)
        if row := TrainingRows(self.store).get(correction.model, correction.document_id):
            decision.text_sha256 = text_hash(row.text)
        return decision


def correction_keys(document_id: str, models: Iterable[str]) -> Iterator[str]:
    return (f"{FOLDER}{model}/{digest_path(document_id)}.json" for model in models)
