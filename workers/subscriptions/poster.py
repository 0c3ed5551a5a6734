"""Posts all webhooks: one read waits on all their streams, and one event loop holds all their requests."""

import logging
import resource
import ssl
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import NamedTuple

from anyio import CapacityLimiter
from anyio.from_thread import BlockingPortal, start_blocking_portal
from redis import ResponseError

from lexstream.workers.errors import OutageError
from lexstream.workers.queueing.controls import controls_in_force
from lexstream.workers.settings import Settings
from lexstream.workers.subscriptions.endpoint import Endpoint
from lexstream.workers.subscriptions.roster import Roster, Subscriptions
from lexstream.workers.subscriptions.sender import Shared, WebhookSender
from lexstream.workers.subscriptions.stored import RosterEntry
from lexstream.workers.subscriptions.stream_queue import CONSUMER
from lexstream.workers.subscriptions.webhook import FOLDER, GROUP, WOKEN, RefusedResults, WebhookQueue

log = logging.getLogger(__name__)

READ_SECONDS, RETRY_SECONDS = 1.0, 10
READ_AT_ONCE, READ_AHEAD = 16, 500  # entries of one stream. A sender keeps only their ids.
BETWEEN_READS = 0.02  # each read names every stream, so it pays to let entries gather
STREAM_GONE = ("NOGROUP", "UNBLOCKED", "WRONGTYPE")  # as after a removal or a wipe


class Running(NamedTuple):
    """A sender and its task."""

    subscription: RosterEntry
    sender: WebhookSender
    task: Future[None]


class Poster:
    """Keeps a sender running for each webhook that there is, and hands it the entries of its stream."""

    def __init__(
        self, subscriptions: Subscriptions, refused: RefusedResults, settings: Settings, loop: BlockingPortal
    ) -> None:
        self.subscriptions, self.redis, self.loop = subscriptions, refused.redis, loop
        self.allowed = settings.webhooks.allowed_networks
        self.trust = ssl.create_default_context()
        if settings.tls.ca_file:
            self.trust.load_verify_locations(settings.tls.ca_file)
        threads = loop.call(CapacityLimiter, 3), loop.call(CapacityLimiter, 2)
        self.shared = Shared(refused, {}, settings.webhooks.attempts, *threads)
        self.running: dict[str, Running] = {}
        self._roster: Roster | None = None
        self._joined: dict[str, WebhookSender] = {}  # by the key of its stream
        self._next_join = self._next_listing = 0.0

    def step(self) -> float:
        try:
            found = self._read()
            self._follow()  # after the read, so that no entry goes to a URL that was changed before it came
        except Exception:
            self._leave_all()  # joining again finds the entries that were read and not handed over
            raise
        if found:
            self.loop.call(_hand_over, found)
        self._join()
        return BETWEEN_READS if self._joined else READ_SECONDS

    def _read(self) -> list[tuple[WebhookSender, list[bytes]]]:
        streams = {key: ">" for key, sender in self._joined.items() if len(sender.new) < READ_AHEAD}
        if not streams:
            return []
        block = round(1000 * READ_SECONDS)
        try:
            reply = self.redis.xreadgroup(GROUP, CONSUMER, streams, count=READ_AT_ONCE, block=block)
        except (OutageError, ResponseError) as error:
            if not str(error.__cause__ or error).startswith(STREAM_GONE):
                raise
            self._leave_all()
            return []
        return [(self._joined[key.decode()], [id_ for id_, _ in entries]) for key, entries in reply or []]

    def _follow(self) -> None:
        roster = self.subscriptions.current()
        if roster is not self._roster:
            wanted = {name: each for name, each in roster.items() if each.transport == "webhook"}
            for name, running in list(self.running.items()):
                if wanted.get(name) != running.subscription:
                    self._stop(name)
            for name in wanted.keys() - self.running.keys():
                self._start(wanted[name])
            self._roster = roster
        for name in [name for name, running in self.running.items() if running.task.done()]:
            log.error("The webhook %s is started again", name, exc_info=self.running[name].task.exception())
            self._stop(name)
            self._start(roster[name])
        if self.running:
            self._list_refused()
            self._obey_controls()

    def _start(self, subscription: RosterEntry) -> None:
        queue = WebhookQueue(subscription, self.redis)
        allowed = self.allowed if subscription.origin == "api" else None
        endpoint = self.loop.call(Endpoint, subscription, self.trust, allowed)
        sender = self.loop.call(WebhookSender, queue, endpoint, self.shared)
        self.running[subscription.name] = Running(subscription, sender, self.loop.start_task_soon(sender.run))
        self._next_join = 0

    def _stop(self, name: str) -> None:
        """What it was posting stays in the stream, for its successor."""
        _, sender, task = self.running.pop(name)
        self._joined.pop(sender.queue.key, None)
        task.cancel()

    def _obey_controls(self) -> None:
        paused = controls_in_force(self.redis).subscriptions_paused
        woken = {name.decode() for name in self.redis.smembers(WOKEN)}
        if woken:
            self.redis.srem(WOKEN, *woken)
        for name, (_, sender, _) in self.running.items():
            was_paused, sender.is_paused = sender.is_paused, name in paused
            if name in woken or (was_paused and not sender.is_paused):
                self.loop.call(sender.wake)

    def _list_refused(self) -> None:
        """Once. Results are posted even while the store is away."""
        if time.monotonic() < self._next_listing:
            return
        try:
            listed = {entry.key: entry.modified for entry in self.shared.refused.store.scan(FOLDER)}
        except OutageError as outage:
            log.warning("What webhooks have set aside will be listed later: %s", outage)
            self._next_listing = time.monotonic() + 6 * RETRY_SECONDS
        else:
            self.shared.refused_at.update(listed)
            self._next_listing = float("inf")

    def _leave_all(self) -> None:
        self._joined, self._next_join = {}, 0

    def _join(self) -> None:
        """A stream that cannot be read is left out, since it would fail the read of all."""
        if time.monotonic() < self._next_join:
            return
        for name, (_, sender, _) in self.running.items():
            if sender.queue.key not in self._joined:
                try:
                    self.loop.call(sender.add, sender.queue.taken(GROUP))
                except ResponseError as error:
                    log.warning("The stream of the webhook %s cannot be read: %s", name, error)
                else:
                    self._joined[sender.queue.key] = sender
        self._next_join = time.monotonic() + RETRY_SECONDS


def _hand_over(found: list[tuple[WebhookSender, list[bytes]]]) -> None:
    for sender, entries in found:
        sender.add(entries)


@contextmanager
def posting(subscriptions: Subscriptions, refused: RefusedResults, settings: Settings) -> Iterator[Poster]:
    """A poster, whose requests are cut off at the end."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # silent endpoints hold eight sockets each
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with start_blocking_portal() as loop:
        try:
            yield Poster(subscriptions, refused, settings, loop)
        finally:
            loop.call(loop.stop, True)
