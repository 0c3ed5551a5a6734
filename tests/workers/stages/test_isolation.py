"""One bad object or record holds up only itself, and is visible."""

import json
import os
import shutil
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.schemas.work import ALL_MODELS
from lexstream.workers.archive.results import result_key
from lexstream.workers.decisions.first_release import correction_key
from lexstream.workers.diagnosis import checks
from lexstream.workers.exporter import collectors
from lexstream.workers.exporter.system import status_report, system_collector
from lexstream.workers.queueing import ledger
from lexstream.workers.runtime.worker import stage_runner
from lexstream.workers.services import Services
from lexstream.workers.serving import loaded_models
from lexstream.workers.stages.runner import sweep
from tests.support.acts import AIR, DOUBTFUL, VAT
from tests.support.bench import Bench, reconciler
from tests.support.events import MotoServer
from tests.support.monitoring import total
from tests.support.processes import wait_for
from tests.support.s3_proxy import S3Error, S3Proxy

DENIED = S3Error(403, "AccessDenied")
SOON = {"retry_refused_seconds": 0.01}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(ledger, "DEFERRAL_MS", [0, 0, 50])
    monkeypatch.setattr(loaded_models, "POINTER_SECONDS", 0)
    monkeypatch.setattr(collectors, "PATIENCE_SECONDS", 60)


@pytest.fixture
def proxy(minio):
    with S3Proxy(minio) as proxy:
        yield proxy


@pytest.fixture
def s3(new_bench, proxy):
    return new_bench(minio=proxy, work=SOON)


def refuse(proxy, method, part, error=DENIED):
    proxy.rule = lambda request: error if request.method == method and part in request.path else None


def permit(proxy):
    proxy.rule = lambda _: None


def outcomes(results):
    return {Path(r["document"]["id"]).name: (r["error"] or {}).get("code", r["type"]) for r in results}


def turn(bench):
    """One sweep, and each chunk that is then due taken through its stages."""
    sweep(bench.services.task_sender)
    while chunks := bench.services.ledger.chunks():
        runner = stage_runner(bench.services)
        runner.task_sender = SimpleNamespace(send=lambda _: None, dispatch=lambda: None)
        runner.run(chunks[0])
    return bench.system.poll(seconds=0.001)


def turns(bench, until):
    results = []
    wait_for(lambda: results.extend(turn(bench)) or until(results), 30)
    return results


def shown(bench, field):
    """How many `status` shows, if the metric and `doctor` agree."""
    metric, check = ("stuck_documents", "documents") if field == "stuck" else (field, "records")
    count = status_report(bench.services)[field]
    assert total(list(system_collector(bench.services).collect()), f"lexstream_{metric}") == count
    assert sum(finding.verdict == "warning" for finding in checks(bench.services)[check][0]()) == count
    return count


def is_stuck(bench):
    return lambda _: bench.services.ledger.redis.hlen("lexstream:stuck")


def put_both(bench):
    bench.system.put("bad.txt", DOUBTFUL)
    bench.system.put("good.txt", DOUBTFUL)
    bench.list()


def key_of_result(bench):
    return result_key(bench.system.id_of("bad.txt"), "eu-directory")


@pytest.mark.parametrize("error", [DENIED, S3Error(400, "KMS.DisabledException")])
def test_a_forbidden_object_is_rejected_once_and_classified_when_it_is_permitted(s3, proxy, error):
    refuse(proxy, "GET", "bad.txt", error)
    put_both(s3)
    assert outcomes(turn(s3)) == {"bad.txt": "unreadable", "good.txt": "classified"}
    report = status_report(s3.services)
    assert (report["unfinished"], report["dead_letters"], shown(s3, "stuck")) == (0, 1, 1)
    assert error.code in report["stuck_causes"][s3.system.id_of("bad.txt")]

    proxy.requests.clear()
    assert turns(s3, lambda _: any("bad.txt" in request.path for request in proxy.requests)) == []
    permit(proxy)
    assert outcomes(turns(s3, len)) == {"bad.txt": "classified"}
    assert (shown(s3, "stuck"), s3.services.dead_letters.count()) == (0, 0)


def test_a_forbidden_object_keeps_its_labels_until_it_is_deleted(s3, proxy):
    put_both(s3)
    turn(s3)
    refuse(proxy, "GET", "bad.txt")
    s3.touch("bad.txt", redo=[ALL_MODELS])
    assert (turn(s3), shown(s3, "stuck")) == ([], 1)
    s3.system.delete("bad.txt")
    s3.list()
    assert (outcomes(turn(s3)), shown(s3, "stuck")) == ({"bad.txt": "withdrawn"}, 0)


