"""Enters a chunk's files in the records of their acts, and compares each with the version before it.

A record is replaced only if it is still as it was read, so workers agree on which file came first. It is
written before any result, and a second attempt finds its file there and says the same of it.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from typing import NamedTuple

from more_itertools import constrained_batches

from lexstream.pipelines.acts.repeals import repeal_in
from lexstream.pipelines.acts.wording import wording_digest
from lexstream.pipelines.classification.changes import PendingChange, change_between
from lexstream.pipelines.classification.engine import Models, Reading
from lexstream.schemas.documents import Document
from lexstream.schemas.results import Arrival, DocumentInfo, Result
from lexstream.schemas.work import COMPARE_AGAIN, DocumentHint
from lexstream.workers.archive.results import WRITE_ROUNDS
from lexstream.workers.archive.versions import ActFile, OpenRecord, ReplacedFile, Versions, record_digest
from lexstream.workers.errors import StoreOutageError
from lexstream.workers.queueing.ledger import Ledger
from lexstream.workers.stages.arrivals import Placement, act_of, is_unrelated, judge, judge_in_order
from lexstream.workers.stages.planning import DocumentState, RoutedModels
from lexstream.workers.storage.sources import Sources

HELD_CHARACTERS = 20_000_000  # of a chunk's texts at once, which archives may unpack to far more
MOST_FILES = 1000  # of one act: some 40 versions in 24 languages


class ReadDocument(NamedTuple):
    """A document that has been read, before its results are planned."""

    state: DocumentState
    reading: Reading
    routed: RoutedModels
    fingerprint: str


class Incoming(NamedTuple):
    """A document that has been read, and that a model is going to classify."""

    state: DocumentState
    info: DocumentInfo
    document: Document
    models: list[str]

    @property
    def consolidated(self) -> date | None:
        is_consolidated = self.document.consolidated or "-" in (self.info.celex or "")
        return self.info.version_date if is_consolidated else None


@dataclass
class Placer:
    """Sets the `placement` in the state of each document that a model is going to classify."""

    versions: Versions
    ledger: Ledger
    sources: Sources
    models: Models

    def place(self, documents: Sequence[ReadDocument]) -> None:
        """Documents that are now to be compared with one of these are queued again."""
        waiting, now_ms = self._by_record(documents), self.ledger.now_ms()
        for attempt in range(WRITE_ROUNDS):
            enter = partial(self._enter_all, now_ms, attempt == 0)
            saved = self.versions.save(self.versions.store.map(enter, waiting))
            waiting = [work for work, is_saved in zip(waiting, saved, strict=True) if not is_saved]
            if not waiting:
                break
        else:
            raise StoreOutageError("Cannot write the record of an act, since it keeps changing.")
        placements = filter(None, (each.state.placement for each in documents))
        for follower in (id_ for placement in placements for id_ in placement.followers):
            source = self.sources.owner_of(follower).name
            self.ledger.record(source, [DocumentHint(id=follower)], "live", [COMPARE_AGAIN])

    def try_out(self, document: ReadDocument) -> None:
        """As `place`, but nothing is written."""
        for work in self._by_record([document]):
            self._enter_all(time.time_ns() // 10**6, False, work)

    def _by_record(self, documents: Sequence[ReadDocument]) -> list[tuple[str, list[Incoming]]]:
        """Without those that are going to be rejected: a file that nobody hears of is no act's first."""
        found = defaultdict(list)
        for state, reading, routed, _ in documents:
            info, content = reading.info, reading.content
            if not isinstance(content, Document):
                continue
            models = (self.models.exact(each.reference, each.info.version) for each in routed.values())
            if any(model.covers(model.language_of(content)) for model in models):
                found[record_digest(info.act, info.id)].append(Incoming(state, info, content, list(routed)))
        return list(found.items())

    def _enter_all(self, now_ms: int, may_guess: bool, work: tuple[str, list[Incoming]]) -> OpenRecord:
        """Most new documents are new acts, so a first attempt takes the record to be absent."""
        digest, incoming = work
        is_likely_new = may_guess and not any(each.state.archived or each.consolidated for each in incoming)
        record = OpenRecord(digest) if is_likely_new else self.versions.open(digest)
        files = [(_file_of(each, now_ms), each) for each in incoming]
        for file, each in sorted(files, key=lambda pair: pair[0].version):
            entered = _entered_before(each.state, record) or self._enter(file, each, record)
            each.state.placement = self._placement(entered, each, record)
        _trim(record.files)
        return record

    def _enter(self, file: ActFile, incoming: Incoming, record: OpenRecord) -> ActFile:
        state, info, document, _ = incoming
        replaced = self._replaced_file(incoming, record)
        old_text = self.versions.text_named(replaced.text, record) if replaced else None
        if replaced and _has_same_text(replaced, old_text, file, document):
            return _saved_again(replaced, file, incoming, record)
        old_act = state.last_classified and act_of(state.last_classified)
        if old_act and info.act:
            file.arrival.replaces_another = old_act != info.act
        elif old_text and not file.is_notice:
            file.arrival.replaces_another = is_unrelated(old_text, document)
        known = record.files if info.act else []
        if replaced and not file.arrival.replaces_another:
            judge(file, known, replaced)
        else:
            judge_in_order(file, known, _moment(state.item.since))
        published = next((old for old in state.unchanged.values() if old.type == "classified"), None)
        if published:  # by an earlier release, or the record was lost: either way it is no news
            file.arrival.at, file.arrival.repeated = _moment(published.sequence), True
            file.arrival = published.arrival or file.arrival
        if not file.is_notice:
            file.text = record.add_text(file.sha256, document)
        record.files.append(file)
        return file

    def _replaced_file(self, incoming: Incoming, record: OpenRecord) -> ActFile | None:
        """The last text that was published under its name, unless the document was withdrawn since."""
        state, old = incoming.state, incoming.state.last_classified
        if old is None:  # a file that was rejected may have come between
            return record.latest(state.item.id) if state.live or state.lost else None
        if old.document.sha256 == state.sha256:
            return None
        file = record.latest(state.item.id, old.document.sha256)
        former = record_digest(act_of(old), state.item.id)
        if file is None and former != record.digest:
            file = self.versions.open(former).latest(state.item.id, old.document.sha256)
        return file or _file_without_text(old)

    def _placement(self, file: ActFile, incoming: Incoming, record: OpenRecord) -> Placement:
        placement = Placement(file, record.files)
        if file.earlier or file.is_notice:
            old_text = self.versions.text_named(file.earlier.text, record) if file.earlier else None
            placement.change = _change(file, old_text, incoming)
            if file.is_notice:
                placement.last_text, placement.last_results = old_text, self._last_results(file, incoming)
        for other in record.files:
            if other.earlier and other.earlier.document == file.document and other.change is None:
                placement.followers.append(other.document)
        return placement

    def _last_results(self, notice: ActFile, incoming: Incoming) -> dict[str, Result]:
        state, info, _, models = incoming
        of_act = self.versions.results_of(info.act, models) if info.act else {}
        texts = {model: result for model, result in of_act.items() if not result.is_repeal_notice}
        own = {slot: old for slot, old in state.live.items() if old.type == "classified"}
        return own | texts if notice.earlier and not notice.arrival.replaces_another else texts


