"""Failures of what lexstream runs on, as opposed to faults of a document."""

from pipelines.errors import LexstreamError


class SettingsError(LexstreamError):
    """The settings are invalid."""


class OutageError(LexstreamError):
    """A service cannot be used for now. It counts against no document."""


class LedgerLostError(OutageError):
    """Redis is new or was wiped, and a producer has yet to rebuild the ledger from the store."""


def outages() -> tuple[type[Exception], ...]:
    """What is worth trying again later. A function, so that importing this module stays cheap."""
    from amqp.exceptions import AMQPError
    from kombu.exceptions import OperationalError
    from redis import RedisError

    return (LexstreamError, RedisError, OperationalError, AMQPError, OSError)
