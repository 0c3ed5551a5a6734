"""Carries a recorded decision into the training data and to the workers, at once or after an outage."""

import hashlib
import logging
import time
from dataclasses import dataclass, field
from functools import partial

from pipelines.errors import RejectedError
from pipelines.reading import read_document
from schemas.decisions import Decision, standing, text_hash
from schemas.documents import Document
from schemas.limits import Limits
from schemas.results import DocumentInfo
from schemas.work import DocumentHint
from workers.errors import LinkLeadsOutError, OutageError
from workers.queueing.intake import Intake
from workers.results.archive import Archive
from workers.results.corrections import CorrectionMigration
from workers.results.decided import DecidedIndex
from workers.results.decisions import PENDING, Decisions
from workers.results.training_rows import DecidedRow, TrainingRows
from workers.serving.routing import Router
from workers.storage.ocr_cache import cached_ocr
from workers.storage.records import digest_path

log = logging.getLogger(__name__)

ABANDONED_SECONDS = 3600  # a mark whose decision has not followed by then
REST_SECONDS = 10  # after an outage, so that each row of a spreadsheet does not wait for it anew


@dataclass
class DecisionForwarder:
    decisions: Decisions
    intake: Intake
    router: Router
    limits: Limits
    _resting_until: float = field(default=0, init=False)

    def forward_if_possible(self, decision: Decision, document: Document | None) -> bool:
        """If not, its mark stays in the store for `forward_pending`."""
        try:
            known = self._update_training(decision.document_id, document)
            if time.monotonic() < self._resting_until:
                return False
            self._queue(decision.document_id, known)
            self.decisions.store.delete(self.decisions.key_of(decision, PENDING))
        except OutageError:
            self._resting_until = time.monotonic() + REST_SECONDS
            return False
        return True

    def forward_pending(self, archive: Archive) -> float:
        """One step of the producer. One document that fails holds up no other."""
        if not self.intake.ledger.is_built():
            return 0.5
        CorrectionMigration(self.decisions, archive).migrate_all()
        for mark, document_id, is_written in self.decisions.pending():
            try:
                if is_written:
                    self._queue(document_id, self._update_training(document_id))
                if is_written or time.time() - mark.modified > ABANDONED_SECONDS:
                    self.decisions.store.delete(mark.key)
            except OutageError as outage:
                log.warning(
                    "Its decision will be published later: %s", outage, extra={"document": document_id}
                )
        return self.intake.ledger.work.lease_seconds / 2

    def read(self, known: DocumentInfo) -> tuple[bool, Document | None]:
        """Whether the inbox still has this content, and its text unless it is rejected."""
        try:
            stored = self.intake.sources.get(known.id, self.limits.object_bytes)
        except LinkLeadsOutError:
            return False, None
        if not stored or hashlib.sha256(stored.data).hexdigest() != known.sha256:
            return False, None
        ocr = partial(cached_ocr, self.decisions.store, within=known.sha256)
        source = self.intake.sources.of(known.id)
        given = source.describe(known.id) if source else known
        try:
            document = read_document(stored.data, self.limits, ocr=ocr, language=given.language)
        except RejectedError:
            return True, None
        return True, document.model_copy(update={"celex": given.celex or document.celex})

    def _queue(self, document_id: str, known: list[Decision]) -> None:
        texts = [digest_path(each.text_sha256) for each in known if each.text_sha256]
        DecidedIndex(self.intake.ledger.redis).add([self.decisions.digest(document_id), *texts])
        self.intake.submit([DocumentHint(id=document_id)])

    def _update_training(self, document_id: str, document: Document | None = None) -> list[Decision]:
        """Leaves each model the row of its latest decision. Starts over if another has come meanwhile."""
        rows, ids = TrainingRows(self.decisions.store), self.decisions.places.ids_of(document_id)
        done: list[Decision] = []
        while (known := self.decisions.of(document_id)) != done:
            for model in {each.model.name for each in known[len(done) :] if not each.refused}:
                names = {*ids, *(each.text_sha256 for each in known)}
                latest = next(iter(standing(known, model)), None)
                if latest and (row := rows.find(latest, ids) or self._row(document_id, latest, document)):
                    rows.put(latest, row)
                    names.remove(latest.text_sha256)
                rows.remove(model, names)
            done = known
        return done

    def _row(self, document_id: str, decision: Decision, document: Document | None) -> DecidedRow | None:
        """One row in a new language would make the next version claim to read that language."""
        if not decision.text_sha256:
            return None
        if not (document and text_hash(document.text) == decision.text_sha256):
            _, document = self.read(DocumentInfo(id=document_id, sha256=decision.sha256))
        classifier = self.router.models().get(decision.model.name)
        if not (document and classifier):
            return None
        try:
            classifier.prepare(document)
        except RejectedError as rejection:
            log.warning("The decision will not be trained on. %s", rejection)
            return None
        return DecidedRow(id=document.celex, language=document.language, text=document.text)
