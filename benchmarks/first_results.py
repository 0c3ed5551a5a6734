"""The workers' processor time for a first result, beside an earlier commit's. Exits with 1 past +10%."""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from benchmarks.system import texts
from tests.release.versions import released, today
from tests.support.bench import Bench
from tests.support.environment import SERVICES, SHARED
from tests.support.servers import MinioServer, RedisServer
from tests.support.system import System

BASELINE, MOST_COST, WARM_UP = "9b8e921", 0.1, 50


def measure(store, corpus, count):
    """Runs the stages in this process. For each document: milliseconds, and requests by kind."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lexstream-first-")))
        redis = stack.enter_context(RedisServer(folder / "redis"))
        minio = stack.enter_context(MinioServer(folder / "minio")) if store == "MinIO" else None
        bench, requests = Bench(System(folder / "system", redis=redis, minio=minio)), Counter()
        bench.system.configure(work={"lease_seconds": 600})
        documents = list(enumerate(texts(corpus, WARM_UP + count)))
        for place in {bench.services.store, bench.services.inbox.store} if minio else ():
            place.client.meta.events.register(
                "before-call.s3", lambda model, **_: requests.update([model.name])
            )
        for some in (documents[:WARM_UP], documents[WARM_UP:]):
            for number, text in some:
                bench.system.put(f"{number}.txt", text)
            bench.list()
            requests.clear()
            started = time.process_time()
            bench.work()
            seconds = time.process_time() - started
        return {"ms": 1000 * seconds / count, "requests": requests.total() / count}


def measured_by(version, *arguments):
    variables = {"SERVICES_PREFIX": str(SERVICES)}
    return json.loads(version.python(__file__, "--measure", *arguments, variables=variables))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="eu_acts")
    parser.add_argument("--documents", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(options.measure, options.corpus, options.documents)))
        return
    costs, arguments = [], ["--corpus", options.corpus, "--documents", options.documents]
    with tempfile.TemporaryDirectory(prefix="lexstream-baseline-") as scratch:
        Path(scratch, "shared").symlink_to(SHARED)  # where the baseline looks for it
        sides = [released(Path(scratch, BASELINE), BASELINE, "lexstream"), today()]
        for store in ("folder", "MinIO"):
            rounds = [[measured_by(side, store, *arguments) for side in sides] for _ in range(options.rounds)]
            before, after = (min(runs, key=lambda run: run["ms"]) for runs in zip(*rounds, strict=True))
            costs.append(after["ms"] / before["ms"] - 1)
            print(f"{store}: {after['ms']:.2f} ms each, {before['ms']:.2f} at {BASELINE}: {costs[-1]:+.1%}")
        print(f"Requests a document: {after['requests']:.2f}, and {before['requests']:.2f} at {BASELINE}")
    sys.exit(0 if max(costs) <= MOST_COST else "A target was missed.")


if __name__ == "__main__":
    main()
