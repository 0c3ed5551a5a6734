"""Editors' decisions, under `decisions/` in the store. `<digest>` is that of the document's name.

decisions/documents/<digest>.<number>.json  A decision. Whoever creates a number first has it.
decisions/pending/<digest>.<number>.json    Written before it, and deleted once the workers have been told.
decisions/texts/<text's digest>.json        The document in which a text was last decided on.
"""

from collections.abc import Iterable, Iterator

from pydantic import BaseModel

from schemas.decisions import Decision, standing
from workers.storage.places import Places
from workers.storage.records import Records, digest_path
from workers.storage.store import Entry, Store

DOCUMENTS, PENDING, TEXTS = "decisions/documents/", "decisions/pending/", "decisions/texts/"


class DocumentPointer(BaseModel):
    format_version: int = 1
    name: str


class Decisions:
    def __init__(self, store: Store, places: Places) -> None:
        self.store, self.places = store, places
        self.records, self.pointers = Records(store, Decision), Records(store, DocumentPointer)

    def digest(self, document_id: str) -> str:
        return digest_path(self.places.name_of(document_id))

    def of(self, document_id: str) -> list[Decision]:
        """Oldest first."""
        return self.read(document_id)[0]

    def read(self, document_id: str) -> tuple[list[Decision], int]:
        """With the next free number, which a damaged decision does not give back."""
        keys = [entry.key for entry in self.store.starting_with(f"{DOCUMENTS}{self.digest(document_id)}.")]
        found = [decision for key in keys if (decision := self.records.get(key))]
        numbers = (int(number) for key in keys if (number := key.split(".")[1]).isdecimal())
        return sorted(found, key=lambda each: each.number), max(numbers, default=0) + 1

    def append(self, decision: Decision) -> bool:
        """False if its number has been taken meanwhile."""
        pointer = DocumentPointer(name=self.places.name_of(decision.document_id))
        self.pointers.put(self.key_of(decision, PENDING), pointer)
        if decision.text_sha256 and decision.action != "undo" and not decision.refused:
            self.pointers.put(text_key(decision.text_sha256), pointer)
        return self.records.put_if(self.key_of(decision), decision, None)

    def adopt(self, document_id: str, text_sha256: str, models: Iterable[str]) -> bool:
        """Copies what was decided on this text under another name, as before a file was renamed."""
        pointer = self.pointers.get(text_key(text_sha256))
        known, number = self.read(document_id)
        if pointer is None or known:
            return False
        original, is_adopted = self.of(self.places.id_of(pointer.name)), False
        for model in models:
            if found := next((d for d in standing(original, model) if d.text_sha256 == text_sha256), None):
                copy = {"document_id": document_id, "number": number, "copied_from": pointer.name}
                self.append(found.model_copy(update=copy))
                number, is_adopted = number + 1, True
        return is_adopted

    def other_names(self, document_id: str) -> list[str]:
        """The ids of other documents whose decisions are known to quote one of this one's texts."""
        own = self.of(document_id)
        pointers = (self.pointers.get(text_key(each.text_sha256)) for each in own if each.text_sha256)
        names = {each.copied_from for each in own} | {each.name for each in pointers if each}
        ids = map(self.places.id_of, filter(None, names - {self.places.name_of(document_id)}))
        return sorted(id_ for id_ in ids if not all(each.purged for each in self.of(id_)))

    def pending(self) -> Iterator[tuple[Entry, str, bool]]:
        """Each mark, its document's id, and whether its decision has been written."""
        for entry in self.store.scan(PENDING):
            if pointer := self.pointers.get(entry.key):
                is_written = self.store.get(entry.key.replace(PENDING, DOCUMENTS, 1), max_bytes=0) is not None
                yield entry, self.places.id_of(pointer.name), is_written

    def digests(self) -> set[str]:
        """Of every document and every text that has a decision."""
        keys = (entry.key for folder in (DOCUMENTS, TEXTS) for entry in self.store.scan(folder))
        return {key.split("/", 2)[2].partition(".")[0] for key in keys}

    def documents_since(self, seconds: float) -> Iterator[str]:
        """The ids of the documents decided on from that time on."""
        keys = (entry.key for entry in self.store.scan(DOCUMENTS) if entry.modified >= seconds)
        return (self.places.ids_of(decision.document_id)[0] for _, decision in self.records.each(keys))

    def key_of(self, decision: Decision, folder: str = DOCUMENTS) -> str:
        return f"{folder}{self.digest(decision.document_id)}.{decision.number:06}.json"


def text_key(text_sha256: str) -> str:
    return f"{TEXTS}{digest_path(text_sha256)}.json"
