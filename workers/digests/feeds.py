"""Each subscription's Atom feed. `feeds/<name>.json` has the hash of the secret that opens it."""

import hashlib
import hmac
import secrets
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from pydantic import BaseModel

from lexstream.workers.digests.compiling import Digests
from lexstream.workers.digests.entries import Digest
from lexstream.workers.digests.reports import Report
from lexstream.workers.errors import RedisOutageError
from lexstream.workers.queueing.ledger import Ledger, Total, read_totals
from lexstream.workers.storage.records import Records
from lexstream.workers.subscriptions.stored import RosterEntry

FOLDER = "feeds/"
PERIOD = timedelta(days=30)
KEPT_SECONDS = 300  # for a change that publishes nothing
RESTS_PER_READING = 10  # so that reading the store takes a tenth of the time at most


class FeedRecord(BaseModel):
    """What opens a feed, and what it shows."""

    format_version: int = 1
    mark: str  # of its subscription, so that it ends with that
    secret_sha256: str = ""  # empty once it is closed
    signed: bool = False
    created: datetime


class SharedReports(NamedTuple):
    """One reading of the store, which serves all feeds."""

    reports: list[Report]
    published: list[Total] | None  # the ledger's counts before it
    ended: float
    seconds: float


class Feeds:
    """Opens, closes and fills feeds. However many are polled, the store is read once for all."""

    def __init__(self, digests: Digests, ledger: Ledger) -> None:
        self.digests, self.ledger = digests, ledger
        self.records = Records(digests.reporter.store, FeedRecord)
        self._shared: SharedReports | None = None
        self._lock = threading.Lock()

    def open(self, entry: RosterEntry, *, signed: bool) -> str:
        """Returns its path, with a new secret. An earlier one stops working."""
        secret = secrets.token_urlsafe(32)
        record = FeedRecord(
            mark=entry.mark, secret_sha256=_hash(secret), signed=signed, created=datetime.now(UTC)
        )
        self.records.put(_key(entry), record)
        return f"/feeds/{entry.name}?key={secret}"

    def close(self, entry: RosterEntry) -> None:
        """A record stays, since a restore would put back one that is missing, and with it the old address."""
        self.records.put(_key(entry), FeedRecord(mark=entry.mark, created=datetime.now(UTC)))

    def close_abandoned(self) -> None:
        """Those whose subscriptions have left the settings. There, a name is all that tells two apart."""
        configured = self.digests.subscriptions.configured
        for record in self.records.contents(self.records.store.scan(FOLDER)):
            if record.secret_sha256 and "#" not in record.mark and record.mark not in configured:
                self.close(RosterEntry(name=record.mark))

    def record_of(self, entry: RosterEntry) -> FeedRecord | None:
        """None unless its feed is open."""
        record = self.records.get(_key(entry))
        return record if record and record.secret_sha256 and record.mark == entry.mark else None

    def read(self, name: str, secret: str) -> Digest | None:
        """None unless this is the secret of that subscription's feed."""
        entry = self.digests.subscriptions.current().get(name)
        record = self.record_of(entry) if entry else None
        if not (entry and record and hmac.compare_digest(_hash(secret), record.secret_sha256)):
            return None
        since = datetime.now(UTC) - PERIOD
        return self.digests.of(entry, since, signed=record.signed, reports=self._reports(since))

    def _reports(self, since: datetime) -> list[Report]:
        with self._lock:
            published, shared, began = self._published(), self._shared, time.monotonic()
            if shared is None or _is_outdated(shared, published):
                reports = list(self.digests.reporter.since(since))
                ended = time.monotonic()
                shared = self._shared = SharedReports(reports, published, ended, ended - began)
            return shared.reports

    def _published(self) -> list[Total] | None:
        with suppress(RedisOutageError):
            return read_totals(self.ledger)
        return None


def _is_outdated(shared: SharedReports, published: list[Total] | None) -> bool:
    """A reading that takes under a second is repeated as soon as anything has been published."""
    age = time.monotonic() - shared.ended
    has_rested = shared.seconds < 1 or age > RESTS_PER_READING * shared.seconds
    return has_rested and (published != shared.published or age > KEPT_SECONDS)


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _key(entry: RosterEntry) -> str:
    return f"{FOLDER}{entry.name}.json"
