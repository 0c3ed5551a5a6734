"""Adds, edits and removes the stored subscriptions, for the command and the API alike."""

import base64
import logging
import re
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, SecretStr, ValidationError

from lexstream.pipelines.errors import LexstreamError, problems
from lexstream.workers.errors import OutageError, RedisOutageError, SettingsError
from lexstream.workers.queueing.controls import change_controls
from lexstream.workers.settings.addresses import BROKER_SCHEMES
from lexstream.workers.settings.subscriptions import Filter, Subscription, Transport, Webhooks
from lexstream.workers.subscriptions.announcer import Announcer
from lexstream.workers.subscriptions.kombu_queue import KombuQueue
from lexstream.workers.subscriptions.roster import UnknownSubscriptionError
from lexstream.workers.subscriptions.stored import Origin, RosterEntry, SubscriptionRecord, key_of
from lexstream.workers.subscriptions.webhook import RefusedResults, WebhookQueue

log = logging.getLogger(__name__)

MOST = {"cap": 10**9, "cap_bytes": 10**15, "timeout_seconds": 3600}  # far more would overflow in Redis
HOURS_IN = {"h": 1, "d": 24, "w": 7 * 24}

Options = Mapping[str, Any]  # the keys of a subscription's table in the settings


class SubscriptionConflictError(LexstreamError):
    """The name is taken, or the subscription is not as the change expects it."""


class SubscriptionView(BaseModel):
    """A subscription as an admin is shown it."""

    name: str
    origin: Origin
    read_only: bool = Field(description="It stands in the settings")
    revision: int = Field(description="Rises with each edit")
    created: datetime | None
    since: datetime | None = Field(description="It gets the results from then on")
    transport: Transport
    address: str = Field(description="The stream or queue")
    host: str | None = Field(description="Of its `url`, the rest of which may be secret")
    filter: Filter | None
    citations: list[str] = Field(description="Of the filter's `acts`")
    unmatched: bool
    label_changes_only: bool
    reasons: bool
    cap: int
    cap_bytes: int
    timeout_seconds: float
    secret: str | None = Field(None, description="Only in the reply to the request that made it")

    @classmethod
    def of(cls, entry: RosterEntry, secret: str | None = None) -> "SubscriptionView":
        return cls(
            **{key: value for key, value in entry if key != "secret"},
            read_only=entry.origin == "settings",
            since=datetime.fromtimestamp(entry.starts / 1000, UTC) if entry.starts else None,
            address=entry.address,
            citations=[_citation(act) for act in entry.filter.acts] if entry.filter else [],
            host=urlsplit(entry.url.get_secret_value()).hostname if entry.url else None,
            secret=secret,
        )


