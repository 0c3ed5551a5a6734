"""Cellar's SPARQL endpoint. It is a Virtuoso, which cuts a large or slow answer short and still says 200."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial

import httpx

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.errors import OutageError
from lexstream.workers.producers.eurlex.client import ATTEMPTS, MAX_BYTES, Client, HttpReply

Rows = list[dict[str, str]]

AUTHORITY = "http://publications.europa.eu/resource/authority"
WORKS = "http://publications.europa.eu/resource/cellar/"
PREFIXES = """PREFIX cdm: <http://publications.europa.eu/ontology/cdm#>
PREFIX cmr: <http://publications.europa.eu/ontology/cdm/cmr#>
PREFIX skos: <http://www.w3.org/2004/02/skos/core#>
PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
"""
TOO_SLOW = re.compile(rb"estimated execution time|timed out")


class QueryTooLargeError(LexstreamError):
    """The endpoint cannot give the whole answer, though it might that of a narrower query."""


class Sparql:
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
