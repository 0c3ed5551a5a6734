"""Which documents and texts may have decisions, so that the rest cost no request to the store.

lexstream:decided  Set: the start of their digests, and `complete` once it has been filled from the store.
"""

from collections.abc import Iterable, Sequence
from typing import Any

KEY, COMPLETE = "lexstream:decided", "complete"
MEMBER = slice(3, 19)  # past the folder; a chance hit only costs a request


class DecidedIndex:
    def __init__(self, redis: Any) -> None:
        self.redis = redis

    def is_complete(self) -> bool:
        return bool(self.redis.smismember(KEY, [COMPLETE])[0])

    def fill(self, digests: Iterable[str]) -> None:
        self.redis.sadd(KEY, COMPLETE, *(digest[MEMBER] for digest in digests))

    def add(self, digests: Iterable[str]) -> None:
        self.redis.sadd(KEY, *(digest[MEMBER] for digest in digests))

    def may_hold(self, digests: Sequence[str]) -> list[bool]:
        is_complete, *held = self.redis.smismember(KEY, [COMPLETE, *(digest[MEMBER] for digest in digests)])
        return [bool(each) or not is_complete for each in held]
