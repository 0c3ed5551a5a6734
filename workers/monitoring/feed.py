"""The EUR-Lex producer's position, from which `lexstream_feed_lag_seconds` is worked out at each scrape."""

from datetime import UTC, datetime

_position: datetime | None = None


def feed_reached(position: datetime) -> None:
    """Everything that the feed announced before `position` has been read. While no call comes, lag grows."""
    global _position
    _position = position


def lag_seconds() -> float | None:
    return None if _position is None else max(0, (datetime.now(UTC) - _position).total_seconds())
