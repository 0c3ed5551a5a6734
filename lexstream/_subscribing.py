"""Reading a subscription."""

import logging
import math
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from lexstream.pipelines.errors import problems
from lexstream.schemas.results import Result
from lexstream.workers.errors import OutageError, SettingsError
from lexstream.workers.services import Services
from lexstream.workers.settings import Settings, load_settings
from lexstream.workers.storage.private import close_to_others
from lexstream.workers.subscriptions.stream_queue import StreamQueue

log = logging.getLogger("lexstream")

SCHEMA = "CREATE TABLE IF NOT EXISTS handled (document, model, sequence, PRIMARY KEY (document, model))"
# Any later result supersedes one without a model.
HIGHEST = "SELECT max(sequence) FROM handled WHERE document = :document AND :model IN (model, '')"


class Subscriber:
    """A subscription's results, without repeats and without those older than one that was already handled.

        with lexstream.Subscriber("aviation", state="handled.db") as results:
            for result in results:
                ...

    A result counts as handled once the next is asked for, or the `with` block ends without an exception.
    Otherwise it comes again in the next run. Outages are waited out. `result.matched` says why a filter took
    it, and removing the subscription ends the reading with an error.

    `name` is by default the settings' first subscription. With `redis_url`, no settings are read and
    `name` is a stream there, by default "results". Iterating ends after `timeout` seconds without a result.
    `state` is a file that remembers what was handled from one run to the next.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        redis_url: str | None = None,
        timeout: float | None = None,
        state: str | os.PathLike[str] | None = None,
        group: str = "subscriber",
    ) -> None:
        announcer = Services(_stream_settings(redis_url, name) if redis_url else load_settings()).announcer
        self._roster, self._queues = announcer.subscriptions, announcer.queues
        self._subscription = self._roster.with_queue(name)
        self._queue = self._queues.of(self._subscription)
        self._group, self._timeout = group.encode(), math.inf if timeout is None else timeout
        try:
            if state and state != ":memory:":  # it names every document
                Path(state).touch(0o600)
                close_to_others(Path(state))
            self._handled = sqlite3.connect(state or "", isolation_level=None, check_same_thread=False)
            self._handled.execute(SCHEMA)
        except (sqlite3.Error, OSError) as error:
            raise SettingsError(f"Cannot keep the subscriber's state in {state}: {error}") from error
        self._delivery: Iterator[bytes] = iter(())
        self._in_hand: Result | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Result:
        deadline, is_waiting = time.monotonic() + self._timeout, False
        while True:
            try:
                self._acknowledge()
                message = self._receive(max(0, min(1, deadline - time.monotonic())))
            except OutageError as outage:
                if time.monotonic() >= deadline:
                    raise
                if not is_waiting:
                    log.warning("Waiting for the queue. Is lexstream running? %s", outage)
                is_waiting = True
                time.sleep(0.2)
                continue
            if message is None and time.monotonic() >= deadline:
                raise StopIteration
            result = _parse(message) if message else None
            if result and self._is_news(result):
                self._in_hand = result
                return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with suppress(OutageError):  # it will come again, as a repeat
            if failure is None:
                self._acknowledge()
        self.close()

    def close(self) -> None:
        """The result in hand does not count as handled."""
        self._handled.close()
        self._queue.close()

    def _receive(self, seconds: float) -> bytes | None:
        queue = self._queues.of(self._roster.renewed(self._subscription))
        if queue is not self._queue and not isinstance(queue, StreamQueue):  # its broker may be another
            self._queue.close()
        self._queue = queue
        if isinstance(self._queue, StreamQueue):
            self._delivery = self._queue.receive(1, seconds, self._group)
        else:
            self._delivery = self._queue.receive(1, seconds)
        return next(self._delivery, None)

    def _acknowledge(self) -> None:
        if self._in_hand:
            row = _row(self._in_hand)
            self._handled.execute("REPLACE INTO handled VALUES (:document, :model, :sequence)", row)
            self._in_hand = None
        next(self._delivery, None)

    def _is_news(self, result: Result) -> bool:
        (highest,) = self._handled.execute(HIGHEST, _row(result)).fetchone()
        return highest is None or result.sequence > highest


def _row(result: Result) -> dict[str, object]:
    return {"document": result.document.id, "model": result.model_name or "", "sequence": result.sequence}


def _parse(message: bytes) -> Result | None:
    try:
        return Result.model_validate_json(message)
    except ValidationError as error:
        log.warning("Skipped a result that this release does not know: %s", problems(error.errors())[0])
        return None


def _stream_settings(redis_url: str, name: str | None) -> Settings:
    try:
        return Settings.model_validate(
            {"redis_url": redis_url, "subscriptions": [{"name": name or "results"}]}
        )
    except ValidationError as error:
        raise SettingsError(f"Invalid {problems(error.errors())[0]}") from None
