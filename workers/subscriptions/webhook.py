"""A subscription that is posted to a URL, signed as Standard Webhooks specifies.

Workers only add results to a stream, with its cap and catch-up. Beat posts them, in threads of their own.

lexstream:webhook:<name>  String: why the latest attempt failed, until all that failed has been delivered.
"""

import base64
import hmac
import json
import logging
import random
import ssl
import time
from contextlib import suppress
from itertools import islice
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lexstream.workers.errors import asked_delay, backoff
from lexstream.workers.queueing.controls import controls_in_force
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions.stream_queue import StreamQueue

if TYPE_CHECKING:
    import httpx

log = logging.getLogger(__name__)

GROUP = b"webhook"
AT_ONCE = 8
FIRST_WAIT, LONGEST_REST, LONGEST_WAIT = 1, 60, 3600  # a rest is the endpoint's, a wait one result's
UNAVAILABLE = {408, 410, 429, 502, 503, 504}  # these say nothing of the result that was sent


class WebhookQueue(StreamQueue):
    """The stream in which a webhook's results wait."""

    def __init__(self, subscription: Subscription, redis: Any) -> None:
        super().__init__(subscription, redis)
        self.failure_key = f"lexstream:webhook:{subscription.name}"

    def failure(self) -> str | None:
        found = self.redis.get(self.failure_key)
        return found.decode() if found else None


class FailedPost(NamedTuple):
    """Why an endpoint did not take a result."""

    cause: str
    is_unavailable: bool = True  # otherwise the endpoint works, and refuses this result
    retry_after: float = 0
    is_silent: bool = False  # it took the request, and did not answer in time


class Redelivery(NamedTuple):
    """When a refused result is to be posted again."""

    due: float = 0
    refusals: int = 0


class WebhookSender:
    """Posts a webhook's results. One that is refused waits alone. An unavailable endpoint rests."""

    def __init__(self, subscription: Subscription, queue: WebhookQueue, ca_file: Path | None = None) -> None:
        import httpx  # slow to import, and only beat posts

        assert subscription.url
        self.name, self.url, self.queue = subscription.name, subscription.url.get_secret_value(), queue
        self.keys = subscription.signing_keys
        trust = ssl.create_default_context()
        if ca_file:
            trust.load_verify_locations(ca_file)
        self.client = httpx.Client(timeout=subscription.timeout_seconds, verify=trust, follow_redirects=False)
        self._pool = ThreadPool(AT_ONCE)  # unlike an executor, it does not keep a process from ending
        self._waiting: dict[bytes, Redelivery] | None = None  # None while only Redis knows
        self._outages = 0

    def step(self) -> float:
        """Posts some results, and returns the seconds to rest."""
        if self.name in controls_in_force(self.queue.redis).subscriptions_paused:
            return 0.5
        waiting, self._waiting = self._waiting, None
        if waiting is None:
            waiting = dict.fromkeys(self.queue.taken(GROUP), Redelivery())
        entries = self._due(waiting)
        entries |= self.queue.take(GROUP, AT_ONCE, None if entries else 0.5)
        messages = {entry: message for entry, message in entries.items() if message}
        outcomes = zip(messages, self._pool.map(self._post, messages.values(), 1), strict=True)
        failed = {entry: failure for entry, failure in outcomes if failure}
        done = entries.keys() - failed.keys()
        if done:
            self.queue.acknowledge(GROUP, done)
        for entry in done:
            waiting.pop(entry, None)
        for entry, failure in failed.items():
            so_far = waiting.get(entry, Redelivery())
            answers_for_others = len(failed) < len(messages) or so_far.refusals
            if failure.is_silent and answers_for_others:
                failed[entry] = failure._replace(is_unavailable=False)
            waiting[entry] = _later(so_far, failed[entry])
        if failed:
            cause = next(iter(failed.values())).cause
            log.warning("The webhook %s will be tried again: %s", self.name, cause)
            self.queue.redis.set(self.queue.failure_key, cause)
        elif done and not waiting:
            self.queue.redis.delete(self.queue.failure_key)
        self._waiting = waiting
        return self._rest(list(failed.values()), len(messages))

    def _due(self, waiting: dict[bytes, Redelivery]) -> dict[bytes, bytes | None]:
        now = time.monotonic()
        due = sorted((each.due, entry) for entry, each in waiting.items() if each.due <= now)
        return {entry: self.queue.message(entry) for _, entry in due[:AT_ONCE]}

    def _rest(self, failures: list[FailedPost], posted: int) -> float:
        if posted:
            is_down = sum(failure.is_unavailable for failure in failures) == posted
            self._outages = self._outages + 1 if is_down else 0
        own = backoff(self._outages, FIRST_WAIT, LONGEST_REST) if posted and self._outages else 0
        return max([own, *(failure.retry_after for failure in failures)])

    def _post(self, message: bytes) -> FailedPost | None:
        import httpx

        headers = signed_headers(self.keys, json.loads(message)["event_id"], message)
        try:
            with self.client.stream("POST", self.url, content=message, headers=headers) as reply:
                with suppress(httpx.HTTPError):  # reading a short body keeps the connection
                    list(islice(reply.iter_raw(), 2))
                return None if reply.is_success else _failure(reply)
        except httpx.HTTPError as error:
            return FailedPost(
                f"{type(error).__name__}: {error}", is_silent=isinstance(error, httpx.ReadTimeout)
            )


def signed_headers(keys: list[bytes], event_id: str, body: bytes) -> dict[str, str]:
    now = str(int(time.time()))
    digests = (hmac.digest(key, f"{event_id}.{now}.".encode() + body, "sha256") for key in keys)
    return {
        "content-type": "application/json",
        "user-agent": "lexstream",
        "webhook-id": event_id,
        "webhook-timestamp": now,
        "webhook-signature": " ".join(f"v1,{base64.b64encode(digest).decode()}" for digest in digests),
    }


def _failure(reply: "httpx.Response") -> FailedPost:
    ending = ", and no redirect is followed." if reply.is_redirect else "."
    cause = f"It answered {reply.status_code}{ending}"
    if reply.status_code not in UNAVAILABLE:
        return FailedPost(cause, is_unavailable=False)
    asked = LONGEST_WAIT if reply.status_code == 410 else asked_delay(reply.headers.get("retry-after", ""))
    return FailedPost(cause, retry_after=min(asked, LONGEST_WAIT))


def _later(before: Redelivery, failure: FailedPost) -> Redelivery:
    if failure.is_unavailable:
        return before._replace(due=time.monotonic())
    wait = backoff(before.refusals + 1, FIRST_WAIT, LONGEST_WAIT) * random.uniform(0.8, 1)
    return Redelivery(time.monotonic() + wait, before.refusals + 1)
