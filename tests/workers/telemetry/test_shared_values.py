import sys

import psutil

from tests.support.bench import Bench
from tests.support.monitoring import scrape, total
from tests.support.processes import wait_for

CHILDREN = 25
# Celery may take five seconds to replace a child.
HASTY = """
from celery.concurrency.asynpool import AsynPool
from lexstream.workers.cli import main
AsynPool.timers = property(lambda pool: {pool.maintain_pool: 0.05})
main()
"""


def test_replaced_children_and_killed_workers_leave_no_metric_files(new_system, redis, tmp_path):
    """As in https://github.com/alphagov/notifications-api/pull/3434, they would fill the disk."""
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    system = new_system(
        redis=redis, variables={"TMPDIR": str(temporary)}, command=[sys.executable, "-c", HASTY]
    )
    bench, worker = Bench(system), system.start("prepare", "--concurrency", 1)

    def finish(count):
        bench.touch(f"{count}.txt")
        wait_for(lambda: total(scrape(worker), "lexstream_stage_documents_total") == count, what=system.logs)

    def files():
        return {path: path.stat().st_size for path in temporary.glob("*/*.db")}

    neighbour = system.start("beat")
    scrape(neighbour)
    finish(1)
    at_first = files()
    for count in range(2, CHILDREN + 1):
        replace_child(psutil.Process(worker.pid))
        finish(count)
    assert files() == at_first != {}

    worker.kill()
    successor = system.start("beat")
    scrape(successor)
    assert len(at_first.keys() & files().keys()) == 1  # the neighbour's
    assert len(list(temporary.glob("*lexstream-metrics-*"))) == 2

    wait_for(lambda: total(scrape(successor), "lexstream_loop_healthy"))
    assert (neighbour.stop(), successor.stop()) == (0, 0)
    assert list(temporary.glob("*lexstream-metrics-*")) == []


def replace_child(parent):
    (child,) = parent.children()
    child.kill()
    wait_for(lambda: parent.children() not in ([], [child]))
