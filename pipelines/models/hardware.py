"""Detects the device that torch should run on, and the number types that it is fast with."""

from collections.abc import Callable
from typing import TypeVar

import torch

from pipelines.models import gpu

T = TypeVar("T")
CPU, CUDA = torch.device("cpu"), torch.device("cuda")


def best_device() -> torch.device:
    """A GPU only if it computes: a build of torch for other cards fails no sooner than its first kernel."""
    return on_best_device(lambda device: device)


def on_best_device(load: Callable[[torch.device], T]) -> T:
    """If the GPU fails at it, the policy says whether that is an outage or the CPU stands in."""
    if not gpu.may_be_used():
        return load(CPU)
    if torch.cuda.is_available():
        try:
            return load(_tried(CUDA))
        except RuntimeError as error:
            if not (cause := gpu.cause_in(error)):
                raise
        gpu.give_up(cause)
    elif gpu.is_expected():
        gpu.give_up(f"torch {torch.__version__} finds none. Check the driver, and CUDA_VISIBLE_DEVICES.")
    return load(CPU)


def _tried(device: torch.device) -> torch.device:
    matrix = torch.ones(8, 8, device=device)
    (matrix @ matrix).sum().item()
    return device


def fast_dtype(device: torch.device) -> torch.dtype:
    """The narrowest type that the device multiplies in hardware."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if cpu_has("avx512_bf16", "amx_bf16") else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    dtype = fast_dtype(device)
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)


def cpu_has(*features: str) -> bool:
    """Whether it has any of them."""
    return any(torch.cpu.get_capabilities().get(feature) for feature in features)
