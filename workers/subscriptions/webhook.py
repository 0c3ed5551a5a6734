"""Where a webhook's results wait: in a stream, with its cap and catch-up, or set aside in the store.

lexstream:webhook:<name>  String: why the latest attempt failed, until a result arrives and none waits.
lexstream:resend:<name>   Sorted set: the records under `refused/` that are to be sent again -> since when,
                          or infinity once they are back in the stream.
lexstream:woken           Set: the webhooks that are to end their rest.
"""

import json
import math
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

from more_itertools import map_reduce
from pydantic import BaseModel

from lexstream.workers.errors import SettingsError
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.storage.records import Records, digest_path
from lexstream.workers.storage.store import Store
from lexstream.workers.subscriptions.stream_queue import StreamQueue

GROUP = b"webhook"
FOLDER, WOKEN = "refused/", "lexstream:woken"


class WebhookQueue(StreamQueue):
    """The stream in which a webhook's results wait."""

    def __init__(self, subscription: Subscription, redis: Any) -> None:
        super().__init__(subscription, redis)
        self.failure_key = f"lexstream:webhook:{subscription.name}"

    def failure(self) -> str | None:
        found = self.redis.get(self.failure_key)
        return found.decode() if found else None

    def wake(self) -> None:
        self.redis.sadd(WOKEN, self.name)

    def spare_entries(self) -> int:
        """How many results may come from the store. Half the cap is left for live ones."""
        room = self.room().less(self.cap.entries // 2, self.cap.size // 2)
        return room.entries if room.is_left else 0


class RefusedResult(BaseModel):
    """A result that a webhook's endpoint did not take."""

    format_version: int = 1
    document_id: str
    event_id: str
    sequence: int
    cause: str
    at: datetime
    message: str  # the body, as it was posted


class RefusedResults:
    """Keeps each webhook's latest refused result of a document and model, until that or a later one arrives.

    A record is *set aside* unless Redis has it down to be sent again. Records lie under the subscription's
    mark, so that none which a restore brings back goes to the next holder of the name.
    """

    def __init__(self, store: Store, redis: Any) -> None:
        self.store, self.redis = store, redis
        self.records = Records(store, RefusedResult, removes_damaged=True)

    def add(self, webhook: Subscription, message: bytes, cause: str, *, to_resend: bool = False) -> None:
        result = json.loads(message)
        key = refused_key(webhook, result)
        present = self.records.get(key)
        if to_resend:  # first, so that it never shows as set aside
            self.redis.zadd(resend_key(webhook.name), {key: time.time()})
        if present is None or present.sequence <= result["sequence"]:
            record = RefusedResult(
                document_id=result["document"]["id"],
                event_id=result["event_id"],
                sequence=result["sequence"],
                cause=cause,
                at=datetime.now(UTC),
                message=message.decode(),
            )
            self.records.put(key, record)
        if not to_resend:
            self.redis.zrem(resend_key(webhook.name), key)

    def note_delivered(self, webhook: Subscription, result: dict[str, Any]) -> bool:
        """Returns whether no record of its document and model is left."""
        key = refused_key(webhook, result)
        present = self.records.get(key)
        if present and present.sequence > result["sequence"]:
            return False
        self.store.delete(key)
        self.redis.zrem(resend_key(webhook.name), key)
        return True

    def counts(self, subscriptions: Iterable[Subscription]) -> dict[str, int]:
        """How many results each webhook has set aside, from one listing."""
        webhooks = [each for each in subscriptions if each.transport == "webhook"]
        keys = map_reduce(self._keys(FOLDER) if webhooks else [], lambda key: key.split("/")[1])
        return {each.name: len(self._set_aside(each.name, keys.get(each.mark, []))) for each in webhooks}

    def keys_of(self, subscription: Subscription) -> list[str]:
        """Of the records that one webhook has set aside."""
        if subscription.transport != "webhook":
            raise SettingsError(f"{subscription.name} is no webhook, so it sets nothing aside.")
        return self._set_aside(subscription.name, list(self._keys(_folder_of(subscription))))

    def retry(self, subscription: Subscription) -> int:
        """Has beat send them again, as the queue has room. Returns how many."""
        keys = self.keys_of(subscription)
        if keys:
            self.redis.zadd(resend_key(subscription.name), dict.fromkeys(keys, time.time()))
            WebhookQueue(subscription, self.redis).wake()
        return len(keys)

    def refill(self, queue: WebhookQueue, at_most: int) -> bool:
        """Puts some of those to be sent again into the stream. Returns whether there were any."""
        resend = resend_key(queue.name)
        keys = [key.decode() for key in self.redis.zrangebyscore(resend, 0, "(inf", start=0, num=at_most)]
        for key in keys[: queue.spare_entries()] if keys else []:
            found = self.records.read_or_skip(key)
            if found and found.content:
                queue.send([found.content.message.encode()])
                self.redis.zadd(resend, {key: math.inf})
            else:
                self.redis.zrem(resend, key)
        return bool(keys)

    def erase(self, is_unwanted: Callable[[bytes], bool]) -> None:
        for key, record in self.records.each(self._keys(FOLDER)):
            if is_unwanted(record.message.encode()):
                self.store.delete(key)

    def forget(self, subscription: Subscription) -> None:
        self.store.map(self.store.delete, list(self._keys(_folder_of(subscription))))

    def _set_aside(self, name: str, keys: list[str]) -> list[str]:
        resent = set(self.redis.zrange(resend_key(name), 0, -1)) if keys else set()
        return [key for key in keys if key.encode() not in resent]

    def _keys(self, folder: str) -> Iterable[str]:
        return (entry.key for entry in self.store.scan(folder))


def refused_key(webhook: Subscription, result: dict[str, Any]) -> str:
    model = result["model"]["name"] if result.get("model") else ""
    subject = f"{model}/{result['document']['id']}"
    return f"{_folder_of(webhook)}{digest_path(subject)}.json"


def _folder_of(subscription: Subscription) -> str:
    return f"{FOLDER}{subscription.mark}/"


def resend_key(name: str) -> str:
    return f"lexstream:resend:{name}"
