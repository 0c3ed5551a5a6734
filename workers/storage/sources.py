"""Where documents lie and have lain, and how their ids map to objects."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote, unquote

from pydantic import BaseModel

from lexstream.schemas.codes import EU
from lexstream.schemas.eurlex import StatedRelations
from lexstream.schemas.results import DocumentInfo, Relation
from lexstream.workers.errors import ObjectRefusedError
from lexstream.workers.storage.folder import printable
from lexstream.workers.storage.records import Records
from lexstream.workers.storage.store import Entry, Store, Stored

EURLEX_PAGES = "https://eur-lex.europa.eu/legal-content"  # for people to open; never fetched
# What editors, browsers and file managers leave beside documents.
LITTER_STARTS = (".", "~$", "Thumbs.db", "desktop.ini")
LITTER_ENDS = (".part", ".crdownload", ".tmp", "~")
INBOXES = "inboxes.json"
IN_INBOX = "inbox:"


@dataclass
class DocumentSource:
    """The inbox. A document's id is its object's location."""

    store: Store
    settle_seconds: float = 0

    name = "inbox"
    folder = ""  # within the store

    @property
    def id_prefix(self) -> str:
        return printable(self.store.location)

    def id_of(self, key: str) -> str:
        return self.id_prefix + key

    def key_of(self, document_id: str) -> str:
        return document_id.removeprefix(self.id_prefix)

    def describe(self, document_id: str) -> DocumentInfo:
        """What is known of a document without reading it."""
        return DocumentInfo(id=document_id)

    def stated_relations(self, document_id: str) -> list[Relation]:
        """What the document's publisher says that it does to other acts."""
        return []

    def listed(self, prefix: str = "") -> Iterator[Entry]:
        """The documents whose key, as routes see it, starts with `prefix`."""
        start = self.folder + prefix
        entries = self.store.scan(start[: start.rfind("/") + 1])
        return (entry for entry in entries if entry.key.startswith(start) and is_document(entry.key))

    def has_settled(self, entry: Entry) -> bool:
        return abs(time.time() - entry.modified) >= self.settle_seconds


class EurlexSource(DocumentSource):
    """Texts fetched from EUR-Lex: `eurlex:CELEX:language` lies at `eurlex/language/CELEX`."""

    name = "eurlex"
    folder = "eurlex/"

    @property
    def id_prefix(self) -> str:
        return "eurlex:"

    def id_of(self, key: str) -> str:
        language, _, celex = key.removeprefix(self.folder).partition("/")
        return f"eurlex:{unquote(celex)}:{language}"

    def key_of(self, document_id: str) -> str:
        known = self.describe(document_id)
        return f"{self.folder}{known.language}/{quote(known.celex or '', safe='()')}"

    def describe(self, document_id: str) -> DocumentInfo:
        celex, _, language = document_id.removeprefix(self.id_prefix).rpartition(":")
        url = f"{EURLEX_PAGES}/{language.upper()}/TXT/?uri=CELEX:{quote(celex, safe='')}"
        return DocumentInfo(id=document_id, celex=celex, language=language, jurisdiction=EU, url=url)

    def stated_relations(self, document_id: str) -> list[Relation]:
        stated = Records(self.store, StatedRelations).get(self._relations_key(document_id))
        return stated.relations if stated else []

    def keep_relations(self, document_id: str, relations: list[Relation]) -> None:
        stated = StatedRelations(relations=relations)
        Records(self.store, StatedRelations).put(self._relations_key(document_id), stated)

    def _relations_key(self, document_id: str) -> str:
        """One for all of an act's languages."""
        return f"cellar/relations/{self.key_of(document_id).rpartition('/')[2]}.json"


class Sources(NamedTuple):
    """The inbox and the texts from EUR-Lex."""

    inbox: DocumentSource
    eurlex: EurlexSource

    def of(self, document_id: str) -> DocumentSource | None:
        """None for a document of an inbox that is no longer the configured one."""
        return next((source for source in self if document_id.startswith(source.id_prefix)), None)

    def owner_of(self, document_id: str) -> DocumentSource:
        """The inbox also answers for its former places, whose documents its listing withdraws."""
        return self.of(document_id) or self.inbox

    def holds(self, document_id: str) -> bool:
        """Whether the document exists, even if it may not be read."""
        try:
            return self.get(document_id, 0) is not None
        except ObjectRefusedError:
            return True

    def get(self, document_id: str, max_bytes: int) -> Stored | None:
        source = self.of(document_id)
        return source.store.get(source.key_of(document_id), max_bytes) if source else None


def is_document(key: str) -> bool:
    name = key.rpartition("/")[2]
    return bool(name) and not name.startswith(LITTER_STARTS) and not name.endswith(LITTER_ENDS)


class InboxLocations(BaseModel):
    """Every place where the inbox has been, so that a document is still known after a move."""

    format_version: int = 1
    locations: list[str] = []


class Places:
    """Translates between a document's id and its name, which survives a move of the inbox.

    The id holds the inbox's location. The name is `inbox:<key>`, or a EUR-Lex id.
    """

    def __init__(self, store: Store, sources: Sources) -> None:
        self.records, self.sources = Records(store, InboxLocations), sources

    def noted(self) -> list[str]:
        """Oldest first."""
        return (self.records.get(INBOXES) or InboxLocations()).locations

    def note(self, earlier: Sequence[str] = (), later: Sequence[str] = ()) -> None:
        def add(known: InboxLocations) -> None:
            known.locations = list(dict.fromkeys([*earlier, *known.locations, *later]))

        self.records.update(INBOXES, add)

    def note_inbox(self) -> None:
        self.note(later=[self.sources.inbox.id_prefix])

    def name_of(self, document_id: str) -> str:
        source = self.sources.of(document_id)
        if source:
            return IN_INBOX + source.key_of(document_id) if source is self.sources.inbox else document_id
        former = next((place for place in self._former if document_id.startswith(place)), None)
        if former:
            return IN_INBOX + document_id.removeprefix(former)
        _, found, key = document_id.partition("/inbox/")  # from before locations were noted
        return IN_INBOX + key if found else document_id

    def is_former(self, document_id: str) -> bool:
        return document_id.startswith(tuple(self._former))

    def id_of(self, name: str) -> str:
        return self.sources.inbox.id_of(name.removeprefix(IN_INBOX)) if name.startswith(IN_INBOX) else name

    def ids_of(self, document_id: str) -> list[str]:
        """Its present id, and those that it would have had in each former inbox."""
        name = self.name_of(document_id)
        former = [place + name.removeprefix(IN_INBOX) for place in self._former if name.startswith(IN_INBOX)]
        return list(dict.fromkeys([self.id_of(name), document_id, *former]))

    @cached_property
    def _former(self) -> list[str]:
        return [place for place in reversed(self.noted()) if place != self.sources.inbox.id_prefix]
