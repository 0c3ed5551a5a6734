"""`classify` on several processes gives what one gives."""

import json
import signal
from pathlib import Path

import psutil
import pytest

from lexstream.workers.serving.local_files import BATCH_FILES
from tests.support.processes import Process, wait_for
from tests.support.toy_encoder import toy_encoder, train_toy

SUBJECTS = ["compensation for air passengers", "the excise duty on tobacco", "fishing quotas for herring"]


@pytest.fixture
def system(new_system):
    system = new_system()
    (system.folder / "laws").mkdir()
    for number in range(3 * BATCH_FILES):
        text = f"Regulation {number} of the Council on {SUBJECTS[number % 3]}\n" * (1 + 99 * (number < 9))
        (system.folder / f"laws/{number:03}.txt").write_text("" if number == 100 else text)
    return system


@pytest.mark.parametrize("is_neural", [False, True])
def test_results_are_the_same_and_in_the_files_order(system, tmp_path, is_neural):
    model = (
        train_toy(toy_encoder(tmp_path / "encoder"), tmp_path / "toy").folder if is_neural else "eu-directory"
    )

    def results(processes):
        done = system.run("classify", "laws", "--json", "--model", model, "--processes", processes, status=1)
        return [json.loads(line) | {"event_id": "", "sequence": 0} for line in done.stdout.splitlines()]

    several = results(3)

    assert several == results(1)
    assert [result["document"]["id"][-7:-4] for result in several] == [
        f"{n:03}" for n in range(3 * BATCH_FILES)
    ]
    assert several[100]["type"] == "rejected"


def test_a_childs_error_reaches_the_user(system, second_model):
    Path(second_model, "members/0/terms.safetensors").write_bytes(b"")
    assert (
        "is corrupt"
        in system.run("classify", "laws", "--model", second_model, "--processes=2", status=2).stderr
    )


@pytest.mark.parametrize("killed", ["parent", "child"])
def test_a_killed_process_leaves_none_behind(system, killed):
    command = [*system.command, "classify", *["laws"] * 500, "--json", "--processes=2"]
    process = Process(command, system.folder / "classify.log", system.env, system.folder)
    system.processes.append(process)
    parent = psutil.Process(process.pid)
    children = wait_for(lambda: len(found := parent.children()) == 2 and found)

    (parent if killed == "parent" else children[0]).send_signal(signal.SIGKILL)

    wait_for(lambda: not process.is_running() and not any(map(is_alive, children)))
    assert ("A process died" in process.output()) == (killed == "child")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
