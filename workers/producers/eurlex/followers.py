"""Turns what the feed, an RSS address or the list of CELEX numbers names into fetches.

A cursor moves only after the fetches are in the store, so a kill repeats work and skips none.
"""

import logging
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count

from lexstream.schemas.codes import LANGUAGES
from lexstream.schemas.eurlex import CELEX, FeedCursor, PendingFetch
from lexstream.workers.errors import OutageError
from lexstream.workers.producers.eurlex.backfill import changed_acts
from lexstream.workers.producers.eurlex.cellar import Cellar
from lexstream.workers.producers.eurlex.client import Client
from lexstream.workers.producers.eurlex.feeds import Notification, parse_site_feed, work_id
from lexstream.workers.producers.eurlex.fetch_queue import FeedGap, FeedGaps, FetchQueue
from lexstream.workers.settings.sources import Eurlex
from lexstream.workers.storage.records import Records
from lexstream.workers.storage.store import Store
from lexstream.workers.telemetry.health import feed_reached

log = logging.getLogger(__name__)

MAX_WINDOW = timedelta(hours=6)  # about 15 pages
FEED_MEMORY = timedelta(days=3)  # further back, a window may be empty although acts were published
MAX_READINGS = 3  # of a window with a failing page, before it is left as a gap
LIST_REFRESH = timedelta(days=1)
MAX_QUERY_WINDOW = timedelta(days=1)


class Follower(ABC):
    """Reads one source of news from a cursor that is kept in the store."""

    name: str

    def __init__(self, store: Store, cellar: Cellar, settings: Eurlex) -> None:
        self.cellar, self.settings = cellar, settings
        self.fetches, self.cursors = FetchQueue(store), Records(store, FeedCursor)
        self.key = f"cellar/bookmarks/{self.name}.json"

    @abstractmethod
    def advance(self, cursor: FeedCursor, now: datetime) -> FeedCursor:
        """Records what came after the cursor, and returns the next one."""

    def step(self) -> float:
        """While EUR-Lex is down the producer stays ready, and asks less often than its loop would."""
        try:
            return self.poll()
        except OutageError as outage:
            log.warning("The EUR-Lex %s will be read again: %s", self.name, outage)
            return min(self.settings.retry_seconds, self.settings.poll_seconds)

    def poll(self) -> float:
        now = datetime.now(UTC).replace(microsecond=0)
        cursor, fingerprint = self.load()
        # The first is saved before any request, so that an outage at the start leaves no gap.
        advanced = self.advance(cursor, now) if cursor else FeedCursor(position=now)
        if advanced != cursor:  # if another producer was quicker, its cursor is as good
            self.cursors.put_if(self.key, advanced, fingerprint)
        if advanced.problem:
            raise OutageError(advanced.problem)
        return self.settings.poll_seconds if cursor and not self.is_behind(advanced, now) else 0

    def is_behind(self, cursor: FeedCursor, now: datetime) -> bool:
        return False

    def load(self) -> tuple[FeedCursor | None, str | None]:
        """A damaged cursor is taken to stand a window before the time at which it was written."""
        found = self.cursors.read(self.key)
        if found.entry and found.is_damaged:
            written = datetime.fromtimestamp(found.entry.modified, UTC)
            return FeedCursor(position=written - MAX_WINDOW), found.fingerprint
        return found.content, found.fingerprint


