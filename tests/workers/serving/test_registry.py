"""The registry, and the models through which workers see it, on a folder and on a bucket."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from lexstream.pipelines.errors import BundleError
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle, checksums
from lexstream.workers.serving import loaded_models as loaded_models_module
from lexstream.workers.serving import registry as registry_module
from lexstream.workers.serving.loaded_models import LoadedModels
from lexstream.workers.serving.registry import Registry, SupersededError
from tests.support.toy_directory import train_toy


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return train_toy(tmp_path_factory.mktemp("toy") / "bundle")


@pytest.fixture
def bundle(toy, tmp_path):
    def make(version, name="laws", weights=None, **fields):
        folder = shutil.copytree(toy.folder, tmp_path / "bundles" / version, dirs_exist_ok=True)
        if weights:
            (folder / "weights.safetensors").write_bytes(weights)
        manifest = toy.manifest.model_dump(mode="json") | {"checksums": checksums(folder)}
        manifest |= {"name": name, "version": version} | fields
        (folder / "manifest.json").write_text(json.dumps(manifest))
        return Bundle.open(folder)

    return make


@pytest.fixture(params=["folder", "bucket"])
def registry(request, new_system, monkeypatch):
    monkeypatch.setattr(loaded_models_module, "POINTER_SECONDS", 0)
    minio = request.getfixturevalue("minio") if request.param == "bucket" else None
    return new_system(minio=minio).services.registry


@pytest.fixture
def worker(registry, tmp_path):
    """The models of a process on another machine."""
    return LoadedModels(Registry(registry.store, tmp_path / "other-cache"), capacity=2)


def promote(registry, *bundles):
    for each in bundles:
        registry.add(each)
        registry.promote(each.manifest.name, each.manifest.version)


def serving(worker, name="laws"):
    return worker.current(name).info.version


def edit_manifest(registry, version, **fields):
    key = f"models/laws/{version}/manifest.json"
    registry.store.put(key, json.dumps(json.loads(registry.store.get(key).data) | fields).encode())


DAMAGE = {
    "is missing or altered": lambda r: r.store.put("models/laws/v2/weights.safetensors", b"rot"),
    "weights.safetensors is missing": lambda r: r.store.delete("models/laws/v2/weights.safetensors"),
    "manifest is invalid": lambda r: r.store.put("models/laws/v2/manifest.json", b"{"),
    "newer format": lambda r: edit_manifest(r, "v2", format_version=99),
    "from_the_future|newer format": lambda r: edit_manifest(r, "v2", recipe={"from_the_future": 1}),
    "is really other": lambda r: edit_manifest(r, "v2", name="other"),
}


def test_a_version_never_changes_but_can_be_mended(registry, bundle):
    registry.add(bundle("v1"))
    with pytest.raises(BundleError, match="Versions never change"):
        registry.add(bundle("v1", weights=b"other"))
    assert registry.open("laws", "v1").predictor

    registry.store.put("models/laws/v1/weights.safetensors", b"rot")
    with pytest.raises(BundleError, match="corrupt"):
        registry.promote("laws", "v1")  # though this machine's cache is sound
    promote(registry, bundle("v1"))
    assert registry.versions()["laws"] == [registry.current("laws")] == ["v1"]


def test_workers_follow_promotions_and_rollbacks_and_can_finish_pinned_work(registry, worker, bundle):
    for version in ("v1", "v2", "v3"):
        promote(registry, bundle(version))
        assert serving(worker) == version
    assert worker.exact("laws", "v1").info.version == "v1"
    assert [registry.rollback("laws"), serving(worker), registry.rollback("laws")] == ["v2", "v2", "v1"]
    with pytest.raises(BundleError, match="no earlier version"):
        registry.rollback("laws")
    assert serving(worker) == "v1"


@pytest.mark.parametrize("message", DAMAGE)
def test_a_bad_bundle_is_not_promoted_and_never_displaces_the_one_serving(registry, worker, bundle, message):
    promote(registry, bundle("v1"))
    assert serving(worker) == "v1"
    promote(registry, bundle("v2"))
    DAMAGE[message](registry)
    assert serving(worker) == "v1"
    assert serving(LoadedModels(worker.registry, capacity=2)) == "v1"

    registry.rollback("laws")
    with pytest.raises(BundleError, match=message):
        registry.promote("laws", "v2")
    promote(registry, bundle("v3"))
    assert serving(worker) == "v3"


def test_a_bundle_whose_checksums_hold_but_which_cannot_run_is_not_promoted(registry, bundle):
    with pytest.raises(BundleError, match="does not work"):
        promote(registry, bundle("v1", weights=b"not safetensors"))
    assert registry.promoted("laws") == []


@pytest.mark.parametrize("pointer", [b"{", b'{"format_version": 2, "promoted": ["v9"]}'])
def test_an_unreadable_pointer_leaves_a_running_worker_serving(registry, worker, bundle, pointer):
    promote(registry, bundle("v1"))
    serving(worker)
    registry.store.put("models/laws/current.json", pointer)
    assert serving(worker) == "v1"


def test_a_damaged_pointer_is_never_guessed_and_a_promotion_mends_it(registry, bundle):
    promote(registry, bundle("v1"))
    registry.store.put("models/laws/current.json", b"{")
    with pytest.raises(BundleError, match="damaged"):
        registry.current("laws")
    registry.promote("laws", "v1")
    assert registry.current("laws") == "v1"


def test_of_racing_promotions_that_replace_one_version_only_one_wins(registry, bundle):
    promote(registry, bundle("v1"))
    rivals = ["a", "b", "c", "d"]
    for version in rivals:
        registry.add(bundle(version))
    with ThreadPoolExecutor(len(rivals)) as pool:
        tries = [pool.submit(registry.promote, "laws", version, replacing="v1") for version in rivals]
    (winner,) = [version for version, done in zip(rivals, tries, strict=True) if not done.exception()]
    assert registry.promoted("laws") == ["v1", winner]
    assert {type(done.exception()) for done in tries} == {SupersededError, type(None)}


def test_a_rollback_whose_reply_is_lost_goes_back_only_once(registry, bundle, monkeypatch):
    promote(registry, *map(bundle, ("v1", "v2", "v3")))
    put_if = registry.store.put_if
    monkeypatch.setattr(registry.store, "put_if", lambda puts: put_if(puts) and put_if(puts))
    assert registry.rollback("laws") == registry.current("laws") == "v2"


def test_a_rollback_reaches_the_starter_even_after_an_upgrade(registry, worker, bundle, monkeypatch):
    starter = Bundle.open(BUILT_IN / "eu-directory").manifest
    assert serving(worker, "eu-directory") == starter.version
    promote(registry, bundle("ours", name="eu-directory"))
    assert serving(worker, "eu-directory") == "ours"
    upgraded = {"eu-directory": starter.model_copy(update={"version": "next-release"})}
    monkeypatch.setattr(registry_module, "_built_in", upgraded.get)
    assert registry.rollback("eu-directory") == starter.version
    assert registry.open("eu-directory", starter.version).manifest == starter


def test_the_cache_stays_small_and_a_pruned_version_is_fetched_again(registry, worker, bundle):
    promote(registry, bundle("v1"))
    serving(worker)
    for version in ("v2", "v3", "v4", "v5"):
        promote(registry, bundle(version))
        worker.registry.open("laws", version)
    assert sorted(path.name for path in worker.registry.cache.glob("laws/v*")) == ["v3", "v4", "v5"]
    registry.promote("laws", "v1")
    assert worker.current("laws").bundle.predictor


@pytest.mark.parametrize("name", ["../results", "a/b", "", "_agenda"])
def test_a_name_cannot_lead_out_of_the_registry(registry, name):
    with pytest.raises(BundleError, match="not a model's name"):
        registry.promote(name, "v1")
