"""Redis, the broker and the subscribers' brokers."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import SecretStr
from redis import RedisError

from lexstream.workers.diagnosis.finding import Finding, Severity
from lexstream.workers.errors import OutageError, SettingsError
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
from lexstream.workers.settings import Settings
from lexstream.workers.settings.addresses import is_unverified
from lexstream.workers.subscriptions.roster import Subscriptions

REDIS_FIX = "Check that Redis runs, and the address and password in redis_url."
BROKER_FIX = "Check that the broker runs, and the address and password in broker_url."
SUBSCRIPTION_FIX = "Check the url of that subscription."
ACL_FIX = "Give the user the rights under Redis in docs/configuration.md."
PROBE_SCRIPT = "#!lua\nreturn redis.call('SET', KEYS[1], 1, 'PX', 1)"  # the ledger writes through scripts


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
            Severity.WARNING, message, "Set `appendonly yes` in redis.conf. On ElastiCache, keep a replica."
        )
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        verdict = Severity.FAILED if info.get("maxmemory") else Severity.WARNING
        message = f"With {policy}, a Redis at its memory limit drops work and unread results."
        yield Finding(verdict, message, "Set `maxmemory-policy noeviction` in redis.conf.")
    try:
        redis.register_script(PROBE_SCRIPT)(keys=["lexstream:doctor"])
    except (OutageError, RedisError) as error:
        fix = "Use a primary with free memory, and a user who may run scripts on lexstream:*."
        yield Finding(Severity.FAILED, f"A script cannot write: {error}", fix)
    else:
        yield from _rights(redis, LEDGER_USES + ([] if settings.broker_url else BROKER_USES))
    ledger.is_built()  # raises if a newer release has used it


def check_broker(url: SecretStr | None) -> Iterator[Finding]:
    if not url:
        yield Finding(Severity.OK, "The ledger's Redis carries the work.")
        return
    address = url.get_secret_value()
    yield Finding(Severity.OK, f"{reach_broker(address, 'broker_url')} answers.")
    yield from _verification(address)
    if not address.startswith("amqp"):
        with connect(address) as connection:
            yield from _rights(connection.default_channel.client, BROKER_USES)


def check_subscriptions(subscriptions: Subscriptions) -> Iterator[Finding]:
    for subscription in subscriptions:
        if subscription.transport == "webhook":
            yield Finding(Severity.OK, f"{subscription.name}: not called. `lexstream status` shows failures.")
        elif subscription.url:
            name, address = subscription.name, subscription.url.get_secret_value()
            try:
                yield Finding(Severity.OK, f"{name}: {reach_broker(address, 'its url')} answers.")
            except Exception as error:  # each transport has errors of its own
                yield Finding(Severity.FAILED, f"{name}: {error}", SUBSCRIPTION_FIX)
            yield from _verification(address, f"The broker of {name}")


def _verification(url: str, server: str = "The server") -> Iterator[Finding]:
    if is_unverified(url):
        fix = "Set tls.ca_file, and remove tls.verify and the address's ssl_* options."
        yield Finding(Severity.WARNING, f"{server} is not verified, so another could pass for it.", fix)


def _rights(redis: Any, uses: list[RedisUse]) -> Iterator[Finding]:
    try:
        if forbidden := forbidden_commands(redis, uses):
            yield Finding(Severity.FAILED, f"The user may not run {'; '.join(forbidden)}.", ACL_FIX)
    except (OutageError, RedisError) as error:
        yield Finding(Severity.FAILED, f"The user may not run scripts: {error}", ACL_FIX)


def _private_redis(redis: Any) -> Finding:
    try:
        server = find_server()
    except SettingsError as error:
        return Finding(Severity.FAILED, "`lexstream up` cannot start its private Redis.", str(error))
    banner = subprocess.run([server, "--version"], capture_output=True, text=True, timeout=30).stdout
    version, state = re.search(r"v=([\d.]+)", banner), f"({server}) is ready for `lexstream up` to start"
    with suppress(OutageError):
        state = "of `lexstream up` answers" if redis.ping() else state
    return _version(version[1] if version else "0", state)


def _version(version: str, state: str) -> Finding:
    if int(version.partition(".")[0]) < OLDEST_REDIS:
        return Finding(
            Severity.FAILED, f"Redis {version} is too old.", f"Install Redis {OLDEST_REDIS} or newer."
        )
    return Finding(Severity.OK, f"Redis {version} {state}.")
