"""Carries a recorded decision into the training data and to the workers, at once or after an outage."""

import hashlib
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from lexstream.pipelines.acts.repeals import repeal_in
from lexstream.pipelines.errors import BundleError, RejectedError
from lexstream.pipelines.reading import read_document
from lexstream.schemas.decisions import Decision, Scope
from lexstream.schemas.documents import Document, Limits
from lexstream.schemas.results import DocumentInfo, Part
from lexstream.schemas.work import DocumentHint
from lexstream.workers.decisions.records import PENDING, DecidedIndex, Decisions
from lexstream.workers.decisions.rulings import text_hash
from lexstream.workers.decisions.training_rows import DecidedRow, read_row, row_key, row_name
from lexstream.workers.errors import LinkLeadsOutError, NewerFormatError, OutageError
from lexstream.workers.queueing.intake import Intake
from lexstream.workers.serving.routing import Router
from lexstream.workers.storage.ocr_cache import cached_ocr
from lexstream.workers.storage.store import Store

log = logging.getLogger(__name__)

ABANDONED_SECONDS = 3600  # a mark whose decision has not followed by then
REST_SECONDS = 10  # after an outage, so that each row of a spreadsheet does not wait for it anew


@dataclass
class DecisionForwarder:
    """Sees to what follows from a decision: its training row, and a new result."""

    decisions: Decisions
    intake: Intake
    router: Router
    limits: Limits
    _resting_until: float = field(default=0, init=False)

    def forward_if_possible(self, decision: Decision, document: Document | None) -> bool:
        """If not, its mark stays in the store for `forward_pending`."""
        try:
            self._update_training(decision.document_id, document)
            if time.monotonic() < self._resting_until:
                return False
            self._queue(decision.document_id)
            self.decisions.store.delete(self.decisions.key_of(decision, PENDING))
        except OutageError:
            self._resting_until = time.monotonic() + REST_SECONDS
            return False
        except (BundleError, NewerFormatError):  # the decision is recorded, and its row needs its model
            return False
        return True

    def forward_pending(self) -> float:
        """One step of the producer. One document that fails holds up no other."""
        if not self.intake.ledger.is_built():
            return 0.5
        for mark, document_id, is_written in self.decisions.pending():
            try:
                if is_written:
                    self._update_training(document_id)
                    self._queue(document_id)
                if is_written or time.time() - mark.modified > ABANDONED_SECONDS:
                    self.decisions.store.delete(mark.key)
            except (OutageError, BundleError, NewerFormatError) as outage:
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

    def _queue(self, document_id: str) -> None:
        texts = [each.text_sha256 for each in self.decisions.of(document_id) if each.text_sha256]
        DecidedIndex(self.decisions, self.intake.ledger.redis).add(document_id, texts)
        self.intake.submit([DocumentHint(id=document_id)])

    def _update_training(self, document_id: str, document: Document | None = None) -> None:
        ids = self.decisions.places.ids_of(document_id)
        update_rows(self.decisions, ids, partial(self._new_row, document))

    def _new_row(self, document: Document | None, decision: Decision) -> DecidedRow | None:
        """One row in a new language would make the next version claim to read that language."""
        if not (document and text_hash(document.text) == decision.text_sha256):
            document_id = self.decisions.places.ids_of(decision.document_id)[0]
            _, document = self.read(DocumentInfo(id=document_id, sha256=decision.sha256))
        classifier = self.router.model(decision.model.name)
        if not (document and classifier) or repeal_in(document):
            return None
        try:
            classifier.prepare(document)
        except RejectedError as rejection:
            log.warning("The decision will not be trained on. %s", rejection)
            return None
        part = decision.piece
        if isinstance(part, Part):
            return DecidedRow(
                id=part.act, language=document.language, text=document.text[part.start : part.end]
            )
        return DecidedRow(id=document.celex, language=document.language, text=document.text)


def update_rows(
    decisions: Decisions,
    document_ids: Sequence[str],
    new_row: Callable[[Decision], DecidedRow | None] = lambda _: None,
) -> None:
    """Brings the rows of a document's texts in line with the decisions on all their copies.

    `document_ids` are its present id and its former ones. `new_row` is asked where a row is missing.
    """
    store = decisions.store
    done: dict[tuple[str, str, int | None], Decision | None] = {}
    while True:  # until no other decision has come meanwhile
        known = decisions.of(document_ids[0])
        texts = {(each.model.name, each.text_sha256, each.part) for each in known if each.text_sha256}
        wanted = {
            (model, text, part): decisions.on_text(text, model, latest_on=Scope(part))
            for model, text, part in texts
        }
        if wanted == done:
            break
        for (model, text, part), decision in wanted.items():
            name = row_name(text, part)
            stored = read_row(store, model, name) if part else _find_row(store, model, text, document_ids)
            row = decision and (stored or new_row(decision))
            if decision and row:
                row.labels = [label.path for label in decision.labels]
                row.document = decision.document_id
                store.put(row_key(model, name), f"{row.model_dump_json(exclude_none=True)}\n".encode())
            else:
                store.delete(row_key(model, name))
        done = wanted
    for model in {each.model.name for each in known if not each.refused}:
        store.map(store.delete, [row_key(model, id_) for id_ in document_ids])


def _find_row(store: Store, model: str, text_sha256: str, document_ids: Sequence[str]) -> DecidedRow | None:
    rows = (read_row(store, model, name) for name in (text_sha256, *document_ids))
    return next((row for row in rows if row and text_hash(row.text) == text_sha256), None)
