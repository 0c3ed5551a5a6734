"""How many cores this process may use."""

import math
import os
from contextlib import suppress
from pathlib import Path


def cores() -> int:
    """Within a container's quota, which leaves all of its host's cores in sight."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no such file, or "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text(encoding="ascii").split())
        return min(count, math.ceil(quota / period))
    return count
