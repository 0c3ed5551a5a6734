import re

import pytest

from lexstream.workers.diagnosis import checks, diagnose
from lexstream.workers.queueing.requirements import BROKER_USES, LEDGER_USES
from tests.support.act_versions import AMENDING
from tests.support.environment import ROOT
from tests.support.processes import free_port, wait_for
from tests.support.servers import RedisServer

(DOCUMENTED,) = re.findall(r"ACL SETUSER lexstream (.*)", (ROOT / "docs/setup.md").read_text())


@pytest.fixture
def failures(monkeypatch):
    """Of doctor's checks of the servers."""
    wanted = ("redis", "broker", "subscriptions")
    monkeypatch.setattr(
        "lexstream.workers.diagnosis.checks", lambda own: {name: checks(own)[name] for name in wanted}
    )
    return lambda system: {
        check: finding.message for check, finding in diagnose(system.services) if finding.verdict == "failed"
    }


def url_of_user(redis, *changes):
    redis.client.execute_command("ACL", "SETUSER", "lexstream", "reset", *DOCUMENTED.split(), *changes)
    return redis.url.replace("//", "//lexstream:PASSWORD@")


def test_cluster_mode_is_refused_by_doctor_and_at_the_start(new_system, redis, tmp_path, failures):
    options = ("--cluster-enabled", "yes", "--cluster-port", free_port())
    with RedisServer(tmp_path / "cluster", *options) as cluster:
        cluster.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        subscriptions = [{"name": "a", "transport": "kombu", "url": cluster.url}]
        system = new_system(redis=cluster, broker_url=cluster.url, subscriptions=subscriptions)
        assert ["cluster mode" in message for message in failures(system).values()] == [True] * 3
        assert "redis_url is in cluster mode" in system.run("producer", status=2).stderr
        system.configure(redis_url=redis.url)
        assert "broker_url is in cluster mode" in system.run("up", status=2).stderr


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        (["-evalsha"], "evalsha"),
        (["-script"], "SCRIPT"),
        (["-hincrby"], "HINCRBY on lexstream:*"),
        (["-zrangebylex"], "ZRANGEBYLEX on lexstream:*"),
        (["-@stream"], "XADD"),
        (["-brpop"], "BRPOP on lexstream-*"),
        (["resetkeys", "~lexstream*"], "on _kombu.*"),
        (["resetkeys", "~lexstream:*"], "on lexstream.*"),
    ],
)
def test_doctor_names_what_an_acl_forbids(new_system, redis, failures, changes, named):
    system = new_system(redis_url=url_of_user(redis))
    assert failures(system) == {}
    url_of_user(redis, *changes)
    assert named in failures(system)["redis"]


def test_a_brokers_user_is_checked_for_the_brokers_commands_alone(new_system, redis, failures):
    system = new_system(redis=redis, broker_url=url_of_user(redis, "-@stream", "-info"))
    assert failures(system) == {}
    url_of_user(redis, "-lpush")
    assert failures(system) == {"broker": "The user may not run LPUSH on lexstream-*."}


def test_doctor_knows_every_command_of_the_scripts():
    known = {words[0] for use in LEDGER_USES for words in use.examples()}
    files = [path for kind in ("*.lua", "*.py") for path in (ROOT / "workers").rglob(kind)]
    scripts = "".join(path.read_text() for path in files)
    assert {"HSET"} <= set(re.findall(r"call\('([A-Z]+)'", scripts)) <= known


def test_the_rights_that_doctor_checks_are_enough_to_run(new_system, redis):
    uses = LEDGER_USES + BROKER_USES
    commands = {f"+{words[0]}" for use in uses for words in use.examples()}
    keys = [f"~{use.pattern}" for use in uses if use.pattern]
    system = new_system(redis_url=url_of_user(redis, "-@all", *commands, "resetkeys", *keys))
    system.start_roles()

    def next_result():
        refused = {entry["object"] for entry in redis.client.acl_log()}
        assert {name for name in refused if not name.startswith("client")} == set()  # redis-py's courtesies
        return system.poll()

    system.put("a.txt", AMENDING)  # the amended act is looked up too
    assert wait_for(next_result, what=system.logs)[0]["type"] == "classified"
    system.delete("a.txt")
    assert wait_for(next_result, what=system.logs)[0]["type"] == "withdrawn"