def in_batches(documents: Iterable[ReadDocument]) -> Iterator[Sequence[ReadDocument]]:
    """Versions are put in order of date within a batch, which is the whole chunk unless that is huge."""

    def characters(document: ReadDocument) -> int:
        content = document.reading.content
        return len(content.text) if isinstance(content, Document) else 0

    return constrained_batches(documents, HELD_CHARACTERS, get_len=characters, strict=False)


def replaced_files(state: DocumentState) -> list[ReplacedFile]:
    """The file that a document no longer has, if a text may be stored for it."""
    old = state.last_classified
    if old is None or old.document.sha256 in (None, state.sha256):
        return []
    record, sha256 = record_digest(act_of(old), state.item.id), old.document.sha256 or ""
    return [ReplacedFile(document=state.item.id, sha256=sha256, record=record, models=list(state.live))]


def _file_of(incoming: Incoming, now_ms: int) -> ActFile:
    state, info, document, _ = incoming
    sha256 = info.sha256 or ""
    return ActFile(
        document=info.id,
        sha256=sha256,
        language=document.language,
        format=document.format,
        version_date=info.version_date,
        consolidated=incoming.consolidated,
        published=info.published,
        is_notice=repeal_in(document) is not None,
        arrival=Arrival(kind="first", at=_moment(now_ms), sha256=sha256),
        after=state.newest_sequence,
    )


