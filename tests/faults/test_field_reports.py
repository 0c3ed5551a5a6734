"""Failures that other projects met with Celery in production, and the shutdown that must not be one."""

import json
import signal
import time

import pytest

from tests.faults import sabotage
from tests.faults.sabotage import documents_inferred
from tests.support.acts import AIR, VAT, chapter
from tests.support.environment import LEXSTREAM
from tests.support.processes import wait_for
from tests.support.system import ROLES


@pytest.fixture
def running(new_system, redis):
    """Starts the roles with faults wired in."""

    def start(seconds_a_document=0, **settings):
        variables = sabotage.VARIABLES | {"SECONDS_A_DOCUMENT": str(seconds_a_document)}
        system = new_system(redis=redis, command=sabotage.COMMAND, variables=variables, **settings)
        system.roles = system.start_roles(ROLES)
        wait_for(system.services.inbox.store.root.exists, what=system.logs)
        return system

    return start


def test_lost_messages_and_redis_restarts_cost_no_document(running, redis):
    system = running()
    system.put("warm.txt", AIR)
    system.result()

    # celery/celery#4354: a message that is popped for a paused worker is nowhere once that is killed.
    wait_for(
        lambda: (
            sum(client["cmd"] == "brpop" and "b" in client["flags"] for client in redis.client.client_list())
            == 2
        )
    )
    system.roles["prepare"].signal_group(signal.SIGSTOP)
    system.put("a.txt", VAT)
    wait_for(system.services.ledger.chunks)
    system.roles["prepare"].kill()
    system.roles["prepare"].start()
    assert chapter(system.result()) == "09"
    system.settle()  # or the restart may rightly repeat that result

    # celery/celery#10205: after Redis is reset, a worker stays up but takes no work.
    for _ in range(3):
        redis.kill()
        redis.start()
        time.sleep(1.5)
    redis.client.lpush("lexstream-prepare", "not JSON", "[]")
    system.put("b.txt", AIR)
    assert chapter(system.result()) == "07"
    assert all(role.is_running() for role in system.roles.values())


@pytest.mark.long
def test_poison_is_quarantined_and_can_be_retried(running):
    """OasisLMF/OasisPlatform#975 and freelabz/secator#1296: each attempt is a new task, and the cap holds."""
    system = running(work={"lease_seconds": 2})
    poisons = {system.put(f"{word}.txt", AIR + word) for word in ("POISON-CHILD", "POISON-WORKER")}
    harmless = {system.put(f"{number}.txt", AIR) for number in range(5)}

    def revive_and_poll():
        if not system.roles["prepare"].is_running():
            system.roles["prepare"].start()
        system.poll()
        return len({result["event_id"] for result in system.received}) == 7

    wait_for(revive_and_poll, 180, system.logs)
    assert {r["document"]["id"] for r in system.received if r["type"] == "classified"} == harmless
    system.settle()
    letters = [json.loads(line) for line in system.run("dead-letters", "list", "--json").stdout.splitlines()]
    assert {letter["document"]["id"]: letter["error"]["code"] for letter in letters} == dict.fromkeys(
        poisons, "quarantined"
    )
    assert "3 times" in system.run("dead-letters", "show", "POISON-CHILD.txt").stdout

    system.roles["prepare"].kill()
    system.command = [LEXSTREAM]  # the release that fixes the crash
    system.start("prepare")
    assert "2 documents" in system.run("dead-letters", "retry", "--code", "quarantined").stdout
    assert {r["document"]["id"] for r in system.results(2) if r["type"] == "classified"} == poisons
    system.settle()
    assert "POISON" not in system.run("dead-letters", "list").stdout


@pytest.mark.long
def test_a_task_that_outlasts_heartbeats_and_leases_runs_once(running, rabbit_server):
    """celery/celery#3430."""
    system = running(3.3 * rabbit_server.HEARTBEAT_SECONDS, broker_url=rabbit_server.url)
    system.put("a.txt", AIR)
    assert chapter(system.result()) == "07"
    system.settle()
    assert documents_inferred(system) == 1


@pytest.mark.long
def test_a_backlog_of_ten_leases_repeats_no_inference(running):
    system = running(0.1, work={"lease_seconds": 2, "chunk_documents": 5})
    for number in range(200):
        system.put(f"{number}.txt", f"{AIR}\n{number}")
    system.results(200)
    system.settle()
    assert documents_inferred(system) < 202


@pytest.mark.parametrize(("drain_seconds", "inferences"), [(60, 1), (0, 2)], ids=["finishes", "hands back"])
def test_sigterm_counts_against_no_document(running, drain_seconds, inferences):
    system = running(3, work={"lease_seconds": 600, "drain_seconds": drain_seconds, "max_crashes": 1})
    system.put("a.txt", AIR)
    wait_for(lambda: documents_inferred(system), what=system.logs)
    assert system.roles["prepare"].stop() == 0  # it decides, from the network's states
    system.roles["prepare"].start()
    assert system.result()["type"] == "classified"
    assert documents_inferred(system) == inferences
