"""Turns what the feed, an RSS address or the list of CELEX numbers names into errands.

A bookmark moves only after the errands are in the store, so a kill repeats work and skips none.
"""

import logging
from abc import ABC, abstractmethod
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError

from schemas.eurlex import CELEX, Bookmark, Errand
from schemas.languages import LANGUAGES
from workers.errors import OutageError
from workers.monitoring.feed import feed_reached
from workers.producers.eurlex.cellar import Cellar
from workers.producers.eurlex.client import Client
from workers.producers.eurlex.errands import Errands
from workers.producers.eurlex.feeds import Notification, parse_site_feed
from workers.services import Services
from workers.state.store import Put

log = logging.getLogger(__name__)

MAX_WINDOW = timedelta(hours=6)  # about 15 pages
LIST_REFRESH = timedelta(days=1)


class Follower(ABC):
    name: str

    def __init__(self, services: Services, cellar: Cellar) -> None:
        self.store, self.settings, self.cellar = services.store, services.settings.eurlex, cellar
        self.errands = Errands(self.store)
        self.key = f"cellar/bookmarks/{self.name}.json"

    @abstractmethod
    def advance(self, bookmark: Bookmark, now: datetime) -> Bookmark:
        """Records what came after the bookmark, and returns the next one."""

    def step(self) -> float:
        """While EUR-Lex is down the producer stays ready, and asks less often than its loop would."""
        try:
            return self.poll()
        except OutageError as outage:
            log.warning("The EUR-Lex %s will be read again: %s", self.name, outage)
            return min(self.settings.retry_seconds, self.settings.poll_seconds)

    def poll(self) -> float:
        now = datetime.now(UTC).replace(microsecond=0)
        bookmark, fingerprint = self.load()
        # The first is saved before any request, so that an outage at the start leaves no gap.
        advanced = self.advance(bookmark, now) if bookmark else Bookmark(position=now)
        if advanced != bookmark:  # if another producer was quicker, its bookmark is as good
            self.store.put_if([Put(self.key, advanced.model_dump_json().encode(), fingerprint)])
        return self.settings.poll_seconds if bookmark and not self.is_behind(advanced, now) else 0

    def is_behind(self, bookmark: Bookmark, now: datetime) -> bool:
        return False

    def load(self) -> tuple[Bookmark | None, str | None]:
        if (stored := self.store.get(self.key)) is None:
            return None, None
        try:
            return Bookmark.model_validate_json(stored.data), stored.entry.fingerprint
        except ValidationError as error:
            raise OutageError(f"{self.store.location}{self.key} is corrupt or of a newer format.") from error


class FeedFollower(Follower):
    """Windows overlap, since an entry can appear many minutes after the time that it bears."""

    name = "feed"

    def advance(self, bookmark: Bookmark, now: datetime) -> Bookmark:
        feed_reached(bookmark.position)  # so that the lag shows even if Cellar never answers
        start = bookmark.position - timedelta(minutes=self.settings.overlap_minutes)
        end, seen = max(bookmark.position, min(now, bookmark.position + MAX_WINDOW)), set[str]()
        for page in self.cellar.notifications(start, end):
            wanted = [entry for entry in page if self._is_wanted(entry)]
            self._record([entry for entry in wanted if entry.id not in bookmark.seen], now)
            seen.update(entry.id for entry in wanted)
        feed_reached(end)
        return Bookmark(position=end, seen=seen)

    def is_behind(self, bookmark: Bookmark, now: datetime) -> bool:
        return bookmark.position < now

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

    def _record(self, entries: list[Notification], now: datetime) -> None:
        by_act = defaultdict(list)
        for entry in entries:
            by_act[entry.celex].append(entry)
        self.errands.add([self._errand(of_one_act, now) for of_one_act in by_act.values()])

    def _errand(self, entries: list[Notification], now: datetime) -> Errand:
        """Cellar touches old acts in bulk, which must neither pass for news nor hold it up."""
        celex, work = entries[0].celex, entries[0].work
        is_created = any(entry.action == "create" and entry.language is None for entry in entries)
        is_news = is_created or int(celex[1:5]) >= now.year - 1
        languages = sorted({code for entry in entries for code in self._languages(entry)})
        return Errand(
            celex=celex, work=work, languages=languages, kind="news" if is_news else "update", since=now
        )


class RssFollower(Follower):
    name = "rss"

    def __init__(self, services: Services, cellar: Cellar, url: str) -> None:
        super().__init__(services, cellar)
        self.client = Client(url, self.settings.requests_per_second)

    def read(self) -> list[Notification]:
        return parse_site_feed(
            self.client.get(self.client.base_url, {"Accept": "application/rss+xml"}).content()
        )

    def advance(self, bookmark: Bookmark, now: datetime) -> Bookmark:
        items = self.read()
        unseen = (item for item in items if item.id not in bookmark.seen)
        self.errands.add(
            [Errand(celex=item.celex, work=item.work, kind="news", since=now) for item in unseen]
        )
        return Bookmark(position=now, seen={item.id for item in items})


class ListFollower(Follower):
    """Fetches a listed act at once, and daily from then on, since it may change."""

    name = "list"

    def advance(self, bookmark: Bookmark, now: datetime) -> Bookmark:
        if now - bookmark.position >= LIST_REFRESH:
            bookmark = Bookmark(position=now)
        listed = {" ".join([celex, *self.settings.languages]): celex for celex in self.settings.celex}
        unseen = (celex for name, celex in listed.items() if name not in bookmark.seen)
        self.errands.add([Errand(celex=celex, kind="update", since=now) for celex in unseen])
        return Bookmark(position=bookmark.position, seen=set(listed))


def configured_followers(services: Services, cellar: Cellar) -> list[Follower]:
    settings = services.settings.eurlex
    followers: list[Follower] = [FeedFollower(services, cellar)] if settings.feed else []
    if settings.rss_url:
        followers.append(RssFollower(services, cellar, settings.rss_url.get_secret_value()))
    return [*followers, ListFollower(services, cellar)] if settings.celex else followers
