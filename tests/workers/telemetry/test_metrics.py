"""What the stages count."""

import sys
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.classification.engine import InferenceJob
from lexstream.pipelines.models.bundle import Bundle
from lexstream.schemas.documents import Document
from lexstream.workers.telemetry import gpu, model_metrics
from tests.support.acts import AIR, FISH, TURKISH, VAT
from tests.support.bench import Bench
from tests.support.monitoring import total

SOUP = "Chop the onions and fry them in butter. Add the carrots and the stock, and simmer for half an hour."


@pytest.fixture
def increase():
    before = list(REGISTRY.collect())
    return lambda name, **labels: (
        (total(REGISTRY.collect(), name, **labels) or 0) - (total(before, name, **labels) or 0)
    )


def test_inference_and_drift_count_only_what_a_model_scored(new_system, redis, increase):
    bench = Bench(new_system(redis=redis))
    for key, content in {"air.txt": AIR, "vat.txt": VAT, "soup.txt": SOUP, "morina.txt": TURKISH}.items():
        bench.system.put(key, content)

    scored = [result for result in bench.sync() if result["type"] == "classified"]

    model = {"model": "eu-directory"}
    assert increase("lexstream_latency_seconds_count", lane="live") == 4
    assert increase("lexstream_inferred_documents_total", **model) == len(scored) == 3
    assert increase("lexstream_batch_documents_sum", **model) == 3
    assert increase("lexstream_needs_review_total", **model) == 1
    assert increase("lexstream_top_labels_total", label="09 TAXATION", **model) == 1
    best_scores = sum(result["ranking"][0][0]["score"] for result in scored)
    assert increase("lexstream_confidence_sum", **model) == pytest.approx(best_scores)


def test_a_wide_taxonomy_gives_a_bounded_number_of_series(new_system, redis, increase, monkeypatch):
    monkeypatch.setattr(model_metrics, "MAX_LABELS", 5)
    bench = Bench(new_system(redis=redis))

    for key, content in {"fish.html": FISH, "air.txt": AIR, "vat.txt": VAT}.items():
        bench.put(key, content)

    assert increase("lexstream_top_labels_total", label="04 FISHERIES") == 1
    assert increase("lexstream_top_labels_total", label="other") == 2


@pytest.mark.parametrize("family", ["bilstm_bundle", "encoder_bundle"])
def test_tokens_are_counted_in_every_family(family, request, increase):
    classifier = Classifier(Bundle.open(request.getfixturevalue(family)))
    language, words = classifier.bundle.manifest.languages[0], len(AIR.split())
    job = InferenceJob("any", "1", classifier.prepare(Document(text=AIR, language=language, format="text")))

    model_metrics.observe_inference(SimpleNamespace(exact=lambda *_: classifier), [job])

    assert words / 3 < increase("lexstream_inferred_tokens_total") < words * 8


def test_gpu_figures_come_only_from_a_torch_that_already_uses_a_card(monkeypatch):
    """Against a stand-in, since the tests have no card."""

    def figures():
        gpu.sample_gpu()
        names = ("memory_bytes", "capacity_bytes", "utilisation_ratio")
        return [total(REGISTRY.collect(), f"lexstream_gpu_{name}") for name in names]

    cuda = SimpleNamespace()
    monkeypatch.setitem(sys.modules, "torch.cuda", cuda)
    assert figures() == [None, None, None]
    cuda.is_initialized = lambda: False
    assert figures() == [None, None, None]

    cuda.is_initialized = lambda: True
    cuda.get_device_properties = lambda _: SimpleNamespace(name="Card", total_memory=80)
    cuda.memory_reserved = lambda _: 20
    assert figures() == [20, 80, None]
    cuda.utilization = lambda _: 75
    assert figures() == [20, 80, 0.75]
