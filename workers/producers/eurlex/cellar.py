"""Cellar, the repository behind EUR-Lex: its feed, its texts and its SPARQL endpoint."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from html import escape
from urllib.parse import quote

import httpx
from lxml import etree

from lexstream.pipelines.errors import LexstreamError, NeedsOcrError, RejectedError
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.formats.archives import bound
from lexstream.schemas.codes import LANGUAGES
from lexstream.schemas.documents import Document, Limits
from lexstream.schemas.results import Relation, RelationType
from lexstream.workers.errors import OutageError
from lexstream.workers.producers.eurlex.client import ATTEMPTS, MAX_BYTES, Client, HttpReply
from lexstream.workers.producers.eurlex.feeds import Notification, parse_notifications
from lexstream.workers.settings.sources import Eurlex

Rows = list[dict[str, str]]

AUTHORITY = "http://publications.europa.eu/resource/authority"
WORKS = "http://publications.europa.eu/resource/cellar/"
PREFIXES = """PREFIX cdm: <http://publications.europa.eu/ontology/cdm#>
PREFIX cmr: <http://publications.europa.eu/ontology/cdm/cmr#>
PREFIX skos: <http://www.w3.org/2004/02/skos/core#>
PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
"""
TOO_SLOW = re.compile(rb"estimated execution time|timed out")
# What a web page can show. A TIFF or a PDF is never a picture within one, so it holds pages of the act.
FIGURE_ENDINGS = ("gif", "jpeg", "jpg", "png")
FIGURE_STARTS = (b"GIF8", b"\xff\xd8\xff", b"\x89PNG")
ACT_TYPES = "application/xhtml+xml, text/html;q=0.9"  # old acts have only HTML, and new ones only XHTML
SUMMARY_TYPE = "application/xhtml+xml;type=xhtml5"
SHORT_ACT = "31958R0001"
ABSENT = (404, 406)
FORMATS = ("xhtml", "html", "pdfa2", "pdfa1", "pdf")  # how a manifestation's type begins; the best first
ITEM = re.compile(r"/resource/(cellar/[\w.-]+)/DOC_(\d+)$")

RELATIONS: dict[str, RelationType] = {  # by Cellar's verb
    "amends": "amends",
    "repeals": "repeals",
    "corrects": "corrects",
    "completes": "supplements",
}


class QueryTooLargeError(LexstreamError):
    """The endpoint cannot give the whole answer, though it might that of a narrower query."""


class Sparql:
    """Cellar's SPARQL endpoint, a Virtuoso, which cuts a large or slow answer short and still says 200."""

    def __init__(self, client: Client) -> None:
        self.client, self.url = client, f"{client.base_url}/webapi/rdf/sparql"

    def select(self, query: str, attempts: int = ATTEMPTS) -> Rows:
        """All the rows, or an OutageError."""

        def whole() -> Rows:
            try:
                return self._ask(query)
            except QueryTooLargeError as error:
                raise OutageError(str(error)) from error

        return self.client.with_retries(whole, attempts)

    def select_in_parts(
        self, query: Callable[[range], str], span: range, attempts: int = ATTEMPTS
    ) -> Iterator[Rows]:
        """Halves a span, of days for instance, until each answer is whole. The last part comes first."""
        if len(span) <= 1:
            yield self.select(query(span), attempts)
            return
        try:
            yield self.client.with_retries(partial(self._ask, query(span)), attempts)
        except QueryTooLargeError:
            for half in (span[len(span) // 2 :], span[: len(span) // 2]):
                yield from self.select_in_parts(query, half, attempts)

    def _ask(self, query: str) -> Rows:
        accept = {"Accept": "application/sparql-results+json"}
        try:
            reply = self.client.post(self.url, {"query": PREFIXES + query}, accept)
        except OutageError as outage:
            if isinstance(outage.__cause__, httpx.ReadTimeout):
                raise QueryTooLargeError("The SPARQL endpoint did not answer in time.") from outage
            raise
        if _is_cut_short(reply):
            raise QueryTooLargeError("The SPARQL endpoint cut its answer short.")
        try:
            rows = json.loads(reply.content())["results"]["bindings"]
            return [{name: cell["value"] for name, cell in row.items()} for row in rows]
        except (ValueError, LookupError, TypeError) as error:
            raise OutageError("The SPARQL endpoint's answer is not a table of results.") from error


def _is_cut_short(reply: HttpReply) -> bool:
    return (
        "X-SPARQL-MaxRows" in reply.headers
        or "X-SQL-State" in reply.headers
        or len(reply.body) > MAX_BYTES
        or reply.status == 504
        or (reply.status == 500 and bool(TOO_SLOW.search(reply.body)))
    )


def is_figure(name_or_media_type: str) -> bool:
    """Such a file is a picture in the act, unless the act has nothing else."""
    return name_or_media_type.lower().endswith(FIGURE_ENDINGS)


def part_links(choices: bytes) -> list[str]:
    """From the body of a 300, in reading order. Further manifestations would repeat the text."""
    page = etree.HTML(choices + b"<p>")  # an empty body has no tree
    first = page.find(".//li[@title='manifestation']")
    items = (page if first is None else first).findall(".//li[@title='item']")
    texts = [item for item in items if not is_figure(_field(item, "stream_name"))] or items
    texts.sort(key=lambda item: _field(item, "stream_order").zfill(9))
    links = [link.get("href", "") for item in texts for link in item.findall("a")[:1]]
    if links:
        return links
    raise OutageError("Cellar's list of an act's parts names none.")


def as_one_file(parts: Iterable[bytes], limits: Limits) -> bytes:
    """The text of all parts. If one cannot be read it stands for the act, so that a worker says why.

    If some are scans, the parts are bound together for the workers that do OCR.
    """
    documents: list[Document] = []
    pages: list[bytes] = []
    figures: list[bytes] = []
    for part in parts:
        if part.startswith(FIGURE_STARTS):
            figures += [part] if sum(map(len, figures)) <= limits.object_bytes else []
            continue
        try:
            documents.append(read_document(part, limits))
        except NeedsOcrError:
            pass
        except RejectedError as error:
            if error.notice.code != "empty":
                return part
            continue
        pages.append(part)
        has_scans = len(pages) > len(documents)
        characters = sum(len(document.text) for document in documents)
        if characters > limits.characters or (has_scans and sum(map(len, pages)) > limits.object_bytes):
            break  # enough for a worker to reject it
    if documents and len(documents) == len(pages):
        return _page(documents)
    files = pages or figures or [part]
    return bound(files) if len(files) > 1 else files[0]


def _page(documents: list[Document]) -> bytes:
    """In the Official Journal's markup, which keeps the first part's title and date."""
    title, *lines = "\n".join(document.text for document in documents).split("\n")
    published = documents[0].published
    date = f'<p class="hd-date">{published:%d.%m.%Y}</p>' if published else ""
    paragraphs = "\n".join(f"<p>{escape(line)}</p>" for line in lines)
    head = '<!DOCTYPE html>\n<html><head><meta charset="utf-8"></head>'
    return f'{head}<body>{date}<p class="doc-ti">{escape(title)}</p>\n{paragraphs}</body></html>'.encode()


def _field(item: etree._Element, name: str) -> str:
    return (item.findtext(f".//li[@title='{name}']") or "").strip()


class Cellar:
    """Asks Cellar for its feed and its texts. Whatever is worth trying again is an OutageError."""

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

    def relations(self, celex: str) -> list[Relation]:
        """What the catalogue says that the act does to others."""
        links = " ".join(f'(cdm:resource_legal_{verb}_resource_legal "{verb}")' for verb in RELATIONS)
        query = f"""SELECT DISTINCT ?verb ?celex WHERE {{ VALUES (?link ?verb) {{ {links} }}
            ?work cdm:resource_legal_id_celex "{celex}"^^xsd:string ; ?link ?other .
            ?other cdm:resource_legal_id_celex ?celex .
        }} ORDER BY ?verb ?celex"""
        rows = self.sparql.select(query, attempts=1)
        return [
            Relation(type=RELATIONS[row["verb"]], act=row["celex"])
            for row in rows
            if row.get("verb") in RELATIONS
        ]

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
            item = ITEM.search(row["item"])
            if ranks and item:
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
