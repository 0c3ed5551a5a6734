"""What each subscription has missed. The results themselves wait in the store, so Redis cannot fill up.

lexstream:missed    Sorted set: subscription -> the lowest sequence that it was not sent.
lexstream:catch-up  Hash: subscription -> the pass over the archive that is under way.

A look has entries of its own in both, which end when the subscription has caught up.
"""

from typing import Any

from pydantic import BaseModel

MISSED, PASSES = "lexstream:missed", "lexstream:catch-up"

BEGIN = """
local since = redis.call('ZSCORE', KEYS[1], ARGV[1])
if since and redis.call('HSETNX', KEYS[2], ARGV[1], '{"since":' .. since .. ',"after":""}') == 1 then
  redis.call('ZREM', KEYS[1], ARGV[1])
end
return redis.call('HGET', KEYS[2], ARGV[1])
"""
ADVANCE = """
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then return 0 end
if ARGV[3] ~= '' then return redis.call('HSET', KEYS[1], ARGV[1], ARGV[3]) end
if not redis.call('ZSCORE', KEYS[2], ARGV[1]) then
  redis.call('ZREM', KEYS[2], ARGV[4])
  redis.call('HDEL', KEYS[1], ARGV[4])
end
return redis.call('HDEL', KEYS[1], ARGV[1])
"""


class CatchUpPass(BaseModel):
    """One reading of the archive, for the results from a sequence on."""

    since: int
    after: str  # the last key that has been dealt with


def look_at(subscription: str) -> str:
    """The name under which a look catches up. No subscription's name has a slash."""
    return f"{subscription}/look"


class UndeliveredResults:
    """Says from where each subscription must catch up."""

    def __init__(self, redis: Any) -> None:
        self.redis = redis

    def add(self, subscription: str, since_sequence: int) -> None:
        self.redis.zadd(MISSED, dict.fromkeys([subscription, look_at(subscription)], since_sequence), lt=True)

    def is_behind(self, subscription: str) -> bool:
        missed = self.redis.zscore(MISSED, subscription) is not None
        return missed or bool(self.redis.hexists(PASSES, subscription))

    def current_pass(self, subscription: str) -> CatchUpPass | None:
        """Begins one if something was missed. What is missed from then on waits for the next."""
        state = self.redis.eval(BEGIN, 2, MISSED, PASSES, subscription)
        return CatchUpPass.model_validate_json(state) if state else None

    def advance(self, subscription: str, old: CatchUpPass, new: CatchUpPass | None) -> None:
        """None ends the pass. Does nothing if another process has moved it meanwhile."""
        states = old.model_dump_json(), new.model_dump_json() if new else ""
        self.redis.eval(ADVANCE, 2, PASSES, MISSED, subscription, *states, look_at(subscription))
