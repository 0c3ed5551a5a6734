"""Polite HTTP to one host."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from importlib.metadata import version
from typing import NamedTuple, TypeVar

import httpx

from lexstream.workers.errors import OutageError, asked_delay, backoff, with_retries

Value = TypeVar("Value")

TIMEOUT = httpx.Timeout(120, connect=10)  # a SPARQL query may take over a minute
MAX_BYTES = 200_000_000
MAX_REDIRECTS = 5
MAX_BACKOFF_SECONDS = 300
MAX_RETRY_AFTER_SECONDS = 3600
ATTEMPTS = 6


class HttpReply(NamedTuple):
    """A server's reply, read whole."""

    url: httpx.URL
    status: int
    headers: httpx.Headers
    body: bytes

    def content(self) -> bytes:
        """The body of a real answer. A challenge or a page not yet rendered passes for a success."""
        if "x-amzn-waf-action" in self.headers or b"awsWafCookieDomainList" in self.body[:5000]:
            raise OutageError(f"{self.url.host} answered with a challenge meant for browsers.")
        if self.status == 202 or (self.status == 200 and not self.body.strip()):
            raise OutageError(f"{self.url.host} has no answer ready yet.")
        if self.status != 200:
            raise OutageError(f"{self.url.host} answered with status {self.status}.")
        return self.body


class RateLimiter:
    """Spaces the requests of all threads, and more widely while they fail."""

    def __init__(self, per_second: float) -> None:
        self.interval, self.failures, self.not_before = 1 / per_second, 0, 0.0
        self.turn = threading.Lock()

    def wait(self) -> None:
        with self.turn:
            while (left := self.not_before - time.monotonic()) > 0:
                time.sleep(left)
            self.not_before = time.monotonic() + self.interval

    def back_off(self, at_least: float = 0) -> None:
        self.failures += 1
        delay = backoff(self.failures, 2 * self.interval, MAX_BACKOFF_SECONDS)
        self.not_before = max(self.not_before, time.monotonic() + max(delay, at_least))


class Client:
    """Sends requests at a limited rate, and follows no link to another host."""

    def __init__(self, base_url: str, per_second: float) -> None:
        self.base_url, self.rate = base_url, RateLimiter(per_second)
        self.http = httpx.Client(timeout=TIMEOUT, headers={"User-Agent": f"lexstream/{version('lexstream')}"})

    def get(self, url: str | httpx.URL, headers: dict[str, str], max_bytes: int = MAX_BYTES) -> HttpReply:
        """A body is cut one byte past `max_bytes`, so that whoever reads it finds it too large."""
        for _ in range(MAX_REDIRECTS):
            reply = self._send(self.http.build_request("GET", url, headers=headers), max_bytes)
            if reply.status == 300 or not httpx.codes.is_redirect(reply.status):
                return reply
            url = self.own_link(reply, reply.headers.get("Location", ""))
        raise OutageError(f"{reply.url.host} redirects in circles.")

    def post(self, url: str, form: dict[str, str], headers: dict[str, str]) -> HttpReply:
        return self._send(self.http.build_request("POST", url, data=form, headers=headers), MAX_BYTES)

    def with_retries(self, request: Callable[[], Value], attempts: int = ATTEMPTS) -> Value:
        """For a command, which has no next round to try again in."""
        return with_retries(request, 2 * self.rate.interval, MAX_BACKOFF_SECONDS, attempts)

    def own_link(self, found_in: HttpReply, link: str) -> httpx.URL:
        """Cellar writes its links with plain http, so they take the configured scheme."""
        base = httpx.URL(self.base_url)
        with suppress(httpx.InvalidURL, ValueError):
            url = found_in.url.join(link)
            if url.host == base.host and url.port in (None, base.port):
                return base.copy_with(raw_path=url.raw_path)
        raise OutageError(f"Not following a link that leads away from {base.host}: {link[:200]!r}")

    def _send(self, request: httpx.Request, max_bytes: int) -> HttpReply:
        self.rate.wait()
        try:
            reply = self._read(self.http.send(request, stream=True), max_bytes)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            self.rate.back_off()
            raise OutageError(f"Cannot reach {request.url.host}: {error!r}") from error
        if reply.status == 429 or reply.status >= 500:
            asked = asked_delay(reply.headers.get("retry-after", ""))
            self.rate.back_off(min(asked, MAX_RETRY_AFTER_SECONDS))
        else:
            self.rate.failures = 0
        return reply

    def _read(self, response: httpx.Response, max_bytes: int) -> HttpReply:
        body = bytearray()
        with closing(response):
            for piece in response.iter_bytes():
                body += piece
                if len(body) > max_bytes:
                    break
        return HttpReply(response.url, response.status_code, response.headers, bytes(body[: max_bytes + 1]))
