"""Erases a deleted document's text from the store and from Redis, under every name that it has had."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic_core import to_json

from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.decisions import Decision, HistoryEntry
from lexstream.schemas.results import Classification, DocumentInfo, Result, event_id
from lexstream.schemas.work import DocumentHint
from lexstream.workers.archive.dead_letters import dead_letter_key
from lexstream.workers.archive.results import StoredResult, result_key
from lexstream.workers.decisions.deciding import check_signature
from lexstream.workers.decisions.first_release import correction_key
from lexstream.workers.decisions.forwarding import update_rows
from lexstream.workers.decisions.history import History
from lexstream.workers.decisions.records import DOCUMENTS
from lexstream.workers.decisions.training_rows import row_key
from lexstream.workers.queueing.intake import Intake
from lexstream.workers.review.traces import Trace, TraceFinder, Traces
from lexstream.workers.storage.ocr_cache import forget_ocr
from lexstream.workers.storage.records import DAMAGED
from lexstream.workers.subscriptions.announcer import Announcement, Announcer

PATIENCE_SECONDS = 30  # with the workers
OUT_OF_REACH = [
    "bundles that were trained on it, corpus files that you added, and the data of a retraining under way",
    "subscribers' copies, exports and logs",
    "backups, earlier versions of objects in the bucket, and the files of a Redis that you run",
]


@dataclass
class Purger:
    """Erases what `find` has found. After a failure, doing both again finishes the job."""

    intake: Intake
    history: History
    announcer: Announcer

    def __post_init__(self) -> None:
        self.archive, self.decisions = self.history.archive, self.history.decisions
        self.store = self.history.store

    def find(self, document_id: str, models: list[str]) -> Traces:
        """Raises unless it can be purged."""
        return TraceFinder(self.history, self.intake.ledger, models).find(document_id)

    def purge(self, traces: Traces, by: str, reason: str | None) -> list[str]:
        """Returns what it has left, and what it cannot reach."""
        check_signature(by, reason)
        for trace in traces.erased:
            if not trace.exists and self.intake.sources.of(trace.ids[0]):
                self._await_results(trace, lambda result: result.type == "withdrawn")
        # This takes in versions that no history lists any more.
        forget_ocr(self.store, apart_from=traces.files_in_use)
        self.intake.ledger.drop_stray_blobs()
        unreached = set()
        for trace in traces.erased:
            unreached.update(self._erase(trace))
            now = datetime.now(UTC)
            record = HistoryEntry(kind="purge", at=now, document_id=trace.ids[0], by=by, reason=reason)
            self.history.append([record])
        return [
            *OUT_OF_REACH,
            *(f"{id_}, which still exists and has or had the same text" for id_ in traces.copies),
            *(f"messages that wait in the subscription {name}" for name in sorted(unreached)),
        ]

    def _erase(self, trace: Trace) -> list[str]:
        """Returns the subscriptions whose messages it cannot reach."""
        decisions = self.decisions.of(trace.ids[0])
        ended = {each.number: each for each in decisions if trace.covers(each.sha256, each.text_sha256)}
        for decision in ended.values():
            self._blank(decision)
        update_rows(self.decisions, trace.ids)  # one stays only if the decision on a copy supports it

        def is_unwanted(result: Result) -> bool:
            """Another document under the same name may show an ended decision, with its reason."""
            review = result.review or result.earlier_review
            return trace.covers(result.document.sha256) or (review is not None and review.number in ended)

        if trace.exists:
            self._await_results(trace, lambda result: not is_unwanted(result))
        else:
            self._delete_records(trace.ids, trace.slots)
        return self._replace_results(trace, is_unwanted)

    def _await_results(self, trace: Trace, is_right: Callable[[Result], bool]) -> None:
        """Has the workers look at the document, unless its results are right already."""
        document_id = trace.ids[0]

        def is_done() -> bool:
            results = self.archive.current(document_id, trace.slots).values()
            return not self.intake.ledger.is_in_flight(document_id) and all(map(is_right, results))

        if not is_done():
            self.intake.submit([DocumentHint(id=document_id, gone=not trace.exists)])
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_done():
            if time.monotonic() > deadline:
                step = "published" if trace.exists else "withdrawn"
                raise LexstreamError(
                    f"The workers have not {step} {document_id} yet. Are they running, and not paused?"
                )
            time.sleep(0.1)

    def _blank(self, decision: Decision) -> None:
        """Who decided what stays. The reason goes, since it may quote the text."""
        labels = [label.model_copy(update={"evidence": []}) for label in decision.labels]
        blank = {"labels": labels, "reviewed": Classification(), "reason": None, "purged": True}
        self.decisions.records.put(self.decisions.key_of(decision), decision.model_copy(update=blank))

    def _delete_records(self, ids: list[str], slots: set[str]) -> None:
        letters = list(map(dead_letter_key, ids))
        results = [result_key(id_, slot) for id_ in ids for slot in slots]
        corrections = [correction_key(id_, slot) for id_ in ids for slot in slots]
        rows = [row_key(slot, id_) for id_ in ids for slot in slots]  # as the first release kept them
        copies = self.store.starting_with(f"{DAMAGED}{DOCUMENTS}{self.decisions.digest(ids[0])}.")
        decisions = [entry.key.removeprefix(DAMAGED) for entry in copies]
        damaged = [key for key in (*results, *decisions) if self._is_damaged(key)]
        copied = [DAMAGED + key for key in (*letters, *results, *corrections, *decisions)]
        self.store.map(self.store.delete, [*letters, *rows, *damaged, *copied])

    def _is_damaged(self, key: str) -> bool:
        records = self.decisions.records if key.startswith(DOCUMENTS) else self.archive.records
        return records.read(key).is_damaged

    def _replace_results(self, trace: Trace, is_unwanted: Callable[[Result], bool]) -> list[str]:
        """A withdrawal still has the title and metadata, so one without them is published over it."""
        gone = trace.ids[1:] if trace.exists else trace.ids
        results = [result for id_ in gone for result in self.archive.current(id_, trace.slots).values()]
        bare = [(_bare_withdrawal(each), True) for each in results if is_unwanted(each)]
        saved = self.archive.save(bare, self.announcer.followers, self.history.keep)
        self.announcer.announce([Announcement(current, replaced) for current, replaced in saved])
        kept = {current.event_id for current, _ in saved}

        def is_earlier(message: bytes) -> bool:
            if not any(spelt in message for spelt in in_json):
                return False
            result = Result.model_validate_json(message)
            return result.document.id in trace.ids and is_unwanted(result) and result.event_id not in kept

        in_json = list(map(to_json, trace.ids))
        return self.announcer.erase(is_earlier)


def _bare_withdrawal(result: Result) -> StoredResult:
    document = DocumentInfo(id=result.document.id, sha256=result.document.sha256)
    sequence = result.sequence + 1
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
