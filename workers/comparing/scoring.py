"""Has two models classify the same documents, here and now or in shadow. Nothing is published.

shadow/<name>/<version>/<routed model>/<digest>.json  The latest shadow record of each document.
"""

import hashlib
import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from more_itertools import chunked, countable
from pydantic import BaseModel

from lexstream.pipelines.acts.repeals import repeal_in
from lexstream.pipelines.classification.engine import Assignment, Engine, Reading, RoutedModel, read_bytes
from lexstream.schemas.documents import Limits, Notice
from lexstream.schemas.results import DocumentInfo, Label, ModelInfo, Result
from lexstream.workers.archive.results import Archive, is_decided
from lexstream.workers.comparing.comparison import Comparison, ResultPair, compare
from lexstream.workers.errors import ObjectRefusedError
from lexstream.workers.serving.loaded_models import LoadedModels
from lexstream.workers.serving.local_files import files_in, read_local
from lexstream.workers.serving.routing import Router
from lexstream.workers.settings.work import Work
from lexstream.workers.storage.ocr_cache import cached_ocr
from lexstream.workers.storage.records import Records, digest_path
from lexstream.workers.storage.sources import DocumentSource, Sources
from lexstream.workers.storage.store import Store
from lexstream.workers.subscriptions.roster import Subscriptions


class ShadowRecord(BaseModel):
    """A document's published result, and the shadow model's beside it."""

    format_version: int = 1
    live: Result
    shadow: Result


class ShadowRecords:
    """What a shadow model made of live documents, beside what was published. It keeps no words."""

    def __init__(self, store: Store, candidate: ModelInfo) -> None:
        self.store, self.records = store, Records(store, ShadowRecord)
        self.folder = f"shadow/{candidate.name}/{candidate.version}/"

    def add(self, live: Result, shadow: Result) -> None:
        key = f"{self.folder}{live.model_name}/{digest_path(live.document.id)}.json"
        self.records.put(key, ShadowRecord(live=_without_words(live), shadow=_without_words(shadow)))

    def beside(self, model: str) -> Iterator[ShadowRecord]:
        return self.records.contents(self.store.scan(f"{self.folder}{model}/"))

    def remove(self) -> None:
        self.store.map(self.store.delete, [entry.key for entry in self.store.scan(self.folder)])


def _without_words(result: Result) -> Result:
    """Only what a comparison needs is named, so that nothing added to results later can slip in."""

    def bare(labels: list[Label]) -> list[Label]:
        return [label.model_copy(update={"evidence": []}) for label in labels]

    kept = {"type", "event_id", "sequence", "cause", "model", "needs_review"}
    return Result(
        **result.model_dump(include=kept),
        document=result.document.model_dump(include={"id", "sha256", "language"}),
        error=result.error and result.error.model_copy(update={"message": ""}),
        labels=bare(result.labels),
        parts=[part.model_copy(update={"title": "", "labels": bare(part.labels)}) for part in result.parts],
        segments=result.segments
        and [
            each.model_copy(update={"heading": None, "labels": bare(each.labels)}) for each in result.segments
        ],
    )


class UnreadDocument(NamedTuple):
    """A document that is read only if it is chosen."""

    id: str
    source: str | None  # None for a local file, which no route keeps from a model
    key: str  # as routes see it
    read: Callable[[], Reading]


def stored_documents(sources: Sources, prefix: str, limits: Limits) -> Iterator[UnreadDocument]:
    for source in sources:
        for entry in source.listed(prefix):
            yield stored_document(sources, source, source.id_of(entry.key), limits)


def stored_document(
    sources: Sources, source: DocumentSource, document_id: str, limits: Limits
) -> UnreadDocument:
    def read() -> Reading:
        info = source.describe(document_id)
        try:
            stored = sources.get(document_id, limits.object_bytes)
        except ObjectRefusedError as refusal:
            return Reading(info, Notice(code="unreadable", message=str(refusal)))
        if stored is None:
            return Reading(info, Notice(code="unreadable", message="It has been deleted."))
        ocr = partial(cached_ocr, sources.eurlex.store, within=hashlib.sha256(stored.data).hexdigest())
        return read_bytes(info, stored.data, stored.entry.size, limits, ocr)

    key = source.key_of(document_id).removeprefix(source.folder)
    return UnreadDocument(document_id, source.name, key, read)


def local_documents(paths: Iterable[Path], limits: Limits) -> Iterator[UnreadDocument]:
    return (
        UnreadDocument(str(file), None, key, partial(read_local, file, limits))
        for key, file in files_in(paths)
    )


