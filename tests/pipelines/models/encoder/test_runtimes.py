"""Each tuned path against the plain transformers model."""

import os
from functools import partial, partialmethod
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from lexstream.pipelines.models import gpu, hardware
from lexstream.pipelines.models.devices import cpu_threads
from lexstream.pipelines.models.encoder import predictor
from lexstream.pipelines.models.encoder.layout import Layout
from lexstream.pipelines.models.encoder.runtimes import NetworkSpec, by_window, packed, quantised, selection
from lexstream.pipelines.models.encoder.runtimes.packed import Packed, PackedEncoder, PackedRuntime
from lexstream.pipelines.models.encoder.runtimes.plain import PlainRuntime
from lexstream.pipelines.models.encoder.runtimes.quantised import QuantisedRuntime
from lexstream.pipelines.models.encoder.runtimes.selection import choose_runtime
from lexstream.pipelines.models.encoder.runtimes.weights import BertWeights
from lexstream.pipelines.models.hardware import best_device
from tests.support.toy_encoder import random_windows, toy_encoder, train_toy

CPU = torch.device("cpu")
WINDOWS = random_windows([7, 64, 2, 23, 11, 40])
CLS = NetworkSpec(levels=[0, 1, 2], taps=[2, 3, 4], pooling="cls", pooler=False)
MEAN = NetworkSpec(levels=[0, 1, 2], taps=[3, 4, 4], pooling="mean", pooler=False)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
on_the_cpu = pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU would be chosen")


@pytest.fixture(scope="module", autouse=True)
def flash_attention_on_the_cpu():
    """torch has the variable-length kernel for CUDA only. This one follows its documentation."""

    def attend(query, key, value, query_bounds, key_bounds, max_query, max_key, *_options, **_named):
        assert query_bounds.dtype == key_bounds.dtype == torch.int32
        assert query_bounds.diff().max() <= max_query and key_bounds.diff().max() <= max_key
        ranges = zip(pairwise(query_bounds.tolist()), pairwise(key_bounds.tolist()), strict=True)
        query, key, value = (part.transpose(0, 1) for part in (query, key, value))
        parts = [
            F.scaled_dot_product_attention(query[:, a:b], key[:, c:d], value[:, c:d]).transpose(0, 1)
            for (a, b), (c, d) in ranges
        ]
        return torch.cat(parts), torch.zeros(query.shape[:2]), torch.zeros(2, dtype=torch.uint64)

    torch.library.register_kernel("torch_attn::_varlen_attn", "cpu", attend)


@pytest.fixture(scope="module", params=["bert", "xlm-roberta"])
def known(request, tmp_path_factory):
    padding = {"bert": 0, "xlm-roberta": 1}[request.param]
    return toy_encoder(tmp_path_factory.mktemp("known"), request.param, pad_token_id=padding)


def worst_error(runtime, folder, spec):
    """Over all rows of all windows, relative to the row's norm."""
    states, expected = runtime(WINDOWS), PlainRuntime(folder, spec, CPU)(WINDOWS)
    assert states.shape == expected.shape
    return (np.linalg.norm(states - expected, axis=2) / np.linalg.norm(expected, axis=2)).max()


@pytest.mark.parametrize("spec", [CLS, MEAN], ids=["cls", "mean"])
class TestAgreesWithThePlainModel:
    def test_int8(self, known, spec):
        assert worst_error(QuantisedRuntime(BertWeights(known), spec), known, spec) < 0.03

    @pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)], ids=str)
    def test_packed(self, known, spec, dtype, tolerance):
        runtime = PackedRuntime(BertWeights(known), spec, CPU, dtype)
        assert worst_error(runtime, known, spec) < tolerance

    @needs_cuda
    @pytest.mark.parametrize("compiled", [False, True])
    def test_packed_on_cuda(self, known, spec, compiled):
        weights, cuda = BertWeights(known), torch.device("cuda")
        runtime = PackedRuntime(weights, spec, cuda, torch.bfloat16, compiled=compiled)
        assert worst_error(runtime, known, spec) < 0.03


