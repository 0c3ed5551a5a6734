"""Erases a deleted document's text from the store and from Redis."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic_core import to_json

from pipelines.errors import LexstreamError
from schemas.decisions import Decision
from schemas.history import HistoryEntry
from schemas.results import Classification, DocumentInfo, Result, event_id
from schemas.work import DocumentHint
from workers.queueing.intake import Intake
from workers.results.archive import NO_MODEL, StoredResult, result_key
from workers.results.corrections import CorrectionMigration, correction_keys
from workers.results.dead_letters import dead_letter_key
from workers.results.decisions import DOCUMENTS, text_key
from workers.results.history import History
from workers.results.training_rows import TrainingRows
from workers.review.deciding import check_signature
from workers.storage.ocr_cache import forget_ocr
from workers.storage.records import DAMAGED
from workers.subscriptions.announcer import Announcement, Announcer

WITHDRAWAL_SECONDS = 30
OUT_OF_REACH = [
    "bundles that were trained on it, corpus files that you added, and the data of a retraining under way",
    "subscribers' copies, exports, logs, and the queues of subscriptions that the settings no longer have",
    "the same text under another name, as before a rename",
    "earlier versions of objects in the bucket, backups, and Redis's files until it rewrites them",
]


@dataclass
class Purger:
    intake: Intake
    history: History
    announcer: Announcer

    def __post_init__(self) -> None:
        self.archive, self.decisions, self.store = (
            self.history.archive,
            self.history.decisions,
            self.history.store,
        )

    def check(self, document_id: str, models: list[str]) -> set[str]:
        """Raises unless it can be purged. Returns every slot in which it has had a result."""
        ids = self.decisions.places.ids_of(document_id)
        if self.intake.sources.get(ids[0], 0):
            raise LexstreamError(f"{ids[0]} still exists. Delete it first, or it would be classified again.")
        remembered = {slot for id_ in ids for slot in self.intake.ledger.slots_of(id_)}
        if not (past := self.history.of(document_id, {*models, *remembered})):
            raise LexstreamError(f"Nothing is known of {ids[0]}.")
        return {NO_MODEL, *models, *remembered, *(entry.model.name for entry in past if entry.model)}

    def purge(self, document_id: str, models: list[str], by: str, reason: str | None) -> list[str]:
        """Returns what it cannot reach. After a failure, running it again finishes the job."""
        check_signature(by, reason)
        slots, ids = self.check(document_id, models), self.decisions.places.ids_of(document_id)
        self._await_withdrawal(ids[0], slots)
        for id_ in ids:
            CorrectionMigration(self.decisions, self.archive).migrate(id_, slots)
        decisions, others = self.decisions.of(document_id), self.decisions.other_names(document_id)
        for sha256 in {entry.sha256 for entry in self.history.of(document_id, slots) if entry.sha256}:
            forget_ocr(self.store, sha256)
        for model in slots - {NO_MODEL}:
            TrainingRows(self.store).remove(model, [*ids, *(each.text_sha256 for each in decisions)])
        for decision in decisions:
            self._blank(decision)
        self._delete_records(ids, slots)
        unreached = self._replace_results(ids, self.history.current(document_id, slots))
        self.history.append(
            [HistoryEntry(kind="purge", at=datetime.now(UTC), document_id=ids[0], by=by, reason=reason)]
        )
        return [
            *OUT_OF_REACH,
            *(f"{id_}, which had the same text: purge it too" for id_ in others),
            *(f"messages that wait in the subscription {name}" for name in unreached),
        ]

    def _await_withdrawal(self, document_id: str, slots: set[str]) -> None:
        def is_withdrawn() -> bool:
            results = self.archive.current(document_id, slots).values()
            is_idle = not self.intake.ledger.is_in_flight(document_id)
            return is_idle and all(result.type == "withdrawn" for result in results)

        if not is_withdrawn():
            self.intake.submit([DocumentHint(id=document_id, gone=True)])
        deadline = time.monotonic() + WITHDRAWAL_SECONDS
        while not is_withdrawn():
            if time.monotonic() > deadline:
                raise LexstreamError(
                    f"The workers have not withdrawn {document_id} yet. Are they running, and not paused?"
                )
            time.sleep(0.1)

    def _blank(self, decision: Decision) -> None:
        """Who decided what stays. The reason goes, since it may quote the text."""
        if decision.text_sha256:
            self.store.delete(text_key(decision.text_sha256))
        labels = [label.model_copy(update={"evidence": []}) for label in decision.labels]
        blank = {"labels": labels, "reviewed": Classification(), "reason": None, "purged": True}
        self.decisions.records.put(self.decisions.key_of(decision), decision.model_copy(update=blank))

    def _delete_records(self, ids: list[str], slots: set[str]) -> None:
        letters = list(map(dead_letter_key, ids))
        results = [result_key(id_, slot) for id_ in ids for slot in slots]
        corrections = [key for id_ in ids for key in correction_keys(id_, slots)]
        copies = self.store.starting_with(f"{DAMAGED}{DOCUMENTS}{self.decisions.digest(ids[0])}.")
        decisions = [entry.key.removeprefix(DAMAGED) for entry in copies]
        damaged = [key for key in (*results, *decisions) if self._is_damaged(key)]
        copied = [DAMAGED + key for key in (*letters, *results, *corrections, *decisions)]
        self.store.map(self.store.delete, [*letters, *damaged, *copied])

    def _is_damaged(self, key: str) -> bool:
        records = self.decisions.records if key.startswith(DOCUMENTS) else self.archive.records
        return records.read(key).is_damaged

    def _replace_results(self, ids: list[str], results: list[Result]) -> list[str]:
        """A withdrawal still has the title and metadata, so one without them is published over it."""
        bare = [(_bare_withdrawal(result), True) for result in results]
        saved = self.archive.save(bare, self.announcer.followers, self.history.keep)
        self.announcer.announce([Announcement(current, replaced) for current, replaced in saved])
        kept = {current.event_id for current, _ in saved}

        def is_earlier(message: bytes) -> bool:
            if not any(spelt in message for spelt in in_json):
                return False
            result = Result.model_validate_json(message)
            return result.document.id in ids and result.event_id not in kept

        in_json = list(map(to_json, ids))
        return [name for name, queue in self.announcer.queues.items() if not queue.erase(is_earlier)]


def _bare_withdrawal(result: Result) -> StoredResult:
    document, sequence = DocumentInfo(id=result.document.id), result.sequence + 1
    return StoredResult(
        type="withdrawn",
        event_id=event_id(document.id, result.model_name, sequence),
        sequence=sequence,
        cause="changed",
        document=document,
        model=result.model,
        coverage=0,
        review=None,
    )
