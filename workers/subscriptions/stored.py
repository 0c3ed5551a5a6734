"""The subscriptions that were added by command or through the API, at `subscriptions/<name>.json`.

lexstream:roster    String: a token that each change replaces, so that every process reads them again.
lexstream:enrolled  Hash: name -> the id of the subscription whose keys Redis holds, or `removed`.
"""

import json
import secrets
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, SecretStr, field_serializer
from redis import RedisError

from lexstream.workers.errors import OutageError, RedisOutageError
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.storage.records import Records, Versioned
from lexstream.workers.storage.store import Store

Origin = Literal["settings", "command", "api"]

FOLDER = "subscriptions/"
TOKEN, ENROLLED = "lexstream:roster", "lexstream:enrolled"
REREAD_SECONDS = 10  # for a change of which Redis has not heard
# All that Redis holds for a subscription: the keys that end in its name, and its fields of shared keys.
KEY_PREFIXES = [
    f"lexstream:{kind}:" for kind in ("passed-over", "shown", "sizes", "sent", "webhook", "resend")
]
HASHES = [f"lexstream:{name}" for name in ("catch-up", "looked", "held")]

ENROL = """#!lua flags=allow-oom
local new = cjson.decode(ARGV[1])
local name, look, stream = new.name, new.name .. '/look', 'lexstream.' .. new.name
if (redis.call('HGET', KEYS[1], name) or '') ~= new.replaces then return end
-- An empty stream may have been made just now, by a subscriber that waits for its first result.
if new.replaces ~= '' or redis.pcall('XLEN', stream) ~= 0 then redis.call('UNLINK', stream) end
for _, prefix in ipairs(new.prefixes) do redis.call('UNLINK', prefix .. name) end
for _, hash in ipairs(new.hashes) do redis.call('HDEL', hash, name, look) end
redis.call('ZREM', 'lexstream:missed', name, look)
if new.is_behind then redis.call('ZADD', 'lexstream:missed', 0, name, 0, look) end
redis.call('HSET', KEYS[1], name, new.id)
redis.call('SET', KEYS[2], new.token)
"""


class RosterEntry(Subscription):
    """A subscription, with what the roster notes beside it."""

    origin: Origin = "settings"  # or whoever last set its `url`
    id: str = ""  # new each time that the name is added
    revision: int = 1
    created: datetime | None = None
    starts: int = 0  # stored results with a lower sequence came before its time

    @property
    def mark(self) -> str:
        return f"{self.name}#{self.id}" if self.id else self.name

    @field_serializer("url", "secret", when_used="json-unless-none")
    def _revealed(self, value: SecretStr) -> str:
        """Only the store is given an entry's JSON."""
        return value.get_secret_value()


class SubscriptionRecord(BaseModel):
    """What lies under a name. It stays when the subscription is removed, so that no restore undoes that."""

    format_version: int = 1
    subscription: RosterEntry | None = None


class StoredSubscriptions:
    """A process's copy of the stored subscriptions, which keeps itself and Redis in step with the store.

    `configured` are the names that the settings have. Their records are ignored.
    """

    def __init__(self, store: Callable[[], Store], redis: Any, configured: Collection[str]) -> None:
        self._store, self.redis, self._configured = store, redis, configured
        self.unreadable: set[str] = set()  # the names whose records could not be read yet
        self._entries: dict[str, RosterEntry] = {}
        self._records: dict[str, Versioned[SubscriptionRecord]] = {}
        self._token: bytes | None = None
        self._expires, self._lock = 0.0, threading.Lock()

    @cached_property
    def records(self) -> Records[SubscriptionRecord]:
        return Records(self._store(), SubscriptionRecord)

    def current(self) -> dict[str, RosterEntry]:
        """By name. It is the same object for as long as nothing changes."""
        token = self._read_token()
        with self._lock:
            if token is None or token != self._token:
                self._reread(token)
            elif time.monotonic() > self._expires:
                self._expires = time.monotonic() + REREAD_SECONDS
                with suppress(OutageError):  # nothing is known to have changed
                    self._reread(token)
            return self._entries

    def refresh(self) -> None:
        """For whoever is about to change one, since Redis may have missed or forgotten the last change."""
        token = self._read_token()
        with self._lock:
            self._reread(token)

    def hidden(self) -> list[str]:
        """The names of those that get nothing, since the settings have the name too."""
        found = {name: self.records.read_or_skip(key_of(name)) for name in self._configured}
        return [name for name, each in found.items() if each and each.content and each.content.subscription]

    def publish(self, name: str, *, is_behind: bool = False) -> None:
        """Tells every process that a record was written. `is_behind` has a new subscription catch up."""
        enrolled = self.redis.hget(ENROLLED, name) or b""
        record = self.records.get(key_of(name))
        self._enrol(name, record.subscription if record else None, enrolled, is_behind=is_behind)
        self.redis.set(TOKEN, secrets.token_hex(8))

    def _read_token(self) -> bytes | None:
        """None without Redis."""
        try:
            token: bytes | None = self.redis.get(TOKEN)
            if token is None:
                self.redis.setnx(TOKEN, secrets.token_hex(8))
                token = self.redis.get(TOKEN)
        except (RedisOutageError, RedisError):  # `doctor` must work with a Redis that cannot be used too
            return None
        return token

    def _reread(self, token: bytes | None) -> None:
        # Redis is read before the store, so that a slow process never takes back what another has enrolled.
        enrolled = self.redis.hgetall(ENROLLED) if token else {}
        self._read_records()
        present = {name: each.content.subscription for name, each in self._records.items() if each.content}
        for name, entry in present.items() if token else ():
            self._enrol(name, entry, enrolled.get(name.encode(), b""), is_behind=True)
        entries = {name: entry for name, entry in present.items() if entry}
        if entries != self._entries:
            self._entries = entries
        self._token, self._expires = token, time.monotonic() + REREAD_SECONDS

    def _read_records(self) -> None:
        """Only those that have changed. One that is damaged or unreadable stays as it was last read."""
        store = self.records.store
        listed = {_name_of(each.key): each for each in store.scan(FOLDER) if each.key.endswith(".json")}
        known = {
            name: self._records.get(name, Versioned()) for name in listed if name not in self._configured
        }
        changed = [name for name, each in known.items() if each.fingerprint != listed[name].fingerprint]
        found = store.map(self.records.read_or_skip, [listed[name].key for name in changed])
        for name, record in zip(changed, found, strict=True):
            if record and record.content:
                known[name] = record
        self._records = known
        self.unreadable = {name for name, each in known.items() if not each.content}

    def _enrol(self, name: str, entry: RosterEntry | None, enrolled: bytes, *, is_behind: bool) -> None:
        """Clears what Redis holds under the name, if that is of another subscription."""
        id_ = entry.id if entry else "removed"
        if id_.encode() == enrolled or not (entry or enrolled):
            return
        new = {"name": name, "id": id_, "replaces": enrolled.decode(), "is_behind": bool(entry) and is_behind}
        places = {"prefixes": KEY_PREFIXES, "hashes": HASHES, "token": secrets.token_hex(8)}
        self.redis.eval(ENROL, 2, ENROLLED, TOKEN, json.dumps(new | places))


def key_of(name: str) -> str:
    return f"{FOLDER}{name}.json"


def _name_of(key: str) -> str:
    return key.removeprefix(FOLDER).removesuffix(".json")
