"""When one webhook's results are posted, posted again or set aside.

A failure may be the endpoint's or the result's. An endpoint that fails rests. A result that fails waits
alone, and only failures that are seen to be its own bring it closer to being set aside.
"""

import heapq
import json
import logging
import math
import random
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

import anyio
from anyio.abc import TaskGroup

from lexstream.workers.errors import OutageError, backoff
from lexstream.workers.subscriptions.endpoint import Endpoint, EndpointReply
from lexstream.workers.subscriptions.webhook import GROUP, RefusedResults, WebhookQueue, refused_key

log = logging.getLogger(__name__)

Value = TypeVar("Value")
AT_ONCE = 8
FIRST_WAIT, LONGEST_REST, LONGEST_WAIT = 1, 60, 3600  # a rest is the endpoint's, a wait one result's
# Behind a run of results that fail there may be a good one, so an endpoint that answers gets new ones sooner.
REST_AFTER_REFUSAL, REST_IN_DOUBT = 1, 10
CROWDED_ATTEMPTS = 3  # once results that have failed fill half the queue
GONE = 410
UNAVAILABLE = {401, 407, 408, GONE, 429, 503}  # these say nothing of the result
REFUSALS = {400, 409, 413, 415, 422}  # and these speak of it. Any other failure may be either's.


class Shared(NamedTuple):
    """What all senders have in common."""

    refused: RefusedResults
    refused_at: dict[str, float]  # the time of each of its records, which spares a request a delivery
    attempts: int
    redis_threads: anyio.CapacityLimiter
    store_threads: anyio.CapacityLimiter


@dataclass(order=True)
class Posting:
    """An entry of the stream, and how it has fared."""

    due: float
    entry: bytes
    first_posted: float = field(default=math.inf, compare=False)
    refusals: int = field(default=0, compare=False)


@dataclass
class Rest:
    """A pause that grows with each failure in a row."""

    failures: int = 0
    until: float = 0

    def lengthen(self, longest: float, failures_a_step: int = 1) -> None:
        self.failures += 1
        steps = self.failures // failures_a_step
        if steps:
            self.until = max(self.until, time.monotonic() + backoff(steps, FIRST_WAIT, longest))


