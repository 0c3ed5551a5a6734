"""Whether this process's loops are turning."""

import time

_deadlines: dict[str, float] = {}
_failing: set[str] = set()


def turned(loop: str, *, next_within: float, succeeded: bool = True) -> None:
    _deadlines[loop] = time.monotonic() + next_within
    (_failing.discard if succeeded else _failing.add)(loop)


def stuck() -> list[str]:
    return [loop for loop, deadline in list(_deadlines.items()) if time.monotonic() > deadline]


def is_ready() -> bool:
    return bool(_deadlines) and not _failing and not stuck()
