"""Every place where the inbox has been, so that a document is still known after a move."""

from functools import cached_property

from pydantic import BaseModel

from lexstream.workers.storage.records import Records
from lexstream.workers.storage.sources import Sources
from lexstream.workers.storage.store import Store

KEY = "inboxes.json"
IN_INBOX = "inbox:"


class InboxLocations(BaseModel):
    format_version: int = 1
    locations: list[str] = []


class Places:
    """A document's id holds the inbox's location. Its name does not: it is `inbox:<key>`, or a EUR-Lex id."""

    def __init__(self, store: Store, sources: Sources) -> None:
        self.records, self.sources = Records(store, InboxLocations), sources

    def note_inbox(self) -> None:
        def add(known: InboxLocations) -> None:
            known.locations = list(dict.fromkeys([*known.locations, self.sources.inbox.id_prefix]))

        self.records.update(KEY, add)

    def name_of(self, document_id: str) -> str:
        if source := self.sources.of(document_id):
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
        known = self.records.get(KEY) or InboxLocations()
        return [place for place in reversed(known.locations) if place != self.sources.inbox.id_prefix]
