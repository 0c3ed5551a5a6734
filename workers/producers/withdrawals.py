"""Documents that a complete listing no longer shows. A worker still has to find each one absent.

lexstream:held:<source>  Hash: `count` of the withdrawals on hold, and how many an operator has `confirmed`.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

from lexstream.schemas.work import DocumentHint, Lane
from lexstream.workers.archive.results import Archive, result_key
from lexstream.workers.queueing.intake import Intake
from lexstream.workers.settings.work import Listing
from lexstream.workers.storage.sources import DocumentSource, Places
from lexstream.workers.subscriptions.announcer import Announcement, Announcer

log = logging.getLogger(__name__)

# Of some ids, those that the listing has not shown.
Unlisted = Callable[[Iterable[str]], set[str]]
SAMPLE = 8  # missing documents that are looked for before a hold


class Absent(NamedTuple):
    """The documents of one former inbox that the present one lacks."""

    ids: list[str]
    arrived: int  # how many others of that inbox it has, which is the proof of a move


class Move(NamedTuple):
    """What has become of the documents of a former inbox."""

    replaced: list[str]  # former ids whose documents have results under their present ids
    absent: list[Absent]


class Moves:
    """Pairs former ids with present ones, so that subscribers hold each document once, and all the time.

    Nothing records a move. Each listing works it out from the ledger, so a kill or a wiped Redis loses none.
    """

    def __init__(self, intake: Intake, archive: Archive, places: Places, announcer: Announcer) -> None:
        self.ledger, self.sources = intake.ledger, intake.sources
        self.archive, self.places, self.announcer = archive, places, announcer

    def sort(self, former: list[str], unlisted: Unlisted) -> Move:
        """One that has arrived, but waits for its new result, is left for a later listing."""
        successors = dict(self._successors(former, unlisted))
        room = max(self.ledger.room("backfill"), self.ledger.work.chunk_documents)
        replaced = self._with_finished_successor(successors)[:room]  # each costs requests below
        if self.announcer.selective:
            self.archive.store.map(lambda id_: self._hand_over(id_, successors[id_]), replaced)
        return Move(replaced, self._by_place([id_ for id_ in former if id_ not in successors], unlisted))

    def _successors(self, former: Iterable[str], unlisted: Unlisted) -> Iterator[tuple[str, str]]:
        """Each former id whose key the inbox has, with the id that it has there."""
        for some in chunked(former, 10_000):
            pairs = [(id_, present) for id_ in some for present in self._present_ids(id_)]
            lacking = unlisted(present for _, present in pairs)
            yield from {id_: present for id_, present in pairs if present not in lacking}.items()

    def _present_ids(self, former: str) -> list[str]:
        """The likeliest last. The first release noted no locations, so any end of its id may be the key."""
        name = self.places.name_of(former)
        if name != former:
            return [self.places.id_of(name)]
        steps = former.split("/")
        return [self.sources.inbox.id_of("/".join(steps[-count:])) for count in range(1, len(steps))]

    def _with_finished_successor(self, successors: dict[str, str]) -> list[str]:
        recorded = []
        for some in chunked(successors, 1000):
            found = self.ledger.fingerprints(self.sources.inbox.name, [successors[id_] for id_ in some])
            recorded += [id_ for id_, fingerprint in zip(some, found, strict=True) if fingerprint is not None]
        in_work = set(self.ledger.documents_in_work())  # read last: a document is recorded and queued at once
        return [id_ for id_ in recorded if successors[id_] not in in_work]

    def _hand_over(self, former: str, present: str) -> None:
        """A filter on causes may have taken the document once, and must not lose it to the move."""
        records, filters = self.archive.records, self.announcer.subscriptions.filters()
        for slot in self.ledger.slots_of(former):
            old, new = (records.read_or_skip(result_key(id_, slot)) for id_ in (former, present))
            if not (old and old.content and new and new.content):
                continue
            taken_by = self.announcer.followers(new.content.model_copy(update={"followers": []}))
            concerned = filters.marks(filters.concerned(old.content))
            holders = concerned.intersection(self.announcer.followers(old.content))
            bereft = holders.difference(taken_by)
            if bereft:
                new.content.followers = sorted(bereft.union(new.content.followers))
                self.archive.amend(new.content, new.fingerprint)
                self.announcer.announce([Announcement(new.content)])

    def _by_place(self, absent: list[str], unlisted: Unlisted) -> list[Absent]:
        if not absent:
            return []
        # Those that are withdrawn count too, so that the verdict is the same at any point of the move.
        ever_known = {id_ for id_ in self.ledger.documents_with_results() if not self.sources.of(id_)}
        arrived = Counter(
            former.removesuffix(self.sources.inbox.key_of(present))
            for former, present in self._successors(ever_known, unlisted)
        )
        ids = defaultdict(list)
        for id_ in absent:
            folders = (id_[: end + 1] for end in reversed(range(len(id_))) if id_[end] == "/")
            ids[next(filter(arrived.get, folders), "")].append(id_)
        return [Absent(of_place, arrived[place]) for place, of_place in ids.items()]


class Withdrawals:
    """Submits missing documents, or holds them back if too many are missing at once."""

    def __init__(self, intake: Intake, source: DocumentSource, rules: Listing) -> None:
        self.intake, self.ledger, self.source, self.rules = intake, intake.ledger, source, rules
        self.key = f"lexstream:held:{source.name}"

    def confirm(self) -> int:
        """Lets the next listing withdraw what is on hold now."""
        count = self.ledger.held_withdrawals(self.source.name)
        if count:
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
