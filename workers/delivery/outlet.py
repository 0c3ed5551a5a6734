"""Where one subscription's results wait for their subscriber."""

from collections.abc import Iterator, Sequence
from typing import Protocol


class Outlet(Protocol):
    def backlog(self) -> int:
        """Results that the subscriber has yet to acknowledge."""

    def room(self) -> int:
        """How many more results fit under the cap."""

    def send(self, messages: Sequence[bytes]) -> None: ...

    def receive(self, at_most: int, seconds: float) -> Iterator[bytes]:
        """Each message is acknowledged when the next is asked for."""
