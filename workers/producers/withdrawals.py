"""Documents that a complete listing no longer shows. A worker still has to find each one absent.

lexstream:held:<source>  Hash: `count` of the withdrawals on hold, and how many an operator has `confirmed`.
"""

import logging
from collections.abc import Sequence
from itertools import compress

import numpy as np

from schemas.work import Lane, Sighting
from workers.services import Services
from workers.state.archive import batches
from workers.state.sources import Source

log = logging.getLogger(__name__)


class Withdrawals:
    def __init__(self, services: Services, source: Source) -> None:
        self.services, self.source, self.ledger = services, source, services.ledger
        self.key = f"lexstream:held:{source.name}"

    def held(self) -> int:
        return int(self.ledger.redis.hget(self.key, "count") or 0)

    def confirm(self) -> int:
        """Lets the next listing withdraw what is on hold now."""
        if count := self.held():
            self.ledger.redis.hset(self.key, "confirmed", count)
        return count

    def submit_missing(self, listed: Sequence[int], known: int) -> None:
        """`listed` has the hash of each listed id, and `known` of them are in the ledger."""
        total = self.ledger.count_present(self.source.name)
        missing = self._missing(listed) if total > known else []
        if former := [id_ for id_ in missing if not id_.startswith(self.source.id_prefix)]:
            self._forget(former)
            missing, total = sorted(set(missing).difference(former)), total - len(former)
        if self._must_hold(len(missing), total):
            if self.ledger.redis.hset(self.key, "count", len(missing)):
                log.error(
                    "%d of %d documents vanished from %s at once. None is withdrawn until they are back "
                    "or `lexstream confirm-withdrawals` is run.",
                    len(missing),
                    total,
                    self.source.store.location,
                )
            return
        lane: Lane = "live" if len(missing) <= self.services.settings.work.chunk_documents else "backfill"
        fitting = missing[: self.ledger.room(lane)]
        self.services.intake.submit([Sighting(id=id_, gone=True) for id_ in fitting], lane)
        if len(fitting) == len(missing):
            self.ledger.redis.delete(self.key)

    def _missing(self, listed: Sequence[int]) -> list[str]:
        sentinel = np.iinfo(np.int64).max  # so that no search runs off the end
        hashes = np.append(np.sort(np.asarray(listed, np.int64)), sentinel)
        missing: set[str] = set()
        for ids in batches(self.ledger.present(self.source.name), 10_000):
            sought = np.array([hash(id_) for id_ in ids], np.int64)
            missing.update(compress(ids, hashes[np.searchsorted(hashes, sought)] != sought))
        return sorted(missing)

    def _forget(self, ids: list[str]) -> None:
        log.warning("%d documents lie in a former inbox, and their results stay as they are", len(ids))
        for batch in batches(ids, 10_000):
            self.ledger.forget(self.source.name, batch)

    def _must_hold(self, missing: int, total: int) -> bool:
        rules = self.services.settings.listing
        is_mass = total >= rules.large_inbox and missing > rules.max_withdrawn_share * total
        return is_mass and missing > int(self.ledger.redis.hget(self.key, "confirmed") or 0)
