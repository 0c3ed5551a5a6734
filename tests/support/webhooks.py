"""A subscriber's endpoint, on loopback."""

import base64
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import standardwebhooks

from lexstream.workers.runtime.process import repeat
from lexstream.workers.subscriptions import poster

SECRET, NEXT_SECRET = (f"whsec_{base64.b64encode(bytes([n]) * 32).decode()}" for n in (1, 2))


class Handler(BaseHTTPRequestHandler):
    """Verifies each request with the standard's own library, and answers as `server.answer` says.

    A 102 is repeated without end, and a 200 has a body without end.
    """

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        result = standardwebhooks.Webhook(SECRET).verify(body, dict(self.headers))
        assert self.headers["webhook-id"] == result["event_id"]
        self.server.calls.append((self.path, body, dict(self.headers)))
        status, headers = self.server.answer(self.path, result)
        if status == 204:
            self.server.accepted.append(result)
        with suppress(OSError):
            while status == 102:
                self.wfile.write(b"HTTP/1.1 102 Processing\r\n\r\n")
                time.sleep(0.05)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            while status == 200:
                self.wfile.write(bytes(4096))

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    request_queue_size = 1024

    @property
    def ids(self):
        return [result["event_id"] for result in self.accepted]


@contextmanager
def receiving(certificate=None):
    with Receiver(("127.0.0.1", 0), Handler) as server:
        server.calls, server.accepted, server.answer = [], [], lambda *_: (204, {})
        server.url = f"http://127.0.0.1:{server.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate.file, certificate.key)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def posting(bench):
    services, stop = bench.services, threading.Event()
    with poster.posting(services.subscriptions, services.refused, services.settings) as running:
        thread = threading.Thread(target=repeat, args=("posting", running.step, stop))
        thread.start()
        try:
            yield running
        finally:
            stop.set()
            thread.join()


def hook(url, **more):
    return {"name": "hook", "transport": "webhook", "url": url, "secret": SECRET} | more
