"""Detects the device that torch should run on, and the number types that it is fast with."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import torch
from numpy.typing import NDArray
from torch.nn.attention import SDPBackend, sdpa_kernel

from lexstream.pipelines.models import gpu

T = TypeVar("T")
CPU, CUDA = torch.device("cpu"), torch.device("cuda")


def best_device() -> torch.device:
    """A GPU only if it computes: a build of torch for other cards fails no sooner than its first kernel."""
    return on_best_device(lambda device: device, lambda: CPU)


def on_best_device(on_card: Callable[[torch.device], T], on_cpu: Callable[[], T]) -> T:
    """If the GPU fails at it, the policy says whether that is an outage or the CPU stands in."""
    if not gpu.may_be_used():
        return on_cpu()
    if torch.cuda.is_available():
        try:
            return on_card(_tried(CUDA))
        except RuntimeError as error:
            cause = gpu.cause_in(error)
            if not cause:
                raise
        gpu.give_up(cause)
    elif gpu.is_expected():
        gpu.give_up(f"torch {torch.__version__} finds none. Check the driver, and CUDA_VISIBLE_DEVICES.")
    return on_cpu()


def _tried(device: torch.device) -> torch.device:
    matrix = torch.ones(8, 8, device=device)
    (matrix @ matrix).sum().item()
    return device


def fast_dtype(device: torch.device) -> torch.dtype:
    """The narrowest type that the device multiplies in hardware."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    features = torch.cpu.get_capabilities()
    return torch.bfloat16 if features.get("avx512_bf16") or features.get("amx_bf16") else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    dtype = fast_dtype(device)
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)


def without_cudnn_attention() -> AbstractContextManager[None]:
    """torch prefers it on Hopper and later, but it plans anew for each shape, for up to a second."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def without_tf32() -> AbstractContextManager[None]:
    """cuDNN's LSTM would round fp32 to ten bits, so that a card's scores differ from a CPU's."""
    flags: AbstractContextManager[None] = torch.backends.cudnn.flags(
        enabled=True, deterministic=True, allow_tf32=False
    )
    return flags


def to_device(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """Through pinned memory, since any other copy waits until the card has done all earlier work."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or gpu.FULL_SLICE in str(error)
