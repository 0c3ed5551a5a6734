"""A proxy on loopback that makes a real MinIO throttle, refuse or lose replies, as S3 may."""

import random
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote, urlsplit


class S3Request(NamedTuple):
    method: str
    path: str  # /bucket/key, unquoted
    query: str


class S3Error(NamedTuple):
    status: int
    code: str
    message: str = "The proxy says so."
    after_serving: bool = False  # MinIO carries the request out, and its reply is lost


SLOW_DOWN = S3Error(503, "SlowDown", "Please reduce your request rate.")


def throttling(share, seed=0):
    """A rule that answers this share of all requests with 503."""
    chance = random.Random(seed)
    return lambda _: SLOW_DOWN if chance.random() < share else None


class S3Proxy(ThreadingHTTPServer):
    """Give a System its `variables` and `client` by passing it as `minio`. The client bypasses the proxy.

    `rule` takes an S3Request and returns an S3Error, or None to pass it on. It may be replaced at any time.
    """

    request_queue_size = 128

    def __init__(self, minio, rule=lambda _: None):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.rule, self.requests, self.upstream = rule, [], urlsplit(minio.url).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.variables = minio.variables | {"AWS_ENDPOINT_URL": self.url}
        self.client, self.new_bucket = minio.client, minio.new_bucket
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client may hang up in the middle of a reply."""


class _Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.path.partition("?")
        request = S3Request(self.command, unquote(path), query)
        self.server.requests.append(request)
        error = self.server.rule(request)
        if error is None or error.after_serving:
            reply = self._forward(body)
        if error:
            page = f"<Error><Code>{error.code}</Code><Message>{error.message}</Message></Error>".encode()
            reply = error.status, [("Content-Length", str(len(page)))], page
        self._reply(*reply)

    do_PUT = do_POST = do_DELETE = do_HEAD = do_GET  # noqa: N815

    def _forward(self, body):
        """The Host header stays as it is, since the signature covers it."""
        headers = {name: value for name, value in self.headers.items() if name.lower() != "expect"}
        with closing(HTTPConnection(self.server.upstream, timeout=60)) as upstream:
            upstream.request(self.command, self.path, body, headers)
            reply = upstream.getresponse()
            kept = [pair for pair in reply.getheaders() if pair[0].lower() != "transfer-encoding"]
            data = reply.read()
        return reply.status, [*kept, ("Content-Length", str(len(data)))] if reply.chunked else kept, data

    def _reply(self, status, headers, data):
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)
