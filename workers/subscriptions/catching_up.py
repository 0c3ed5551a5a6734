"""Sends subscriptions what they have missed, from the archive. Those that begin together share a pass."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import islice

from lexstream.workers.archive.results import Archive, StoredResult
from lexstream.workers.errors import OutageError, RedisOutageError
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions.announcer import Announcement, Announcer, Delivery, FullQueues, audience
from lexstream.workers.subscriptions.filters import Filters, Reasons
from lexstream.workers.subscriptions.roster import Roster
from lexstream.workers.subscriptions.stream_queue import Room, StreamQueue, with_groups_passed_over
from lexstream.workers.subscriptions.undelivered import CatchUpPass

log = logging.getLogger(__name__)

CATCH_UP_STEP = 1000  # results read between two saves of the cursor
UNREACHABLE_SECONDS = 5  # until such a queue is tried again


class CatchUp:
    """Reads the archive for the subscriptions that are behind and have room."""

    def __init__(self, announcer: Announcer, archive: Archive) -> None:
        self.announcer, self.archive, self.undelivered = announcer, archive, announcer.undelivered
        self._stalled = FullQueues()

    def step(self, only: Collection[str] | None = None) -> bool:
        """Takes each pass a step further. False if it could do nothing."""
        roster = self.announcer.subscriptions.current()
        if only is not None:
            roster = {name: roster[name] for name in only if name in roster}
        self._welcome_back(roster)
        behind = self.undelivered.behind().intersection(roster).difference(self.announcer.paused())
        rooms = self._rooms([roster[name] for name in self._stalled.worth_trying(behind)])
        together: dict[str, dict[str, CatchUpPass]] = defaultdict(dict)
        for name, state in self.undelivered.current_passes(list(rooms)).items():
            together[state.after][name] = state
        for after, passes in together.items():
            self._read(after, passes, {name: rooms[name] for name in passes}, roster)
        return bool(together)

    def is_stalled(self, subscription: Subscription) -> bool:
        """Whether results wait in the store because the queue is too full."""
        name = subscription.name
        wants_more = self.undelivered.is_behind(name) and name not in self.announcer.paused()
        return wants_more and not self._room(subscription).is_left

    def _read(
        self, after: str, passes: dict[str, CatchUpPass], rooms: dict[str, Room], roster: Roster
    ) -> None:
        """One whose queue fills up stays behind at that key, and the others go on."""
        since = {name: max(state.since, roster[name].starts) for name, state in passes.items()}
        filters = self.announcer.subscriptions.filters()
        due: dict[str, list[Delivery]] = defaultdict(list)
        stops: dict[str, str] = {}
        keys = list(islice(self.archive.keys(after, min(since.values())), CATCH_UP_STEP))
        for key, result in self.archive.records.each(keys):
            for name, reasons in due_from_store(filters, result, since).items():
                if name not in stops:
                    due[name].append(Delivery(result, reasons))
                    rooms[name] = rooms[name].less(1, len(result.message))
                    if not rooms[name].is_left:
                        stops[name] = key
            if len(stops) == len(passes):
                break
        if len(keys) == CATCH_UP_STEP:
            stops = dict.fromkeys(passes, keys[-1]) | stops
        self.announcer.deliver(filters, due)
        self.undelivered.advance(passes, stops)

    def _welcome_back(self, roster: Roster) -> None:
        """A consumer group that was passed over and reads again is sent everything."""
        for name in with_groups_passed_over(self.announcer.redis, list(roster)):
            queue = self.announcer.queues.of(roster[name])
            if not isinstance(queue, StreamQueue):
                continue
            returned = queue.returned_groups()
            if returned:
                self.undelivered.add({name: 0})
                queue.wait_again_for(returned)

    def _rooms(self, subscriptions: list[Subscription]) -> dict[str, Room]:
        """Of those that have some. A queue that is out of reach holds up no other."""
        rooms = {}
        for subscription in subscriptions:
            try:
                room = self._room(subscription)
            except RedisOutageError:
                raise
            except OutageError as outage:
                log.warning("The subscription %s cannot catch up yet: %s", subscription.name, outage)
                self._stalled.add(subscription.name, at_least=UNREACHABLE_SECONDS)
                continue
            if room.is_left:
                rooms[subscription.name] = room
            else:
                self._stalled.add(subscription.name)
        return rooms

    def _room(self, subscription: Subscription) -> Room:
        """Half the cap is left for live results."""
        room = self.announcer.queues.of(subscription).room()
        return room.less(subscription.cap // 2, subscription.cap_bytes // 2)


def due_from_store(filters: Filters, result: StoredResult, since: Mapping[str, int]) -> Reasons:
    """Those who have missed a stored result, of the subscriptions that lack all from a sequence on."""
    due = audience(filters, Announcement(result))
    arrival = result.arrival
    if arrival and arrival.repeated:  # the result that first reported the change may be among those missed
        first = result.model_copy(update={"arrival": arrival.model_copy(update={"repeated": False})})
        came = 1000 * arrival.at.timestamp()
        due |= {name: why for name, why in filters.takers(first).items() if came >= since.get(name, 0)}
    return {name: why for name, why in due.items() if name in since and result.sequence >= since[name]}
