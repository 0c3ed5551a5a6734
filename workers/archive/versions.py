"""The files that have come of each act, and their texts, under `versions/` in the store.

acts/<digest>.json            An act's files. A document that names no act has a record of its own.
texts/<digest>.<sha256>.json  A file's text. That of an act's only file lies in the act's record instead,
                              so that a new act costs one write, and no read.
replaced/<digest>.json        Says since when a file is no longer its document's, so that its text expires.
"""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

import zstandard
from more_itertools import unique_everseen
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from lexstream.schemas.documents import Document, Notice
from lexstream.schemas.results import Arrival, Change, DocumentInfo, Result
from lexstream.workers.archive.results import Archive
from lexstream.workers.errors import NewerFormatError, ObjectRefusedError
from lexstream.workers.storage.records import DAMAGED, Records, digest_path
from lexstream.workers.storage.store import Put

ACTS, TEXTS, REPLACED = "versions/acts/", "versions/texts/", "versions/replaced/"
DAY_SECONDS = 24 * 3600
COPIES_ASKED = 4  # for an act's labels
NO_EARLIER_TEXT = Notice(
    code="no_earlier_text",
    message="The earlier text is not stored, so it could not be compared with this one.",
)
BASE64 = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class EarlierFile(BaseModel):
    """The file that another is compared with."""

    document: str
    sha256: str | None
    version_date: date | None = None
    text: str | None = None


class ActFile(BaseModel):
    """One content that one document has had. It holds none of the text."""

    document: str
    sha256: str
    language: str
    format: str | None = None
    version_date: date | None = None
    consolidated: date | None = None  # None in the act as it was adopted
    published: date | None = None
    is_notice: bool = False  # of a repeal
    text: str | None = None  # the name of its text, while that is stored
    arrival: Arrival
    earlier: EarlierFile | None = None
    change: Change | None = None  # without labels and headings
    lacks_earlier_text: bool = False
    is_saved_again: bool = False
    after: int = 0  # the sequence of its document's last results when it came

    @property
    def version(self) -> tuple[bool, date]:
        """Orders an act's versions. A gazette's copy and a typescript may date one original differently."""
        return self.is_notice, self.consolidated or date.min


class ActRecord(BaseModel):
    """An act's files, in the order in which they came."""

    model_config = BASE64

    format_version: int = 1
    files: list[ActFile] = Field(default_factory=list)
    only_text: bytes | None = None


class StoredText(BaseModel):
    """A read document, as JSON compressed with Zstandard."""

    model_config = BASE64

    format_version: int = 1
    data: bytes


class ReplacedFile(BaseModel):
    """A file whose text is to expire, unless its document has it again by then."""

    format_version: int = 1
    document: str
    sha256: str
    record: str  # the digest of its act
    models: list[str]


@dataclass
class OpenRecord:
    """An act's record as it was read, with the changes that are yet to be saved."""

    digest: str
    files: list[ActFile] = field(default_factory=list)
    texts: dict[str, bytes] = field(default_factory=dict)  # by name, those that have no object of their own
    fingerprint: str | None = None
    as_read: list[ActFile] = field(default_factory=list)

    def add_text(self, sha256: str, document: Document) -> str:
        """Returns its name."""
        name = f"{self.digest}.{sha256}"
        in_json = to_json(document, exclude={"metadata", "warnings"})
        self.texts[name] = zstandard.compress(in_json, level=1)
        return name

    def latest(self, document_id: str, sha256: str | None = None) -> ActFile | None:
        own = (each for each in reversed(self.files) if each.document == document_id)
        return next((each for each in own if sha256 in (None, each.sha256)), None)


def record_digest(act: str | None, document_id: str) -> str:
    return digest_path(act or document_id)


