"""Whether this process's loops are turning. Each promises, whenever it turns, when it will next."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

_deadlines: dict[str, float] = {}
_failing: set[str] = set()
_awaited: dict[str, Callable[[], bool]] = {}
_feed_position: datetime | None = None


def turned(loop: str, *, next_within: float, succeeded: bool = True) -> None:
    if succeeded:
        _failing.discard(loop)
    else:
        _failing.add(loop)
    _deadlines[loop] = time.monotonic() + next_within


def states() -> dict[str, str]:
    """Each loop is `ok`, `failing` (an outage, which a restart would not mend) or `stuck`."""
    return {loop: _state(loop, deadline) for loop, deadline in _deadlines.copy().items()}


def _state(loop: str, deadline: float) -> str:
    if time.monotonic() > deadline:
        return "stuck"
    return "failing" if loop in _failing else "ok"


def ready_only_when(name: str, is_loaded: Callable[[], bool]) -> None:
    """For what is no loop, and so is never stuck: however long it takes, a restart would not help."""
    _awaited[name] = is_loaded


def loading() -> list[str]:
    return [name for name, is_loaded in _awaited.copy().items() if not is_loaded()]


def troubles() -> dict[str, str]:
    """What keeps this process from being ready."""
    unwell = {loop: state for loop, state in states().items() if state != "ok"}
    return unwell | dict.fromkeys(loading(), "loading")


def is_alive() -> bool:
    return "stuck" not in states().values()


def is_ready() -> bool:
    return set(states().values()) == {"ok"} and not loading()


def feed_reached(position: datetime) -> None:
    """All that the EUR-Lex feed announced before `position` has been read. While no call comes, lag grows."""
    global _feed_position
    _feed_position = position


def feed_lag_seconds() -> float | None:
    return None if _feed_position is None else max(0, (datetime.now(UTC) - _feed_position).total_seconds())
