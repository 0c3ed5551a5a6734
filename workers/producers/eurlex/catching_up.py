"""Finds the acts of the feed's gaps, beside the feed, so that neither holds up the other."""

import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from lexstream.workers.errors import OutageError
from lexstream.workers.producers.eurlex.backfill import changed_acts
from lexstream.workers.producers.eurlex.feeds import Notification, work_id
from lexstream.workers.producers.eurlex.followers import FEED_MEMORY, MAX_WINDOW, FeedFollower
from lexstream.workers.producers.eurlex.progress import FeedGap

log = logging.getLogger(__name__)

MAX_QUERY_WINDOW = timedelta(days=1)


class GapFiller:
    def __init__(self, feed: FeedFollower) -> None:
        self.feed, self.settings = feed, feed.settings

    def step(self) -> float:
        has_advanced = False
        for gap in self.feed.gaps.merged():
            try:
                has_advanced |= self._narrow(gap, datetime.now(UTC).replace(microsecond=0))
            except OutageError as outage:
                log.warning("The EUR-Lex acts from %s on will be asked for again: %s", gap.start, outage)
        return 0 if has_advanced else self.settings.poll_seconds

    def _narrow(self, gap: FeedGap, now: datetime) -> bool:
        """Whether more can be done at once. The last minutes wait, since a change can appear late."""
        settled = min(gap.end, now - timedelta(minutes=self.settings.overlap_minutes))
        is_old = now - gap.start > FEED_MEMORY
        end = min(settled, gap.start + (MAX_QUERY_WINDOW if is_old else MAX_WINDOW)).replace(microsecond=0)
        if end <= gap.start < gap.end:
            return False
        self.feed.record(self._entries(gap.start, end, is_old=is_old), now)
        self.feed.gaps.close(gap, end)
        return end < settled

    def _entries(self, start: datetime, end: datetime, *, is_old: bool) -> list[Notification]:
        if not is_old:
            with suppress(OutageError):
                return [entry for page in self.feed.pages(start, end) for entry in page]
        rows = changed_acts(self.feed.cellar, self.settings, start, end)
        return [Notification("", row["celex"], work_id(row["work"]), action="update") for row in rows]
