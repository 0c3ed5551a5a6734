"""The long fault run. Exits with 1, and keeps the run's logs, if the checker finds anything.

    python -m benchmarks.faults [--first-seed N] [--seeds N] [--documents N]

Each seed sends documents through MinIO or a folder, with RabbitMQ or Redis as the broker. It overwrites,
deletes and corrects some in flight. Meanwhile it kills roles and servers, fills, wipes and rewinds Redis,
damages and restores the store, moves the inbox and promotes a model. It also adds, edits and removes
subscriptions. A checker that shares no code with lexstream
then compares the inbox with each subscriber's view.

It needs the servers from `scripts/install-test-services`.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from tests.faults.run import FaultRun
from tests.support.environment import OFFLINE_AWS
from tests.support.fallible_redis import FallibleRedis
from tests.support.servers import MinioServer, RabbitServer

SLOWEST_RATE = 50  # documents a second; a backlog that drains more slowly counts as lost


def play(folder, seed, documents, rabbit):
    started, in_bucket = time.monotonic(), seed % 4 < 2
    bucket = MinioServer(folder / "minio") if in_bucket else nullcontext()
    with bucket as minio, FallibleRedis(folder / "redis") as redis:
        run = FaultRun(folder / f"seed-{seed}", seed, redis, minio, rabbit, documents)
        problems = run.play(patience=max(600, documents / SLOWEST_RATE))
    results = run.received["online"]
    print(
        f"seed {seed}, in a {'bucket' if in_bucket else 'folder'}: {documents} documents, "
        f"{len({result.event_id for result in results})} results, {len(results)} deliveries, "
        f"{sum(map(len, run.decided.values()))} decisions, {len(run.removed)} removed labels, "
        f"{len(run.clients.changes)} changes of subscriptions, "
        f"{run.restarts} restarts, {time.monotonic() - started:.0f} s, {len(problems)} problems",
        *problems[:20],
        sep="\n  ",
        flush=True,
    )
    return not problems


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--documents", type=int, default=500)
    options = parser.parse_args()
    os.environ.update(OFFLINE_AWS)
    scratch, passed = Path(tempfile.mkdtemp(prefix="lexstream-faults-")), True
    with RabbitServer(scratch / "rabbit") as rabbit:
        for seed in range(options.first_seed, options.first_seed + options.seeds):
            passed &= play(scratch / str(seed), seed, options.documents, rabbit)
    if not passed:
        sys.exit(f"The logs are in {scratch}")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
