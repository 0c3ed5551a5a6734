"""Documents that a complete listing no longer shows. A worker still has to find each one absent.

lexstream:held:<source>  Hash: `count` of the withdrawals on hold, and how many an operator has `confirmed`.
"""

import logging
from collections.abc import Sequence
from itertools import compress

import numpy as np
from more_itertools import chunked

from schemas.work import DocumentHint, Lane
from workers.queueing.intake import Intake
from workers.settings.work import Listing
from workers.storage.sources import DocumentSource

log = logging.getLogger(__name__)

SAMPLE = 8  # missing documents that are looked for before a hold


class Withdrawals:
    def __init__(self, intake: Intake, source: DocumentSource, rules: Listing) -> None:
        self.intake, self.ledger, self.source, self.rules = intake, intake.ledger, source, rules
        self.key = f"lexstream:held:{source.name}"

    def confirm(self) -> int:
        """Lets the next listing withdraw what is on hold now."""
        if count := self.ledger.held_withdrawals(self.source.name):
            self.ledger.redis.hset(self.key, "confirmed", count)
            self.ledger.request_listing()
        return count

    def submit_missing(self, listed: Sequence[int], known: int) -> bool:
        """`listed` has the hash of each listed id, and `known` of them are in the ledger.

        False if some are left for a later listing.
        """
        total = self.ledger.count_present(self.source.name)
        missing = self._missing(listed) if total > known else []
        if former := [id_ for id_ in missing if not id_.startswith(self.source.id_prefix)]:
            self._forget(former)
            missing, total = sorted(set(missing).difference(former)), total - len(former)
        if self._must_hold(len(missing), total):
            if not self._arrived_meanwhile(missing) and self.ledger.redis.hset(
                self.key, "count", len(missing)
            ):
                log.error(
                    "%d of %d documents vanished from %s at once. None is withdrawn until they are back "
                    "or `lexstream confirm-withdrawals` is run.",
                    len(missing),
                    total,
                    self.source.store.location,
                )
            return False
        lane: Lane = "live" if len(missing) <= self.ledger.work.chunk_documents else "backfill"
        fitting = missing[: self.ledger.room(lane)]
        self.intake.submit([DocumentHint(id=id_, gone=True) for id_ in fitting], lane)
        if len(fitting) == len(missing):
            self.ledger.redis.delete(self.key)
        return len(fitting) == len(missing)

    def _arrived_meanwhile(self, missing: list[str]) -> bool:
        """What events record while a listing runs is missing from it too, which is no cause for alarm."""
        sample = missing[:: len(missing) // SAMPLE + 1]
        return all(self.source.store.get(self.source.key_of(id_), max_bytes=0) for id_ in sample)

    def _missing(self, listed: Sequence[int]) -> list[str]:
        sentinel = np.iinfo(np.int64).max  # so that no search runs off the end
        hashes = np.append(np.sort(np.asarray(listed, np.int64)), sentinel)
        missing: set[str] = set()
        for ids in chunked(self.ledger.present(self.source.name), 10_000):
            sought = np.array([hash(id_) for id_ in ids], np.int64)
            missing.update(compress(ids, hashes[np.searchsorted(hashes, sought)] != sought))
        return sorted(missing)

    def _forget(self, ids: list[str]) -> None:
        log.warning("%d documents lie in a former inbox, and their results stay as they are", len(ids))
        for batch in chunked(ids, 10_000):
            self.ledger.forget(self.source.name, batch)

    def _must_hold(self, missing: int, total: int) -> bool:
        is_mass = total >= self.rules.large_inbox and missing > self.rules.max_withdrawn_share * total
        return is_mass and missing > int(self.ledger.redis.hget(self.key, "confirmed") or 0)
