"""Erases a deleted document's text from the store and from Redis, under every name that it has had.

The names are found by the hashes in results, history and decisions, and by the wording of stored texts. A
name may be used again for another document, so its past is cut into lives, each ended by a withdrawal.
"""

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain

from pydantic_core import to_json

from lexstream.pipelines.acts.wording import wording_digest
from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.decisions import Decision, HistoryEntry
from lexstream.schemas.results import Classification, DocumentInfo, Result, event_id
from lexstream.schemas.work import DocumentHint
from lexstream.workers.archive.dead_letters import dead_letter_key
from lexstream.workers.archive.results import NO_MODEL, StoredResult, result_key
from lexstream.workers.archive.versions import Versions
from lexstream.workers.decisions.deciding import check_signature
from lexstream.workers.decisions.first_release import correction_key
from lexstream.workers.decisions.forwarding import update_rows
from lexstream.workers.decisions.history import History
from lexstream.workers.decisions.records import DOCUMENTS
from lexstream.workers.decisions.rulings import shown_in
from lexstream.workers.decisions.training_rows import row_key
from lexstream.workers.queueing.intake import Intake
from lexstream.workers.queueing.ledger import Ledger
from lexstream.workers.storage.ocr_cache import forget_ocr
from lexstream.workers.storage.records import DAMAGED
from lexstream.workers.subscriptions.announcer import Announcement, Announcer
from lexstream.workers.subscriptions.webhook import RefusedResults

Hashes = set[str]  # of files and of their texts
Life = list[Hashes]  # those of each version, oldest first
PATIENCE_SECONDS = 30  # with the workers
OUT_OF_REACH = [
    "bundles that were trained on it, corpus files that you added, and the data of a retraining under way",
    "subscribers' copies, exports and logs",
    "backups, earlier versions of objects in the bucket, and the files of a Redis that you run",
]


@dataclass
class Trace:
    """What the store knows under one name, and how much of that is to be erased."""

    ids: list[str]  # the present one first
    slots: set[str]
    exists: bool
    ended: list[Life]
    living: Hashes  # of the versions of the document that has the name now
    erased: Hashes = field(default_factory=set)
    is_whole: bool = False  # even versions of which no hash is known are erased

    def covers(self, *hashes: str | None) -> bool:
        return self.is_whole or not self.erased.isdisjoint(hashes)


@dataclass
class Traces:
    """All that a purge of one document is to erase and to spare."""

    erased: list[Trace]  # the document itself comes last, so that a purge that fails can find the rest again
    copies: list[str]  # the ids of documents that exist and have or had its text
    files_in_use: Hashes  # of other documents

    @property
    def former_ids(self) -> list[str]:
        return [trace.ids[0] for trace in self.erased[:-1]]


class TraceFinder:
    """Finds all that a purge must erase.

    It reads every result, history entry, decision and text once, since nothing else ties a hash to its names.
    """

    def __init__(self, history: History, ledger: Ledger, models: Sequence[str]) -> None:
        self.history, self.decisions, self.places = history, history.decisions, history.decisions.places
        self.ledger, self.models = ledger, models
        self._ids: dict[str, set[str]] = defaultdict(set)  # by hash
        self._wordings: dict[str, str] = {}  # by a file's hash, a digest that its other formats share
        self._blank = {hashlib.sha256(b"").hexdigest()}  # files without words tie no documents together

    def find(self, document_id: str) -> Traces:
        """Raises unless the document can be purged."""
        present_id = self.places.ids_of(document_id)[0]
        if self.places.sources.holds(present_id):
            advice = "Delete it first, or it would be classified again."
            raise LexstreamError(f"{present_id} still exists. {advice}")
        if not self.history.of(document_id, self._slots(self.places.ids_of(document_id))):
            raise LexstreamError(f"Nothing is known of {present_id}.")
        self._read_store()
        traces, hashes = self._follow(document_id)
        for trace in traces:
            known = _hashes_of(trace.ended)
            trace.erased = (known & hashes) - trace.living
            trace.is_whole = not trace.exists and known <= hashes
        living = set[str]().union(*(trace.living for trace in traces))
        return Traces(
            [trace for trace in reversed(traces) if trace.erased or trace.is_whole],
            sorted(trace.ids[0] for trace in traces if trace.living & hashes),
            (self._ids.keys() - hashes) | living,
        )

    def _read_store(self) -> None:
        current = (HistoryEntry.of_result(result) for _, result in self.history.archive.scan())
        for entry in chain(current, self.history.scan()):
            if entry.sha256:
                self._ids[entry.sha256].add(entry.document_id)
                if entry.error_code == "empty":
                    self._blank.add(entry.sha256)
        for decision in self.decisions.since(0):
            for each in _decided_on(decision):
                self._ids[each].add(decision.document_id)
        for file, text in Versions(self.history.archive).all_texts():
            wording = self._wordings[file.sha256] = wording_digest(text)
            self._ids[wording].add(file.document)

    def _follow(self, document_id: str) -> tuple[list[Trace], Hashes]:
        """Every name that shares a version with the document, its own first; and all its versions' hashes.

        A life that ended with one of its versions is its past, and one that began with its last version is
        its future. Any other life only had a version in common, as two drafts have their template.
        """
        own = self._trace(self.places.ids_of(document_id))
        traces = {own.ids[0]: own}
        hashes = _hashes_of(own.ended)
        last = set[str]().union(*(life[-1] for life in own.ended))
        size = None
        while size != (len(hashes), len(last)):
            size = len(hashes), len(last)
            for found in sorted({id_ for each in hashes for id_ in self._ids.get(each, ())}):
                ids = self.places.ids_of(found)
                known = traces[ids[0]].ids if ids[0] in traces else []
                if found not in known:
                    traces[ids[0]] = self._trace(list(dict.fromkeys([*known, *ids])))
            for life in chain.from_iterable(trace.ended for trace in traces.values()):
                if life[-1] & hashes or life[0] & last:
                    hashes.update(*life)
                    last.update(life[-1])
        return list(traces.values()), hashes

    def _trace(self, ids: list[str]) -> Trace:
        slots = self._slots(ids)
        past = self.history.of(ids[0], slots)
        unlisted = set(ids) - set(self.places.ids_of(ids[0]))  # in an inbox whose place was never noted
        results = (result for id_ in unlisted for result in self.history.archive.current(id_, slots).values())
        past = sorted([*past, *map(HistoryEntry.of_result, results)], key=lambda entry: entry.at)
        slots |= {entry.model.name for entry in past if entry.model}
        lives = _lives(ids[0], past, self.decisions.of(ids[0]), self._blank)
        for version in chain.from_iterable(lives):
            version.update([self._wordings[each] for each in version if each in self._wordings])
        exists = self.places.sources.holds(ids[0])
        living = _hashes_of([lives.pop()]) if exists and lives else set()
        return Trace(ids, slots, exists, lives, living)

    def _slots(self, ids: Iterable[str]) -> set[str]:
        return {NO_MODEL, *self.models, *(slot for id_ in ids for slot in self.ledger.slots_of(id_))}