class FeedFollower(Follower):
    """Reads Cellar's feed, one window of time after another.

    Windows overlap, since an entry can appear many minutes after the time that it bears.
    """

    name = "feed"

    def __init__(self, store: Store, cellar: Cellar, settings: Eurlex) -> None:
        super().__init__(store, cellar, settings)
        self.gaps = FeedGaps(store)

    def advance(self, cursor: FeedCursor, now: datetime) -> FeedCursor:
        feed_reached(cursor.position)  # so that the lag shows even if Cellar never answers
        start = cursor.position - timedelta(minutes=self.settings.overlap_minutes)
        if now - cursor.position > FEED_MEMORY:
            self.cellar.check_feed()
            self.gaps.add(start, now - MAX_WINDOW, "The feed was not read for days.")
            return FeedCursor(position=now - MAX_WINDOW)
        end, seen = max(cursor.position, min(now, cursor.position + MAX_WINDOW)), set[str]()
        try:
            for entries in self.pages(start, end):
                self.record([entry for entry in entries if entry.id not in cursor.seen], now)
                seen.update(entry.id for entry in entries)
        except OutageError as outage:
            failures = min(cursor.failures + 1, MAX_READINGS)
            if failures < MAX_READINGS or not self._answers():
                seen |= cursor.seen
                return FeedCursor(position=cursor.position, seen=seen, failures=failures, problem=str(outage))
            log.warning("The EUR-Lex feed goes on, with a gap from %s to %s: %s", start, end, outage)
            self.gaps.add(start, end, str(outage))
        feed_reached(end)
        return FeedCursor(position=end, seen=seen)

    def pages(self, start: datetime, end: datetime) -> Iterator[list[Notification]]:
        """The wanted entries of each page. Goes on past a page that fails, and raises at the end."""
        failed: dict[int, OutageError] = {}
        for page in count(1):
            try:
                entries, more = self.cellar.notifications(start, end, page)
            except OutageError as outage:
                failed[page], more = outage, page - 1 not in failed
            else:
                yield [entry for entry in entries if self._is_wanted(entry)]
            if not more:
                break
        if failed:
            raise OutageError(f"Page {min(failed)} of the feed failed. {failed[min(failed)]}")

    def _answers(self) -> bool:
        """If not, the whole feed is down, and the cursor waits for it."""
        try:
            self.cellar.check_feed()
        except OutageError:
            return False
        return True

    def is_behind(self, cursor: FeedCursor, now: datetime) -> bool:
        return cursor.position < now

    def _is_wanted(self, entry: Notification) -> bool:
        """A deletion in Cellar does not prove that an act was withdrawn."""
        number, wanted = CELEX.fullmatch(entry.celex), self.settings
        return bool(
            number
            and entry.action != "delete"
            and number["sector"] in wanted.sectors
            and (not wanted.act_types or number["type"] in wanted.act_types)
            and self._languages(entry)
        )

    def _languages(self, entry: Notification) -> list[str]:
        return [code for code in self.settings.languages if entry.language in (None, LANGUAGES[code])]

    def record(self, entries: list[Notification], now: datetime) -> None:
        by_act = defaultdict(list)
        for entry in entries:
            by_act[entry.celex].append(entry)
        self.fetches.add([self._pending_fetch(of_one_act, now) for of_one_act in by_act.values()])

    def _pending_fetch(self, entries: list[Notification], now: datetime) -> PendingFetch:
        """Cellar touches old acts in bulk, which must neither pass for news nor hold it up."""
        celex, work = entries[0].celex, entries[0].work
        is_created = any(entry.action == "create" and entry.language is None for entry in entries)
        is_news = is_created or int(celex[1:5]) >= now.year - 1
        languages = sorted({code for entry in entries for code in self._languages(entry)})
        return PendingFetch(
            celex=celex, work=work, languages=languages, kind="news" if is_news else "update", since=now
        )


class RssFollower(Follower):
    """Fetches the acts that an RSS feed of the EUR-Lex site names."""

    name = "rss"

    def __init__(self, store: Store, cellar: Cellar, settings: Eurlex, url: str) -> None:
        super().__init__(store, cellar, settings)
        self.client = Client(url, self.settings.requests_per_second)

    def read(self) -> list[Notification]:
        reply = self.client.get(self.client.base_url, {"Accept": "application/rss+xml"})
        return parse_site_feed(reply.content())

    def advance(self, cursor: FeedCursor, now: datetime) -> FeedCursor:
        items = self.read()
        unseen = (item for item in items if item.id not in cursor.seen)
        self.fetches.add(
            [PendingFetch(celex=item.celex, work=item.work, kind="news", since=now) for item in unseen]
        )
        return FeedCursor(position=now, seen={item.id for item in items})


class ListFollower(Follower):
    """Fetches a listed act at once, and daily from then on, since it may change."""

    name = "list"

    def advance(self, cursor: FeedCursor, now: datetime) -> FeedCursor:
        if now - cursor.position >= LIST_REFRESH:
            cursor = FeedCursor(position=now)
        listed = {" ".join([celex, *self.settings.languages]): celex for celex in self.settings.celex}
        unseen = (celex for name, celex in listed.items() if name not in cursor.seen)
        self.fetches.add([PendingFetch(celex=celex, kind="update", since=now) for celex in unseen])
        return FeedCursor(position=cursor.position, seen=set(listed))


def configured_followers(store: Store, cellar: Cellar, settings: Eurlex) -> list[Follower]:
    followers: list[Follower] = [FeedFollower(store, cellar, settings)] if settings.feed else []
    if settings.rss_url:
        followers.append(RssFollower(store, cellar, settings, settings.rss_url.get_secret_value()))
    return [*followers, ListFollower(store, cellar, settings)] if settings.celex else followers


class GapFiller:
    """Finds the acts of the feed's gaps, beside the feed, so that neither holds up the other."""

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
