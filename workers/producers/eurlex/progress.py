"""What the EUR-Lex producer has yet to get, for `status`, `doctor` and the metrics."""

from typing import NamedTuple

from lexstream.workers.producers.eurlex.fetch_queue import FetchQueue, FetchState
from lexstream.workers.producers.eurlex.gaps import FeedGaps
from lexstream.workers.settings.sources import Eurlex
from lexstream.workers.storage.store import Store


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
