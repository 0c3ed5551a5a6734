"""`name@version`, and pruning."""

import json
import shutil

import pytest

from lexstream.pipelines.errors import BundleError, LexstreamError
from lexstream.workers.retraining.runs import RetrainingQueue
from lexstream.workers.runtime.process import check_models
from lexstream.workers.serving import loaded_models, pruning
from tests.support.bench import Bench
from tests.support.retraining import MODEL, ROUTES, install
from tests.support.toy_directory import AIR
from tests.support.versions import act, as_version, run, two_versions

ACT = act(AIR)


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    """v1 takes air for rail, and the others do not."""
    folder = tmp_path_factory.mktemp("bundles")
    weak, good = two_versions(folder)
    return {"v1": weak, "v2": good} | {f"v{n}": as_version(good, folder, f"v{n}", n) for n in range(3, 8)}


@pytest.fixture
def new(new_system, bundles, monkeypatch):
    def make(promoted, stored=(), **settings):
        system = new_system(**{"routes": ROUTES} | settings)
        for version in promoted:
            install(system.services, bundles[version])
        for version in stored:
            system.services.registry.add(bundles[version])
        monkeypatch.chdir(system.folder)
        monkeypatch.setattr(loaded_models, "POINTER_SECONDS", 0)
        for variable, value in (system.minio.variables if system.minio else {}).items():
            monkeypatch.setenv(variable, value)
        return system

    return make


def versions(system):
    return system.services.registry.versions()[MODEL]


def test_commands_take_a_version_that_is_not_promoted(new):
    system = new(["v1"], ["v2"])
    (system.folder / "act.txt").write_text(ACT)
    for model, label in [(MODEL, "07.20"), ("laws@v2", "07.40")]:
        result = json.loads(run("classify", "act.txt", "--model", model, "--json").stdout)
        assert result["labels"][0]["id"] == label
    assert json.loads(run("models", "show", "laws@v2", "--json").stdout)["state"] == "stored"
    with pytest.raises(BundleError, match="no version v9 of laws"):
        run("classify", "act.txt", "--model", "laws@v9")
    with pytest.raises(BundleError, match="No model is named 'lwas'"):
        run("classify", "act.txt", "--model", "lwas@v1")
    with pytest.raises(LexstreamError, match="Promote laws@v2 first"):
        run("reclassify", "--model", "laws@v2")


def test_a_promotion_and_a_rollback_take_a_version(new):
    registry = new(["v1", "v2"], ["v3"]).services.registry
    run("models", "promote", MODEL, status=2)
    run("models", "promote", "laws@v3")
    assert registry.promoted(MODEL) == ["v1", "v2", "v3"]
    run("models", "rollback", "laws@v1")
    assert registry.promoted(MODEL) == ["v1"]
    with pytest.raises(BundleError, match="no earlier version v2"):
        run("models", "rollback", "laws@v2")


def test_a_folder_whose_name_has_an_at_sign_is_still_a_folder(new, bundles):
    system = new(["v1"], ["v2"])
    shutil.copytree(bundles["v3"].folder, system.folder / "laws@v2")
    assert system.services.models.current("laws@v2").info.version == "v3"


def test_a_pinned_route_ignores_promotions_and_filters_and_exports_tell_versions_apart(new, redis):
    subscriptions = [{"name": v, "filter": {"models": [f"laws@{v}"]}} for v in ("v1", "v2")]
    system = new(
        ["v1"], ["v2", "v3"], redis=redis, routes=[{"models": ["laws@v2"]}], subscriptions=subscriptions
    )
    assert "a route names laws@v2" in run("models", "promote", "laws@v3").stderr
    bench = Bench(system)
    check_models(bench.services)
    assert [result["model"]["version"] for result in bench.put("act.txt", ACT, "v2")] == ["v2"]
    assert bench.sync("v1") == []
    for version, rows in [("v1", 0), ("v2", 1)]:
        assert (
            f"Wrote {rows} rows" in run("results", "export", "out.csv", "--model", f"laws@{version}").stdout
        )

    system.configure(subscriptions=[{"name": "typo", "filter": {"models": ["laws@v22"]}}])
    with pytest.raises(BundleError, match="no version v22"):
        check_models(system.services)


