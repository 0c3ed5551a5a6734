"""Ways to run a trained encoder: a tuned one for each device, and the plain transformers model."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from pipelines.models.encoder.hardware import best_device
from pipelines.models.encoder.layout import Wiring
from pipelines.models.encoder.runtimes.bert import BertWeights, UnknownEncoderError
from pipelines.models.encoder.runtimes.plain import PlainRuntime
from pipelines.models.encoder.runtimes.probe import check_against_probe
from pipelines.models.encoder.windows import Runtime

log = logging.getLogger(__name__)


def choose_runtime(tower: Path, wiring: Wiring) -> Runtime:
    """The fastest one that works on this machine and agrees with the plain model."""
    device = best_device()
    try:
        candidates = _tuned(BertWeights.read(tower), wiring, device)
    except UnknownEncoderError as error:
        log.warning("The tuned path does not know %s.", error)
        candidates = {}
    for name, build in candidates.items():
        try:
            runtime = build()
            check_against_probe(tower, runtime)
        except Exception as error:  # a missing compiler or kernel raises whatever its library likes
            log.warning("The %s path cannot be used here: %s", name, error)
        else:
            log.info("Running the encoder on the %s path.", name)
            return runtime
    log.warning("Running the plain transformers model, which is slower.")
    return PlainRuntime(tower, wiring, device)


def _tuned(weights: BertWeights, wiring: Wiring, device: torch.device) -> dict[str, Callable[[], Runtime]]:
    if device.type == "cuda":
        from pipelines.models.encoder.runtimes.packed import PackedRuntime

        packed = partial(PackedRuntime, weights, wiring, device, torch.bfloat16)
        return {"compiled CUDA": partial(packed, compiled=True), "CUDA": packed}
    from pipelines.models.encoder.runtimes.quantised import QuantisedRuntime

    return {"int8": partial(QuantisedRuntime, weights, wiring)}