def test_an_object_in_glacier_gets_its_labels_once_restored_and_keeps_them(new_system, redis, tmp_path):
    with MotoServer(tmp_path / "moto") as moto:
        bench = Bench(new_system(redis=redis, minio=moto, work=SOON))
        place = {"Bucket": bench.system.bucket, "Key": "inbox/a.txt"}
        moto.client.put_object(**place, Body=AIR.encode(), StorageClass="GLACIER")
        bench.list()
        assert outcomes(turn(bench)) == {"a.txt": "unreadable"}
        moto.client.restore_object(**place, RestoreRequest={"Days": 1})
        assert outcomes(turns(bench, len)) == {"a.txt": "classified"}


def test_an_object_that_was_archived_after_its_result_needs_no_reading(s3, proxy, redis):
    put_both(s3)
    turn(s3)
    refuse(proxy, "GET", "bad.txt", S3Error(403, "InvalidObjectState"))
    redis.client.flushall()
    s3.build()
    s3.list()
    assert turn(s3) == []
    assert s3.system.is_settled()


@pytest.mark.parametrize(
    "error", [DENIED, S3Error(403, "SignatureDoesNotMatch"), S3Error(400, "KMS.DisabledException")]
)
def test_a_store_that_refuses_every_object_rejects_nothing_and_is_visible(s3, proxy, error):
    put_both(s3)
    refuse(proxy, "GET", ".txt", error)
    assert turns(s3, is_stuck(s3)) == []
    assert status_report(s3.services)["unfinished"] == shown(s3, "stuck") == 2
    permit(proxy)
    assert set(outcomes(turns(s3, lambda results: len(results) == 2)).values()) == {"classified"}


@pytest.mark.parametrize(
    "error", [DENIED, S3Error(400, "Unheard"), S3Error(409, "ConditionalRequestConflict")]
)
def test_a_result_that_cannot_be_written_holds_up_only_itself(s3, proxy, error):
    refuse(proxy, "PUT", key_of_result(s3), error)
    put_both(s3)
    assert outcomes(turns(s3, is_stuck(s3))) == {"good.txt": "classified"}
    assert shown(s3, "stuck") == 1
    permit(proxy)
    assert outcomes(turns(s3, len)) == {"bad.txt": "classified"}


def test_a_folder_in_a_results_place_holds_up_only_that_result(new_bench):
    bench = new_bench(work=SOON)
    (obstacle := bench.services.store.root / key_of_result(bench)).mkdir(parents=True)
    put_both(bench)
    assert (outcomes(turn(bench)), shown(bench, "stuck")) == ({"good.txt": "classified"}, 1)
    obstacle.rmdir()
    assert outcomes(turns(bench, len)) == {"bad.txt": "classified"}


@pytest.mark.parametrize("error", [DENIED, S3Error(400, "Unheard"), None], ids=["denied", "failing", "newer"])
def test_an_unreadable_result_blocks_no_scan_and_is_made_up_for(s3, proxy, redis, error):
    put_both(s3)
    turn(s3)
    services, key = s3.services, key_of_result(s3)
    sound = services.store.get(key).data
    if error:
        refuse(proxy, "GET", f"{s3.system.bucket}/{key}", error)
    else:
        services.store.put(key, b'{"schema_version": 2}')
    redis.client.flushall()
    s3.system.delete("bad.txt")
    s3.build()
    s3.catch_up()
    reconciler(services).retry_unreadable()
    assert (outcomes(s3.sync()), shown(s3, "unreadable_records")) == ({"good.txt": "classified"}, 1)

    permit(proxy)
    services.store.put(key, sound)
    reconciler(services).retry_unreadable()
    assert outcomes(s3.sync() + s3.sync()) == {"bad.txt": "withdrawn"}
    assert shown(s3, "unreadable_records") == 0


def test_an_unreadable_result_does_not_stop_the_repair_of_another(s3, proxy):
    s3.put("good.txt", VAT)
    s3.put("bad.txt", AIR)
    store = s3.services.store
    store.put(f"damaged/{key_of_result(s3)}", b"{rot")
    store.delete(result_key(s3.system.id_of("good.txt"), "eu-directory"))
    refuse(proxy, "GET", f"{s3.system.bucket}/{key_of_result(s3)}")
    s3.reconcile()
    assert [(Path(r["document"]["id"]).name, r["cause"]) for r in turn(s3)] == [("good.txt", "changed")]
    store.delete(f"damaged/{key_of_result(s3)}")
    assert (shown(s3, "unreadable_records"), shown(s3, "stuck")) == (1, 1)


