"""A few windows with the plain model's answer, kept in the bundle, so that each machine checks its own
tuned path when it loads the model, without loading the plain one.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from pipelines.models.encoder.layout import PROBE, Wiring
from pipelines.models.encoder.runtimes.plain import PlainRuntime
from pipelines.models.encoder.windows import Runtime, Window, from_arrays, to_arrays

TOLERANCE = 0.2  # of the states' norm; 8 bits cost BERT-base about 0.06


def write_probe(tower: Path, wiring: Wiring, windows: Sequence[Window]) -> None:
    states = PlainRuntime(tower, wiring, torch.device("cpu"))(windows)
    save_file(to_arrays(windows) | {"states": np.concatenate(states)}, tower / PROBE)


def check_against_probe(tower: Path, runtime: Runtime) -> None:
    probe = load_file(tower / PROBE)
    states = np.concatenate(runtime(from_arrays(probe)))
    error = np.linalg.norm(states - probe["states"]) / np.linalg.norm(probe["states"])
    if not error <= TOLERANCE:
        raise ValueError(f"its states are {error:.0%} off the plain model's")