class WebhookSender:
    """Posts one webhook's results, up to eight at a time. It lives in the poster's event loop."""

    def __init__(self, queue: WebhookQueue, endpoint: Endpoint, shared: Shared) -> None:
        self.name, self.queue, self.endpoint, self.shared = queue.name, queue, endpoint, shared
        self.webhook = endpoint.subscription
        self.is_paused = True  # until the poster has read the controls, and wakes it
        self.new: deque[bytes] = deque()
        self._held: set[bytes] = set()  # every entry that is new, waiting or being posted
        self._waiting: list[Posting] = []  # a heap
        self._under_way = self._repeating = 0
        # Repeats rest apart from new results, so that one bad result never holds up the next.
        self._rest_of_new, self._rest_of_repeats, self._asked_until = Rest(), Rest(), 0.0
        self._accepted_at = 0.0
        self._refill_at = math.inf
        self._shown_failure: str | None = ""  # not known at first
        self._changed = anyio.Event()

    def add(self, entries: Iterable[bytes]) -> None:
        unknown = [entry for entry in entries if entry not in self._held]
        self._held.update(unknown)
        self.new.extend(unknown)
        self._changed.set()

    def wake(self) -> None:
        """Ends every rest and wait, and looks for results that are to be sent again."""
        self._rest_of_new, self._rest_of_repeats, self._asked_until = Rest(), Rest(), 0
        for posting in self._waiting:
            posting.due = 0
        heapq.heapify(self._waiting)
        self._refill_at = 0
        self._changed.set()

    async def run(self) -> None:
        try:
            async with anyio.create_task_group() as tasks:
                while True:
                    self._changed = anyio.Event()
                    next_start = self._start_posts(tasks)
                    if not self._under_way:
                        await self.endpoint.close()
                    with anyio.move_on_after(next_start - time.monotonic()):
                        await self._changed.wait()
        finally:
            with anyio.CancelScope(shield=True):
                await self.endpoint.close()

    def _start_posts(self, tasks: TaskGroup) -> float:
        """Returns when the next may start, unless something changes first."""
        while self._under_way < AT_ONCE and not self.is_paused:
            now = time.monotonic()
            next_new = max(self._asked_until, self._rest_of_new.until) if self.new else math.inf
            next_repeat, next_refill = self._next_repeat(), self._next_refill()
            if next_repeat <= now:
                self._repeating += 1
                tasks.start_soon(self._deliver, heapq.heappop(self._waiting), True)
            elif next_new <= now:
                tasks.start_soon(self._deliver, Posting(now, self.new.popleft()), False)
            elif next_refill <= now:
                self._refill_at = math.inf
                tasks.start_soon(self._refill)
                continue
            else:
                return min(next_new, next_repeat, next_refill)
            self._under_way += 1
        return math.inf

    def _next_repeat(self) -> float:
        """Repeats that hang must leave room for new results, and one is enough to try a failing endpoint."""
        is_failing = self._rest_of_repeats.failures or self._rest_of_new.failures
        if not self._waiting or self._repeating >= (1 if is_failing else AT_ONCE // 2):
            return math.inf
        return max(self._asked_until, self._rest_of_repeats.until, self._waiting[0].due)

    def _next_refill(self) -> float:
        if self.new or self._under_way:
            return math.inf
        return max(self._asked_until, self._rest_of_repeats.until, self._refill_at)

    async def _refill(self) -> None:
        try:
            has_more = await self._in_store(partial(self.shared.refused.refill, self.queue, 100))
        except Exception as error:
            self._warn(error)
            has_more = True
        if has_more:
            self._refill_at = time.monotonic() + FIRST_WAIT
        self._changed.set()

    async def _deliver(self, posting: Posting, is_repeat: bool) -> None:
        try:
            is_done = await self._attempt(posting, is_repeat)
        except Exception as error:
            self._warn(error)
            self._rest_of_repeats.lengthen(REST_IN_DOUBT)
            is_done = False
        if not is_done:
            heapq.heappush(self._waiting, posting)
        self._under_way -= 1
        self._repeating -= is_repeat
        self._changed.set()

    async def _attempt(self, posting: Posting, is_repeat: bool) -> bool:
        """Returns whether the entry has left the stream."""
        message = await self._in_redis(partial(self.queue.message, posting.entry))
        if message:  # unless it was purged, or Redis was wiped
            result = json.loads(message)
            key = refused_key(self.webhook, result)
            refused_at = self.shared.refused_at.get(key, math.inf)
            posting.first_posted = min(posting.first_posted, refused_at, time.time())
            reply = await self.endpoint.post(result["event_id"], message)
            if reply.status is None or reply.status // 100 != 2:
                return await self._failed(posting, message, reply, is_repeat)
            self._accepted_at, self._rest_of_new, self._rest_of_repeats = time.time(), Rest(), Rest()
            await self._clear_failure()
            remove_record = partial(self.shared.refused.note_delivered, self.webhook, result)
            if key in self.shared.refused_at and await self._in_store(remove_record):
                self.shared.refused_at.pop(key, None)
        await self._acknowledge(posting.entry)
        return True

    async def _failed(self, posting: Posting, message: bytes, reply: EndpointReply, is_repeat: bool) -> bool:
        is_unavailable = reply.status in UNAVAILABLE or not reply.was_reached
        takes_others = self._accepted_at >= posting.first_posted and self._rest_of_new.failures < 3 * AT_ONCE
        is_own = reply.status in REFUSALS or (takes_others and not is_unavailable)
        posting.refusals += is_own
        wait = backoff(max(1, posting.refusals), FIRST_WAIT, LONGEST_WAIT)
        posting.due = time.monotonic() + wait * random.uniform(0.8, 1)
        self._rest(reply, is_repeat, is_own, is_unavailable)
        await self._show_failure(self._account(reply))

        may_leave = posting.refusals >= CROWDED_ATTEMPTS if is_own else not is_unavailable
        is_crowded = may_leave and not self.new and not await self._in_redis(self.queue.spare_entries)
        if is_own and (is_crowded or posting.refusals >= self.shared.attempts):
            await self._move_to_store(posting.entry, message, reply, to_resend=False)
            log.error(
                "The webhook %s has set a result aside, until `lexstream refused retry %s`. %s",
                *(self.name, self.name, reply.account),
                extra={"document": json.loads(message)["document"]["id"]},
            )
            return True
        if is_crowded:
            await self._make_room(reply)
            await self._move_to_store(posting.entry, message, reply, to_resend=True)
        return is_crowded

    def _rest(self, reply: EndpointReply, is_repeat: bool, is_own: bool, is_unavailable: bool) -> None:
        asked = LONGEST_WAIT if reply.status == GONE else min(reply.retry_after, LONGEST_WAIT)
        self._asked_until = max(self._asked_until, time.monotonic() + asked)
        if not is_repeat:
            longest = LONGEST_REST if is_unavailable else REST_AFTER_REFUSAL if is_own else REST_IN_DOUBT
            self._rest_of_new.lengthen(longest, AT_ONCE)
        elif is_own:
            self._rest_of_repeats.lengthen(REST_AFTER_REFUSAL, AT_ONCE)
        else:
            self._rest_of_repeats.lengthen(LONGEST_REST)

    def _account(self, reply: EndpointReply) -> str:
        if reply.status != GONE:
            return reply.account
        command = f"lexstream resume --subscription {self.name}"
        return f"{reply.account} It rests for an hour, or until `{command}`."

    async def _make_room(self, reply: EndpointReply) -> None:
        """All that fills the queue has failed, and only other results can show whose fault that is.

        So these wait in the store, from where they come back unasked.
        """
        while self._waiting:
            posting = self._waiting.pop()  # from the end, which leaves it a heap
            try:
                message = await self._in_redis(partial(self.queue.message, posting.entry))
                await self._move_to_store(posting.entry, message, reply, to_resend=True)
            except Exception:
                heapq.heappush(self._waiting, posting)
                raise
        self._refill_at = time.monotonic() + 2 * FIRST_WAIT  # catching up goes first

    async def _move_to_store(
        self, entry: bytes, message: bytes | None, reply: EndpointReply, to_resend: bool
    ) -> None:
        if message:
            add = self.shared.refused.add
            await self._in_store(partial(add, self.webhook, message, reply.account, to_resend=to_resend))
            self.shared.refused_at.setdefault(refused_key(self.webhook, json.loads(message)), time.time())
        await self._acknowledge(entry)

    async def _acknowledge(self, entry: bytes) -> None:
        await self._in_redis(partial(self.queue.acknowledge, GROUP, [entry]))
        self._held.discard(entry)

    async def _clear_failure(self) -> None:
        if self._shown_failure is not None and not self._waiting:
            self._shown_failure = None
            await self._in_redis(partial(self.queue.redis.delete, self.queue.failure_key))

    async def _show_failure(self, account: str) -> None:
        if account != self._shown_failure:
            log.warning("The webhook %s will be tried again. %s", self.name, account)
        self._shown_failure = account
        await self._in_redis(partial(self.queue.redis.set, self.queue.failure_key, account))

    def _warn(self, error: Exception) -> None:
        is_expected = isinstance(error, OutageError)
        log.warning("The webhook %s will be tried again: %s", self.name, error, exc_info=not is_expected)

    async def _in_redis(self, request: Callable[[], Value]) -> Value:
        return await anyio.to_thread.run_sync(request, limiter=self.shared.redis_threads)

    async def _in_store(self, request: Callable[[], Value]) -> Value:
        return await anyio.to_thread.run_sync(
            request, abandon_on_cancel=True, limiter=self.shared.store_threads
        )