def test_int8_scores_do_not_depend_on_the_rest_of_the_batch(encoder):
    runtime = QuantisedRuntime(BertWeights(encoder), CLS)
    np.testing.assert_array_equal(by_window(runtime(WINDOWS), WINDOWS)[3], runtime(WINDOWS[3:4]))


def test_the_last_packed_layer_is_computed_for_cls_only(encoder):
    runtime, rows = PackedRuntime(BertWeights(encoder), CLS, CPU, torch.float32), []
    for layer in runtime.encoder.layers:
        layer.up.register_forward_hook(lambda _module, _inputs, output: rows.append(len(output)))
    runtime(WINDOWS)
    assert rows == [147, 147, 147, 6]


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError(), RuntimeError("NVML_SUCCESS == r INTERNAL ASSERT FAILED")],
    ids=["card", "mig"],
)
def test_packed_batches_keep_to_the_budget_and_shrink_when_memory_runs_out(encoder, monkeypatch, error):
    monkeypatch.setattr(packed, "BATCH_TOKENS", 100)
    runtime, sizes = PackedRuntime(BertWeights(encoder), CLS, CPU, torch.float32), []

    def small_card(_module, inputs):
        sizes.append(len(inputs[0].tokens))
        if sizes[-1] > 64:
            raise error

    runtime.encoder.register_forward_pre_hook(small_card)

    assert worst_error(runtime, encoder, CLS) < 1e-5
    assert sizes == [96, 7, 64, 36, 40]
    with pytest.raises(type(error)):
        runtime(random_windows([65]))


def test_packed_layers_compile_whole_and_once_for_all_batch_sizes(encoder):
    model, graphs = PackedEncoder(BertWeights(encoder), CLS), []

    def record(graph, _inputs):
        graphs.append(graph)
        return graph

    for layer in model.layers:
        layer.compile(dynamic=True, fullgraph=True, backend=record)
    with torch.inference_mode():
        for windows in (WINDOWS, WINDOWS[:3]):
            model(Packed.of(windows, CPU))
    assert len(graphs) == 2  # the whole layers' and the last one's


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_the_heads_read_the_packed_states_where_they_lie(bundle, monkeypatch, dtype):
    folder, spec = bundle.folder / "tower-0", Layout.read(bundle.folder).towers[0]
    texts = [bundle.preparer.prepare(text, "en") for text in ("air transport pilot", "excise tax tobacco")]
    monkeypatch.setattr(predictor, "load_on_best", lambda on_card, _on_cpu: on_card(CPU))
    logits = []
    for runtime in (PlainRuntime(folder, spec, CPU), PackedRuntime(BertWeights(folder), spec, CPU, dtype)):
        monkeypatch.setattr(type(runtime), "__call__", None)  # which would copy them to the host
        monkeypatch.setattr(predictor, "card_runtime", lambda *_, runtime=runtime: runtime)
        states = predictor.EncoderPredictor(bundle.folder, bundle.manifest.taxonomy).states(texts)
        logits.append(np.hstack(states[::3], dtype=np.float32))
    assert np.linalg.norm(logits[1] - logits[0]) < 0.05 * np.linalg.norm(logits[0])


@on_the_cpu
def test_a_known_encoder_gets_the_tuned_path(bundle):
    assert isinstance(bundle.predictor.runtimes[0], QuantisedRuntime)


@pytest.mark.parametrize("model_type", ["distilbert", "modernbert"])
def test_an_unknown_encoder_falls_back_and_says_so(model_type, tmp_path, caplog):
    encoder = toy_encoder(tmp_path / "encoder", model_type)
    trained = train_toy(encoder, tmp_path / "out", variant="vanilla", layers=1)

    assert isinstance(trained.predictor.runtimes[0], PlainRuntime)
    assert f"does not know encoders of the type {model_type}" in caplog.text


@on_the_cpu
def test_a_tuned_path_that_disagrees_with_the_plain_model_is_not_used(bundle, monkeypatch, caplog):
    folder = bundle.folder
    run = QuantisedRuntime.in_full
    monkeypatch.setattr(QuantisedRuntime, "in_full", lambda *given: 1.5 * run(*given))

    assert isinstance(choose_runtime(folder / "tower-0", Layout.read(folder).towers[0]), PlainRuntime)
    assert "off the plain model's" in caplog.text


