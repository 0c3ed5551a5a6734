"""Runs the errands that are due: news first, and a backfill when nothing else waits."""

import logging
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, get_args

from schemas.eurlex import Errand, Kind
from workers.errors import outages
from workers.producers.eurlex.cellar import Cellar
from workers.producers.eurlex.errands import Errands, Queued
from workers.producers.eurlex.texts import Text, lane_of
from workers.services import Services

log = logging.getLogger(__name__)

AT_ONCE = 10  # news waits for no more errands than this
IDLE_SECONDS = 5
OFF_SECONDS = 60  # nothing is configured, so only `lexstream eurlex backfill` can bring errands


class Miss(NamedTuple):
    reason: str
    is_absent: bool = False  # Cellar says that it has no such text, rather than failing to say


ABSENT = Miss("Cellar has no HTML text in this language.", is_absent=True)
OVERTAKEN = Miss("Another producer stored the text meanwhile.")


class Fetcher:
    def __init__(self, services: Services, cellar: Cellar) -> None:
        self.services, self.settings, self.cellar = services, services.settings.eurlex, cellar
        self.errands = Errands(services.store)

    def step(self) -> float:
        for kind in get_args(Kind) if self.services.ledger.is_built() else ():
            room = self.services.ledger.room(lane_of(kind))
            if due := self.errands.due(kind, min(room, AT_ONCE)):
                for queued in due:
                    self._run(queued)
                return 0
        return min(IDLE_SECONDS, self.settings.poll_seconds) if self.settings.is_on else OFF_SECONDS

    def _run(self, queued: Queued) -> None:
        errand = queued.errand
        fetch = self._fetch_first if self.settings.language_mode == "first" else self._fetch_each
        misses = fetch(errand)
        left = {language: miss for language, miss in misses.items() if self._may_yet_come(errand, miss)}
        for language, miss in misses.items():
            _log_miss(f"eurlex:{errand.celex}:{language}", miss, is_final=language not in left)
        if left:
            problem = " ".join(dict.fromkeys(miss.reason for miss in left.values()))
            rest = errand.model_copy(update={"languages": sorted(left), "problem": problem})
            self.errands.postpone(queued, rest, self.settings.retry_seconds)
        else:
            self.errands.finish(queued)

    def _fetch_each(self, errand: Errand) -> dict[str, Miss]:
        languages = [code for code in self.settings.languages if code in (errand.languages or [code])]
        return {
            language: miss
            for language in languages
            if (miss := self._fetch(errand, language, Text(self.services, errand.celex, language)))
        }

    def _fetch_first(self, errand: Errand) -> dict[str, Miss]:
        """An act stays in the language that it was first found in, so that it has one result."""
        texts = {code: Text(self.services, errand.celex, code) for code in self.settings.languages}
        candidates = [language for language, text in texts.items() if text.stored][:1] or list(texts)
        for language in candidates:
            miss = self._fetch(errand, language, texts[language])
            if miss is not ABSENT:  # a failure must not hand the act to a language that is liked less
                return {language: miss} if miss else {}
        return dict.fromkeys(candidates, ABSENT)

    def _fetch(self, errand: Errand, language: str, text: Text) -> Miss | None:
        try:
            if (data := self.cellar.act(errand.celex, errand.work, language)) is None:
                return ABSENT
            return None if text.keep(data, errand) else OVERTAKEN
        except outages() as outage:
            return Miss(str(outage))
        except Exception as error:  # one act must not hold up those behind it
            log.exception("Fetching failed", extra={"document": text.id})
            return Miss(repr(error))

    def _may_yet_come(self, errand: Errand, miss: Miss) -> bool:
        is_young = datetime.now(UTC) - errand.since < timedelta(days=self.settings.recheck_days)
        return not miss.is_absent or (errand.kind == "news" and is_young)


def _log_miss(document_id: str, miss: Miss, *, is_final: bool) -> None:
    level = logging.INFO if miss.is_absent and not is_final else logging.WARNING
    outlook = "Giving up." if is_final else "It will be tried again."
    log.log(level, "%s %s", miss.reason, outlook, extra={"document": document_id})
