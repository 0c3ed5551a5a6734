"""Loads a network on the GPU or on the CPU. It imports torch only where there may be a GPU."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from lexstream.pipelines.cores import cores
from lexstream.pipelines.models import gpu

if TYPE_CHECKING:
    import onnxruntime
    import torch

T = TypeVar("T")


def load_on_best(on_card: Callable[["torch.device"], T], on_cpu: Callable[[], T]) -> T:
    """If the card fails in `on_card`, the policy says whether that is an outage or the CPU stands in."""
    if not gpu.may_be_used():
        return on_cpu()
    from lexstream.pipelines.models.hardware import on_best_device

    return on_best_device(on_card, on_cpu)


def cpu_threads() -> int:
    """The cores that this process may use, limited by OMP_NUM_THREADS as it is now."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # it may list nested levels
    if limit.isdecimal() and int(limit) > 0:
        return min(cores(), int(limit))
    return cores()


def open_session(model: bytes) -> "onnxruntime.InferenceSession":
    """Opens a graph on the CPU. It starts no thread, so it survives a fork."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # The optimiser would fuse each sum and norm into an operator that is slower than the two.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
