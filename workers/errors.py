"""Failures of what lexstream runs on, as opposed to faults of a document.

Only an OutageError is tried again without a bound. Each client raises it in place of its library's errors.
"""

from lexstream.pipelines.errors import LexstreamError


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
