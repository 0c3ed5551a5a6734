"""A worker goes on taking work, or makes way for one that does."""

import sys

from tests.support.processes import wait_for

# Redis goes down between handing over the first message and its acknowledgement.
LOSES_AN_ACKNOWLEDGEMENT = """
import contextlib, redis
from celery import signals
from lexstream.workers.cli import main

@signals.task_received.connect
def stop_redis(**_):
    signals.task_received.disconnect(stop_redis)
    with contextlib.suppress(redis.ConnectionError):
        redis.from_url({url!r}).shutdown()

main()
"""
TAKES_NO_WORK = """
from celery import signals
from lexstream.workers.cli import main
from lexstream.workers.runtime import worker

worker.CHECK_SECONDS = 0.1

@signals.worker_ready.connect
def stop_consuming(sender, **_):
    sender.cancel_task_queue("lexstream-ocr")

main()
"""


def send_message(system):
    system.services.task_sender.send_task("lexstream.chunk", "lexstream-ocr", [])


def test_a_worker_takes_work_after_redis_failed_at_an_acknowledgement(new_system, redis):
    script = LOSES_AN_ACKNOWLEDGEMENT.format(url=redis.url)
    system = new_system(redis=redis, command=[sys.executable, "-c", script])
    worker = system.start("ocr")

    def have_been_taken(messages):
        return worker.output().count("Discarded a message") >= messages

    send_message(system)
    wait_for(lambda: have_been_taken(1), what=worker.output)
    redis.kill()
    redis.start()
    send_message(system)

    wait_for(lambda: have_been_taken(2), what=worker.output)


def test_a_worker_that_takes_no_work_ends_so_that_it_is_restarted(new_system, redis):
    system = new_system(redis=redis, command=[sys.executable, "-c", TAKES_NO_WORK])
    worker = system.start("ocr")

    wait_for(lambda: send_message(system) or not worker.is_running(), what=worker.output, interval=0.3)

    assert "takes no work" in worker.output()