def test_two_pinned_versions_do_not_push_each_other_out_of_the_cache(new):
    models = new(["v1"], ["v2", "v3"]).services.models
    opened = [models.current(f"laws@{version}") for version in ("v2", "v3")]
    assert all(each.bundle.folder.exists() for each in opened)


@pytest.mark.parametrize("on_bucket", [False, True])
def test_pruning_keeps_what_is_current_pinned_or_recent(new, request, on_bucket):
    minio = request.getfixturevalue("minio") if on_bucket else None
    system = new(["v1", "v2", "v3", "v4"], ["v7", "v5", "v6"], minio=minio, routes=[{"models": ["laws@v1"]}])
    assert "Would remove 3 versions" in run("models", "prune", "--keep", "1", "--dry-run").stdout
    assert "--yes" in run("models", "prune", "--keep", "1", status=2).stderr
    assert len(versions(system)) == 7

    assert "Removed 3 versions" in run("models", "prune", "--keep", "1", "--yes").stdout
    assert versions(system) == ["v1", "v3", "v4", "v7"]
    assert not list(system.services.store.scan("models/laws/v2/"))
    for needed in ("laws@v4", "laws@v1"):
        run("models", "prune", needed, "--yes", status=1)
    run("models", "prune", "laws@v7", "--yes")
    assert versions(system) == ["v1", "v3", "v4"]
    assert [system.services.registry.rollback(MODEL) for _ in range(2)] == ["v3", "v1"]


def test_pruning_spares_a_running_retraining_and_an_upload_but_not_what_was_abandoned(new, monkeypatch):
    system = new(["v1", "v2"])
    store, queue = system.services.store, RetrainingQueue(system.services.store)
    store.put("models/laws/half/weights.safetensors", b"half")
    queue.request(MODEL)
    _, holder = queue.claim()
    assert "nothing to remove" in run("models", "prune", "--keep", "0", "--yes").stdout
    queue.release(holder, finished=True)
    for seconds, left in [(3600, {"half", "v2"}), (-1, {"v2"})]:
        monkeypatch.setattr(pruning, "ABANDONED_SECONDS", seconds)
        run("models", "prune", "--keep", "0", "--yes")
        assert {entry.key.split("/")[2] for entry in store.scan("models/")} == {*left, "current.json"}


def test_a_promotion_that_races_with_a_removal_never_points_to_nothing(new, monkeypatch):
    registry = new(["v1"], ["v2", "v3"]).services.registry
    try_out, delete = registry._try_out, registry.store.delete
    with monkeypatch.context() as patch, pytest.raises(BundleError, match="pruned meanwhile"):
        patch.setattr(registry, "_try_out", lambda *version: (try_out(*version), registry.remove(*version)))
        registry.promote(MODEL, "v2")
    assert registry.promoted(MODEL) == ["v1"]

    monkeypatch.setattr(registry.store, "delete", lambda key: (registry.promote(MODEL, "v3"), delete(key)))
    assert not registry.remove(MODEL, "v3")
    assert registry.open(MODEL, registry.current(MODEL)).manifest.version == "v3"


def test_a_document_under_way_keeps_the_version_that_prepared_it(new, redis, bundles):
    bench = Bench(new(["v1"], redis=redis))
    bench.system.put("act.txt", ACT)
    bench.list()
    bench.work(until="infer")
    install(bench.services, bundles["v2"])
    bench.system.configure()  # as another worker, which has only ever seen v2 as current
    assert [result["model"]["version"] for result in bench.sync()] == ["v1"]


def test_a_document_under_way_with_a_pruned_version_is_prepared_again(new, redis, bundles):
    bench = Bench(new(["v1"], redis=redis))
    bench.system.put("act.txt", ACT)
    bench.list()
    bench.work(until="infer")
    install(bench.services, bundles["v2"])
    run("models", "prune", "--keep", "0", "--yes")
    bench.work()
    bench.touch("act.txt")
    assert [result["model"]["version"] for result in bench.sync()] == ["v2"]
