"""Whether this process is to use a GPU, and what became of that. Without torch, so that any role may ask."""

import ctypes
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lexstream.pipelines.errors import GpuError

log = logging.getLogger(__name__)

Policy = Literal["auto", "required", "off"]

DRIVER = Path("/dev/nvidiactl")
DRIVER_LIBRARY = "libcuda.so.1"
FULL_SLICE = "NVML_SUCCESS"  # in the error of a MIG slice that is out of memory
OF_THE_CARD = re.compile(
    r"CUDA (error|unknown|driver|out of memory)|CU(BLAS|DNN)_STATUS|NVIDIA driver|No CUDA"
    r"|cuDNN (error|Frontend error|version incompatibility)|Triton Error \[CUDA\]"
    f"|{FULL_SLICE}"
)
OF_THE_INPUT = "device-side assert"  # an index out of range, which a healthy card reports too


@dataclass
class State:
    """What this process has decided and found out about the GPU."""

    policy: Policy = "auto"
    fault: str = ""  # why the GPU is not used, although there should be one
    needs_new_process: bool = False  # a CUDA error outlasts the call that caused it
    compiles: bool = False  # it takes a minute, which only a process that runs for long gains back


state = State()


def is_expected() -> bool:
    """Whether a missing GPU is a fault, and not simply a machine without one."""
    if state.policy != "auto":
        return state.policy == "required"
    return DRIVER.exists() and not _is_hidden()


def may_be_used() -> bool:
    """Whether it is worth importing torch to look for a GPU."""
    if state.policy != "auto":
        return state.policy == "required"
    if state.fault or _is_hidden():
        return False
    return DRIVER.exists() or _has_driver_library()


def give_up(cause: str) -> None:
    """Returns only if the CPU may stand in."""
    state.fault = cause
    if state.policy == "required":
        raise _outage(cause)
    log.error("The GPU cannot be used, so neural models run on the CPU, far more slowly: %s", cause)


def cause_in(error: BaseException) -> str | None:
    """If it is a failure of the card or its driver. torch raises most of those as plain RuntimeErrors."""
    message = str(error)
    if isinstance(error, RuntimeError) and OF_THE_CARD.search(message) and OF_THE_INPUT not in message:
        return message.strip().splitlines()[0]
    return None


@contextmanager
def blamed_for_its_errors() -> Iterator[None]:
    """A card that fails at work is an outage, which counts against no document."""
    try:
        yield
    except RuntimeError as error:
        if cause := cause_in(error):
            raise _outage(cause) from error
        if OF_THE_INPUT in str(error):
            state.needs_new_process = True
        raise


def _is_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def _has_driver_library() -> bool:
    """WSL has the library without the device file. Loading it does not start CUDA, so a fork stays safe."""
    try:
        ctypes.CDLL(DRIVER_LIBRARY)
    except OSError:
        return False
    return True


def _outage(cause: str) -> GpuError:
    state.fault, state.needs_new_process = cause, True
    return GpuError(f"The GPU cannot be used: {cause}")