def shuffled_heads(layer):
    return layer._replace(
        attention_out=layer.attention_out._replace(weight=np.roll(layer.attention_out.weight, 8, 1))
    )


def zeroed(layer):
    return layer._replace(down=layer.down._replace(weight=0 * layer.down.weight))


@pytest.mark.parametrize("damage", [shuffled_heads, zeroed])
@pytest.mark.parametrize("number", [0, 3])
def test_the_probe_catches_one_broken_layer_on_each_tuned_path(bundle, damage, number):
    folder, spec = bundle.folder / "tower-0", Layout.read(bundle.folder).towers[0]
    weights = BertWeights(folder)
    paths = [
        partial(selection._quantised, folder, weights, spec),
        partial(selection._packed, folder, weights, spec, CPU, compiled=False),
    ]
    assert all(build() for build in paths)
    weights.layers[number] = damage(weights.layers[number])
    for build in paths:
        with pytest.raises(ValueError, match="off the plain model's"):
            build()


def test_after_the_warm_up_no_batch_is_compiled_and_fillers_change_no_state(encoder, monkeypatch):
    graphs, compiled_calls = [], []

    def record(graph, _inputs):
        graphs.append(graph)
        return lambda *given: compiled_calls.append(1) or graph(*given)

    torch.compiler.reset()
    monkeypatch.setattr(packed, "BATCH_TOKENS", 300)
    monkeypatch.setattr(torch.nn.Module, "compile", partialmethod(torch.nn.Module.compile, backend=record))
    runtime = PackedRuntime(BertWeights(encoder), CLS, CPU, torch.float32, compiled=True).warmed_up()
    before = len(graphs)
    compiled_calls.clear()

    for lengths in ([2], [64], [32], [30, 34], [5] * 31):
        runtime(random_windows(lengths))

    assert (len(graphs), len(compiled_calls)) == (before, 5 * len(runtime.encoder.layers))
    assert worst_error(runtime, encoder, CLS) < 1e-5


@pytest.mark.parametrize(
    ("dtype", "compiles", "paths"),
    [
        (torch.bfloat16, True, ["compiled CUDA", "CUDA", "half-precision"]),
        (torch.bfloat16, False, ["CUDA", "half-precision"]),
        (torch.float16, True, ["half-precision"]),
    ],
    ids=["ampere-worker", "ampere", "t4"],
)
def test_every_card_gets_half_precision_and_only_a_worker_compiles(
    encoder, monkeypatch, dtype, compiles, paths
):
    monkeypatch.setattr(hardware, "fast_dtype", lambda _: dtype)
    monkeypatch.setattr(gpu.state, "compiles", compiles)
    assert [name for name, _ in selection.card_candidates(encoder, CLS, torch.device("cuda"))] == paths
    assert worst_error(PlainRuntime(encoder, CLS, best_device(), dtype), encoder, CLS) < 0.03


def test_the_plain_model_never_takes_cudnns_attention(encoder):
    runtime, allowed = PlainRuntime(encoder, CLS, CPU), []
    runtime.encoder.register_forward_pre_hook(
        lambda *_: allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
    )
    runtime(WINDOWS)
    assert allowed == [False]
    assert torch.backends.cuda.cudnn_sdp_enabled()  # a caller's own models keep their choice


def test_the_smaller_weights_of_a_processor_without_vnni_are_close_too(encoder, monkeypatch):
    monkeypatch.setattr(quantised, "largest_weight", lambda: 63)
    assert worst_error(QuantisedRuntime(BertWeights(encoder), CLS), encoder, CLS) < 0.04


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs an x86 processor")
def test_only_a_processor_with_vnni_gets_all_eight_bits():
    features = torch.cpu.get_capabilities()
    has_vnni = features.get("avx512_vnni") or features.get("avx_vnni")
    assert quantised.largest_weight() == (127 if has_vnni else 63)


@pytest.mark.parametrize(("limit", "threads"), [("1", 1), ("2,1", 2), ("64", 4), ("", 4), ("0", 4), ("x", 4)])
def test_the_cpu_path_takes_the_cores_that_omp_num_threads_leaves_it(monkeypatch, limit, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert cpu_threads() == threads
