"""Cellar, the repository behind EUR-Lex: its feed, its texts and its SPARQL endpoint."""

import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import httpx

from lexstream.schemas.codes import LANGUAGES
from lexstream.schemas.limits import Limits
from lexstream.workers.producers.eurlex.client import Client
from lexstream.workers.producers.eurlex.feeds import Notification, parse_notifications
from lexstream.workers.producers.eurlex.parts import as_one_file, is_figure, part_links
from lexstream.workers.producers.eurlex.sparql import AUTHORITY, WORKS, Sparql
from lexstream.workers.settings.sources import Eurlex

ACT_TYPES = "application/xhtml+xml, text/html;q=0.9"  # old acts have only HTML, and new ones only XHTML
SUMMARY_TYPE = "application/xhtml+xml;type=xhtml5"
SHORT_ACT = "31958R0001"
ABSENT = (404, 406)
FORMATS = ("xhtml", "html", "pdfa2", "pdfa1", "pdf")  # how a manifestation's type begins; the best first
ITEM = re.compile(r"/resource/(cellar/[\w.-]+)/DOC_(\d+)$")


class Cellar:
    """Whatever is worth trying again is an OutageError."""

    def __init__(self, settings: Eurlex, limits: Limits) -> None:
        self.url, self.limits = settings.base_url, limits
        self.client = Client(self.url, settings.requests_per_second)
        self.sparql = Sparql(self.client)

    def notifications(self, start: datetime, end: datetime, page: int = 1) -> tuple[list[Notification], bool]:
        """A page, and whether more follow. Of every class, since a translation need not touch its work."""
        window = {"startDate": start.isoformat("T", "seconds"), "endDate": end.isoformat("T", "seconds")}
        url = httpx.URL(f"{self.url}/webapi/notification/ingestion", params=window | {"page": str(page)})
        return parse_notifications(self.client.get(url, {"Accept": "application/rss+xml"}).content())

    def check_feed(self) -> None:
        """Raises unless the feed's last minute can be read."""
        now = datetime.now(UTC)
        self.notifications(now - timedelta(minutes=1), now)

    def check_texts(self) -> None:
        """Raises if Cellar refuses the text of an act that it is known to have."""
        self._negotiated(f"celex/{SHORT_ACT}", ACT_TYPES, "en")

    def act(self, celex: str, work: str | None, language: str) -> bytes | None:
        """None if Cellar has no such text, at least for now."""
        text = self._negotiated(f"celex/{quote(celex, safe='')}", ACT_TYPES, language)
        if work:
            return text or self._of_work(work, language)
        return text or self._listed(f'?work cdm:resource_legal_id_celex "{celex}"^^xsd:string .', language)

    def summary(self, work: str, language: str) -> bytes | None:
        return self._negotiated(f"cellar/{work}", SUMMARY_TYPE, language) or self._of_work(work, language)

    def _of_work(self, work: str, language: str) -> bytes | None:
        text = self._negotiated(f"cellar/{work}", ACT_TYPES, language)
        return text or self._listed(f"VALUES ?work {{ <{WORKS}{work}> }}", language)

    def _negotiated(self, resource: str, accept: str, language: str) -> bytes | None:
        headers = {"Accept": accept, "Accept-Language": LANGUAGES[language]}
        reply = self.client.get(f"{self.url}/resource/{resource}", headers, self.limits.object_bytes)
        if reply.status != 300:
            return None if reply.status in ABSENT else reply.content()
        links = [self.client.own_link(reply, link) for link in part_links(reply.body)]
        return as_one_file(map(self._item, links), self.limits)

    def _listed(self, work_pattern: str, language: str) -> bytes | None:
        """The best format that the catalogue lists. Asking for a PDF finds it only by its exact kind."""
        query = f"""SELECT DISTINCT ?format ?item ?media WHERE {{ {work_pattern}
            ?expression cdm:expression_belongs_to_work ?work ;
                cdm:expression_uses_language <{language_uri(language)}> .
            ?manifestation cdm:manifestation_manifests_expression ?expression ;
                cdm:manifestation_type ?format .
            ?item cdm:item_belongs_to_manifestation ?manifestation .
            OPTIONAL {{ ?item cmr:manifestationMimeType ?media }}
        }}"""
        items: defaultdict[tuple[int, str], dict[int, str]] = defaultdict(dict)  # media types by number
        for row in self.sparql.select(query, attempts=1):
            ranks = [rank for rank, name in enumerate(FORMATS) if row["format"].startswith(name)]
            if ranks and (item := ITEM.search(row["item"])):
                items[ranks[0], item[1]][int(item[2])] = row.get("media", "")
        if not items:
            return None
        _, manifestation = best = min(items)
        numbers = [number for number, media in items[best].items() if not is_figure(media)] or [*items[best]]
        links = [f"{self.url}/resource/{manifestation}/DOC_{number}" for number in sorted(numbers)]
        return self._item(links[0]) if len(links) == 1 else as_one_file(map(self._item, links), self.limits)

    def _item(self, link: str | httpx.URL) -> bytes:
        return self.client.get(link, {"Accept": "*/*"}, self.limits.object_bytes).content()


def language_uri(language: str) -> str:
    return f"{AUTHORITY}/language/{LANGUAGES[language].upper()}"