def _lives(
    present_id: str, past: Iterable[HistoryEntry], decisions: Iterable[Decision], blank: Collection[str]
) -> list[Life]:
    by_number = {decision.number: decision for decision in decisions}
    lives: list[Life] = [[]]
    for entry in past:
        decision = by_number.get(entry.decision or 0)
        # These two may be dated outside the life that they belong to.
        if entry.kind == "decision" and decision and (decision.copied_from or decision.action == "undo"):
            continue
        version = {entry.sha256, *(_decided_on(decision) if decision else ())}
        hashes = {each for each in version if each and each not in blank}
        if hashes:
            lives[-1].append(hashes)
        if entry.type == "withdrawn" and entry.document_id == present_id:  # a move of the inbox ends none
            lives.append([])
    # A renamed document may have adopted a decision and gone before its first result. Nothing else is left
    # of that life, which was the name's first.
    adopted = [_decided_on(each) for each in by_number.values() if each.copied_from]
    known = _hashes_of(lives)
    first_life = [hashes for hashes in adopted if hashes.isdisjoint(known)]
    return [life for life in (first_life, *lives) if life]


def _decided_on(decision: Decision) -> Hashes:
    return set(filter(None, [decision.sha256, decision.text_sha256]))


def _hashes_of(lives: Iterable[Life]) -> Hashes:
    return {each for life in lives for version in life for each in version}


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
            self._erase_versions(trace)  # last, since a second attempt may find the name only by its text
            now = datetime.now(UTC)
            record = HistoryEntry(kind="purge", at=now, document_id=trace.ids[0], by=by, reason=reason)
            self.history.append([record])
        return [
            *OUT_OF_REACH,
            *(f"{id_}, which still exists and has or had the same text" for id_ in traces.copies),
            *(f"messages that wait in the subscription {name}" for name in sorted(unreached)),
        ]

    def _erase_versions(self, trace: Trace) -> None:
        Versions(self.archive).erase(
            lambda id_, sha256: id_ in trace.ids and trace.covers(sha256), trace.erased
        )

    def _erase(self, trace: Trace) -> list[str]:
        """Returns the subscriptions whose messages it cannot reach."""
        decisions = self.decisions.of(trace.ids[0])
        ended = {each.number: each for each in decisions if trace.covers(each.sha256, each.text_sha256)}
        for decision in ended.values():
            self._blank(decision)
        update_rows(self.decisions, trace.ids)  # one stays only if the decision on a copy supports it

        def is_unwanted(result: Result) -> bool:
            """Another document under the same name may show an ended decision, with its reason."""
            return trace.covers(result.document.sha256) or not ended.keys().isdisjoint(shown_in(result, []))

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
        unreached = self.announcer.erase(is_earlier)
        RefusedResults(self.store, self.announcer.redis).erase(is_earlier)
        return unreached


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
