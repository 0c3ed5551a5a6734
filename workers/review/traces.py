"""Finds the names under which a document's text has stood, by the hashes in results, history and decisions.

A name may be used again for another document, so its past is cut into lives, each ended by a withdrawal.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.decisions import Decision, HistoryEntry
from lexstream.workers.archive.results import NO_MODEL
from lexstream.workers.decisions.history import History
from lexstream.workers.queueing.ledger import Ledger

Hashes = set[str]  # of files and of their texts
Life = list[Hashes]  # those of each version, oldest first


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
    """Reads every result, history entry and decision once, since nothing else ties a hash to its names."""

    def __init__(self, history: History, ledger: Ledger, models: Sequence[str]) -> None:
        self.history, self.decisions, self.places = history, history.decisions, history.decisions.places
        self.ledger, self.models = ledger, models
        self._ids: dict[str, set[str]] = defaultdict(set)  # by hash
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
    return [life for life in lives if life]


def _decided_on(decision: Decision) -> Hashes:
    return set(filter(None, [decision.sha256, decision.text_sha256]))


def _hashes_of(lives: Iterable[Life]) -> Hashes:
    return {each for life in lives for version in life for each in version}
