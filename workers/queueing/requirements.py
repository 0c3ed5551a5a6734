"""What lexstream needs of Redis and of the broker, beyond an answer."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import SecretStr
from redis.exceptions import NoPermissionError

from lexstream.workers.errors import OutageError, SettingsError
from lexstream.workers.queueing.broker import broker_outages, connect
from lexstream.workers.settings.addresses import UNTRUSTED

# Asks without running anything. `ACL DRYRUN` would need an administrator.
FORBIDDEN_SCRIPT = """#!lua flags=no-writes
local forbidden = {}
for _, words in ipairs(cjson.decode(ARGV[1])) do
  if not redis.acl_check_cmd(unpack(words)) then table.insert(forbidden, words[1]) end
end
return forbidden"""


class RedisUse(NamedTuple):
    """Commands that are sent for some keys. Each has the arguments that Redis wants for a check."""

    pattern: str
    commands: str

    def examples(self) -> list[list[str]]:
        key = self.pattern.replace("*", "any")
        commands = map(str.split, self.commands.split(","))
        return [[key if word == "KEY" else word for word in words] for words in commands]


SCRIPTS = "EVALSHA 0 0, SCRIPT LOAD 0"
LEDGER_USES = [
    RedisUse("", f"{SCRIPTS}, EVAL 0 0, INFO, PING, SCAN 0, TIME"),
    RedisUse(
        "lexstream:*",
        """DEL KEY, EXISTS KEY, EXPIRE KEY 0, GET KEY, INCRBY KEY 0, MGET KEY, SET KEY 0, UNLINK KEY,
        HDEL KEY 0, HEXISTS KEY 0, HGET KEY 0, HGETALL KEY, HINCRBY KEY 0 0, HLEN KEY, HMGET KEY 0,
        HSCAN KEY 0, HSET KEY 0 0, HSETNX KEY 0 0, HVALS KEY, SADD KEY 0, SCARD KEY, SREM KEY 0,
        ZADD KEY 0 0, ZCARD KEY, ZRANGE KEY 0 0, ZRANGEBYSCORE KEY 0 0, ZREM KEY 0, ZSCORE KEY 0,
        HKEYS KEY, INCR KEY, LPUSH KEY 0, LRANGE KEY 0 0, LREM KEY 0 0, LTRIM KEY 0 0, RPUSH KEY 0,
        XADD KEY * 0 0, XRANGE KEY 0 0, LLEN KEY, RPOP KEY, SETNX KEY 0, SMEMBERS KEY, SMISMEMBER KEY 0,
        XREAD STREAMS KEY 0, XREVRANGE KEY 0 0, ZREMRANGEBYRANK KEY 0 0, TYPE KEY,
        ZRANGEBYLEX KEY 0 0""",
    ),
    RedisUse(
        "lexstream.*",
        """XACK KEY 0 0, XADD KEY * 0 0, XDEL KEY 0, XGROUP CREATE KEY 0 0, XINFO GROUPS KEY, XLEN KEY,
        XPENDING KEY 0, XREADGROUP GROUP 0 0 STREAMS KEY 0, XTRIM KEY MINID 0, XRANGE KEY 0 0,
        XINFO CONSUMERS KEY 0, MEMORY USAGE KEY, TYPE KEY""",
    ),
]
BROKER_USES = [
    RedisUse("", f"{SCRIPTS}, EXEC, MULTI, PING"),
    RedisUse("lexstream-*", "BRPOP KEY 0, EXISTS KEY, LLEN KEY, LPUSH KEY 0, RPUSH KEY 0"),
    RedisUse("_kombu.*", "SADD KEY 0, SMEMBERS KEY"),
]


def forbidden_commands(redis: Any, uses: list[RedisUse]) -> list[str]:
    """What this user's ACL refuses, such as `HSET, ZADD on lexstream:*`. Raises if it refuses scripts."""
    script = redis.register_script(FORBIDDEN_SCRIPT)
    refused = ((use, b", ".join(script(args=[json.dumps(use.examples())])).decode()) for use in uses)
    named = (f"{names} on {use.pattern}" if use.pattern else names for use, names in refused if names)
    return list(dict.fromkeys(named))


def refuse_cluster(redis: Any, setting: str) -> None:
    if redis.info("cluster").get("cluster_enabled"):
        raise SettingsError(
            f"The Redis of {setting} is in cluster mode, where one command cannot reach all of "
            "lexstream's keys. Use a Redis with cluster mode disabled."
        )


def reach_broker(url: str, setting: str) -> str:
    """Connects once, and returns the broker's name."""
    with broker_outages(), connect(url) as connection:
        connection.connect()
        if connection.transport.driver_type == "redis":
            with suppress(NoPermissionError):  # a broker's user needs no INFO
                refuse_cluster(connection.default_channel.client, setting)
        return f"{connection.transport.driver_type}://{connection.host}"


def check_servers(redis: Any, broker_url: SecretStr | None) -> None:
    """Refuses to start on what no waiting would mend: cluster mode, or a certificate that is not trusted."""
    try:
        refuse_cluster(redis, "redis_url")
        if broker_url:
            reach_broker(broker_url.get_secret_value(), "broker_url")
    except OutageError as outage:
        if UNTRUSTED in str(outage):
            raise SettingsError(str(outage)) from outage
