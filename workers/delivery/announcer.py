"""Sends results to the subscriptions that should get them, at once or later from the archive."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from redis import Redis

from workers.delivery.arrears import Arrears, Pass
from workers.delivery.filters import selective_matches
from workers.delivery.kombu_queue import KombuOutlet
from workers.delivery.outlet import Outlet
from workers.delivery.stream import StreamOutlet
from workers.errors import OutageError, SettingsError
from workers.settings.subscriptions import Subscription
from workers.state.archive import Archive, Archived

log = logging.getLogger(__name__)

CATCH_UP_STEP = 1000  # results read between two saves of the cursor


class Announcement(NamedTuple):
    result: Archived
    replaced: Archived | None = None
    in_doubt: bool = True  # subscribers may hold an older result than `replaced`


class Announcer:
    def __init__(self, subscriptions: Sequence[Subscription], redis: Redis, broker_url: str) -> None:
        self.subscriptions = subscriptions
        self.arrears = Arrears(redis)
        self.outlets: dict[str, Outlet] = {
            s.name: StreamOutlet(s, redis) if s.transport == "stream" else KombuOutlet(s, broker_url)
            for s in subscriptions
        }
        self._unfiltered = {s.name for s in subscriptions if not s.filter and not s.unmatched}

    def subscription(self, name: str | None) -> Subscription:
        """Without a name, the first."""
        for subscription in self.subscriptions:
            if name in (None, subscription.name):
                return subscription
        raise SettingsError(
            f"There is no subscription {name or ''}. The settings have: {list(self.outlets)}."
        )

    def followers(self, replaced: Archived) -> list[str]:
        return sorted({*replaced.followers, *selective_matches(self.subscriptions, replaced)})

    def announce(self, announcements: Sequence[Announcement]) -> None:
        addressed = [(each.result, each.result.message, self._audience(each)) for each in announcements]
        for name in self.outlets:
            if due := [(result, message) for result, message, audience in addressed if name in audience]:
                sent = self._offer(name, [message for _, message in due])
                if sent < len(due):
                    self.arrears.add(name, min(result.sequence for result, _ in due[sent:]))

    def catch_up(self, subscription: Subscription, archive: Archive) -> bool:
        """One step. Fills only half the cap, to leave room for live results. False if it could do nothing."""
        name = subscription.name
        if not self.arrears.is_behind(name):
            return False
        room = self.outlets[name].room() - subscription.cap // 2
        if room <= 0 or (state := self.arrears.current_pass(name)) is None:
            return False
        messages, rest = [], None
        for number, (key, result) in enumerate(archive.scan(state.after, state.since), 1):
            if name in self._audience(Announcement(result)):
                messages.append(result.message)
            if len(messages) == room or number == CATCH_UP_STEP:
                rest = Pass(since=state.since, after=key)
                break
        self.outlets[name].send(messages)
        self.arrears.advance(name, state, rest)
        return True

    def _audience(self, announcement: Announcement) -> set[str]:
        result, replaced, in_doubt = announcement
        audience = self._unfiltered | selective_matches(self.subscriptions, result)
        if in_doubt or replaced is None:
            return audience | set(result.followers)
        return audience | selective_matches(self.subscriptions, replaced)

    def _offer(self, name: str, messages: list[bytes]) -> int:
        """How many were sent. A full or unreachable queue holds up nobody else."""
        try:
            fitting = messages[: self.outlets[name].room()]
            self.outlets[name].send(fitting)
        except OutageError as outage:
            log.warning("The subscription %s will catch up later: %s", name, outage)
            return 0
        return len(fitting)
