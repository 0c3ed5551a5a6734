"""Redis, the roles, the brokers, the queue of events and Cellar. What is not configured is not contacted."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import SecretStr
from redis import RedisError, exceptions

from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.eurlex import FeedCursor
from lexstream.workers.diagnosis.finding import Finding, Severity
from lexstream.workers.errors import OutageError, SettingsError
from lexstream.workers.exporter.roles import read_roles, role_problem
from lexstream.workers.producers.eurlex.cellar import Cellar
from lexstream.workers.producers.eurlex.fetch_queue import FeedGaps, read_progress
from lexstream.workers.producers.eurlex.followers import FeedFollower, RssFollower, configured_followers
from lexstream.workers.producers.events.notifications import BucketNotifications
from lexstream.workers.producers.events.queues import open_queue
from lexstream.workers.queueing.broker import connect
from lexstream.workers.queueing.ledger import OLDEST_REDIS, Ledger
from lexstream.workers.queueing.redis_access import find_server
from lexstream.workers.queueing.requirements import (
    BROKER_USES,
    LEDGER_USES,
    RedisUse,
    forbidden_commands,
    reach_broker,
    refuse_cluster,
)
from lexstream.workers.services import Services
from lexstream.workers.settings import Settings
from lexstream.workers.settings.addresses import is_unverified
from lexstream.workers.settings.sources import Events
from lexstream.workers.storage.store import Store
from lexstream.workers.subscriptions.roster import Subscriptions

REDIS_FIX = "Check that Redis runs, and the address and password in redis_url."
BROKER_FIX = "Check that the broker runs, and the address and password in broker_url."
SUBSCRIPTION_FIX = "Check the url of that subscription."
ACL_FIX = "Give the user the rights under Redis in docs/setup.md."
PROBE_SCRIPT = "#!lua\nreturn redis.call('SET', KEYS[1], 1, 'PX', 1)"  # the ledger writes through scripts

EVENT_RIGHTS = (
    "Check the settings under [events]. SQS needs ReceiveMessage, DeleteMessage and GetQueueAttributes."
)
EURLEX_FIX = "Check the addresses under [eurlex], and that this machine may reach them."
MINUTE = "%Y-%m-%d %H:%M"
MAX_FEED_LAG = timedelta(days=1)


def check_redis(settings: Settings, ledger: Ledger) -> Iterator[Finding]:
    if not settings.redis_url:
        yield _private_redis(ledger.redis)
        return
    redis = ledger.redis
    info = redis.info()
    yield _version(str(info["redis_version"]), "answers")
    refuse_cluster(redis, "redis_url")
    yield from _verification(settings.redis_url.get_secret_value())
    if not info.get("aof_enabled"):
        message = "Persistence is off: after a restart, every document is read and announced again."
        yield Finding(
            "warning", message, "Set `appendonly yes` in redis.conf. On ElastiCache, keep a replica."
        )
    policy = info.get("maxmemory_policy", "noeviction")
    if policy != "noeviction":
        verdict: Severity = "failed" if info.get("maxmemory") else "warning"
        message = f"With {policy}, a Redis at its memory limit drops work and unread results."
        yield Finding(verdict, message, "Set `maxmemory-policy noeviction` in redis.conf.")
    try:
        redis.register_script(PROBE_SCRIPT)(keys=["lexstream:doctor"])
    except (OutageError, RedisError) as error:
        fix = "Use a primary with free memory, and a user who may run scripts on lexstream:*."
        yield Finding("failed", f"A script cannot write: {error}", fix)
    else:
        yield from _rights(redis, LEDGER_USES + ([] if settings.broker_url else BROKER_USES))
    ledger.is_built()  # raises if a newer release has used it


def check_broker(url: SecretStr | None) -> Iterator[Finding]:
    if not url:
        yield Finding("ok", "The ledger's Redis carries the work.")
        return
    address = url.get_secret_value()
    yield Finding("ok", f"{reach_broker(address, 'broker_url')} answers.")
    yield from _verification(address)
    if not address.startswith("amqp"):
        with connect(address) as connection:
            yield from _rights(connection.default_channel.client, BROKER_USES)


def check_roles(services: Services) -> Iterator[Finding]:
    """A missing role is only a warning, since the doctor is also asked before a start."""
    settings = services.settings
    try:
        roles, has_run = read_roles(services), services.ledger.is_built()
    except (LexstreamError, RedisError):  # the check of Redis reports that
        if not settings.redis_url:
            verdict: Severity = "warning" if (settings.home / "redis" / "redis.log").exists() else "ok"
            yield Finding(verdict, "No role is heard, so nothing is classified.", "Run `lexstream up`.")
        return
    running = [f"{state.running} {role}" for role, state in roles.items() if state.running]
    if not (running or has_run or any(state.silent_seconds is not None for state in roles.values())):
        yield Finding("ok", "No role has been started on this Redis yet.")
        return
    if running:
        yield Finding("ok", f"Running: {', '.join(running)}.")
    for role, state in roles.items():
        problem = role_problem(role, state)
        if problem:
            yield Finding(
                "warning", problem, "Start it, or see its log." if state.is_missing else "See its log."
            )


def check_subscriptions(subscriptions: Subscriptions) -> Iterator[Finding]:
    for subscription in subscriptions:
        if subscription.transport == "webhook":
            yield Finding("ok", f"{subscription.name}: not called. `lexstream status` shows failures.")
        elif subscription.url:
            name, address = subscription.name, subscription.url.get_secret_value()
            try:
                yield Finding("ok", f"{name}: {reach_broker(address, 'its url')} answers.")
            except Exception as error:  # each transport has errors of its own
                yield Finding("failed", f"{name}: {error}", SUBSCRIPTION_FIX)
            yield from _verification(address, f"The broker of {name}")


def _verification(url: str, server: str = "The server") -> Iterator[Finding]:
    if is_unverified(url):
        fix = "Set tls.ca_file, and remove tls.verify and the address's ssl_* options."
        yield Finding("warning", f"{server} is not verified, so another could pass for it.", fix)


def _rights(redis: Any, uses: list[RedisUse]) -> Iterator[Finding]:
    try:
        forbidden = forbidden_commands(redis, uses)
        if forbidden:
            yield Finding("failed", f"The user may not run {'; '.join(forbidden)}.", ACL_FIX)
    except (OutageError, RedisError) as error:
        yield Finding("failed", f"The user may not run scripts: {error}", ACL_FIX)


def _private_redis(redis: Any) -> Finding:
    try:
        server = find_server()
    except SettingsError as error:
        return Finding("failed", "`lexstream up` cannot start its private Redis.", str(error))
    banner = subprocess.run([server, "--version"], capture_output=True, text=True, timeout=30).stdout
    version, state = re.search(r"v=([\d.]+)", banner), f"({server}) is ready for `lexstream up` to start"
    try:
        state = "of `lexstream up` answers" if redis.ping() else state
    except OutageError as outage:
        if isinstance(outage.__cause__, exceptions.TimeoutError):
            return Finding("failed", "The Redis of `lexstream up` hangs.", "Restart `lexstream up`.")
    return _version(version[1] if version else "0", state)


def _version(version: str, state: str) -> Finding:
    if int(version.partition(".")[0]) < OLDEST_REDIS:
        return Finding("failed", f"Redis {version} is too old.", f"Install Redis {OLDEST_REDIS} or newer.")
    return Finding("ok", f"Redis {version} {state}.")


def check_events(events: Events, ledger_url: str, inbox: Store) -> Iterator[Finding]:
    if not events.is_on:
        yield Finding("ok", "Off; listing finds the documents.")
        return
    notifications = BucketNotifications(open_queue(events, ledger_url), inbox)
    yield Finding("ok", f"The queue answers, and holds {notifications.queue.backlog()} events.")
    try:
        if not notifications.bucket_notifies():
            message = f"The bucket {notifications.inbox.bucket} sends the queue no events of the inbox."
            yield Finding("failed", message, "Run `lexstream bucket wire`.")
    except OutageError as outage:
        yield Finding("warning", str(outage), "Allow s3:GetBucketNotification to have this checked.")


def check_eurlex(settings: Settings, store: Store) -> Iterator[Finding]:
    if not settings.eurlex.is_on:
        yield Finding("ok", "Off.")
        with suppress(OutageError):  # the store has a check of its own
            yield from _check_progress(settings, store)  # a backfill needs no setting
        return
    yield from _check_progress(settings, store)
    cellar = Cellar(settings.eurlex, settings.limits)
    cellar.check_feed()
    yield Finding("ok", f"{cellar.url} answers.")
    try:
        cellar.check_texts()
    except OutageError as outage:
        yield Finding("failed", f"Cellar gives no text: {outage}", EURLEX_FIX)
    for follower in configured_followers(store, cellar, settings.eurlex):
        cursor, _ = follower.load()
        if isinstance(follower, RssFollower):
            yield Finding("ok", f"The RSS address names {len(follower.read())} acts.")
        elif isinstance(follower, FeedFollower) and cursor:
            yield from _check_feed(cursor, follower.gaps)


def _check_progress(settings: Settings, store: Store) -> Iterator[Finding]:
    progress = read_progress(store, settings.eurlex)
    if progress.fetches["failing"] or progress.fetches["set_aside"]:
        fix = "See `lexstream eurlex pending`. `lexstream eurlex retry` queues what was set aside."
        yield Finding("warning", f"Fetches: {progress.describe()}", fix)


def _check_feed(cursor: FeedCursor, gaps: FeedGaps) -> Iterator[Finding]:
    if cursor.problem or datetime.now(UTC) - cursor.position > MAX_FEED_LAG:
        message = f"The feed has been read only up to {cursor.position:{MINUTE}} UTC. {cursor.problem or ''}"
        yield Finding("warning", message.strip(), "Start a producer, or see its log.")
    for gap in gaps.merged():
        message = (
            f"The feed is unread from {gap.start:{MINUTE}} to {gap.end:{MINUTE}} UTC. {gaps.reason(gap)}"
        )
        yield Finding("warning", message, "A producer catches up by itself. If not, see its log.")
