"""`lexstream serve` under a cap of 2 GB, with the requests that cost it most and a one-line text beside them.

    python -m benchmarks.server_bounds [LOAD]...

The cap is on the resident memory of the server and all its children together. As in a container, they are
killed if they pass it. Exits with 1 if a target is missed.
"""

import argparse
import gzip
import http.client
import io
import json
import multiprocessing
import socket
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import psutil
from openpyxl import Workbook
from PIL import Image, ImageDraw

from tests.support.acts import AIR
from tests.support.serving import TOKENS, bearer, printed_address
from tests.support.system import System

CAP_BYTES, ONE_LINE_SECONDS = 2_000_000_000, 1
JSON, FORM, FILE = "application/json", "application/x-www-form-urlencoded", "application/octet-stream"
CLASSIFY, SUGGEST = "/v1/classify", "/v1/projects/eu-directory/suggest"
ONE_LINE = b'{"text": "Compensation for passengers whose flight is cancelled"}'
HELD_SECONDS = 5  # for which a slow client stays


class Client:
    """Sends requests, and says in a word how each ended."""

    def __init__(self, port):
        self.port = port

    def begin(self, method, path, body=b"", kind=JSON, size=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)
        headers = bearer("ada") | {"content-type": kind, "content-length": str(size or len(body))}
        connection.request(method, path, body, headers)
        return connection

    def ask(self, path, body=b"", kind=JSON, method="POST"):
        try:
            return self.outcome(self.begin(method, path, body, kind))
        except (OSError, http.client.HTTPException):
            return "no answer"

    def at_once(self, requests):
        with ThreadPoolExecutor(len(requests)) as pool:
            return list(pool.map(lambda request: self.ask(*request), requests))

    @staticmethod
    def outcome(connection):
        reply = connection.getresponse()
        body = reply.read()
        connection.close()
        if reply.status != 200 or not body.startswith(b'{"results":[{"'):
            return str(reply.status)
        first = json.loads(body)["results"][0]
        return f"rejected as {first['error']['code']}" if first.get("error") else first.get("type", "200")


