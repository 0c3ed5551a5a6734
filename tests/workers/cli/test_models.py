"""`lexstream models` and `retrain`, with no server."""

import json
import signal

import pytest
from typer.testing import CliRunner

from lexstream.workers.cli.app import app
from lexstream.workers.retraining.runs import QueueState, RetrainingQueue
from tests.support.environment import LEXSTREAM
from tests.support.processes import Process, wait_for
from tests.support.retraining import MODEL, ROUTES, put_rows, shuffled_rows, train_weak
from tests.support.toy_directory import AIR, VAT, toy_rows, train_toy
from tests.support.trainings import frozen_training, has_ended


@pytest.fixture
def system(new_system, monkeypatch):
    system = new_system(retraining=[{"model": MODEL, "nice": 0}])
    monkeypatch.chdir(system.folder)
    return system


def models(*arguments):
    return CliRunner().invoke(app, ["models", *map(str, arguments)], catch_exceptions=False).stdout


def states():
    listed = map(json.loads, models("list", "--json").splitlines())
    return {each["version"]: each["state"] for each in listed if each["name"] == MODEL}


def test_a_first_version_serves_at_once_and_later_ones_wait_for_promotion(system, tmp_path):
    first, second = train_weak(tmp_path / "1"), train_toy(tmp_path / "2", name=MODEL)
    one, two = first.manifest.version, second.manifest.version
    assert "now current" in models("add", first.folder)
    assert f"models promote {MODEL} {two}" in models("add", second.folder)
    assert states() == {one: "current", two: "stored"}
    for promotion in (["promote", MODEL, two], ["add", second.folder, "--promote"]):
        models(*promotion)
        assert states() == {one: "previous", two: "current"}
        assert one in models("rollback", MODEL)

    shown = json.loads(models("show", MODEL, two, "--json"))
    assert (shown["state"], shown["labels"], shown["trained_on"]) == ("stored", [3, 4], 80)
    assert ["07.40", "07", "Transport", ">", "07.40", "Air"] in map(
        str.split, models("show", MODEL, "--labels").splitlines()
    )


def test_retrain_needs_no_server_and_its_verdict_stays_visible(system, tmp_path):
    models("add", train_toy(tmp_path / "good", name=MODEL).folder)
    put_rows(system.services, shuffled_rows())
    run = json.loads(system.run("retrain", MODEL, "--json", status=1).stdout)
    assert run["outcome"] == "refused"
    for shown in (models("show", MODEL), models("show", MODEL, run["gate"]["candidate"]["version"])):
        assert run["reasons"][0] in shown
        assert run["report"] in shown
    assert not (system.services.settings.home / "cache" / "retraining" / MODEL).exists()
    assert "No model is named 'lwas'" in system.run("retrain", "lwas", status=2).stderr


def test_ctrl_c_withdraws_a_run(system, tmp_path):
    models("add", train_weak(tmp_path / "weak").folder)
    put_rows(system.services, toy_rows())
    queue = RetrainingQueue(system.services.store)
    command = Process([LEXSTREAM, "retrain", MODEL], tmp_path / "log", system.env, system.folder)
    system.processes.append(command)
    training = frozen_training(system, command)
    assert command.stop(signal.SIGINT) != 0
    wait_for(lambda: has_ended(training))
    assert queue.read() == QueueState()


def test_a_forced_promotion_warns_if_a_subscribed_label_is_lost(system, tmp_path):
    system.configure(routes=ROUTES, subscriptions=[{"name": "fish", "filter": {"labels": ["04"]}}])
    for folder, rows, warned in [("all", toy_rows(), False), ("two", toy_rows([AIR, VAT]), True)]:
        bundle = train_toy(tmp_path / folder, rows, name=MODEL)
        done = CliRunner().invoke(app, ["models", "add", str(bundle.folder), "--promote", "--force"])
        assert (done.exit_code, "'04'" in done.stderr) == (0, warned)
