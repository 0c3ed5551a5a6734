"""Redis, the broker and the subscribers' brokers."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import SecretStr
from redis import RedisError

from workers.diagnosis.finding import Finding, Severity
from workers.errors import OutageError, SettingsError
from workers.queueing.broker import connect
from workers.queueing.ledger import OLDEST_REDIS, Ledger
from workers.queueing.private_redis import find_server
from workers.settings import Settings
from workers.settings.subscriptions import Subscription

REDIS_FIX = "Check that Redis runs, and the address and password in redis_url."
BROKER_FIX = "Check that the broker runs, and the address and password in broker_url."
PROBE_SCRIPT = "#!lua\nreturn redis.call('SET', KEYS[1], 1, 'PX', 1)"  # the ledger writes through scripts


def check_redis(settings: Settings, ledger: Ledger) -> Iterator[Finding]:
    if not settings.redis_url:
        yield _private_redis(ledger.redis)
        return
    redis = ledger.redis
    info = redis.info()
    yield _version(str(info["redis_version"]), "answers")
    if not info.get("aof_enabled"):
        message = "Persistence is off: after a restart, every document is read and announced again."
        yield Finding(Severity.WARNING, message, "Set `appendonly yes` in redis.conf.")
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        verdict = Severity.FAILED if info.get("maxmemory") else Severity.WARNING
        message = f"With {policy}, a Redis at its memory limit drops work and unread results."
        yield Finding(verdict, message, "Set `maxmemory-policy noeviction` in redis.conf.")
    try:
        redis.eval(PROBE_SCRIPT, 1, "lexstream:doctor")
    except (OutageError, RedisError) as error:
        fix = "Use a primary with free memory, not a cluster, and a user who may run scripts on lexstream:*."
        yield Finding(Severity.FAILED, f"A script cannot write: {error}", fix)
    ledger.is_built()  # raises if a newer release has used it


def check_broker(url: SecretStr | None) -> Iterator[Finding]:
    if not url:
        yield Finding(Severity.OK, "The ledger's Redis carries the work.")
        return
    yield Finding(Severity.OK, f"{_reach(url.get_secret_value())} answers.")


def check_subscriptions(subscriptions: list[Subscription]) -> Iterator[Finding]:
    for subscription in subscriptions:
        if subscription.url:
            try:
                yield Finding(
                    Severity.OK,
                    f"{subscription.name}: {_reach(subscription.url.get_secret_value())} answers.",
                )
            except Exception as error:  # each transport has errors of its own
                raise SettingsError(f"{subscription.name}: {error}") from error


def _reach(url: str) -> str:
    with connect(url) as connection:
        connection.connect()
        return f"{connection.transport.driver_type}://{connection.host}"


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
