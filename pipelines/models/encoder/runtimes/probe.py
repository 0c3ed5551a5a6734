"""A few windows with the plain model's answer, so that each machine can check its own tuned path."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from safetensors.numpy import load_file, save_file

from lexstream.pipelines.models.encoder.runtimes.windows import (
    NetworkSpec,
    Runtime,
    Window,
    from_arrays,
    to_arrays,
)

RuntimeT = TypeVar("RuntimeT", bound=Runtime)

PROBE = "probe.safetensors"
# Tolerances, as shares of the states' norm. In MiniLM and BERT-base, shuffling one layer's heads or zeroing
# one of its matrices moves the states by 0.03 to 0.5, bf16 by 0.01, and 8 bits by up to 0.1.
EXACT, HALF_PRECISION, EIGHT_BITS = 0.002, 0.03, 0.2


def write_probe(folder: Path, spec: NetworkSpec, windows: Sequence[Window]) -> None:
    """From the weights as they are stored, so that their rounding counts against no runtime."""
    from lexstream.pipelines.models.encoder.runtimes.plain import (
        PlainRuntime,  # `checked` must not import torch
    )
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
