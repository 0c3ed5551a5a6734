"""Trying again after an outage."""

import logging
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from lexstream.workers.errors import OutageError

log = logging.getLogger(__name__)

Value = TypeVar("Value")


def backoff(failures: int, first: float, longest: float) -> float:
    """The seconds to wait after so many failures in a row: `first` after one, and then twice as long."""
    state = RetryCallState(Retrying(), None, (), {})
    state.attempt_number = failures
    return wait_exponential(first, longest)(state)


def with_retries(
    request: Callable[[], Value], first: float = 0.25, longest: float = 1, attempts: int | None = None
) -> Value:
    """Repeats a request until it meets no outage, or raises the last one after `attempts`."""
    return Retrying(
        retry=retry_if_exception_type(OutageError),
        wait=wait_exponential(first, longest),
        stop=stop_after_attempt(attempts) if attempts else lambda _: False,
        before_sleep=lambda state: log.warning(
            "Trying again: %s", state.outcome and state.outcome.exception()
        ),
        reraise=True,
    )(request)
