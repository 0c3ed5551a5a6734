"""Chooses the fastest runtime that works on this machine and agrees with the bundle's probe."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

from pipelines.models.encoder.runtimes.bert import BertWeights, UnknownEncoderError
from pipelines.models.encoder.runtimes.plain import PlainRuntime
from pipelines.models.encoder.runtimes.probe import EIGHT_BITS, EXACT, HALF_PRECISION, checked
from pipelines.models.encoder.runtimes.windows import NetworkSpec, Runtime
from pipelines.models.hardware import fast_dtype, on_best_device

log = logging.getLogger(__name__)


def choose_runtime(folder: Path, spec: NetworkSpec) -> Runtime:
    return on_best_device(partial(fastest_runtime, folder, spec))


def fastest_runtime(folder: Path, spec: NetworkSpec, device: torch.device) -> Runtime:
    for name, build in candidates(folder, spec, device):
        try:
            runtime = build()
        except Exception as error:  # a missing compiler or kernel raises whatever its library likes
            log.warning("The %s path cannot be used here: %s", name, error)
        else:
            log.info("Running the encoder on the %s path.", name)
            return runtime
    log.warning("Running the plain transformers model, which is slower.")
    return checked(PlainRuntime(folder, spec, device), folder, HALF_PRECISION)


def candidates(
    folder: Path, spec: NetworkSpec, device: torch.device
) -> Iterator[tuple[str, Callable[[], Runtime]]]:
    """Fastest first."""
    dtype = fast_dtype(device)
    try:
        weights = BertWeights(folder)
    except UnknownEncoderError as error:
        log.warning("The tuned path does not know %s.", error)
    else:
        if device.type == "cpu":
            yield "int8", partial(_quantised, folder, weights, spec)
        elif dtype == torch.bfloat16:  # the cards that have it are those that have flash attention
            yield "compiled CUDA", partial(_packed, folder, weights, spec, device, compiled=True)
            yield "CUDA", partial(_packed, folder, weights, spec, device, compiled=False)
    if device.type == "cuda":
        yield (
            "half-precision",
            lambda: checked(PlainRuntime(folder, spec, device, dtype), folder, HALF_PRECISION),
        )


def _quantised(folder: Path, weights: BertWeights, spec: NetworkSpec) -> Runtime:
    """Rounding to 8 bits would hide a broken layer, so the same graph is first checked without it."""
    from pipelines.models.encoder.runtimes.quantised import QuantisedRuntime

    checked(QuantisedRuntime(weights, spec, rounds=False), folder, EXACT)
    return checked(QuantisedRuntime(weights, spec), folder, EIGHT_BITS)


def _packed(
    folder: Path, weights: BertWeights, spec: NetworkSpec, device: torch.device, compiled: bool
) -> Runtime:
    from pipelines.models.encoder.runtimes.packed import PackedRuntime

    runtime = PackedRuntime(weights, spec, device, torch.bfloat16, compiled=compiled)
    return checked(runtime.warmed_up(), folder, HALF_PRECISION)
