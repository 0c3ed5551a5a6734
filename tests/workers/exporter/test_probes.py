import signal
import sys

import pytest

from tests.support.monitoring import get
from tests.support.processes import wait_for

# A real worker with short deadlines, whose consumer breaks on SIGUSR2.
BREAKABLE = """
import signal, time
from celery import signals
from lexstream.workers.cli import main
from lexstream.workers.runtime import worker

worker.HEARTBEAT_SECONDS, worker.CHECK_SECONDS = 0.15, 0.2
worker.MISSED_CHECKS_TO_END = 1000

@signals.worker_ready.connect
def prepare_to_break(sender, **_):
    signal.signal(signal.SIGUSR2, lambda *_: sender.call_soon({fault}))

main()
"""

# A real worker, each of whose children loads its models only once there is a file named for its place.
SLOW_TO_LOAD = """
import pathlib, time
from billiard.process import current_process
from celery import signals
from lexstream.workers.cli import main

@signals.worker_process_init.connect
def wait(**_):
    while not pathlib.Path(f"load-{current_process().index}").exists():
        time.sleep(0.05)

main()
"""

# A real worker whose models cannot be loaded until there is a file named `mended`.
FAILS_TO_LOAD = """
import pathlib
from lexstream.pipelines.models.bundle import Bundle
from lexstream.workers.cli import main

Bundle.predictor = property(lambda _: pathlib.Path("mended").read_text())
main()
"""


def await_probes(worker, live, ready):
    def statuses():
        return get(worker, "/healthz").status_code, get(worker, "/readyz").status_code

    wait_for(lambda: statuses() == (live, ready), what=lambda: (statuses(), worker.output()), interval=0.2)


@pytest.mark.parametrize(
    ("fault", "stuck"),
    [("time.sleep, 600", "consumer"), ("sender.cancel_task_queue, 'lexstream-ocr'", "consumption")],
    ids=["its loop blocks", "it stops taking work"],
)
def test_a_stuck_consumer_fails_both_probes(fault, stuck, new_system, redis):
    system = new_system(redis=redis, command=[sys.executable, "-c", BREAKABLE.format(fault=fault)])
    worker = system.start("ocr")
    wait_for(lambda: get(worker, "/readyz").json() == {"consumer": "ok", "consumption": "ok"}, interval=0.2)

    worker.popen.send_signal(signal.SIGUSR2)

    def is_noticed():
        system.services.task_sender.send_task("lexstream.chunk", "lexstream-ocr", [])
        return get(worker, "/healthz").json()[stuck] == "stuck"

    wait_for(is_noticed, what=worker.output, interval=0.3)
    await_probes(worker, live=503, ready=503)


def test_an_inference_worker_is_ready_only_once_every_child_has_loaded_its_models(new_system, redis):
    system = new_system(redis=redis, command=[sys.executable, "-c", SLOW_TO_LOAD])
    (system.folder / "load-0").touch()
    worker = system.start("infer", "--concurrency", "2")
    wait_for(lambda: 'model="greek-topics"' in get(worker, "/metrics").text, what=worker.output, interval=0.2)
    only_loading = {"consumer": "ok", "consumption": "ok", "models": "loading"}
    wait_for(lambda: get(worker, "/readyz").json() == only_loading, what=worker.output, interval=0.2)
    await_probes(worker, live=200, ready=503)

    (system.folder / "load-1").touch()

    await_probes(worker, live=200, ready=200)


def test_an_inference_worker_is_not_ready_while_a_model_fails_to_load(new_system, redis):
    system = new_system(redis=redis, command=[sys.executable, "-c", FAILS_TO_LOAD])
    worker = system.start("infer", "--concurrency", "1")
    wait_for(lambda: "cannot be loaded" in worker.output(), what=worker.output, interval=0.2)
    only_loading = {"consumer": "ok", "consumption": "ok", "models": "loading"}
    wait_for(lambda: get(worker, "/readyz").json() == only_loading, what=worker.output, interval=0.2)

    (system.folder / "mended").touch()

    await_probes(worker, live=200, ready=200)


def test_an_outage_makes_roles_unready_but_has_none_restarted(new_system, redis):
    roles = new_system(redis=redis).start_roles(["beat", "ocr"])
    for role in roles.values():
        await_probes(role, live=200, ready=200)
    assert get(roles["beat"], "/backlog").json() == {"prepare": 0, "ocr": 0, "infer": 0}

    redis.kill()
    for role in roles.values():
        await_probes(role, live=200, ready=503)
    assert get(roles["beat"], "/backlog").status_code == 503
    assert "lexstream_model_info" in get(roles["beat"], "/metrics").text

    redis.start()
    for role in roles.values():
        await_probes(role, live=200, ready=200)
