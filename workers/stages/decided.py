"""Finds the decisions on a chunk's documents, with no request to the store for those that have none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

from schemas.decisions import Decision
from schemas.work import WorkItem
from workers.results.corrections import CorrectionMigration
from workers.results.decided import DecidedIndex
from workers.serving.routing import Router
from workers.storage.records import digest_path


@dataclass
class DecisionLookup:
    migration: CorrectionMigration
    index: DecidedIndex
    carry_over: bool

    def candidates(self, items: Sequence[WorkItem]) -> set[str]:
        """The ids of those that may have decisions."""
        ids = [item.id for item in items]
        return set(compress(ids, self.index.may_hold(list(map(self.migration.decisions.digest, ids)))))

    def of(self, item: WorkItem) -> list[Decision]:
        self.migration.migrate(item.id, item.models)  # a worker may be upgraded before the producer
        return self.migration.decisions.of(item.id)

    def adopt(self, texts: Mapping[str, str], router: Router) -> list[str]:
        """Of new documents with their texts' hashes, those that got the decisions on the same text."""
        decisions = self.migration.decisions
        candidates = compress(texts, self.index.may_hold(list(map(digest_path, texts.values()))))
        adopted = [id_ for id_ in candidates if decisions.adopt(id_, texts[id_], router.names([]))]
        if adopted:
            self.index.add(map(decisions.digest, adopted))
        return adopted
