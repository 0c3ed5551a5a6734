"""What becomes of the documents of a former inbox, whose ids hold its location.

Nothing records a move. Each listing works it out from the ledger, so a kill or a wiped Redis loses none.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from more_itertools import chunked

from lexstream.workers.archive.results import Archive, result_key
from lexstream.workers.queueing.intake import Intake
from lexstream.workers.storage.sources import Places
from lexstream.workers.subscriptions.announcer import Announcement, Announcer

# Of some ids, those that the listing has not shown.
Unlisted = Callable[[Iterable[str]], set[str]]


class Absent(NamedTuple):
    """The documents of one former inbox that the present one lacks."""

    ids: list[str]
    arrived: int  # how many others of that inbox it has, which is the proof of a move


class Move(NamedTuple):
    replaced: list[str]  # former ids whose documents have results under their present ids
    absent: list[Absent]


class Moves:
    """Pairs former ids with present ones, so that subscribers hold each document once, and all the time."""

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
        records = self.archive.records
        for slot in self.ledger.slots_of(former):
            old, new = (records.read_or_skip(result_key(id_, slot)) for id_ in (former, present))
            if not (old and old.content and new and new.content):
                continue
            taken_by = self.announcer.followers(new.content.model_copy(update={"followers": []}))
            if bereft := set(self.announcer.followers(old.content)).difference(taken_by):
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
