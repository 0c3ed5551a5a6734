"""Other users of the machine can read nothing that lexstream keeps."""

import os
import shutil
from pathlib import Path

import pytest

from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.training.train import scratch_folder
from lexstream.workers.queueing.redis_access import redis_command
from lexstream.workers.services import Services
from lexstream.workers.settings import Settings
from lexstream.workers.storage.store import Put
from tests.support.acts import AIR
from tests.support.environment import program
from tests.support.serving import serving

OLD_FILES = ["results/m/a.json", "text/a.json", "inbox/a.txt", "cache/search.db", "inboxes.json"]


@pytest.fixture(autouse=True)
def generous_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def mode(path):
    return path.stat().st_mode & 0o7777


def readable_by_others(root):
    """The names below `root` that its group or anyone can reach, were `root` itself open."""
    return sorted(path.name for path in root.iterdir() if mode(path) & 0o077)


def use(home, **settings):
    return Services(Settings(home=home, **settings))


def write_old(root, files=OLD_FILES):
    for name in files:
        (root / name).parent.mkdir(0o755, parents=True, exist_ok=True)
        (root / name).write_text("kept")
    root.chmod(0o755)


def write_in_every_way(store, file):
    file.write_text("data")
    store.put("put.json", b"data")
    store.put_if([Put("if.json", b"data", None), Put("results/m/a.json", b"data", None)])
    store.upload("uploaded", file)


def test_a_new_store_is_private_throughout(tmp_path):
    root = tmp_path / "new" / "store"

    write_in_every_way(use(tmp_path / "home", store=str(root)).store, tmp_path / "file")

    assert {mode(path) for path in (root, *root.rglob("*"))} == {0o700, 0o600}


def test_the_private_redis_makes_a_private_home(tmp_path):
    program("redis-server")

    redis_command(tmp_path / "home")

    assert mode(tmp_path / "home") == mode(tmp_path / "home/redis") == 0o700


def test_the_cache_of_models_makes_a_private_home(tmp_path, second_model):
    bundle = Bundle.open(Path(second_model))
    registry = use(tmp_path / "home", store=str(tmp_path / "store")).registry
    registry.add(bundle)

    registry.promote("second", bundle.manifest.version)
    assert mode(tmp_path / "home") == mode(tmp_path / "home/cache") == 0o700

    shutil.rmtree(tmp_path / "home")
    registry.open("second", bundle.manifest.version)
    assert mode(tmp_path / "home") == mode(tmp_path / "home/cache") == 0o700


def test_a_server_in_a_folder_of_the_users_keeps_its_own_files_private(tmp_path):
    tmp_path.chmod(0o755)
    with serving(use(tmp_path)) as client:
        client.follow()
        client.put("v1/inbox/a.txt", content=AIR)

    assert {"cache", ".http-token"} <= {path.name for path in tmp_path.iterdir()}
    assert readable_by_others(tmp_path) == []
    use(tmp_path)
    assert mode(tmp_path) == 0o755


def test_checkpoints_are_private(tmp_path):
    with scratch_folder(tmp_path / "model") as folder:
        assert mode(folder) == 0o700


@pytest.mark.parametrize(("name", "others"), [(".lexstream", ["notes.txt"]), ("laws", [])])
def test_an_open_home_is_closed_at_its_next_use_and_no_document_looks_changed(tmp_path, name, others):
    home = tmp_path / name
    write_old(home, OLD_FILES + others)
    before = (home / "inbox/a.txt").stat().st_ctime_ns

    use(home)

    assert mode(home) == 0o700 and readable_by_others(home) == others
    assert (home / "inbox/a.txt").stat().st_ctime_ns == before


@pytest.mark.parametrize("kind", ["current", "of the user", "volume", "with other things"])
def test_a_folder_of_the_users_keeps_its_mode_and_only_our_part_is_closed(tmp_path, monkeypatch, kind):
    home, others = tmp_path / "folder", ["notes.txt"] if kind == "with other things" else []
    write_old(home, OLD_FILES + others)
    if kind == "current":
        monkeypatch.chdir(home)
    if kind == "of the user":
        monkeypatch.setenv("HOME", str(home))
    if kind == "volume":
        monkeypatch.setattr(Path, "is_mount", lambda path: path == home)

    use(home)

    assert mode(home) == 0o755 and readable_by_others(home) == others


def test_a_store_elsewhere_is_closed_but_no_named_inbox_or_target_of_a_link(tmp_path):
    home, store, linked = tmp_path / "home", tmp_path / "store", tmp_path / "linked"
    write_old(home, ["cache/search.db", "models/mine.txt"])
    write_old(store, ["results/m/a.json", "inbox/a.txt"])
    linked.mkdir(0o755)
    (store / "text").symlink_to(linked)

    use(home, store=str(store), inbox=str(store / "inbox"))

    assert readable_by_others(home) == ["models"]
    assert readable_by_others(store) == ["inbox", "text"]
    assert mode(store) == mode(linked) == 0o755


def test_a_store_that_was_given_to_a_group_stays_shared_with_it_alone(tmp_path):
    root = tmp_path / "store"
    root.mkdir()
    root.chmod(0o2770)

    write_in_every_way(use(tmp_path / "home", store=str(root)).store, tmp_path / "file")
    use(tmp_path / "home", store=str(root))

    assert {mode(path) for path in (root, *root.rglob("*"))} == {0o2770, 0o660}
