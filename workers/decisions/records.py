"""Where decisions are kept. `<digest>` is that of the document's name.

decisions/documents/<digest>.<number>.json  A decision. Whoever creates a number first has it.
decisions/pending/<digest>.<number>.json    Written before it, and deleted once the workers have been told.
decisions/texts/<text>.<digest>.json        A document in which the text with that digest was decided on.
lexstream:decided                           Redis set: the start of each digest above, and COMPLETE.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import compress, groupby
from typing import Any

from pydantic import BaseModel

from lexstream.schemas.decisions import Decision, Scope
from lexstream.workers.archive.results import Archive
from lexstream.workers.archive.versions import ActFile
from lexstream.workers.decisions.first_release import migrate_corrections
from lexstream.workers.decisions.rulings import Lineage, by_piece, infer_removed, standing
from lexstream.workers.storage.records import Records, digest_path
from lexstream.workers.storage.sources import Places
from lexstream.workers.storage.store import Entry

DOCUMENTS, PENDING, TEXTS = "decisions/documents/", "decisions/pending/", "decisions/texts/"
INDEX = "lexstream:decided"
COMPLETE = "complete-2"  # raise it to have the producer go over every decided document once
MEMBER = slice(3, 19)  # of a digest, past its folder; a chance hit only costs a request


class DocumentPointer(BaseModel):
    """Names a document that has a decision."""

    format_version: int = 1
    name: str


class Decisions:
    """Editors' decisions in the store. They are appended, and only a purge rewrites one."""

    def __init__(self, archive: Archive, places: Places) -> None:
        self.archive, self.store, self.places = archive, archive.store, places
        self.records, self.pointers = Records(self.store, Decision), Records(self.store, DocumentPointer)
        self._has_migrated = False
        self._migrating = threading.Lock()

    def digest(self, document_id: str) -> str:
        return digest_path(self.places.name_of(document_id))

    def key_of(self, decision: Decision, folder: str = DOCUMENTS) -> str:
        return f"{folder}{self.digest(decision.document_id)}.{decision.number:06}.json"

    def of(self, document_id: str) -> list[Decision]:
        """Oldest first."""
        return self.read(document_id)[0]

    def read(self, document_id: str) -> tuple[list[Decision], int]:
        """With the next free number, which a damaged decision does not give back."""
        with self._migrating:
            if not self._has_migrated:  # this process may have been upgraded before the producer
                self.migrate()
        return self._read(document_id)

    def append(self, decision: Decision) -> bool:
        """False if its number has been taken meanwhile."""
        self.mark_pending(decision)
        self.note_text(decision)
        return self.records.put_if(self.key_of(decision), decision, None)

    def mark_pending(self, decision: Decision) -> None:
        pointer = DocumentPointer(name=self.places.name_of(decision.document_id))
        self.pointers.put(self.key_of(decision, PENDING), pointer)

    def note_text(self, decision: Decision) -> None:
        """Lets `on_text` find the decision."""
        if decision.text_sha256 and decision.action != "undo" and not (decision.refused or decision.carried):
            name = self.places.name_of(decision.document_id)
            digest = digest_path(name).partition("/")[2]
            key = f"{TEXTS}{digest_path(decision.text_sha256)}.{digest}.json"
            self.pointers.put(key, DocumentPointer(name=name))

    def on_text(self, text_sha256: str, model: str, *, latest_on: Scope | None = None) -> Decision | None:
        """The newest that stands on this text in any document; or among each one's latest on a scope.

        A renamed document's decision stands under both names, and undoing it under the new one is enough.
        """
        entries = self.store.starting_with(f"{TEXTS}{digest_path(text_sha256)}.")
        names = {pointer.name for pointer in self.pointers.contents(entries)}
        found: list[tuple[Decision, str]] = []
        undone: set[datetime] = set()
        for document_id in map(self.places.id_of, sorted(names)):
            known = self.of(document_id)
            undone |= _undone(known)
            candidates = [each for each in standing(known, model) if not each.carried]
            if latest_on:
                candidates = [each for each in candidates if each.scope == latest_on][:1]
            found += [(each, document_id) for each in candidates if each.text_sha256 == text_sha256]
        for decision, document_id in sorted(found, key=lambda pair: pair[0].at, reverse=True):
            if decision.at not in undone or self.places.sources.holds(document_id):
                return decision
        return None

    def adopt(self, document_id: str, text_sha256: str, models: Iterable[str]) -> bool:
        """Copies what was decided on this text under another name, as before a file was renamed."""
        known, first_number = self.read(document_id)
        if any(not each.carried for each in known):
            return False
        originals = []
        for newest in filter(None, (self.on_text(text_sha256, model) for model in models)):
            candidates = standing(self.of(newest.document_id), newest.model.name)
            on_text = (each for each in candidates if each.text_sha256 == text_sha256)
            originals += [of_piece[0] for of_piece in by_piece(on_text)]
        self._copy(originals, document_id, first_number, carried=False)
        return bool(originals)

    def inherit(self, file: ActFile, later: Collection[str], lineage: Lineage, others: Iterable[str]) -> bool:
        """Copies the newest decisions on an act's earlier versions from the documents `others`.

        `later` are the hashes of files that are not earlier. An undo under any name keeps a decision back.
        """
        own, first_number = self.read(file.document)
        of_act = [each for each in own if lineage.has_act_of(each) and not each.refused]
        theirs = [self.of(document_id) for document_id in others]
        undone = set[datetime]().union(*map(_undone, theirs))
        originals = []
        for model in {each.model.name for known in theirs for each in known}:
            candidates = [each for known in theirs for each in standing(known, model)]
            earlier = (each for each in candidates if lineage.has_act_of(each) and each.sha256 not in later)
            newest_first = sorted(earlier, key=lambda each: each.at, reverse=True)
            own_times = [each.at for each in of_act if each.model.name == model]
            for newest, *_ in by_piece(each for each in newest_first if each.at not in undone):
                if all(newest.at > time for time in own_times):
                    originals.append(newest)
        self._copy(originals, file.document, first_number, carried=True)
        return bool(originals)

    def _copy(self, originals: list[Decision], document_id: str, first_number: int, carried: bool) -> None:
        for number, original in enumerate(sorted(originals, key=lambda each: each.at), first_number):
            name = self.places.name_of(original.document_id)
            copy = {"document_id": document_id, "number": number, "copied_from": name, "carried": carried}
            self.append(Decision(**original.model_dump(exclude={"format_version"}) | copy))

    def pending(self) -> Iterator[tuple[Entry, str, bool]]:
        """Each mark, its document's id, and whether its decision has been written."""
        for entry in self.store.scan(PENDING):
            pointer = self.pointers.get(entry.key)
            if pointer:
                is_written = self.store.get(entry.key.replace(PENDING, DOCUMENTS, 1), max_bytes=0) is not None
                yield entry, self.places.id_of(pointer.name), is_written

    def digests(self) -> set[str]:
        """Of every document and every text that has a decision."""
        keys = (entry.key for folder in (DOCUMENTS, TEXTS) for entry in self.store.scan(folder))
        return {key.split("/", 2)[2].partition(".")[0] for key in keys}

    def since(self, seconds: float) -> Iterator[Decision]:
        """Those written from that time on, as they are stored."""
        return self.records.contents(each for each in self.store.scan(DOCUMENTS) if each.modified >= seconds)

    def all_standing(self, model: str) -> Iterator[Decision]:
        """In every document, without those that were only carried over to a later version."""
        if not self._has_migrated:
            self.migrate()
        stored = self.records.each(entry.key for entry in self.store.scan(DOCUMENTS))
        for _, own in groupby(stored, key=lambda pair: pair[0].partition(".")[0]):
            yield from (each for each in standing((each for _, each in own), model) if not each.carried)

    def migrate(self) -> None:
        self._has_migrated = migrate_corrections(self.archive, self._append_unless_outdated)

    def _append_unless_outdated(self, decision: Decision) -> None:
        while True:
            known, decision.number = self._read(decision.document_id)
            of_model = (each for each in known if each.model.name == decision.model.name)
            if any(each.at >= decision.at for each in of_model) or self.append(decision):
                return

    def _read(self, document_id: str) -> tuple[list[Decision], int]:
        keys = [entry.key for entry in self.store.starting_with(f"{DOCUMENTS}{self.digest(document_id)}.")]
        found = sorted(filter(None, map(self.records.get, keys)), key=lambda each: each.number)
        for place, decision in enumerate(found):
            if decision.removed is None:
                decision.removed = infer_removed(decision, found[:place])
        numbers = [key.split(".")[1] for key in keys]
        highest = max((int(number) for number in numbers if number.isdecimal()), default=0)
        return found, highest + 1


