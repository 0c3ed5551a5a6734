"""An encoder through the stages: which worker does what, and whom a failing GPU counts against."""

import subprocess
import sys

import pytest
import torch
from prometheus_client import REGISTRY

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.models import gpu
from lexstream.pipelines.models.encoder.predictor import EncoderPredictor
from lexstream.pipelines.reading import read_document
from lexstream.schemas.results import Result
from lexstream.workers.stages import infer
from lexstream.workers.stages.blobs import Blobs
from tests.support.bench import Bench
from tests.support.processes import wait_for
from tests.support.toy_encoder import toy_encoder, train_toy

TEXTS = {
    "air.txt": "The member states shall ensure that the pilot applies air transport. " * 30,
    "tax.txt": "The member states shall ensure that the excise tax on tobacco applies.",
}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inference")
    return train_toy(toy_encoder(folder / "encoder"), folder / "bundle")


@pytest.fixture
def bench(new_system, redis, bundle, monkeypatch):
    monkeypatch.setattr(gpu, "state", gpu.State())
    bench = Bench(new_system(redis=redis, routes=[{"models": [str(bundle.folder), "eu-directory"]}]))
    for key, text in TEXTS.items():
        bench.system.put(key, text)
    bench.list()
    return bench


def blobs(bench):
    return [Blobs(bench.services.redis, chunk) for chunk in bench.services.ledger.chunks()]


@pytest.mark.parametrize(("most_bytes", "is_left"), [(infer.STATE_BYTES, True), (100, False)])
def test_results_are_the_same_whichever_worker_decides(bench, bundle, monkeypatch, most_bytes, is_left):
    monkeypatch.setattr(infer, "STATE_BYTES", most_bytes)
    bench.work(until="publish")
    assert [bool(each.inference().unfinished) for each in blobs(bench)] == [is_left]

    results = list(map(Result.model_validate, bench.sync()))

    assert len(results) == 4 and all(result.labels for result in results)
    for key, text in TEXTS.items():
        (ours,) = (r for r in results if r.document.id.endswith(key) and r.model.name == "toy")
        (alone,) = Classifier(bundle).classify([read_document(text.encode())])
        assert (ours.labels, ours.ranking) == (alone.labels, alone.ranking)
    assert bench.services.redis.keys("lexstream:blob:*") == []


@pytest.mark.parametrize("most_bytes", [infer.STATE_BYTES, 100])
def test_a_long_text_has_the_same_subjects_through_the_queue(bench, bundle, monkeypatch, most_bytes):
    monkeypatch.setattr(infer, "STATE_BYTES", most_bytes)
    text = f"{TEXTS['air.txt']}\n" * 20 + f"{TEXTS['tax.txt']}\n" * 600

    results = map(Result.model_validate, bench.put("omnibus.txt", text))

    (ours,) = (r for r in results if r.document.id.endswith("omnibus.txt") and r.model.name == "toy")
    (alone,) = Classifier(bundle).classify([read_document(text.encode())])
    assert (ours.labels, ours.coverage) == (alone.labels, alone.coverage)
    assert any(
        passage.start > len(text) / 2 and passage.text for each in ours.labels for passage in each.evidence
    )


def test_deciding_from_states_imports_no_torch(bundle):
    script = (
        "import sys, pathlib; from lexstream.pipelines.models.bundle import Bundle;"
        "Bundle.open(pathlib.Path(sys.argv[1])).decoder; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, bundle.folder]).returncode == 0


def test_a_card_that_keeps_failing_quarantines_nothing_and_shows(bench, monkeypatch):
    def fail(*_):
        raise torch.AcceleratorError("CUDA error: uncorrectable ECC error encountered")

    with monkeypatch.context() as broken:
        broken.setattr(EncoderPredictor, "states", fail)
        for _ in range(bench.services.settings.work.max_crashes + 1):
            wait_for(bench.queued)
            with pytest.raises(SystemExit):
                bench.work()
    assert REGISTRY.get_sample_value("lexstream_gpu_faults_total") > 2
    assert REGISTRY.get_sample_value("lexstream_gpu_unusable") == 1
    assert bench.system.poll() == []

    gpu.state = gpu.State()
    wait_for(bench.queued)

    assert [result["type"] for result in bench.sync()] == ["classified"] * 4
    assert REGISTRY.get_sample_value("lexstream_gpu_unusable") == 0


def test_an_error_that_is_not_the_cards_ends_no_process_and_names_its_document(bench, monkeypatch, caplog):
    states = EncoderPredictor.states

    def fail_on_the_short_text(predictor, texts):
        if any(text.passages.max() < 100 for text in texts):
            raise IndexError("index 7 is out of bounds")
        return states(predictor, texts)

    monkeypatch.setattr(EncoderPredictor, "states", fail_on_the_short_text)

    results = bench.sync()

    assert "air.txt" in results[0]["document"]["id"]
    blamed = {record.document for record in caplog.records if record.exc_info and hasattr(record, "document")}
    assert blamed == {bench.system.id_of("tax.txt")}
    assert "CUDA" not in caplog.text


def test_an_assertion_on_the_card_replaces_the_process_and_is_no_outage(bench, monkeypatch):
    def fail(*_):
        raise torch.AcceleratorError("CUDA error: device-side assert triggered")

    monkeypatch.setattr(EncoderPredictor, "states", fail)
    with pytest.raises(SystemExit):
        bench.work()
    assert not gpu.state.fault


def test_a_worker_that_requires_a_gpu_and_has_none_says_so_before_any_task(new_system, redis, bundle):
    variables, routes = {"CUDA_VISIBLE_DEVICES": ""}, [{"models": [str(bundle.folder)]}]
    system = new_system(redis=redis, routes=routes, gpu="required", variables=variables)
    worker = system.start("infer", "--concurrency=1")
    wait_for(lambda: "The GPU cannot be used" in worker.output(), what=system.logs)
    assert "The GPU cannot be used" in system.run("doctor", status=1).stdout