def test_damaged_records_are_met_once_and_shown_until_their_copies_are_deleted(bench):
    services = bench.services
    bench.put("a.txt", AIR)
    bench.put("b.txt", " ")
    document = bench.system.id_of("a.txt")
    services.store.put(correction_key(document, "eu-directory"), b"")
    keys = [e.key for e in services.store.scan() if e.key.startswith(("corrections", "dead-"))]
    for key in keys:
        services.store.put(key, b"{rot")

    bench.reconcile()
    assert bench.put("a.txt", AIR) == list(services.dead_letters) == []
    assert [services.store.get(key) for key in keys] == [None] * 2
    assert (shown(bench, "damaged_records"), services.dead_letters.count()) == (2, 0)
    assert "Damaged records" in bench.system.run("status").stdout
    shutil.rmtree(services.store.root / "damaged")
    assert shown(bench, "damaged_records") == 0


def test_pipes_sockets_and_devices_are_no_documents(bench, monkeypatch):
    monkeypatch.chdir(bench.services.inbox.store.root)
    os.mkfifo("pipe")
    Path("device").symlink_to(os.devnull)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    for name in ("pipe", "device", "socket"):
        bench.touch(name)
    assert outcomes(bench.put("a.txt", AIR)) == {"a.txt": "classified"}
    assert bench.system.is_settled()
    paths = map(os.path.abspath, ("pipe", "device", "socket"))
    lines = bench.system.run("classify", "--json", *paths, status=1).stdout.splitlines()
    assert list(outcomes(map(json.loads, lines)).values()) == ["unreadable"] * 3
    assert "nothing writes" in bench.system.run("extract", Path("pipe").absolute(), status=1).stderr


def test_an_unruly_name_is_a_document_and_steers_no_terminal(bench):
    name = "a\nError: b\x1b[2J\u202e\udcd6.txt"
    assert list(outcomes(bench.put(name, " ")).values()) == ["empty"]
    assert '"empty"' in bench.system.run("dead-letters", "show", name).stdout
    table = bench.system.run("dead-letters", "list").stdout
    error = bench.system.run("dead-letters", "show", f"x{name}", status=2).stderr
    for output in (table, error):
        assert "a\ufffdError: b\ufffd[2J\ufffd" in output


def test_a_model_that_cannot_load_is_visible_and_holds_up_no_other(new_bench, second_model, monkeypatch):
    routes = [{"models": ["eu-directory"], "prefix": "good"}, {"models": [second_model], "prefix": "bad"}]
    bench, load = new_bench(routes=routes), Bundle.predictor.func
    with monkeypatch.context() as patch:
        patch.setattr(Bundle, "predictor", property(lambda b: 1 / (b.manifest.name != "second") and load(b)))
        put_both(bench)
        assert outcomes(turns(bench, is_stuck(bench))) == {"good.txt": "classified"}
        assert shown(bench, "stuck") == 1
    assert outcomes(turns(bench, len)) == {"bad.txt": "classified"}


@pytest.fixture
def promoted(bench, tmp_path):
    """Promotes `v2`, pins a document to it, and returns a way to damage a copy of it."""
    folder = shutil.copytree(BUILT_IN / "eu-directory", tmp_path / "v2")
    manifest = json.loads((folder / "manifest.json").read_text()) | {"version": "v2"}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    bench.services.registry.add(Bundle.open(folder))
    bench.services.registry.promote("eu-directory", "v2")
    bench.system.put("a.txt", AIR)
    bench.list()
    bench.work(until="infer")
    return lambda models: (models / "eu-directory/v2/members/0/weights.safetensors").write_bytes(b"rot")


@pytest.mark.parametrize("cache_is_damaged_too", [False, True])
def test_work_pinned_to_a_damaged_bundle_goes_on(bench, promoted, tmp_path, cache_is_damaged_too):
    services = bench.services
    promoted(services.store.root / "models")
    if cache_is_damaged_too:
        promoted(services.registry.cache)
    elsewhere = {"home": tmp_path / "gpu", "store": str(services.store.root)}
    gpu = Services(services.settings.model_copy(update=elsewhere))
    stage_runner(gpu).run(bench.queued()[0])
    assert services.store.get("damaged/models/eu-directory/v2")

    bench.work(until="infer")
    stage_runner(gpu).run(bench.queued()[0])
    (result,) = bench.sync()
    assert (result["model"]["version"] != "v2") == cache_is_damaged_too
    assert shown(bench, "damaged_records") == len(status_report(services)["model_problems"])
    assert shown(bench, "damaged_records") == cache_is_damaged_too


def test_a_damaged_cache_is_fetched_again(bench, promoted):
    promoted(bench.services.registry.cache)
    assert [result["model"]["version"] for result in turns(bench, len)] == ["v2"]
