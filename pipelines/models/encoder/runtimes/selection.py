"""Chooses the fastest runtime that works on this machine.

A bundle keeps a probe, a few windows with the plain model's answer, so that each machine checks its own
tuned path when it loads the model, without loading the plain one.
"""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from pipelines.models.encoder.runtimes.bert import BertWeights, UnknownEncoderError
from pipelines.models.encoder.runtimes.plain import PlainRuntime
from pipelines.models.encoder.runtimes.windows import NetworkSpec, Runtime, Window, from_arrays, to_arrays
from pipelines.models.hardware import best_device

log = logging.getLogger(__name__)


def choose_runtime(folder: Path, spec: NetworkSpec) -> Runtime:
    """The fastest one that works on this machine and agrees with the plain model."""
    device = best_device()
    try:
        candidates = _tuned(BertWeights(folder), spec, device)
    except UnknownEncoderError as error:
        log.warning("The tuned path does not know %s.", error)
        candidates = {}
    for name, build in candidates.items():
        try:
            runtime = build()
            check_against_probe(folder, runtime)
        except Exception as error:  # a missing compiler or kernel raises whatever its library likes
            log.warning("The %s path cannot be used here: %s", name, error)
        else:
            log.info("Running the encoder on the %s path.", name)
            return runtime
    log.warning("Running the plain transformers model, which is slower.")
    return PlainRuntime(folder, spec, device)


def _tuned(weights: BertWeights, spec: NetworkSpec, device: torch.device) -> dict[str, Callable[[], Runtime]]:
    if device.type == "cuda":
        from pipelines.models.encoder.runtimes.packed import PackedRuntime

        packed = partial(PackedRuntime, weights, spec, device, torch.bfloat16)
        return {"compiled CUDA": partial(packed, compiled=True), "CUDA": packed}
    from pipelines.models.encoder.runtimes.quantised import QuantisedRuntime

    return {"int8": partial(QuantisedRuntime, weights, spec)}


PROBE = "probe.safetensors"
TOLERANCE = 0.2  # of the states' norm; 8 bits cost BERT-base about 0.06


def write_probe(folder: Path, spec: NetworkSpec, windows: Sequence[Window]) -> None:
    states = PlainRuntime(folder, spec, torch.device("cpu"))(windows)
    save_file(to_arrays(windows) | {"states": np.concatenate(states)}, folder / PROBE)


def check_against_probe(folder: Path, runtime: Runtime) -> None:
    probe = load_file(folder / PROBE)
    states = np.concatenate(runtime(from_arrays(probe)))
    error = np.linalg.norm(states - probe["states"]) / np.linalg.norm(probe["states"])
    if not error <= TOLERANCE:
        raise ValueError(f"its states are {error:.0%} off the plain model's")
