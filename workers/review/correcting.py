"""Corrects one result. The workers publish it: see `stages/planning.py`."""

import difflib
import hashlib
import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from pipelines.classification.classifier import Classifier
from pipelines.errors import LexstreamError, RejectedError
from pipelines.reading import read_document
from pipelines.training.corpus import spelled
from schemas.documents import Document
from schemas.limits import Limits
from schemas.results import Label, Result
from schemas.taxonomy import Node
from schemas.work import DocumentHint
from workers.queueing.intake import Intake
from workers.results.archive import Archive
from workers.results.corrections import Correction, Corrections
from workers.serving.routing import Router
from workers.storage.ocr_cache import cached_ocr

log = logging.getLogger(__name__)


@dataclass
class Corrector:
    intake: Intake
    router: Router
    archive: Archive
    corrections: Corrections
    limits: Limits

    def correct(self, document_id: str, labels: Sequence[str], model: str | None) -> Correction:
        """`labels` are as typed: ids, names or paths. `model` may be left out if there is only one."""
        classifier, result = self._result(document_id, model)
        chosen = _labels(classifier, labels)
        data = self._content(result)
        correction = Correction(
            document_id=document_id,
            sha256=str(result.document.sha256),
            model=classifier.info.name,
            labels=chosen,
        )
        self.intake.ledger.require_built()  # or the correction would be stored and never published
        if document := self._trainable(classifier, result, data):
            self.corrections.add_training_row(correction, document)
        self.corrections.add(correction)
        self.intake.submit([DocumentHint(id=document_id, size=len(data))])
        return correction

    def _result(self, document_id: str, model: str | None) -> tuple[Classifier, Result]:
        models = self.router.models()
        archived = self.archive.current(document_id, self.router.names([model] if model else []))
        results = {name: result for name, result in archived.items() if result.type != "withdrawn"}
        if not results:
            raise LexstreamError(f"{document_id} has no result from {model or 'a model'} to correct.")
        if len(results) > 1:
            raise LexstreamError(
                f"{document_id} has results from {' and '.join(results)}. Choose with --model."
            )
        name, result = results.popitem()
        return models[name], result

    def _content(self, result: Result) -> bytes:
        document_id = result.document.id
        if result.error and not result.document.sha256:
            raise LexstreamError(f"{document_id} was never read. {result.error.message}")
        stored = self.intake.sources.get(document_id, self.limits.object_bytes)
        if not stored or hashlib.sha256(stored.data).hexdigest() != result.document.sha256:
            raise LexstreamError(f"{document_id} has changed or gone since its result. Wait for the new one.")
        return stored.data

    def _trainable(self, classifier: Classifier, result: Result, data: bytes) -> Document | None:
        """One row in a new language would make the next version claim to read that language."""
        ocr, known = partial(cached_ocr, self.archive.store), result.document
        try:
            document = read_document(data, self.limits, ocr=ocr, language=known.language)
            classifier.prepare(document)
        except RejectedError as rejection:
            log.warning("The correction will not be trained on. %s", rejection)
            return None
        return document.model_copy(update={"celex": known.celex})


def _labels(classifier: Classifier, typed: Sequence[str]) -> list[Label]:
    taxonomy = classifier.taxonomy
    nodes = {node.path: node for node in (_find(classifier, text) for text in typed)}
    ancestors = {path[:depth] for path in nodes for depth in range(1, len(path))}
    return [
        Label(
            id=node.id,
            path=list(path),
            path_ids=[taxonomy.nodes[step].id for step in taxonomy.implied([path])],
            score=1.0,
        )
        for path, node in nodes.items()
        if path not in ancestors
    ]


def _find(classifier: Classifier, text: str) -> Node:
    """By id, else by whole path, else by last name, with or without its code."""
    wanted, nodes = _plain(text), classifier.taxonomy.nodes
    found = (
        [node for node in nodes if node.id == text.strip()]
        or [node for node in nodes if _plain(spelled(node.path)) == wanted]
        or [node for node in nodes if wanted in (_plain(node.path[-1]), _uncoded(node))]
    )
    if len(found) == 1:
        return found[0]
    close = difflib.get_close_matches(wanted, {_uncoded(node) for node in nodes})
    offered = found or [node for node in nodes if _uncoded(node) in close]
    raise LexstreamError(
        f"{classifier.info.name} has {'several labels' if found else 'no label'} {text!r}. "
        f"`lexstream models show {classifier.info.name} --labels` lists the ids."
        + "".join(f"\n  {node.id}  {spelled(node.path)}" for node in offered[:10])
    )


def _uncoded(node: Node) -> str:
    return _plain(node.path[-1].removeprefix(f"{node.id} "))


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace(">", " > ").casefold().split())
