"""What posting costs with 1,000 idle webhooks, and what failing endpoints do to a healthy one."""

import json
import logging
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

from lexstream.workers.runtime.process import repeat
from lexstream.workers.subscriptions.poster import posting
from tests.support.processes import wait_for
from tests.support.servers import RedisServer
from tests.support.system import System
from tests.support.webhooks import hook, receiving

WEBHOOKS, SILENT, SECONDS = 1000, 100, 10
MAX_CORE = 0.05


def send(services, name, count):
    ids = [f"{time.time_ns()}-{number}" for number in range(count)]
    results = [{"event_id": id_, "sequence": 1, "document": {"id": id_}, "text": "x" * 5000} for id_ in ids]
    services.announcer.queues[name].send([json.dumps(result).encode() for result in results])


def seconds_to_deliver(services, server, count=1):
    before, started = len(server.accepted), time.monotonic()
    send(services, "healthy", count)
    wait_for(lambda: len(server.accepted) >= before + count, interval=0.002)
    return time.monotonic() - started


def lone_result_ms(services, server):
    return 1000 * statistics.median(seconds_to_deliver(services, server) for _ in range(30))


def idle_share(redis):
    """Of a core, with Redis's."""

    def used():
        figures = redis.info("cpu")
        return time.process_time() + figures["used_cpu_sys"] + figures["used_cpu_user"]

    before = used()
    time.sleep(SECONDS)
    return (used() - before) / SECONDS


def measure(services, server):
    seconds_to_deliver(services, server)
    time.sleep(2)
    share = idle_share(services.redis)
    print(f"{WEBHOOKS} idle webhooks: {share:.1%} of a core, {threading.active_count()} threads")
    print(f"a lone result: {lone_result_ms(services, server):.0f} ms")
    print(f"one webhook: {1000 / seconds_to_deliver(services, server, 1000):.0f} results a second")

    send(services, "failing", 1000)
    time.sleep(SECONDS)
    posts = sum(path == "/failing" for path, *_ in server.calls)
    print(f"an endpoint that answers 500: {posts} posts in {SECONDS} s")

    for number in range(SILENT):
        send(services, f"silent-{number}", 20)
    time.sleep(3)
    print(f"a lone result beside {SILENT} silent endpoints: {lone_result_ms(services, server):.0f} ms")
    return share


def main():
    logging.disable(logging.WARNING)
    stop = threading.Event()

    def answer(path, _):
        if path == "/silent":
            stop.wait()
        return 204 if path == "/healthy" else 500, {}

    with tempfile.TemporaryDirectory() as scratch, receiving() as server:
        server.answer = answer
        hooks = [hook(f"{server.url}/{name}", name=name) for name in ("healthy", "failing")]
        hooks += [hook(f"{server.url}/silent", name=f"silent-{number}") for number in range(WEBHOOKS - 2)]
        with RedisServer(Path(scratch, "redis")) as redis:
            redis.start()
            services = System(Path(scratch), redis=redis, subscriptions=hooks).services
            with posting(services.subscriptions, services.refused, services.settings) as poster:
                thread = threading.Thread(target=repeat, args=("posting", poster.step, stop), daemon=True)
                thread.start()
                share = measure(services, server)
                stop.set()
                thread.join()
    sys.exit(0 if share < MAX_CORE else "The target was missed.")


if __name__ == "__main__":
    main()