class SubscriptionManager:
    """Changes the roster. Each write is conditional, so that two admins at once lose nothing.

    It works while the system is down, since each process reads the store when it starts.
    """

    def __init__(self, announcer: Announcer, refused: RefusedResults, webhooks: Webhooks) -> None:
        self.announcer, self.subscriptions = announcer, announcer.subscriptions
        self.stored, self.refused, self.webhooks = announcer.subscriptions.stored, refused, webhooks

    def add(self, options: Options, origin: Origin, since: datetime | None = None) -> SubscriptionView:
        """A webhook without a secret is given one."""
        options = {"transport": _transport_for(options.get("url")), **options}
        needs_secret = options.get("transport") == "webhook" and not options.get("secret")
        secret = new_secret() if needs_secret else None
        subscription = _validated({**options, "secret": secret} if secret else options)
        entry = RosterEntry(
            **dict(subscription),
            origin=origin,
            id=secrets.token_hex(6),
            created=datetime.now(UTC),
            starts=self._start(since),
        )
        if entry.name in self.subscriptions.configured:
            raise SubscriptionConflictError(f"The settings have a subscription {entry.name} already.")
        self._check_url(entry)
        self.subscriptions.check_new(entry)

        def create(record: SubscriptionRecord) -> None:
            if record.subscription and record.subscription.id != entry.id:
                raise SubscriptionConflictError(f"There is a subscription {entry.name} already.")
            record.subscription = record.subscription or entry

        self.stored.records.update(key_of(entry.name), create)
        self._clear_name(entry)
        self._publish(entry.name, is_behind=since is not None and entry.has_queue)
        return SubscriptionView.of(entry, secret)

    def edit(
        self,
        name: str,
        changes: Options,
        origin: Origin,
        *,
        renew_secret: bool = False,
        revision: int | None = None,
    ) -> SubscriptionView:
        """Keys that are not given stay, within `filter` too. With `revision`, only that one is replaced."""
        secret = new_secret() if renew_secret else None

        def edited(old: RosterEntry) -> RosterEntry:
            if revision not in (None, old.revision):
                raise SubscriptionConflictError(f"{name} has been edited meanwhile. Look at it again.")
            new = old.model_copy(update=dict(_validated(_merged(old, changes, secret))))
            is_switch = {old.transport, new.transport} <= {"stream", "digest"}
            if new.name != old.name or not (new.transport == old.transport or is_switch):
                raise SettingsError("A subscription keeps its name and transport. Add another in its place.")
            if new.url != old.url:
                new = new.model_copy(update={"origin": origin})
                self._check_url(new)
            if new.filter != old.filter:
                self.subscriptions.check_new(new)
            return new

        entry = self.change(name, edited)
        if not entry.has_queue:
            self.stored.redis.unlink(entry.address)
        return SubscriptionView.of(entry, secret)

    def change(self, name: str, changed: Callable[[RosterEntry], RosterEntry]) -> RosterEntry:
        """`changed` runs again if another change comes between."""

        def replace(record: SubscriptionRecord) -> RosterEntry:
            old = _present(name, record)
            new = changed(old)
            record.subscription = new if new == old else new.model_copy(update={"revision": old.revision + 1})
            return record.subscription

        self._require_stored(name)
        entry = self.stored.records.update(key_of(name), replace)
        self._publish(name)
        return entry

    def remove(self, name: str) -> None:
        """Its queue goes too, with the results that wait there."""
        entry = self._require_stored(name)

        def clear(record: SubscriptionRecord) -> None:
            if record.subscription and record.subscription.id == entry.id:
                record.subscription = None

        self.stored.records.update(key_of(name), clear)
        self._publish(name)
        self._clear_name(entry)
        self.refused.forget(entry)

    def pause(self, name: str) -> None:
        """One of the settings too. Its results wait in the store."""
        self.subscriptions.named(name)
        store, redis, now = self.stored.records.store, self.stored.redis, datetime.now(UTC)
        change_controls(store, redis, lambda controls: controls.subscriptions_paused.setdefault(name, now))

    def resume(self, name: str) -> tuple[bool, bool]:
        """Returns whether it was paused, as even a removed one may be, and whether a webhook was woken."""
        store, redis = self.stored.records.store, self.stored.redis
        since = change_controls(store, redis, lambda controls: controls.subscriptions_paused.pop(name, None))
        entry = self.subscriptions.current().get(name) if since else self.subscriptions.named(name)
        if entry and entry.transport == "webhook":
            with suppress(RedisOutageError):
                WebhookQueue(entry, redis).wake()
                return since is not None, True
        return since is not None, False

    def replay(self, name: str, since: datetime | None) -> None:
        """Has it catch up from then on, even if it began later."""
        self.subscriptions.with_queue(name)
        starts = _sequence_at(since) if since else 0
        if starts < self.subscriptions.named(name).starts:
            self.change(name, lambda old: old.model_copy(update={"starts": min(starts, old.starts)}))
        self.announcer.undelivered.add({name: starts})

    def _require_stored(self, name: str) -> RosterEntry:
        if name not in self.subscriptions.configured:
            self.stored.refresh()
        entry = self.subscriptions.named(name)
        if entry.origin == "settings":
            raise SubscriptionConflictError(f"{name} is read-only, since it comes from the settings.")
        return entry

    def _check_url(self, entry: RosterEntry) -> None:
        """Whoever has only a token must not make lexstream call into its own network."""
        if entry.origin != "api" or entry.url is None:
            return
        if entry.transport == "kombu":
            raise SettingsError("The API takes no url for a kombu queue. Use the command or the settings.")
        from lexstream.workers.subscriptions.endpoint import check_address  # slow to import

        check_address(entry.url.get_secret_value(), self.webhooks.allowed_networks)

    def _start(self, since: datetime | None) -> int:
        """Sequences follow Redis's clock. If the two clocks differ, the earlier misses nothing."""
        now = time.time()
        if since and _sequence_at(since) > 1000 * now:
            raise SettingsError(f"A subscription cannot start in the future, as {since:%Y-%m-%d %H:%M} is.")
        if since:
            return _sequence_at(since)
        with suppress(RedisOutageError):
            seconds, microseconds = self.stored.redis.time()
            now = min(now, seconds + microseconds / 10**6)
        return int(1000 * now)

    def _clear_name(self, entry: RosterEntry) -> None:
        """Of what lies outside the ledger's Redis, so that the next holder of the name inherits nothing."""
        store, redis = self.stored.records.store, self.stored.redis
        change_controls(store, redis, lambda controls: controls.subscriptions_paused.pop(entry.name, None))
        queue = self.announcer.queues.new(self.subscriptions.secured(entry))
        try:
            if isinstance(queue, KombuQueue):
                queue.discard()
        except OutageError as outage:
            log.warning("The queue %s was not emptied: %s", entry.address, outage)

    def _publish(self, name: str, *, is_behind: bool = False) -> None:
        with suppress(RedisOutageError):  # whoever reads the store next makes up for it
            self.stored.publish(name, is_behind=is_behind)


