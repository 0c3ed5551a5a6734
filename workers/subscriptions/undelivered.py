"""Says from where each subscription must catch up. The results wait in the store, not in Redis.

lexstream:missed    Sorted set: subscription -> the lowest sequence that it was not sent.
lexstream:catch-up  Hash: subscription -> the pass over the archive that is under way.

A look has entries of its own in both, which end when the subscription has caught up.
"""

from collections.abc import Mapping, Sequence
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
    """The subscriptions that are behind, and how far each has caught up."""

    def __init__(self, redis: Any) -> None:
        self.redis = redis

    def add(self, since_sequence: Mapping[str, int]) -> None:
        """By subscription. They are noted at once, so that they begin one pass together."""
        looks = {look_at(name): since for name, since in since_sequence.items()}
        if looks:
            self.redis.zadd(MISSED, {**since_sequence, **looks}, lt=True)

    def is_behind(self, subscription: str) -> bool:
        missed = self.redis.zscore(MISSED, subscription) is not None
        return missed or bool(self.redis.hexists(PASSES, subscription))

    def behind(self) -> set[str]:
        """With the looks that are."""
        return {name.decode() for name in (*self.redis.zrange(MISSED, 0, -1), *self.redis.hkeys(PASSES))}

    def current_passes(self, names: Sequence[str]) -> dict[str, CatchUpPass]:
        """Begins one where something was missed. What is missed from then on waits for the next."""
        states = self.redis.execute_all([("EVAL", BEGIN, 2, MISSED, PASSES, name) for name in names])
        named = zip(names, states, strict=True)
        return {name: CatchUpPass.model_validate_json(state) for name, state in named if state}

    def advance(self, passes: Mapping[str, CatchUpPass], stops: Mapping[str, str]) -> None:
        """Moves each pass to its key in `stops`, or else ends it, unless another process has moved it."""
        commands = []
        for name, old in passes.items():
            new = CatchUpPass(since=old.since, after=stops[name]).model_dump_json() if name in stops else ""
            commands.append(
                ("EVAL", ADVANCE, 2, PASSES, MISSED, name, old.model_dump_json(), new, look_at(name))
            )
        self.redis.execute_all(commands)
