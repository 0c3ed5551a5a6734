"""Runs the fetches that are due: news first, and a backfill when nothing else waits."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple, get_args

from lexstream.pipelines.acts.citations import base_act
from lexstream.pipelines.errors import NeedsOcrError, RejectedError
from lexstream.pipelines.reading import read_document
from lexstream.schemas.documents import Limits
from lexstream.schemas.eurlex import FetchKind, PendingFetch
from lexstream.schemas.work import DocumentHint, Lane
from lexstream.workers.errors import OutageError
from lexstream.workers.producers.eurlex.cellar import Cellar
from lexstream.workers.producers.eurlex.fetch_queue import FetchQueue, QueuedFetch
from lexstream.workers.producers.listing import Lister
from lexstream.workers.queueing.intake import Intake
from lexstream.workers.settings.sources import Eurlex
from lexstream.workers.storage.sources import DocumentSource
from lexstream.workers.storage.store import Entry, Put, Stored

log = logging.getLogger(__name__)

AT_ONCE = 10  # news waits for no more fetches than this
MAX_FAILURES = 20  # about three days, at the default delays
OUTAGE_ACTS = 3  # when so many acts fail and none succeeds, the fault is no act's own
CATALOGUE_REST_SECONDS = 300  # after it failed, so that not every text waits for it to time out
IDLE_SECONDS = 5
OFF_SECONDS = 60  # nothing is configured, so only `lexstream eurlex backfill` can bring fetches


class FetchedText:
    """One language of one act. Make it before fetching, so that a slow fetch cannot undo a later one."""

    def __init__(self, intake: Intake, limits: Limits, celex: str, language: str) -> None:
        self.intake, self.limits, self.source = intake, limits, intake.sources.eurlex
        self.store = self.source.store
        self.id = f"eurlex:{celex}:{language}"
        self.key = self.source.key_of(self.id)
        self.stored = self.store.get(self.key)

    def keep(self, data: bytes, fetch: PendingFetch) -> bool:
        """False if another producer wrote the text meanwhile, and it must be fetched again."""
        is_old = fetch.kind != "news"
        if is_old and not self.stored:
            self.store.put(_old_marker(self.source, self.key), b"")
        if not self.stored or not self._says_the_same(self.stored, data):
            replaces = self.stored.entry.fingerprint if self.stored else None
            if not self.store.put_if([Put(self.key, data, replaces)])[0]:
                return False
        self._submit(is_old, lane_of(fetch.kind))
        return True

    def _says_the_same(self, stored: Stored, data: bytes) -> bool:
        """Cellar renders a text anew, with other comments and ids, whenever its converter changes."""
        if stored.data == data:
            return True
        try:
            old, new = (read_document(page, self.limits) for page in (stored.data, data))
        except (RejectedError, NeedsOcrError):
            return False
        return old.text.split() == new.text.split()

    def _submit(self, is_old: bool, lane: Lane) -> None:
        """Also an unchanged text, if a kill came between storing and submitting it."""
        present = self.store.get(self.key, max_bytes=0)
        if present and self.intake.ledger.fingerprints("eurlex", [self.id]) != [present.entry.fingerprint]:
            _, size, fingerprint, _ = present.entry
            hint = DocumentHint(id=self.id, size=size, fingerprint=fingerprint, backfill=is_old)
            self.intake.submit([hint], lane)


class TextLister(Lister):
    """Lists the fetched texts, to find any that the fetcher did not submit.

    An old act that it is first to see, as after a wiped Redis, must not pass for news.
    """

    def hint(self, document_id: str, entry: Entry) -> DocumentHint:
        hint = super().hint(document_id, entry)
        if not hint.backfill:
            hint.backfill = self.source.store.get(_old_marker(self.source, entry.key)) is not None
        return hint


def lane_of(kind: str) -> Lane:
    return "backfill" if kind == "backfill" else "live"


def _old_marker(source: DocumentSource, key: str) -> str:
    return f"cellar/old/{key.removeprefix(source.folder)}"


class FetchFailure(NamedTuple):
    """Why a text was not fetched, and whether that counts against the act."""

    reason: str
    is_fault: bool = True


ABSENT = FetchFailure("Cellar has no HTML or PDF text in this language.", is_fault=False)
OVERTAKEN = FetchFailure("Another producer stored the text meanwhile.", is_fault=False)


class Fetcher:
    """Fetches the texts that are due, and postpones or sets aside those that fail."""

    def __init__(self, intake: Intake, cellar: Cellar, settings: Eurlex) -> None:
        self.intake, self.ledger, self.cellar, self.settings = intake, intake.ledger, cellar, settings
        self.fetches = FetchQueue(intake.sources.eurlex.store)
        self.failed_acts: set[str] = set()  # since the last text came
        self.catalogue_rests_until = 0.0

    def step(self) -> float:
        for kind in get_args(FetchKind) if self.ledger.is_built() else ():
            room = self.ledger.room(lane_of(kind))
            due = self.fetches.due(kind, min(room, AT_ONCE))
            if due:
                for queued in due:
                    self._run(queued)
                return 0
        return min(IDLE_SECONDS, self.settings.poll_seconds) if self.settings.is_on else OFF_SECONDS

    def _run(self, queued: QueuedFetch) -> None:
        fetch = queued.fetch
        failures = self._fetch(fetch)
        faults = [language for language, failure in failures.items() if failure.is_fault]
        count = fetch.failures + self._is_own_fault(fetch) if faults else 0
        left = {}
        for language, failure in failures.items():
            if failure.is_fault and count >= MAX_FAILURES:
                self.fetches.set_aside(fetch, language, failure.reason)
                outlook = "It is set aside until `lexstream eurlex retry`."
            elif failure is ABSENT and not self._may_yet_come(fetch):
                outlook = "Giving up."
            else:
                left[language], outlook = failure, "It will be tried again."
            level = logging.INFO if failure is ABSENT and language in left else logging.WARNING
            document_id = f"eurlex:{fetch.celex}:{language}"
            log.log(level, "%s %s", failure.reason, outlook, extra={"document": document_id})
        if not left:
            self.fetches.finish(queued)
            return
        problem = " ".join(dict.fromkeys(failure.reason for failure in left.values()))
        rest = fetch.model_copy(update={"languages": sorted(left), "problem": problem, "failures": count})
        is_failing = any(failure.is_fault for failure in left.values())
        self.fetches.postpone(queued, rest, self.settings.retry_seconds, is_failing=is_failing)

    def _fetch(self, fetch: PendingFetch) -> dict[str, FetchFailure]:
        """What kept each language from being stored."""
        if self.settings.language_mode == "first":
            return _caught(fetch, self.settings.languages[0], partial(self._fetch_first, fetch))
        failures: dict[str, FetchFailure] = {}
        for language in self.settings.languages:
            if language in (fetch.languages or [language]):
                failures |= _caught(fetch, language, partial(self._fetch_one, fetch, language))
        return failures

    def _fetch_first(self, fetch: PendingFetch) -> dict[str, FetchFailure]:
        """An act stays in the language that it was first found in, so that it has one result."""
        texts = {code: self._text(fetch, code) for code in self.settings.languages}
        candidates = [language for language, text in texts.items() if text.stored][:1] or list(texts)
        for language in candidates:
            failures = _caught(fetch, language, partial(self._fetch_one, fetch, language, texts[language]))
            if ABSENT not in failures.values():  # a failure must not hand the act to a language liked less
                return failures
        return dict.fromkeys(candidates, ABSENT)

    def _fetch_one(
        self, fetch: PendingFetch, language: str, text: FetchedText | None = None
    ) -> dict[str, FetchFailure]:
        text = text or self._text(fetch, language)
        data = self.cellar.act(fetch.celex, fetch.work, language)
        if data and (not text.stored or text.stored.data != data):
            self._keep_relations(fetch.celex, text)
        if data and not text.keep(data, fetch):
            return {language: OVERTAKEN}
        self.fetches.forget_set_aside(fetch.celex, language)
        if not data:
            return {language: ABSENT}
        self.failed_acts.clear()
        return {}

    def _keep_relations(self, celex: str, text: FetchedText) -> None:
        """Before the text, which a worker may read at once. News does not wait for the catalogue."""
        if time.monotonic() < self.catalogue_rests_until:
            return
        try:
            relations = self.cellar.relations(base_act(celex))
        except OutageError as outage:
            self.catalogue_rests_until = time.monotonic() + CATALOGUE_REST_SECONDS
            log.warning(
                "%s For now, relations come from the texts alone.", outage, extra={"document": text.id}
            )
            return
        if relations:
            text.source.keep_relations(text.id, relations)

    def _text(self, fetch: PendingFetch, language: str) -> FetchedText:
        return FetchedText(self.intake, self.cellar.limits, fetch.celex, language)

    def _is_own_fault(self, fetch: PendingFetch) -> bool:
        """While Cellar refuses every text, no act is set aside, however long that lasts."""
        self.failed_acts.add(fetch.celex)
        return len(self.failed_acts) < OUTAGE_ACTS

    def _may_yet_come(self, fetch: PendingFetch) -> bool:
        is_young = datetime.now(UTC) - fetch.since < timedelta(days=self.settings.recheck_days)
        return fetch.kind == "news" and is_young


def _caught(
    fetch: PendingFetch, language: str, attempt: Callable[[], dict[str, FetchFailure]]
) -> dict[str, FetchFailure]:
    """One text must not hold up those behind it."""
    try:
        return attempt()
    except OutageError as outage:
        return {language: FetchFailure(str(outage))}
    except Exception as error:
        log.exception("Fetching failed", extra={"document": f"eurlex:{fetch.celex}:{language}"})
        return {language: FetchFailure(repr(error))}
