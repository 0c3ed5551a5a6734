"""How much more a subscription's queue may take."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple


class Room(NamedTuple):
    entries: int
    size: int  # in bytes

    @property
    def is_left(self) -> bool:
        return self.entries > 0 and self.size > 0

    def less(self, entries: int, size: int) -> "Room":
        return Room(self.entries - entries, self.size - size)

    def fitting(self, messages: Sequence[bytes]) -> Sequence[bytes]:
        """The last may reach past the limit in bytes, so that no result is too large ever to be sent."""
        starts = accumulate(map(len, messages[:-1]), initial=0)
        return messages[: max(0, min(self.entries, sum(start < self.size for start in starts)))]