class Versions:
    """Reads and replaces the records of acts, and the texts that later versions are compared with."""

    def __init__(self, archive: Archive, keep_days: float | None = None) -> None:
        self.archive, self.store, self.keep_days = archive, archive.store, keep_days
        self.records, self.texts = Records(self.store, ActRecord), Records(self.store, StoredText)
        self.marks = Records(self.store, ReplacedFile, removes_damaged=True)

    # Reading

    def files_of(self, act: str) -> list[ActFile]:
        return self.open(digest_path(act)).files

    def results_of(self, act: str, models: Collection[str]) -> dict[str, Result]:
        """By model, a current result of one of the act's latest versions. An editor's counts first."""
        oldest_first = sorted(self.files_of(act), key=lambda each: each.version)
        ids = list(unique_everseen(each.document for each in reversed(oldest_first)))[:COPIES_ASKED]
        current = [result for id_ in ids for result in self.archive.current(id_, models).values()]
        own = [each for each in current if each.type == "classified" and each.document.act == act]
        found: dict[str, Result] = {}
        for result in sorted(own, key=lambda each: (each.review is None, each.is_repeal_notice)):
            found.setdefault(result.model_name or "", result)
        return found

    def text(self, info: DocumentInfo) -> Document | None:
        record = self.open(record_digest(info.act, info.id))
        file = record.latest(info.id, info.sha256)
        return self.text_named(file.text, record) if file else None

    def earlier_text(self, info: DocumentInfo) -> Document | None:
        """What a document was compared with. For a repeal notice, that is the act's last text."""
        record = self.open(record_digest(info.act, info.id))
        file = record.latest(info.id, info.sha256)
        return self.text_named(file.earlier.text, record) if file and file.earlier else None

    def text_named(self, name: str | None, record: OpenRecord) -> Document | None:
        """None if it has expired or was purged."""
        if name is None:
            return None
        digest = name.partition(".")[0]
        data = (record if digest == record.digest else self.open(digest)).texts.get(name)
        if data is None:
            stored = self.texts.get(_text_key(name))
            data = stored.data if stored else b""
        try:
            return Document.model_validate_json(zstandard.decompress(data))
        except (zstandard.ZstdError, ValueError):  # absent or damaged
            return None

    def all_texts(self) -> Iterator[tuple[ActFile, Document]]:
        for entry in self.store.scan(ACTS):
            with suppress(NewerFormatError, ObjectRefusedError):
                record = self.open(_digest_in(entry.key))
                texts = ((file, self.text_named(file.text, record)) for file in record.files)
                yield from ((file, text) for file, text in texts if text)

    def open(self, digest: str) -> OpenRecord:
        found = self.records.read(_record_key(digest))
        content = found.content or ActRecord()
        as_read = [each.model_copy(deep=True) for each in content.files]
        record = OpenRecord(digest, content.files, {}, found.fingerprint, as_read)
        if content.only_text:
            record.texts = dict.fromkeys(_text_names(content.files), content.only_text)
        return record

    # Writing

    def save(self, records: Sequence[OpenRecord]) -> list[bool]:
        """Whether each was still as it had been read. Texts go first, so that a retry finds the rest."""
        texts, dropped, puts = [], set[str](), {}
        for record in records:
            if record.files == record.as_read:
                continue
            names = _text_names(record.files)
            held = {name: data for name, data in record.texts.items() if name in names}
            content = ActRecord(files=record.files)
            if held and len(record.files) == 1:
                content.only_text = held.popitem()[1]
            texts += [Put(_text_key(name), to_json(StoredText(data=held[name])), None) for name in held]
            dropped |= _text_names(record.as_read) - names
            puts[record.digest] = Put(_record_key(record.digest), to_json(content), record.fingerprint)
        self.store.put_if(texts)
        self._delete(map(_text_key, dropped))
        written = dict(zip(puts, self.store.put_if(list(puts.values())), strict=True))
        return [written.get(record.digest, True) for record in records]

    def mark_replaced(self, files: Iterable[ReplacedFile]) -> None:
        self.store.put_if([Put(_mark_key(each.document, each.sha256), to_json(each), None) for each in files])

    def remove_expired(self) -> float:
        """One step of beat. The texts go, and the record of the files stays."""
        if self.keep_days is not None:
            oldest = time.time() - self.keep_days * DAY_SECONDS
            keys = (entry.key for entry in self.store.scan(REPLACED) if entry.modified < oldest)
            for key, replaced in self.marks.each(keys):
                if self._expire(replaced):
                    self.store.delete(key)
        return DAY_SECONDS

    def erase(self, is_erased: Callable[[str, str], bool], hashes: Collection[str]) -> None:
        """Takes out the files for whose document and hash `is_erased` holds, with their texts.

        `hashes` also finds the texts that a crash or a damaged record has left without a file.
        """

        def take_out(record: OpenRecord) -> None:
            record.files = [each for each in record.files if not is_erased(each.document, each.sha256)]

        for key, content in self.records.each(entry.key for entry in self.store.scan(ACTS)):
            if any(is_erased(each.document, each.sha256) for each in content.files):
                self._update(_digest_in(key), take_out)
        for entry in list(self.store.scan(TEXTS)):
            digest, sha256, _ = entry.key.removeprefix(TEXTS).split(".")
            if sha256 in hashes and f"{digest}.{sha256}" not in _text_names(self.open(digest).files):
                self.store.delete(entry.key)
        marks = self.marks.each(entry.key for entry in self.store.scan(REPLACED))
        self._delete(key for key, mark in marks if is_erased(mark.document, mark.sha256))
        self._delete(entry.key for entry in self.store.scan(f"{DAMAGED}versions/"))

    def _expire(self, replaced: ReplacedFile) -> bool:
        """False while the document has this file."""
        results = self.archive.current(replaced.document, replaced.models).values()
        if any(each.type != "withdrawn" and each.document.sha256 == replaced.sha256 for each in results):
            return False

        def drop_text(record: OpenRecord) -> None:
            for file in record.files:
                if (file.document, file.sha256) == (replaced.document, replaced.sha256):
                    file.text = None

        self._update(replaced.record, drop_text)
        return True

    def _update(self, digest: str, edit: Callable[[OpenRecord], None]) -> None:
        while True:
            record = self.open(digest)
            edit(record)
            if self.save([record])[0]:
                return

    def _delete(self, keys: Iterable[str]) -> None:
        self.store.map(self.store.delete, list(keys))


def _text_names(files: Iterable[ActFile]) -> set[str]:
    return {each.text for each in files if each.text}


def _record_key(digest: str) -> str:
    return f"{ACTS}{digest}.json"


def _digest_in(record_key: str) -> str:
    return record_key.removeprefix(ACTS).removesuffix(".json")


def _text_key(name: str) -> str:
    return f"{TEXTS}{name}.json"


def _mark_key(document_id: str, sha256: str) -> str:
    return f"{REPLACED}{digest_path(document_id + sha256)}.json"