class DecidedIndex:
    """Which documents and texts may have decisions, so that the rest cost no request to the store."""

    def __init__(self, decisions: Decisions, redis: Any) -> None:
        self.decisions, self.redis = decisions, redis

    def is_complete(self) -> bool:
        return bool(self.redis.smismember(INDEX, [COMPLETE])[0])

    def fill(self) -> None:
        self.redis.sadd(INDEX, COMPLETE, *(digest[MEMBER] for digest in self.decisions.digests()))

    def add(self, document_id: str, texts: Iterable[str] = ()) -> None:
        digests = [self.decisions.digest(document_id), *map(digest_path, texts)]
        self.redis.sadd(INDEX, *(digest[MEMBER] for digest in digests))

    def candidates(self, document_ids: Sequence[str]) -> set[str]:
        """Those that may have decisions."""
        return set(compress(document_ids, self._may_hold(map(self.decisions.digest, document_ids))))

    def adopt(self, texts: Mapping[str, str], models: Callable[[], Iterable[str]]) -> list[str]:
        """Of new documents with their texts' hashes, those that got the decisions on the same text."""
        candidates = compress(texts, self._may_hold(map(digest_path, texts.values())))
        adopted = [id_ for id_ in candidates if self.decisions.adopt(id_, texts[id_], models())]
        for document_id in adopted:
            self.add(document_id)
        return adopted

    def inherit(self, act: str | None, file: ActFile, record: Sequence[ActFile]) -> bool:
        """Whether a later version of an act got decisions that were made under other names."""
        in_language = [each for each in record if each.language == file.language]
        others = sorted({each.document for each in in_language} - {file.document})
        if file.is_notice or not (others and any(each.version < file.version for each in in_language)):
            return False
        later = {each.sha256 for each in record if each.version >= file.version}
        decided, lineage = sorted(self.candidates(others)), Lineage.of(act, file, record)
        if not (decided and self.decisions.inherit(file, later, lineage, decided)):
            return False
        self.add(file.document)
        return True

    def _may_hold(self, digests: Iterable[str]) -> list[bool]:
        is_complete, *held = self.redis.smismember(INDEX, [COMPLETE, *(digest[MEMBER] for digest in digests)])
        return [bool(each) or not is_complete for each in held]


def _undone(decisions: Sequence[Decision]) -> set[datetime]:
    """The times of a document's undone decisions. A copy under another name keeps its original's."""
    numbers = {each.undoes for each in decisions if not each.refused}
    return {each.at for each in decisions if each.number in numbers}
