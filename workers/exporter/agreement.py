"""How often editors sign the very labels that a model gave, by version and by week."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from prometheus_client.core import Metric

from lexstream.schemas.decisions import Decision
from lexstream.workers.decisions.records import DOCUMENTS, Decisions
from lexstream.workers.decisions.rulings import step_ids
from lexstream.workers.exporter.collectors import gauge
from lexstream.workers.storage.store import Entry

WEEKS = 13
WEEK_SECONDS = 7 * 24 * 3600


class Signed(NamedTuple):
    """The little that is kept of a decision between two readings."""

    number: int
    undoes: int | None
    subject: tuple[object, ...]  # a later decision on the same subject takes its place
    labels: dict[str, str] | None  # of the metric; None if it does not count


class AgreementMetrics:
    """Counts the recent decisions that stand. Each is read from the store only once."""

    def __init__(self, decisions: Decisions) -> None:
        self.decisions = decisions
        self._read: dict[Entry, Signed] = {}

    def read(self) -> Iterator[Metric]:
        since = time.time() - WEEKS * WEEK_SECONDS
        entries = [entry for entry in self.decisions.store.scan(DOCUMENTS) if entry.modified >= since]
        new = {entry.key: entry for entry in entries if entry not in self._read}
        self._read |= {new[key]: _signed(decision) for key, decision in self.decisions.records.each(new)}
        self._read = {entry: self._read[entry] for entry in entries if entry in self._read}
        signed = [(entry.key.partition(".")[0], each) for entry, each in self._read.items()]
        undone = {(document, each.undoes) for document, each in signed}
        latest = {
            (document, each.subject): each.labels
            for document, each in signed
            if each.labels and (document, each.number) not in undone
        }
        for labels, count in Counter(tuple(each.items()) for each in latest.values()).items():
            yield gauge(
                "editor_decisions", f"Those of the last {WEEKS} weeks that stand", count, **dict(labels)
            )


def _signed(decision: Decision) -> Signed:
    subject = decision.model.name, decision.sha256, decision.scope
    if decision.refused:
        return Signed(decision.number, None, subject, None)
    is_own = not (decision.purged or decision.copied_from or decision.migrated)
    if decision.action == "undo" or not is_own:
        return Signed(decision.number, decision.undoes, subject, None)
    agrees = step_ids(decision.labels) == step_ids(decision.model_labels)
    labels = {
        "model": decision.model.name,
        "version": decision.model.version,
        "week": f"{decision.at:%G-W%V}",
        "outcome": "agreed" if agrees else "corrected",
    }
    return Signed(decision.number, None, subject, labels)
