"""The queue on a distant bucket: python -m benchmarks.s3_latency [--corpus NAME] [--documents N]

`lexstream up` works on a local MinIO through a relay, which counts the requests of all roles, and then holds
each back by 25 ms. The clock runs from submitting the documents to the last result. Past the corpus's end
they come again, as copies of known acts, which cost more. Exits with 1 if a target is missed.
"""

import argparse
import asyncio
import os
import re
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.system import Running, new_system, texts
from tests.support.environment import OFFLINE_AWS
from tests.support.processes import free_port, wait_for
from tests.support.servers import MinioServer

LATENCY_SECONDS, MOST_LOSS, MOST_REQUESTS = 0.025, 0.2, 3.3
WARM_UP = 400
REQUEST = re.compile(rb"([A-Z]{3,6}) /[^/ ?]+/?([a-z]*)")  # the method, and the folder in the bucket
STORED_TEXT = "PUT versions"  # a new act's record, which holds its text


class Relay:
    """Delays all that clients send, as a long line does, so an extra round trip within a request counts."""

    def __init__(self, minio):
        self.seconds, self.requests, self.upstream = 0, Counter(), urlsplit(minio.url)
        port, loop = free_port(), asyncio.new_event_loop()
        self.server = loop.run_until_complete(asyncio.start_server(self._connect, "127.0.0.1", port))
        self.url = f"http://127.0.0.1:{port}"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _connect(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection(self.upstream.hostname, self.upstream.port)
        loop = asyncio.get_running_loop()

        def send(data):
            request = REQUEST.match(data)
            if request:
                self.requests[b" ".join(request.groups()).decode()] += 1
            loop.call_later(self.seconds, to_server.write, data)

        await asyncio.gather(
            _pump(from_client, send, to_server), _pump(from_server, to_client.write, to_client)
        )


async def _pump(reader, send, writer):
    with suppress(OSError):
        while data := await reader.read(1 << 20):
            send(data)
    writer.close()


def rate(measured, name, documents):
    """Documents a second. They are uploaded past the relay."""
    system, keys = measured.system, [f"{name}/{number}.txt" for number in range(len(documents))]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(system.put, keys, documents))
    started = time.monotonic()
    system.services.ledger.request_listing()
    return len(documents) / measured.waits(len(documents), started)[-1]


def wait_until_quiet(relay):
    """The search index reads the results only once the workers are done."""

    def is_quiet():
        before = relay.requests.total()
        time.sleep(2)
        return relay.requests.total() - before < 20

    wait_for(is_quiet)


def measure(folder, corpus, count):
    """The rates without and with the latency, and the requests for the documents of both."""
    documents = texts(corpus, WARM_UP + 2 * count)
    with MinioServer(folder / "minio") as minio, new_system(folder / "system", minio=minio) as system:
        relay, rates = Relay(minio), []
        system.env["AWS_ENDPOINT_URL"] = relay.url
        system.configure(listing={"poll_seconds": 3600})  # or work would start during the upload
        measured = Running(system)
        rate(measured, "warm-up", documents[:WARM_UP])
        wait_until_quiet(relay)
        relay.requests.clear()
        for number, seconds in enumerate((0, LATENCY_SECONDS)):
            relay.seconds = seconds
            rates.append(rate(measured, f"load-{number}", documents[WARM_UP + number :: 2]))
            wait_until_quiet(relay)
        return rates, relay.requests.copy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="eu_acts")
    parser.add_argument("--documents", type=int, default=800, help="how many at each latency")
    options = parser.parse_args()
    os.environ.update(OFFLINE_AWS)
    with tempfile.TemporaryDirectory(prefix="lexstream-latency-") as scratch:
        (near, far), requests = measure(Path(scratch), options.corpus, options.documents)
    each = {kind: count / (2 * options.documents) for kind, count in requests.most_common()}
    besides_text = sum(each.values()) - each[STORED_TEXT]
    print(f"{near:.0f} documents a second, and {far:.0f} with the latency: {far / near - 1:+.0%}")
    print("Requests a document:", ", ".join(f"{kind} {count:.2f}" for kind, count in each.items()))
    print(f"That is {besides_text:.2f} besides the stored text")
    sys.exit(0 if far >= (1 - MOST_LOSS) * near and besides_text <= MOST_REQUESTS else "A target was missed.")


if __name__ == "__main__":
    main()
