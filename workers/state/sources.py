"""Where documents lie, and how their ids map to objects."""

import time
from dataclasses import dataclass
from urllib.parse import quote, unquote

from schemas.results import DocumentInfo
from workers.state.store import Entry, Store

EURLEX_PAGES = "https://eur-lex.europa.eu/legal-content"  # for people to open; never fetched
# What editors, browsers and file managers leave beside documents.
LITTER_STARTS = (".", "~$", "Thumbs.db", "desktop.ini")
LITTER_ENDS = (".part", ".crdownload", ".tmp", "~")


@dataclass
class Source:
    """The inbox. A document's id is its object's location."""

    store: Store
    settle_seconds: float = 0

    name = "inbox"
    folder = ""  # within the store

    @property
    def id_prefix(self) -> str:
        return self.store.location

    def id_of(self, key: str) -> str:
        return self.id_prefix + key

    def key_of(self, document_id: str) -> str:
        return document_id.removeprefix(self.id_prefix)

    def describe(self, document_id: str) -> DocumentInfo:
        """What is known of a document without reading it."""
        return DocumentInfo(id=document_id)

    def has_settled(self, entry: Entry) -> bool:
        return abs(time.time() - entry.modified) >= self.settle_seconds


class EurlexSource(Source):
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
        return DocumentInfo(id=document_id, celex=celex, language=language, url=url)


def is_document(key: str) -> bool:
    name = key.rpartition("/")[2]
    return bool(name) and not name.startswith(LITTER_STARTS) and not name.endswith(LITTER_ENDS)
