"""GPU figures, from an inference child whose model has loaded torch. This module never imports it.

It stands apart from the other metrics, since any process that imports it serves the unlabelled ones.
"""

import sys
import threading
import time
from contextlib import suppress

from prometheus_client import Counter, Gauge

from lexstream.pipelines.models import gpu

SAMPLE_SECONDS = 5
DEVICE = 0  # a worker uses the first card that it can see

MEMORY = Gauge(
    "lexstream_gpu_memory_bytes", "What torch has reserved", ["device"], multiprocess_mode="livesum"
)
CAPACITY = Gauge("lexstream_gpu_capacity_bytes", "The card's memory", ["device"], multiprocess_mode="livemax")
USE = Gauge(
    "lexstream_gpu_utilisation_ratio", "The share of time in kernels", ["device"], multiprocess_mode="livemax"
)
UNUSABLE = Gauge(
    "lexstream_gpu_unusable", "1 if a GPU is expected, but missing or failing", multiprocess_mode="livemax"
)
FAULTS = Counter("lexstream_gpu_faults", "Chunks that met a failing GPU")


def watch_gpu() -> None:
    threading.Thread(target=_watch, name="gpu", daemon=True).start()


def report_fault() -> None:
    """A process that meets a fault at work is replaced at once, and its gauge with it, so that is counted."""
    FAULTS.inc(bool(gpu.state.fault) and gpu.state.needs_new_process)
    UNUSABLE.set(bool(gpu.state.fault))


def sample_gpu() -> None:
    cuda = sys.modules.get("torch.cuda")
    if cuda is None or not hasattr(cuda, "is_initialized") or not cuda.is_initialized():  # or half imported
        return
    card = cuda.get_device_properties(DEVICE)
    MEMORY.labels(card.name).set(cuda.memory_reserved(DEVICE))
    CAPACITY.labels(card.name).set(card.total_memory)
    with suppress(Exception):  # needs nvidia-ml-py, whose errors share no base with torch's
        busy = cuda.utilization(DEVICE) / 100
        USE.labels(card.name).set(busy)


def _watch() -> None:
    while True:
        time.sleep(SAMPLE_SECONDS)
        sample_gpu()
