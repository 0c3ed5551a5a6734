"""Runs the fetches that are due: news first, and a backfill when nothing else waits."""

import logging
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, get_args

from schemas.eurlex import FetchKind, PendingFetch
from workers.errors import OutageError
from workers.producers.eurlex.cellar import Cellar
from workers.producers.eurlex.fetch_queue import FetchQueue, QueuedFetch
from workers.producers.eurlex.texts import FetchedText, lane_of
from workers.queueing.intake import Intake
from workers.settings.sources import Eurlex

log = logging.getLogger(__name__)

AT_ONCE = 10  # news waits for no more fetches than this
IDLE_SECONDS = 5
OFF_SECONDS = 60  # nothing is configured, so only `lexstream eurlex backfill` can bring fetches


class FetchFailure(NamedTuple):
    reason: str
    is_absent: bool = False  # Cellar says that it has no such text, rather than failing to say


ABSENT = FetchFailure("Cellar has no HTML text in this language.", is_absent=True)
OVERTAKEN = FetchFailure("Another producer stored the text meanwhile.")


class Fetcher:
    def __init__(self, intake: Intake, cellar: Cellar, settings: Eurlex) -> None:
        self.intake, self.ledger, self.cellar, self.settings = intake, intake.ledger, cellar, settings
        self.fetches = FetchQueue(intake.sources.eurlex.store)

    def step(self) -> float:
        for kind in get_args(FetchKind) if self.ledger.is_built() else ():
            room = self.ledger.room(lane_of(kind))
            if due := self.fetches.due(kind, min(room, AT_ONCE)):
                for queued in due:
                    self._run(queued)
                return 0
        return min(IDLE_SECONDS, self.settings.poll_seconds) if self.settings.is_on else OFF_SECONDS

    def _run(self, queued: QueuedFetch) -> None:
        fetch = queued.fetch
        run = self._fetch_first if self.settings.language_mode == "first" else self._fetch_each
        failures = run(fetch)
        left = {
            language: failure for language, failure in failures.items() if self._may_yet_come(fetch, failure)
        }
        for language, failure in failures.items():
            _log_failure(f"eurlex:{fetch.celex}:{language}", failure, is_final=language not in left)
        if left:
            problem = " ".join(dict.fromkeys(failure.reason for failure in left.values()))
            rest = fetch.model_copy(update={"languages": sorted(left), "problem": problem})
            self.fetches.postpone(queued, rest, self.settings.retry_seconds)
        else:
            self.fetches.finish(queued)

    def _fetch_each(self, fetch: PendingFetch) -> dict[str, FetchFailure]:
        languages = [code for code in self.settings.languages if code in (fetch.languages or [code])]
        return {
            language: failure
            for language in languages
            if (
                failure := self._fetch(
                    fetch, language, FetchedText(self.intake, self.cellar.limits, fetch.celex, language)
                )
            )
        }

    def _fetch_first(self, fetch: PendingFetch) -> dict[str, FetchFailure]:
        """An act stays in the language that it was first found in, so that it has one result."""
        texts = {
            code: FetchedText(self.intake, self.cellar.limits, fetch.celex, code)
            for code in self.settings.languages
        }
        candidates = [language for language, text in texts.items() if text.stored][:1] or list(texts)
        for language in candidates:
            failure = self._fetch(fetch, language, texts[language])
            if failure is not ABSENT:  # a failure must not hand the act to a language that is liked less
                return {language: failure} if failure else {}
        return dict.fromkeys(candidates, ABSENT)

    def _fetch(self, fetch: PendingFetch, language: str, text: FetchedText) -> FetchFailure | None:
        try:
            if (data := self.cellar.act(fetch.celex, fetch.work, language)) is None:
                return ABSENT
            return None if text.keep(data, fetch) else OVERTAKEN
        except OutageError as outage:
            return FetchFailure(str(outage))
        except Exception as error:  # one act must not hold up those behind it
            log.exception("Fetching failed", extra={"document": text.id})
            return FetchFailure(repr(error))

    def _may_yet_come(self, fetch: PendingFetch, failure: FetchFailure) -> bool:
        is_young = datetime.now(UTC) - fetch.since < timedelta(days=self.settings.recheck_days)
        return not failure.is_absent or (fetch.kind == "news" and is_young)


def _log_failure(document_id: str, failure: FetchFailure, *, is_final: bool) -> None:
    level = logging.INFO if failure.is_absent and not is_final else logging.WARNING
    outlook = "Giving up." if is_final else "It will be tried again."
    log.log(level, "%s %s", failure.reason, outlook, extra={"document": document_id})
