"""What an operator has switched: pauses, and marks on bulk uploads.

The store holds them, so that they outlive Redis. Working processes read a copy at `lexstream:controls`, which
the producer keeps in step.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

from pydantic import BaseModel

from lexstream.workers.errors import NewerFormatError, ObjectRefusedError, RedisOutageError
from lexstream.workers.storage.records import Records
from lexstream.workers.storage.store import Store

log = logging.getLogger(__name__)

Value = TypeVar("Value")
KEY, COPY = "controls/controls.json", "lexstream:controls"
RESTORED = "controls/restored"  # an empty object, by which a restore has the producer compare every document


class Controls(BaseModel):
    """The pauses and marks that are in force."""

    format_version: int = 1
    intake_paused: datetime | None = None  # since when; `ledger.lua` reads it too
    subscriptions_paused: dict[str, datetime] = {}
    backfills: dict[str, datetime | None] = {}  # a prefix of the inbox's keys -> when its upload ended

    def is_backfill(self, key: str, modified: float) -> bool:
        """A mark outlasts its end, for the objects that were uploaded before it and are seen only later."""
        return any(
            key.startswith(prefix) and (ended is None or modified <= ended.timestamp())
            for prefix, ended in self.backfills.items()
        )

    @property
    def open_backfills(self) -> list[str]:
        return [prefix for prefix, ended in self.backfills.items() if ended is None]


def controls_in_force(redis: Any) -> Controls:
    copy = redis.get(COPY)
    return Controls.model_validate_json(copy) if copy else Controls()


def change_controls(store: Store, redis: Any, change: Callable[[Controls], Value]) -> Value:
    """Works while the system is down, since each process copies the controls when it starts."""
    with suppress(RedisOutageError):
        copy_controls(store, redis)  # which mends a damaged record
    value = Records(store, Controls).update(KEY, change)
    with suppress(RedisOutageError):
        copy_controls(store, redis)
    return value


def copy_controls(store: Store, redis: Any) -> None:
    """Redis is read first, so that what a command changes meanwhile is not taken back."""
    in_force, records = controls_in_force(redis), Records(store, Controls)
    try:
        found = records.read(KEY)
    except (ObjectRefusedError, NewerFormatError) as error:
        log.warning("Pauses stay as they are: %s", error)
        return
    wanted = found.content or Controls()
    if found.is_damaged:
        records.put_if(KEY, in_force, found.fingerprint)
    elif wanted != in_force:
        redis.set(COPY, wanted.model_dump_json(exclude_none=True))
