"""The heads, which run on the encoder's device, and the evidence that can be had from what they give."""

from functools import partial

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from lexstream.pipelines.errors import GpuError
from lexstream.pipelines.models import gpu, hardware
from lexstream.pipelines.models.encoder import heads, predictor
from lexstream.pipelines.models.encoder.decoding import HeadOutput
from lexstream.pipelines.models.encoder.heads import NUMPY, HeadBackend, Heads, Rows
from lexstream.pipelines.models.encoder.layout import HEADS
from lexstream.pipelines.models.encoder.runtimes import by_window, shares
from lexstream.pipelines.models.hardware import CPU, CUDA
from tests.support.toy_encoder import random_windows

WINDOWS = random_windows([7, 30, 2, 23, 11, 9])
TEXTS = [WINDOWS[:1], WINDOWS[1:4], WINDOWS[4:]]
LONG_TEXT = "The member states shall ensure that the pilot applies air transport. " * 30


@pytest.mark.parametrize(
    ("backend", "tolerance"),
    [
        pytest.param(NUMPY, 1e-5, id="numpy"),
        pytest.param(HeadBackend(torch, CPU, torch.float16), 2e-3, id="torch"),
        pytest.param(
            HeadBackend(torch, CUDA, torch.float16),
            2e-3,
            id="cuda",
            marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
        ),
    ],
)
def test_each_text_gets_the_logits_of_its_own_windows(bundle, monkeypatch, backend, tolerance):
    monkeypatch.setattr(heads, "CANDIDATES", 2)
    monkeypatch.setattr(heads, "ROWS_AT_ONCE", 5)
    folder, states = bundle.folder / "tower-0", bundle.predictor.runtimes[0](WINDOWS)
    arrays = load_file(folder / HEADS)
    weight, bias = arrays["heads.2.weight"], arrays["heads.2.bias"]

    outputs = Heads(folder, backend)(states, Rows.of(TEXTS, backend))

    subjects = HeadOutput(*map(backend.to_host, outputs[-3:]))
    features = iter(by_window((states - arrays["centre"])[:, 2], WINDOWS))
    by_row = []
    for windows, logits, candidates in zip(TEXTS, subjects.logits, subjects.candidates, strict=True):
        own = [next(features) for _ in windows]
        pooled = np.array([rows[0] for rows in own])
        mean, length = shares(windows) @ pooled, shares(windows) @ np.linalg.norm(pooled, axis=1)
        expected = weight @ (mean * length / np.linalg.norm(mean)) + bias
        np.testing.assert_allclose(logits, expected, atol=tolerance * np.abs(expected).max())
        assert candidates.tolist() == np.argsort(-expected)[:2].tolist()
        by_row.append(np.concatenate(own) @ weight[candidates].T)
    expected = np.concatenate(by_row)
    np.testing.assert_allclose(subjects.by_row, expected, atol=tolerance * np.abs(expected).max())


def test_fewer_candidates_change_no_score_and_no_candidates_evidence(bundle, monkeypatch):
    texts = [bundle.preparer.prepare(text, "en") for text in ("excise tax on tobacco", LONG_TEXT)]
    _, of_all = bundle.predictor.predict(texts)
    monkeypatch.setattr(heads, "CANDIDATES", 1)

    (of_one,) = bundle.predictor.predict(texts[1:])

    np.testing.assert_allclose(of_one.scores, of_all.scores, atol=0.1)
    nodes = range(len(bundle.manifest.taxonomy.nodes))
    supported = [node for node in nodes if of_one.support(node).any()]
    assert len(supported) == len(bundle.manifest.taxonomy.levels)
    assert all(of_all.support(node).any() for node in nodes)
    for node in supported:
        np.testing.assert_allclose(of_one.support(node), of_all.support(node), rtol=0.05, atol=1e-3)


@pytest.mark.parametrize("policy", ["auto", "required"])
def test_a_card_without_room_for_the_heads_is_a_fault_of_the_gpu(bundle, monkeypatch, policy):
    def heads_on(folder, backend):
        if backend.device == CUDA:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB")
        return Heads(folder, backend)

    runtime = bundle.predictor.runtimes[0]
    load = partial(predictor.EncoderPredictor, bundle.folder, bundle.manifest.taxonomy)
    monkeypatch.setattr(gpu, "state", gpu.State(policy))
    monkeypatch.setattr(gpu, "may_be_used", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(hardware, "_tried", lambda device: device)
    monkeypatch.setattr(predictor, "card_runtime", lambda *_: runtime)
    monkeypatch.setattr(predictor, "Heads", heads_on)

    if policy == "auto":
        assert load().backend is NUMPY
    else:
        with pytest.raises(GpuError):
            load()
    assert "out of memory" in gpu.state.fault
