"""Redis, the broker and the subscribers' brokers."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from redis import RedisError

from workers.diagnosis.finding import Finding, Verdict
from workers.errors import SettingsError
from workers.runtime.private_redis import find_server
from workers.services import Services
from workers.stages.broker import connect
from workers.state.ledger import OLDEST_REDIS

PROBE_SCRIPT = "#!lua\nreturn redis.call('SET', KEYS[1], 1, 'PX', 1)"  # the ledger writes through scripts


def check_redis(services: Services) -> Iterator[Finding]:
    if not services.settings.redis_url:
        yield _private_redis(services)
        return
    redis: Any = services.redis
    info = redis.info()
    yield _version(str(info["redis_version"]), "answers")
    if not info.get("aof_enabled"):
        message = "Persistence is off: after a restart, every document is read and announced again."
        yield Finding(Verdict.WARNING, message, "Set `appendonly yes` in redis.conf.")
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        verdict = Verdict.FAILED if info.get("maxmemory") else Verdict.WARNING
        message = f"With {policy}, a Redis at its memory limit drops work and unread results."
        yield Finding(verdict, message, "Set `maxmemory-policy noeviction` in redis.conf.")
    try:
        redis.eval(PROBE_SCRIPT, 1, "lexstream:doctor")
    except RedisError as error:
        fix = "Use a primary with free memory, not a cluster, and a user who may run scripts on lexstream:*."
        yield Finding(Verdict.FAILED, f"A script cannot write: {error}", fix)
    services.ledger.is_built()  # raises if a newer release has used it


def check_broker(services: Services) -> Iterator[Finding]:
    if not services.settings.broker_url:
        yield Finding(Verdict.OK, "The ledger's Redis carries the work.")
        return
    yield Finding(Verdict.OK, f"{_reach(services.broker_url)} answers.")


def check_subscriptions(services: Services) -> Iterator[Finding]:
    for subscription in services.settings.subscriptions:
        if subscription.url:
            try:
                yield Finding(
                    Verdict.OK, f"{subscription.name}: {_reach(subscription.url.get_secret_value())} answers."
                )
            except Exception as error:  # each transport has errors of its own
                raise SettingsError(f"{subscription.name}: {error}") from error


def _reach(url: str) -> str:
    with connect(url) as connection:
        connection.connect()
        return f"{connection.transport.driver_type}://{connection.host}"


def _private_redis(services: Services) -> Finding:
    try:
        server = find_server()
    except SettingsError as error:
        return Finding(Verdict.FAILED, "`lexstream up` cannot start its private Redis.", str(error))
    banner = subprocess.run([server, "--version"], capture_output=True, text=True, timeout=30).stdout
    version, state = re.search(r"v=([\d.]+)", banner), f"({server}) is ready for `lexstream up` to start"
    with suppress(RedisError):
        state = "of `lexstream up` answers" if services.redis.ping() else state
    return _version(version[1] if version else "0", state)


def _version(version: str, state: str) -> Finding:
    if int(version.partition(".")[0]) < OLDEST_REDIS:
        return Finding(
            Verdict.FAILED, f"Redis {version} is too old.", f"Install Redis {OLDEST_REDIS} or newer."
        )
    return Finding(Verdict.OK, f"Redis {version} {state}.")
