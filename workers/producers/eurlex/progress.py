"""What the EUR-Lex producer has yet to get: the feed's unread stretches, and the fetches that wait."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from lexstream.schemas.eurlex import GapReason
from lexstream.workers.producers.eurlex.fetch_queue import FetchQueue, FetchState
from lexstream.workers.settings.sources import Eurlex
from lexstream.workers.storage.records import Records
from lexstream.workers.storage.store import Store

GAPS = "cellar/gaps/"
GAP_KEY = re.compile(rf"{GAPS}(\d{{12}})-(\d{{12}})\.json")


class FeedGap(NamedTuple):
    start: datetime
    end: datetime
    keys: tuple[str, ...]  # of the overlapping records that make it up


class FeedGaps:
    """The times are in the key, so that a damaged record loses no gap."""

    def __init__(self, store: Store) -> None:
        self.store, self.reasons = store, Records(store, GapReason)

    def add(self, start: datetime, end: datetime, reason: str) -> str:
        key = f"{GAPS}{int(start.timestamp()):012d}-{int(end.timestamp()):012d}.json"
        self.reasons.put(key, GapReason(reason=reason))
        return key

    def merged(self) -> list[FeedGap]:
        gaps: list[FeedGap] = []
        for found in filter(None, (GAP_KEY.fullmatch(entry.key) for entry in self.store.scan(GAPS))):
            start, end = (datetime.fromtimestamp(int(seconds), UTC) for seconds in found.groups())
            if gaps and start <= gaps[-1].end:
                gaps[-1] = FeedGap(gaps[-1].start, max(end, gaps[-1].end), (*gaps[-1].keys, found[0]))
            else:
                gaps.append(FeedGap(start, end, (found[0],)))
        return gaps

    def reason(self, gap: FeedGap) -> str:
        return (self.reasons.get(gap.keys[-1]) or GapReason()).reason

    def close(self, gap: FeedGap, up_to: datetime) -> None:
        rest = self.add(up_to, gap.end, self.reason(gap)) if up_to < gap.end else None
        for key in gap.keys:
            if key != rest:
                self.store.delete(key)


class EurlexProgress(NamedTuple):
    fetches: dict[FetchState, int]
    problem: str | None  # of one fetch that fails, or was set aside
    gap_seconds: float

    def describe(self) -> str:
        counts = ", ".join(f"{count} {state.replace('_', ' ')}" for state, count in self.fetches.items())
        gaps = f"; {self.gap_seconds / 3600:.1f} hours of the feed unread" if self.gap_seconds else ""
        return counts + gaps + (f". {self.problem}" if self.problem else "")


def read_progress(store: Store, settings: Eurlex) -> EurlexProgress:
    gaps = FeedGaps(store).merged() if settings.feed else []
    fetches, problem = FetchQueue(store).count()
    return EurlexProgress(fetches, problem, sum((gap.end - gap.start).total_seconds() for gap in gaps))
