"""A stand-in for Cellar on loopback. Its replies are the recorded ones, filled with a test's own acts."""

import copy
import json
import threading
import time
import uuid
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pyoxigraph
from lxml import etree

from lexstream.workers.producers.eurlex.cellar import AUTHORITY, PREFIXES
from tests.support.environment import shared

REAL = "http://publications.europa.eu"
CHALLENGE = (
    b"<html><script>window.awsWafCookieDomainList = [];</script><h1>JavaScript is disabled</h1></html>"
)


def recorded(name):
    return shared(f"data/cellar/{name}").read_bytes()


def work_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


class Request(NamedTuple):
    path: str
    query: dict
    language: str | None
    time: float


class Stub(ThreadingHTTPServer):
    """Serves `answer(handler) -> (status, headers, body)`."""

    def __init__(self, answer):
        class Handler(BaseHTTPRequestHandler):
            def reply(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, headers, body = answer(self)
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_DELETE = reply  # noqa: N815

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """A killed client hangs up."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class CellarStandIn(Stub):
    def __init__(self):
        self.entries, self.page_size, self.requests = [], 1000, []
        self.texts = {}  # (work, language) -> {number of the item: its content}
        self.works = {}  # CELEX -> work
        self.summaries = set()
        self.max_rows = 1_000_000  # of a SPARQL answer
        self.is_broken = lambda identifier: False  # a page with such an entry always fails
        self.feed_memory = timedelta.max
        self.faults = defaultdict(list)  # a piece of an address -> replies, or functions, that come first
        self.site_feed = recorded("eurlex_oj_l_rssId222_it.rss.xml")
        self.graph = pyoxigraph.Store()
        super().__init__(self._answer)

    def settings(self, **more):
        return {
            "base_url": self.url,
            "requests_per_second": 1000,
            "poll_seconds": 0.2,
            "retry_seconds": 0.01,
        } | more

    def hold(self, celex, *parts, language="eng", first_item=1, by_celex=True):
        """Has a text, without announcing it."""
        contents = (part.encode() if isinstance(part, str) else part for part in parts)
        self.texts[work_of(celex), language] = dict(enumerate(contents, first_item))
        if by_celex:
            self.works[celex] = work_of(celex)

    def hold_as(self, celex, kind, *parts, language="eng"):
        """Has a format that only the catalogue leads to."""
        work = f"{REAL}/resource/cellar/{work_of(celex)}"
        self.texts[work_of(celex), language, kind] = dict(enumerate(parts, 1))
        self.state(f"""<{work}> cdm:resource_legal_id_celex "{celex}"^^xsd:string .
            <{work}.{language}> cdm:expression_belongs_to_work <{work}> ;
                cdm:expression_uses_language <{AUTHORITY}/language/{language.upper()}> .
            <{work}.{language}.{kind}> cdm:manifestation_manifests_expression <{work}.{language}> ;
                cdm:manifestation_type "{kind}"^^xsd:string .""")
        for number in range(1, len(parts) + 1):
            manifestation = f"{work}.{language}.{kind}"
            self.state(
                f"<{manifestation}/DOC_{number}> cdm:item_belongs_to_manifestation <{manifestation}> ."
            )

    def announce(self, celex, action="create", language=None, ago=timedelta(seconds=2)):
        item = etree.fromstring(recorded("cellar_ingestion_1.rss.xml")).find(".//item")
        at, root, name = datetime.now(UTC) - ago, f"cellar:{work_of(celex)}", f"celex:{quote(celex, safe='')}"
        fields = {
            "cellarId": root,
            "rootCellarId": root,
            "type": action,
            "identifier": name,
            "date": at.isoformat(),
        }
        if language:
            fields |= {
                "cellarId": f"{root}.0004",
                "wemiClass": "EXPRESSION",
                "identifier": f"{name}.{language.upper()}",
            }
        for tag, text in fields.items():
            item.find(f".//{{*}}{tag}").text = text
        self.entries.append((at, item))
        work = changed = f"{REAL}/resource/cellar/{work_of(celex)}"
        if language:
            changed = f"{work}.{language}"
            self.state(f"""<{changed}> cdm:expression_belongs_to_work <{work}> ;
                cdm:expression_uses_language <{AUTHORITY}/language/{language.upper()}> .""")
        self.state(f"""<{work}> cdm:resource_legal_id_celex "{celex}"^^xsd:string .
            <{changed}> cmr:lastModificationDate "{at.isoformat()}"^^xsd:dateTime .""")

    def publish(self, celex, *parts, action="create", **options):
        self.hold(celex, *parts, **options)
        self.announce(celex, action)

    def state(self, turtle):
        self.graph.load(PREFIXES + turtle, pyoxigraph.RdfFormat.TURTLE)

    def catalogue(self, celex, day, *concepts):
        codes = "".join(f"; cdm:resource_legal_is_about_concept_directory-code <{each}>" for each in concepts)
        self.state(f"""<{REAL}/resource/cellar/{work_of(celex)}>
            cdm:resource_legal_id_celex "{celex}"^^xsd:string ;
            cdm:work_date_document "{day}"^^xsd:date {codes} .""")

    def asked(self, piece):
        return [request for request in self.requests if piece in request.path]

    def _answer(self, handler):
        address = urlsplit(handler.path)
        query = dict(parse_qsl(address.query or handler.body.decode()))
        self.requests.append(
            Request(address.path, query, handler.headers["Accept-Language"], time.monotonic())
        )
        for piece, replies in list(self.faults.items()):
            if replies and piece in handler.path:
                fault = replies.pop(0)
                return fault() if callable(fault) else fault
        match address.path.split("/")[1:]:
            case ["webapi", "notification", "ingestion"]:
                return self._page(query)
            case ["webapi", "rdf", "sparql"]:
                return self._select(query["query"])
            case ["resource", "celex", celex] if "(" not in celex:
                return self._negotiate(self.works.get(unquote(celex)), handler.headers)
            case ["resource", "cellar", work]:
                return self._negotiate(work, handler.headers)
            case ["resource", "cellar", manifestation, item]:
                content = self.texts[tuple(manifestation.split("."))].get(int(item.removeprefix("DOC_")))
                return (404, {}, b"") if content is None else (200, {}, content)
            case ["EN", "display-feed.rss"]:
                return 200, {}, self.site_feed
        return 400, {}, b""

    def _select(self, query):
        table = json.loads(self.graph.query(query).serialize(format=pyoxigraph.QueryResultsFormat.JSON))
        rows = table["results"]["bindings"]
        headers = {"X-SPARQL-MaxRows": self.max_rows} if len(rows) >= self.max_rows else {}
        del rows[self.max_rows :]
        return 200, headers, json.dumps(table).encode()

    def _page(self, query):
        start, end, page = (
            datetime.fromisoformat(query["startDate"]),
            datetime.fromisoformat(query["endDate"]),
            int(query["page"]),
        )
        items = [item for at, item in sorted(self.entries, key=lambda entry: entry[0]) if start <= at < end]
        if datetime.now(UTC) - end > self.feed_memory:
            items = []
        shown = items[(page - 1) * self.page_size : page * self.page_size]
        if any(self.is_broken(item.findtext(".//{*}identifier")) for item in shown):
            return 500, {}, b"Internal error"
        feed = etree.fromstring(recorded("cellar_ingestion_1.rss.xml"))
        feed[0].remove(feed[0].find("item"))
        feed[0].find("{*}moreEntries").text = "true" if len(items) > page * self.page_size else "false"
        feed[0].extend(map(copy.deepcopy, shown))
        return 200, {}, etree.tostring(feed)

    def _negotiate(self, work, headers):
        language, accept = headers["Accept-Language"], headers["Accept"]
        if (work in self.summaries) != (accept == "application/xhtml+xml;type=xhtml5"):
            return 404, {}, recorded("cellar_404_no_manifestation.txt")
        if not (items := self.texts.get((work, language))):
            return 406 if language == "ell" else 404, {}, recorded("cellar_404_no_datastream.txt")
        links = {number: f"{self.url}/resource/cellar/{work}.{language}/DOC_{number}" for number in items}
        return (303, {"Location": links[min(links)]}, b"") if len(links) == 1 else (300, {}, _choices(links))


def _choices(links):
    """Last part first, so that only `stream_order` tells the order."""
    page = etree.HTML(recorded("cellar_300_multiple_choice.html"))
    template = page.find(".//li[@title='item']")
    listing = template.getparent()
    listing.clear()
    for number, link in reversed(links.items()):
        item = copy.deepcopy(template)
        item.find("a").set("href", link)
        item.find(".//li[@title='stream_order']").text = str(number)
        listing.append(item)
    return etree.tostring(page, method="html")
