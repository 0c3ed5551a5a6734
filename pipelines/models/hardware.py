"""Detects the device that torch should run on, and the number types that it is fast with."""

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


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
