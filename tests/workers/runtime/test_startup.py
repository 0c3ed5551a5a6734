import shutil

import pytest

from tests.support.acts import AIR
from tests.support.processes import wait_for


def test_a_missing_store_is_made_at_the_first_start_and_is_an_outage_later(new_system, redis, tmp_path):
    store = tmp_path / "volume" / "store"
    system = new_system(redis=redis, store=str(store), inbox=str(tmp_path / "inbox"))
    system.start_roles()
    system.put("a.txt", AIR)
    assert system.result()["type"] == "classified"
    for process in system.processes:
        process.kill()

    shutil.rmtree(store)
    system.put("b.txt", AIR)
    prepare = system.start_roles(("producer", "prepare"))["prepare"]
    wait_for(lambda: f"Will try again: The folder {store}/results" in prepare.output(), what=system.logs)
    assert not store.exists()


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"LEXSTREAM_STORE": "s3://laws", "AWS_ENDPOINT_URL": "127.0.0.1:9000"}, "Invalid endpoint"),
        ({"LEXSTREAM_STORE": "s3://laws", "AWS_PROFILE": "typo"}, "typo"),
        ({"LEXSTREAM_HOME": "lexstream.toml/home"}, "Not a directory"),
    ],
)
def test_a_mistaken_variable_is_named_without_a_traceback(new_system, variables, cause):
    error = new_system(variables=variables).run("up", status=2).stderr
    assert error.startswith("Error: ") and cause in error
