"""Documents that a complete listing no longer shows. A worker still has to find each one absent.

lexstream:held:<source>  Hash: `count` of the withdrawals on hold, and how many an operator has `confirmed`.
"""

import logging
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import compress

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

from lexstream.schemas.work import DocumentHint, Lane
from lexstream.workers.producers.moves import Moves, Unlisted
from lexstream.workers.queueing.intake import Intake
from lexstream.workers.settings.work import Listing
from lexstream.workers.storage.sources import DocumentSource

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

    def submit_missing(self, listed: Sequence[int], known: int, moves: Moves | None) -> bool:
        """`listed` has the hash of each listed id, and `known` of them are in the ledger.

        False if some are left for a later listing.
        """
        total = self.ledger.count_present(self.source.name)
        unlisted = _unlisted_in(listed)
        missing = unlisted(self.ledger.present(self.source.name)) if total > known else set()
        own = sorted(id_ for id_ in missing if id_.startswith(self.source.id_prefix))
        former = sorted(missing.difference(own))
        due, doubtful = self._of_former_inboxes(moves, former, unlisted) if moves and former else ([], [])
        if not self._is_mass(len(own), total - len(former)):
            due += own
        elif not self._arrived_meanwhile(own):
            doubtful += own
        is_held = len(doubtful) > int(self.ledger.redis.hget(self.key, "confirmed") or 0)
        if is_held:
            self._hold(len(doubtful))
        else:
            due += doubtful
        lane: Lane = "live" if len(due) <= self.ledger.work.chunk_documents else "backfill"
        fitting = due[: self.ledger.room(lane)]
        self.intake.submit([DocumentHint(id=id_, gone=True) for id_ in fitting], lane)
        if not is_held and len(fitting) == len(due):
            self.ledger.redis.delete(self.key)
        return len(fitting) == len(missing)

    def _of_former_inboxes(
        self, moves: Moves, former: list[str], unlisted: Unlisted
    ) -> tuple[list[str], list[str]]:
        """Those that are due, and those in doubt: an inbox that lacks most of them may be mistyped."""
        move, doubtful = moves.sort(former, unlisted), []
        due = list(move.replaced)
        for ids, arrived in move.absent:
            if len(ids) > arrived or self._is_mass(len(ids), len(ids) + arrived):
                doubtful += ids
            else:
                due += ids
        return due, doubtful

    def _hold(self, count: int) -> None:
        if self.ledger.redis.hset(self.key, "count", count):
            log.error(
                "%d documents are missing from %s at once. None is withdrawn until they are there "
                "or `lexstream confirm-withdrawals` is run.",
                count,
                self.source.store.location,
            )

    def _arrived_meanwhile(self, missing: list[str]) -> bool:
        """What events record while a listing runs is missing from it too, which is no cause for alarm."""
        sample = missing[:: len(missing) // SAMPLE + 1]
        return all(self.source.store.listed(self.source.key_of(id_)) for id_ in sample)

    def _is_mass(self, missing: int, total: int) -> bool:
        return total >= self.rules.large_inbox and missing > self.rules.max_withdrawn_share * total


def _unlisted_in(listed: Sequence[int]) -> Unlisted:
    @cache
    def hashes() -> NDArray[np.int64]:
        sentinel = np.iinfo(np.int64).max  # so that no search runs off the end
        return np.append(np.sort(np.asarray(listed, np.int64)), sentinel)

    def unlisted(ids: Iterable[str]) -> set[str]:
        missing: set[str] = set()
        for some in chunked(ids, 10_000):
            sought = np.array([hash(id_) for id_ in some], np.int64)
            missing.update(compress(some, hashes()[np.searchsorted(hashes(), sought)] != sought))
        return missing

    return unlisted
