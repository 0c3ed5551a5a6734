"""Failures of what lexstream runs on, as opposed to faults of a document, and trying again after them.

Only an OutageError is tried again without a bound. Each client raises it in place of its library's errors.
"""

import logging
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import TypeVar

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from lexstream.pipelines.errors import LexstreamError

log = logging.getLogger(__name__)

Value = TypeVar("Value")
MOST_DOUBLINGS = 100  # far more would overflow a float


class SettingsError(LexstreamError):
    """The settings are invalid."""


class OutageError(LexstreamError):
    """A service cannot be used for now. It counts against no document."""


class StoreOutageError(OutageError):
    """The store or the inbox does not answer, or refuses."""


class AccessRefusedError(StoreOutageError):
    """The store answers, but refuses."""


class ObjectRefusedError(AccessRefusedError):
    """The store works, but refuses this one object: it is forbidden, or something else is in its place."""


class ObjectArchivedError(ObjectRefusedError):
    """The object lies in Glacier, and must be restored before it can be read."""


class LinkLeadsOutError(ObjectRefusedError):
    """The object is a link to a file outside its folder, or lies behind a link to a folder outside."""


class RedisOutageError(OutageError):
    """Redis does not answer, or refuses."""


class BrokerOutageError(OutageError):
    """A broker does not answer, or refuses."""


class LedgerLostError(OutageError):
    """Redis is new or was wiped, and a producer has yet to rebuild the ledger from the store."""


class NewerFormatError(OutageError):
    """A later release wrote this, so it waits for a process of that release."""


def backoff(failures: int, first: float, longest: float) -> float:
    """The seconds to wait after so many failures in a row: `first` after one, and then twice as long."""
    return min(longest, first * 2.0 ** min(failures - 1, MOST_DOUBLINGS))


def asked_delay(retry_after: str) -> float:
    """The seconds that a Retry-After header asks for, as a number or as a date. 0 if it is neither."""
    try:
        if retry_after.isdecimal():
            return float(retry_after)
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0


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