def _file_without_text(old: Result) -> ActFile:
    """Stands in for a file of which only the result is stored."""
    info, sha256 = old.document, old.document.sha256 or ""
    return ActFile(
        document=info.id,
        sha256=sha256,
        language=info.language or "",
        version_date=info.version_date,
        published=info.published,
        is_notice=old.is_repeal_notice,
        arrival=Arrival(kind="first", at=_moment(old.sequence), sha256=sha256),
    )


def _entered_before(state: DocumentState, record: OpenRecord) -> ActFile | None:
    """Its own entry, if it has one. Another content that a crash kept from being published is struck off."""
    own = record.latest(state.item.id)
    if own is None:
        return None
    has_result = any(old.document.sha256 == own.sha256 for old in state.archived.values())
    is_unpublished = own.after == state.newest_sequence and not has_result and not state.lost
    if is_unpublished and own.sha256 != state.sha256:
        record.files.remove(own)
    if state.unchanged:
        return record.latest(state.item.id, state.sha256)
    return own if own.sha256 == state.sha256 and own.after >= state.newest_sequence else None


def _has_same_text(old: ActFile, old_text: Document | None, new: ActFile, new_text: Document) -> bool:
    if (old.version, old.language) != (new.version, new.language):
        return False
    if old_text is None:
        return old.is_notice
    return old_text.text == new_text.text or wording_digest(old_text) == wording_digest(new_text)


def _saved_again(replaced: ActFile, file: ActFile, incoming: Incoming, record: OpenRecord) -> ActFile:
    """It shares the text and the arrival of the file that it replaces."""
    old = incoming.state.last_classified
    again = replaced.model_copy(update={"sha256": file.sha256, "after": file.after}, deep=True)
    again.arrival.repeated |= old is None  # else the results that it replaces tell
    again.is_saved_again = old is not None and old.document.metadata == incoming.info.metadata
    record.files = [
        each
        for each in record.files  # a page that is saved daily must not fill the record
        if each is replaced or each.document != again.document or each.sha256 == each.arrival.sha256
    ]
    if again.text and not again.text.startswith(record.digest):
        again.text = record.add_text(again.sha256, incoming.document)
    record.files.append(again)
    return again


def _change(file: ActFile, old_text: Document | None, incoming: Incoming) -> PendingChange:
    """The first comparison is noted in the file, which outlasts the earlier text."""
    if file.change and old_text is None:
        return PendingChange(change=file.change)
    old_info = DocumentInfo(id="")
    if file.earlier:
        old_info.sha256, old_info.version_date = file.earlier.sha256, file.earlier.version_date
    pending = change_between(old_info, old_text, incoming.info, incoming.document)
    if file.change is None:
        file.change = pending.change.model_copy(deep=True)
        for segment in file.change.segments:
            segment.heading = None
        file.lacks_earlier_text = old_text is None and not file.is_notice
        if old_text and not (file.is_notice or file.change.segments or file.change.by):
            file.arrival.kind = "copy"
    return pending


def _trim(files: list[ActFile]) -> None:
    """The oldest copies go first, or a record would cost ever more to write."""
    if len(files) > MOST_FILES:
        ranked = sorted(range(len(files)), key=lambda place: files[place].arrival.kind != "copy")
        files[:] = [files[place] for place in sorted(ranked[-MOST_FILES:])]


def _moment(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)
