"""Cellar, the repository behind EUR-Lex: its feed, its texts and its SPARQL endpoint."""

import json
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from urllib.parse import quote

import httpx

from schemas.languages import LANGUAGES
from schemas.limits import Limits
from workers.errors import OutageError
from workers.producers.eurlex.client import Client
from workers.producers.eurlex.feeds import Notification, parse_notifications
from workers.producers.eurlex.parts import as_one_page, part_links
from workers.settings.sources import Eurlex

ACT_TYPES = "application/xhtml+xml, text/html;q=0.9"  # old acts have only HTML, and new ones only XHTML
SUMMARY_TYPE = "application/xhtml+xml;type=xhtml5"
ABSENT = (404, 406)
PREFIXES = """PREFIX cdm: <http://publications.europa.eu/ontology/cdm#>
PREFIX skos: <http://www.w3.org/2004/02/skos/core#>
PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
"""


class Cellar:
    """Whatever is worth trying again is an OutageError."""

    def __init__(self, settings: Eurlex, limits: Limits) -> None:
        self.url, self.limits = settings.base_url, limits
        self.client = Client(self.url, settings.requests_per_second)

    def notifications(self, start: datetime, end: datetime) -> Iterator[list[Notification]]:
        """Page by page. It asks for every class of entry, since a translation need not touch its work."""
        window = {"startDate": start.isoformat("T", "seconds"), "endDate": end.isoformat("T", "seconds")}
        for page in count(1):
            url = httpx.URL(f"{self.url}/webapi/notification/ingestion", params=window | {"page": str(page)})
            entries, more = parse_notifications(
                self.client.get(url, {"Accept": "application/rss+xml"}).content()
            )
            yield entries
            if not more:
                return

    def act(self, celex: str, work: str | None, language: str) -> bytes | None:
        """None if Cellar has no such text, at least for now."""
        text = self._text(f"celex/{quote(celex, safe='')}", ACT_TYPES, language)
        return self._text(f"cellar/{work}", ACT_TYPES, language) if text is None and work else text

    def summary(self, work: str, language: str) -> bytes | None:
        return self._text(f"cellar/{work}", SUMMARY_TYPE, language)

    def select(self, query: str) -> list[dict[str, str]]:
        return self.client.with_retries(lambda: self._select(PREFIXES + query))

    def _select(self, query: str) -> list[dict[str, str]]:
        accept = {"Accept": "application/sparql-results+json"}
        reply = self.client.post(f"{self.url}/webapi/rdf/sparql", {"query": query}, accept)
        if "X-SQL-State" in reply.headers:  # Virtuoso ran out of time, and sent the rows that it had
            raise OutageError("The SPARQL endpoint sent only part of its answer.")
        try:
            rows = json.loads(reply.content())["results"]["bindings"]
            return [{name: cell["value"] for name, cell in row.items()} for row in rows]
        except (ValueError, LookupError, TypeError) as error:
            raise OutageError("The SPARQL endpoint's answer is not a table of results.") from error

    def _text(self, resource: str, accept: str, language: str) -> bytes | None:
        headers = {"Accept": accept, "Accept-Language": LANGUAGES[language]}
        reply = self.client.get(f"{self.url}/resource/{resource}", headers, self.limits.object_bytes)
        if reply.status != 300:
            return None if reply.status in ABSENT else reply.content()
        links = [self.client.own_link(reply, link) for link in part_links(reply.body)]
        parts = (self.client.get(link, {"Accept": "*/*"}, self.limits.object_bytes) for link in links)
        return as_one_page((part.content() for part in parts), self.limits)