def repeated(text, size):
    return (text * (size // len(text))).encode()


def scan(pages=30):
    page = Image.new("L", (2480, 3508), 255)
    for line in range(50):
        ImageDraw.Draw(page).text((150, 150 + 64 * line), AIR[:100], font_size=42)
    file = io.BytesIO()
    page = page.convert("1")
    page.save(file, "TIFF", compression="group4", save_all=True, append_images=[page] * (pages - 1))
    return file.getvalue()


def lists(client):
    """Five million list items, to seven routes"""
    items = b",".join([b"0"] * 4_999_900)
    shapes = [
        (CLASSIFY, b'{"documents":[%s]}'),
        (CLASSIFY, b'{"text":"Air","metadata":{"a":[%s]}}'),
        (f"{SUGGEST}-batch", b'{"documents":[%s]}'),
        ("/v1/decisions", b'{"add":[%s]}'),
        ("/v1/decisions/batch", b'{"decisions":[%s]}'),
        ("/v1/export", b'{"results":[%s]}'),
        ("/v1/dead-letters/retry", b'{"documents":[%s]}'),
    ]
    return client.at_once([(path, shape % items) for path, shape in shapes])


def forms(client):
    """Forms of five million fields, half a million parts, and 49 MB of escapes"""
    part = b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n\r\n'
    greek = urlencode({"text": "Αποζημίωση των επιβατών για τη ματαίωση πτήσης. " * 200_000}).encode()
    bodies = [
        (b"text=Air" + b"&a" * 5_000_000, FORM),
        (part * 500_000, "multipart/form-data; boundary=b"),
        (greek[: greek.rindex(b"+", 0, 49_000_000)], FORM),
    ]
    return client.at_once([(path, *body) for path in (CLASSIFY, SUGGEST) for body in bodies])


def bodies(client):
    """32 bodies of 49 MB"""
    body = json.dumps({"documents": [{"text": repeated(f"{AIR} ", 16_000_000).decode()}] * 3}).encode()
    return client.at_once([(CLASSIFY, body.ljust(49_000_000))] * 32)


def batches(client):
    """48 batches of 32 texts, or of 100"""
    sizes = [32] * 32 + [100] * 16
    return client.at_once(
        [(CLASSIFY, json.dumps({"documents": [{"text": AIR}] * size}).encode()) for size in sizes]
    )


def scans(client):
    """Four scans of 30 pages, whose clients hang up; then a scan of one page"""
    body = scan()
    connections = [client.begin("POST", CLASSIFY, body, FILE) for _ in range(4)]
    time.sleep(2 * HELD_SECONDS)
    for connection in connections:
        connection.close()
    return [client.ask(CLASSIFY, scan(1), FILE)]


def uploads(client):
    """64 slow uploads; beside them, an editor's listing"""
    with ExitStack() as cleanup:
        for number in range(32):
            for method, path in (("PUT", f"/v1/inbox/{number}"), ("POST", CLASSIFY)):
                cleanup.callback(client.begin(method, path, bytes(100_000), FILE, 49_000_000).close)
        time.sleep(HELD_SECONDS)
        return [client.ask("/v1/results", method="GET")]


def replies(client):
    """40 replies of 45 MB that nobody reads"""
    body = json.dumps({"documents": [{"text": AIR, "document_id": "a" * 45_000_000}]}).encode()
    statuses = []
    with ExitStack() as cleanup:
        for _ in range(40):
            connection = client.begin("POST", f"{SUGGEST}-batch", body)
            cleanup.callback(connection.close)
            statuses.append(connection.sock.recv(12, socket.MSG_WAITALL)[-3:].decode())
    return statuses


def archives(client):
    """100 small archives of 19 MB of text each, with `include_text`"""
    part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n%s\r\n'
    body = part % gzip.compress(repeated(f"{AIR}\n", 19_000_000)) * 100 + b"--b--"
    return [client.ask(f"{CLASSIFY}?include_text=true", body, "multipart/form-data; boundary=b")]


def tables(client):
    """20 MB of Markdown tables"""
    table = "| Flight | km | EUR |\n|---|---|---|\n" + "| cancelled flight | 1500 | 250 |\n" * 50 + "\n"
    return [client.ask(CLASSIFY, b"# Compensation\n\n" + repeated(table, 19_990_000), FILE)]


def old_page(client):
    """A page of 260 unclosed `<p><font>`"""
    return [client.ask(CLASSIFY, b"<html><body>" + f"<p><font size=2>{AIR}".encode() * 260, FILE)]


def workbook(client):
    """A workbook with formats on `XFD1` and `A100000`"""
    book, file = Workbook(), io.BytesIO()
    book.active["A1"] = AIR
    for cell in ("XFD1", "A100000"):
        book.active[cell].number_format = "0.00"
    book.save(file)
    return [client.ask(CLASSIFY, file.getvalue(), FILE)]


def together(client):
    """The lists, bodies, scans, uploads and tables all at once"""
    with ThreadPoolExecutor(5) as pool:
        outcomes = pool.map(lambda load: load(client), [lists, bodies, scans, uploads, tables])
        return [outcome for some in outcomes for outcome in some]


LOADS = [
    lists,
    forms,
    bodies,
    batches,
    scans,
    uploads,
    replies,
    archives,
    tables,
    old_page,
    workbook,
    together,
]


def family_of(server):
    parent = psutil.Process(server.pid)
    return [parent, *parent.children(recursive=True)]


def watch_memory(server, sizes, done):
    while not (sizes and done.wait(0.05)):
        sizes.append(0)
        with suppress(psutil.Error):  # a child has just ended
            family = family_of(server)
            sizes[-1] = sum(each.memory_info().rss for each in family)
            if sizes[-1] > CAP_BYTES:
                server.kill()


def send_lines(client, slowest, done):
    """In a process of its own, or the wait for the threads that send the load would be timed too."""
    while not (slowest.value and done.wait(0.2)):
        started = time.monotonic()
        is_classified = client.ask(CLASSIFY, ONE_LINE) == "classified"
        slowest.value = max(slowest.value, time.monotonic() - started if is_classified else float("inf"))


def measure(load, server, client):
    """Prints a row, and returns whether it met the targets."""
    forking = multiprocessing.get_context("fork")
    sizes, slowest, done, started = [], forking.Value("d"), forking.Event(), time.monotonic()
    lines = forking.Process(target=send_lines, args=(client, slowest, done))
    lines.start()
    with ThreadPoolExecutor(1) as beside:
        beside.submit(watch_memory, server, sizes, done)
        try:
            outcomes = Counter(load(client))
        finally:
            done.set()
    lines.join()
    said = ", ".join(f"{count} × {name}" if count > 1 else name for name, count in sorted(outcomes.items()))
    figures = f"{time.monotonic() - started:.0f} | {max(sizes) / 1e6:,.0f} | {1000 * slowest.value:.0f}"
    print(f"| {load.__doc__} | {said} | {figures} |", flush=True)
    has_failed = any(name == "no answer" or name.startswith("5") for name in outcomes)
    return not has_failed and max(sizes) <= CAP_BYTES and slowest.value < ONE_LINE_SECONDS


def stop_during_scans(server, client):
    body = scan()
    connections = [client.begin("POST", CLASSIFY, body, FILE) for _ in range(4)]
    time.sleep(HELD_SECONDS)
    family, started = family_of(server), time.monotonic()
    server.stop()
    seconds = time.monotonic() - started
    _, running = psutil.wait_procs(family, 1)
    left = [each for each in running if each.status() != psutil.STATUS_ZOMBIE]
    print(f"SIGTERM during four scans: ended in {seconds:.1f} s, with {len(left)} processes left.")
    print("Their clients got", *map(client.outcome, connections))
    return not left


def main():
    loads = {load.__name__: load for load in LOADS}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("loads", nargs="*", default=list(loads), help=", ".join(loads))
    chosen = parser.parse_args().loads
    settings = {"http": {"port": 0, "tokens": TOKENS}, "work": {"drain_seconds": 20}}
    with tempfile.TemporaryDirectory() as folder, System(Path(folder), **settings) as system:
        server = system.start("serve")
        client = Client(urlsplit(printed_address(server)).port)
        client.ask(CLASSIFY, ONE_LINE)  # which loads the model
        print("| Load | Answers | Seconds | Peak MB | Slowest one-line text, ms |\n|---|---|---|---|---|")
        missed = [name for name in chosen if not measure(loads[name], server, client)]
        missed += [] if stop_during_scans(server, client) else ["stopping"]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
