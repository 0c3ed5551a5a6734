"""Chooses the fastest runtime that works on this machine and agrees with the bundle's probe.

Each runtime is imported when it is tried, so that the CPU's tuned path needs no torch.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from safetensors.numpy import load_file, save_file

from lexstream.pipelines.models import gpu
from lexstream.pipelines.models.devices import load_on_best
from lexstream.pipelines.models.encoder.runtimes import (
    DeviceRuntime,
    EarlyExits,
    NetworkSpec,
    Runtime,
    Window,
    from_arrays,
    to_arrays,
)
from lexstream.pipelines.models.encoder.runtimes.weights import BertWeights, UnknownEncoderError

if TYPE_CHECKING:
    import torch

RuntimeT = TypeVar("RuntimeT", bound=Runtime)

PROBE = "probe.safetensors"
# Tolerances, as shares of the states' norm. In MiniLM and BERT-base, shuffling one layer's heads or zeroing
# one of its matrices moves the states by 0.03 to 0.5, bf16 by 0.01, and 8 bits by up to 0.1.
EXACT, HALF_PRECISION, EIGHT_BITS = 0.002, 0.03, 0.2
log = logging.getLogger(__name__)


def write_probe(folder: Path, spec: NetworkSpec, windows: Sequence[Window]) -> None:
    """From the weights as they are stored, so that their rounding counts against no runtime."""
    from lexstream.pipelines.models.encoder.runtimes.plain import PlainRuntime
    from lexstream.pipelines.models.hardware import CPU

    states = PlainRuntime(folder, spec, CPU)(windows)
    save_file(to_arrays(windows) | {"states": states}, folder / PROBE)


def checked(runtime: RuntimeT, folder: Path, tolerance: float) -> RuntimeT:
    """Each tapped layer by itself, or the others would hide a fault in the last."""
    probe = load_file(folder / PROBE)
    states, expected = runtime(from_arrays(probe)), probe["states"]
    error = np.max(np.linalg.norm(states - expected, axis=(0, 2)) / np.linalg.norm(expected, axis=(0, 2)))
    if not error <= tolerance:
        raise ValueError(f"its states are {error:.1%} off the plain model's")
    return runtime


def choose_runtime(folder: Path, spec: NetworkSpec) -> Runtime:
    on_card: Callable[[torch.device], Runtime] = partial(card_runtime, folder, spec)
    return load_on_best(on_card, partial(cpu_runtime, folder, spec))


def cpu_runtime(folder: Path, spec: NetworkSpec, exits: EarlyExits | None = None) -> Runtime:
    weights = _known_weights(folder)
    candidates = [("int8", partial(_quantised, folder, weights, spec, exits))] if weights else []
    return _first_working(candidates) or _plain(folder, spec)


def card_runtime(folder: Path, spec: NetworkSpec, device: "torch.device") -> DeviceRuntime:
    return _first_working(card_candidates(folder, spec, device)) or _plain(folder, spec, device)


def card_candidates(
    folder: Path, spec: NetworkSpec, device: "torch.device"
) -> Iterator[tuple[str, Callable[[], DeviceRuntime]]]:
    """Fastest first."""
    import torch

    from lexstream.pipelines.models.hardware import fast_dtype

    dtype, weights = fast_dtype(device), _known_weights(folder)
    if weights and dtype == torch.bfloat16:  # the cards that have it are those that have flash attention
        if gpu.state.compiles:
            yield "compiled CUDA", partial(_packed, folder, weights, spec, device, compiled=True)
        yield "CUDA", partial(_packed, folder, weights, spec, device, compiled=False)
    yield "half-precision", partial(_plain, folder, spec, device, dtype)


def _known_weights(folder: Path) -> BertWeights | None:
    try:
        return BertWeights(folder)
    except UnknownEncoderError as error:
        log.warning("The tuned path does not know %s.", error)
        return None


def _first_working(candidates: Iterable[tuple[str, Callable[[], RuntimeT]]]) -> RuntimeT | None:
    for name, build in candidates:
        try:
            runtime = build()
        except Exception as error:  # a missing compiler or kernel raises whatever its library likes
            log.warning("The %s path cannot be used here: %s", name, error)
        else:
            log.info("Running the encoder on the %s path.", name)
            return runtime
    log.warning("Running the plain transformers model, which is slower.")
    return None


def _quantised(
    folder: Path, weights: BertWeights, spec: NetworkSpec, exits: EarlyExits | None = None
) -> Runtime:
    """Rounding to 8 bits would hide a broken layer, so the same graph is first checked without it."""
    from lexstream.pipelines.models.encoder.runtimes.quantised import QuantisedRuntime

    checked(QuantisedRuntime(weights, spec, rounds=False), folder, EXACT)
    runtime = QuantisedRuntime(weights, spec, exits=exits)
    checked(runtime.in_full, folder, EIGHT_BITS)
    return runtime


def _packed(
    folder: Path, weights: BertWeights, spec: NetworkSpec, device: "torch.device", compiled: bool
) -> DeviceRuntime:
    import torch

    from lexstream.pipelines.models.encoder.runtimes.packed import PackedRuntime

    runtime = PackedRuntime(weights, spec, device, torch.bfloat16, compiled=compiled)
    return checked(runtime.warmed_up(), folder, HALF_PRECISION)


def _plain(
    folder: Path, spec: NetworkSpec, device: "torch.device | None" = None, dtype: "torch.dtype | None" = None
) -> DeviceRuntime:
    """By default on the CPU and in full precision."""
    import torch

    from lexstream.pipelines.models.encoder.runtimes.plain import PlainRuntime
    from lexstream.pipelines.models.hardware import CPU

    return checked(PlainRuntime(folder, spec, device or CPU, dtype or torch.float32), folder, HALF_PRECISION)