def sample(documents: Iterable[UnreadDocument], count: int) -> tuple[list[UnreadDocument], int | None]:
    """The same ones each time, from all over the listing, and among how many. None if they are all."""
    listed = countable(documents)
    chosen = heapq.nsmallest(count, listed, key=lambda each: digest_path(each.id.encode(errors="replace")))
    return chosen, listed.items_seen if listed.items_seen > count else None


def in_place_of(served: RoutedModel | None, model: RoutedModel) -> RoutedModel:
    """With what the routes ask of the served one's results, such as articles."""
    return served._replace(reference=model.reference, info=model.info) if served else model


@dataclass
class PairScorer:
    """Gives two models' results on each document, with an editor's where there is one."""

    engine: Engine
    router: Router
    archive: Archive
    work: Work
    models: Sequence[RoutedModel]  # before and after
    slot: str | None  # the name under which one of them is routed
    unreadable: int = 0  # documents left out

    @classmethod
    def between(
        cls, references: Sequence[str], opened: LoadedModels, router: Router, archive: Archive, work: Work
    ) -> Self:
        """Opens the two models that `references` name."""
        models = [RoutedModel(reference, opened.current(reference).info) for reference in references]
        routed = router.names([])
        slot = next((model.info.name for model in models if model.info.name in routed), None)
        return cls(Engine(opened), router, archive, work, models, slot)

    def compared(
        self,
        documents: Iterable[UnreadDocument],
        subscriptions: Subscriptions,
        sampled_from: int | None = None,
    ) -> Comparison:
        """Scores the documents now, and sums up what would change."""
        before, after = (model.info for model in self.models)
        slot = self.slot or before.name
        found = compare(self._pairs(documents), str(before), str(after), slot, subscriptions)
        return found.model_copy(update={"sampled_from": sampled_from})

    def compared_in_shadow(self, subscriptions: Subscriptions) -> Comparison:
        """Against whichever version served, unless one is named."""
        old, new = self.models
        served = old.info.name if old.reference == old.info.name else str(old.info)
        return compare(self._shadowed(served), served, str(new.info), old.info.name, subscriptions)

    def _pairs(self, documents: Iterable[UnreadDocument]) -> Iterator[ResultPair]:
        results = self.engine.classify(
            self._assigned(documents), self.work.chunk_documents, self.work.chunk_bytes
        )
        for some in chunked(chunked(results, 2), self.work.chunk_documents):
            decisions = self.archive.store.map(self._decision, [before.document for before, _ in some])
            for (before, after), decided in zip(some, decisions, strict=True):
                yield ResultPair(before, after, decided)

    def _shadowed(self, served: str) -> Iterator[ResultPair]:
        """What the second model scored beside `served`, a name or `name@version`, if it still stands."""
        name = self.models[0].info.name
        records = ShadowRecords(self.archive.store, self.models[1].info).beside(name)
        beside_served = (each for each in records if each.live.is_from(served))
        for some in chunked(beside_served, self.work.chunk_documents):
            found = self.archive.store.map(partial(self._stored, name), [each.live.document for each in some])
            for record, stored in zip(some, found, strict=True):
                if stored:
                    record.shadow.document = stored.document
                    yield ResultPair(record.live, record.shadow, stored if is_decided(stored) else None)

    def _assigned(self, documents: Iterable[UnreadDocument]) -> Iterator[tuple[Reading, list[Assignment]]]:
        for document in documents:
            reading = document.read()
            if isinstance(reading.content, Notice):
                self.unreadable += 1
                continue
            if repeal_in(reading.content):  # it has its act's labels, whichever model serves
                continue
            source = document.source or "inbox"
            routed = self.router.route(source, document.key, reading.info) if self.slot else {}
            if self.slot in routed or not (self.slot and document.source):
                served = routed.get(self.slot or "")
                yield reading, [Assignment(routed=in_place_of(served, model)) for model in self.models]

    def _decision(self, document: DocumentInfo) -> Result | None:
        stored = self._stored(self.slot or self.models[0].info.name, document)
        return stored if stored and is_decided(stored) else None

    def _stored(self, model: str, document: DocumentInfo) -> Result | None:
        """Its current result, if that is about the same content."""
        stored = self.archive.current(document.id, [model]).get(model)
        is_same = stored and stored.type != "withdrawn" and stored.document.sha256 == document.sha256
        return stored if is_same else None