def moment_of(typed: str) -> datetime:
    """A date, a time, or an age such as 12h, 7d or 2w. One without a zone is in UTC."""
    age = re.fullmatch(r"(\d{1,4})([hdw])", typed.strip())
    if age:
        return datetime.now(UTC) - timedelta(hours=int(age[1]) * HOURS_IN[age[2]])
    try:
        moment = datetime.fromisoformat(typed.strip())
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise SettingsError(
            f"{typed!r} is neither a date such as 2024-05-31 nor an age such as 7d."
        ) from None


def draft(name: str, options: Options, old: RosterEntry | None = None) -> Subscription:
    """What these options would make a subscription take, whichever transport it has."""
    merged = _merged(old, options, None) if old else options
    return _validated({"name": name} | {key: merged[key] for key in ("filter", "unmatched") if key in merged})


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def _validated(options: Options) -> Subscription:
    try:
        subscription = Subscription.model_validate(options)
    except ValidationError as error:
        raise SettingsError(f"Invalid subscription: {'; '.join(problems(error.errors()))}") from None
    if subscription.url == SecretStr(""):  # as from a variable that is not set
        raise SettingsError("Invalid subscription: url is empty.")
    for key, most in MOST.items():
        if getattr(subscription, key) > most:
            raise SettingsError(f"Invalid subscription: {key} can be at most {most}.")
    is_empty = subscription.filter == Filter()  # it would take everything from the `unmatched` ones
    return subscription.model_copy(update={"filter": None}) if is_empty else subscription


def _citation(act: str) -> str:
    from lexstream.pipelines.acts.citations import citation_of  # slow to import

    return citation_of(act)


def _transport_for(url: str | SecretStr | None) -> str:
    address = url.get_secret_value() if isinstance(url, SecretStr) else url
    if not address:
        return "stream"
    return "kombu" if address.startswith(BROKER_SCHEMES) else "webhook"


def _merged(old: RosterEntry, changes: Options, secret: str | None) -> Options:
    options = {key: getattr(old, key) for key in Subscription.model_fields} | dict(changes)
    if isinstance(changes.get("filter"), dict) and old.filter:
        options["filter"] = old.filter.model_dump() | changes["filter"]
    if secret:  # the latest goes on signing too, until the endpoint has the new one
        latest = old.secret.get_secret_value().split()[-1:] if old.secret else []
        options["secret"] = " ".join([*latest, secret])
    return options


def _present(name: str, record: SubscriptionRecord) -> RosterEntry:
    if record.subscription is None:
        raise UnknownSubscriptionError(f"The subscription {name} has just been removed.")
    return record.subscription


def _sequence_at(moment: datetime) -> int:
    """One without a zone is in UTC."""
    return max(0, round(1000 * moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()))
