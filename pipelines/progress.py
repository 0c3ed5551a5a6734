"""Shows how far a long step has come."""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

SECONDS_BETWEEN_LINES = 10

T = TypeVar("T")
log = logging.getLogger(__name__)


def shown(items: Sequence[T], step: str) -> Iterator[T]:
    """As a bar on a terminal, else as a line in the log now and then."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    if console.is_terminal and items:
        yield from track(items, step, console=console)
        return
    told = time.monotonic()
    for done, item in enumerate(items):
        if not done:
            log.info("%s", step)
        elif time.monotonic() - told >= SECONDS_BETWEEN_LINES:
            told = time.monotonic()
            log.info("%s: %d%%", step, 100 * done // len(items))
        yield item
