"""Ends the first stage: what needs no network is published by this worker, and only the rest travels."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from more_itertools import map_reduce

from lexstream.pipelines.classification.engine import Engine, InferenceJob
from lexstream.pipelines.classification.verdict import Verdict
from lexstream.pipelines.errors import BundleError
from lexstream.schemas.work import Chunk, StageReport
from lexstream.workers.stages.blobs import Blobs, PendingDocument, acts_under_way
from lexstream.workers.stages.prepare import PrepareStage
from lexstream.workers.stages.publish import PublishStage
from lexstream.workers.stages.runner import KeepingReport
from lexstream.workers.telemetry.model_metrics import observe_families, observe_inference

log = logging.getLogger(__name__)

Decided = dict[int, list[Verdict]]  # by the job's number


@dataclass
class FirstStage:
    """Prepares a chunk and decides what it can. Decided documents stay in memory until they are published."""

    prepare: PrepareStage
    publish: PublishStage
    engine: Engine

    def __call__(self, chunk: Chunk) -> StageReport:
        report, documents, jobs = self.prepare(chunk)
        early = self._too_early(chunk, documents)
        report.deferred += early
        documents = [each for each in documents if each.info.id not in early]
        decided = self._decide(jobs)
        leaving = ids_that_travel(documents, decided)
        if leaving:
            blobs = Blobs(self.prepare.ledger.redis, chunk)
            self._leave_in(blobs, [each for each in documents if each.info.id in leaving], jobs, decided)
            report.next_stage = "infer"
        kept = [each for each in documents if each.info.id not in leaving]
        report.kept = [each.info.id for each in kept]
        verdicts = [decided.get(number, []) for number in range(len(jobs))]
        return KeepingReport(**vars(report), publish=partial(self.publish.decided, kept, verdicts))

    def _too_early(self, chunk: Chunk, documents: Sequence[PendingDocument]) -> set[str]:
        """The ids of those that would overtake an act which they change, and so lack its labels."""
        if not any(each.relations for each in documents):
            return set()
        ledger = self.prepare.ledger
        ahead = acts_under_way(ledger.redis, (each for each in ledger.chunks() if each.chunk != chunk.chunk))
        return _ids_with_kin([each for each in documents if ahead & _related_acts(each)], documents)

    def _decide(self, jobs: Sequence[InferenceJob]) -> Decided:
        decided: Decided = {}
        by_model = map_reduce(range(len(jobs)), lambda number: _model_of(jobs[number]))
        for numbers in by_model.values():
            try:
                found = self.engine.decide_here([jobs[number] for number in numbers])
            except BundleError as error:
                log.warning("Leaving its documents to the inference worker: %s", error)
                continue
            decided |= {number: own for number, own in zip(numbers, found, strict=True) if own is not None}
        observe_inference(self.engine.models, [jobs[number] for number in decided])
        observe_families(self.engine.models, [(jobs[number], own) for number, own in decided.items()])
        return decided

    def _leave_in(
        self, blobs: Blobs, documents: list[PendingDocument], jobs: Sequence[InferenceJob], decided: Decided
    ) -> None:
        """Their jobs are numbered anew: first those for the inference worker, then those that are decided."""
        numbers = [number for document in documents for number in _jobs_of(document)]
        waiting = [number for number in numbers if number not in decided]
        settled = [number for number in numbers if number in decided]
        places = {number: place for place, number in enumerate(waiting + settled)}
        for document in documents:
            for outcome in document.outcomes:
                outcome.job = places[outcome.job] if outcome.reference else 0
        blobs.put_documents(documents)
        blobs.put_decided([decided[number] for number in settled])
        self._leave_jobs_in(blobs, [jobs[number] for number in waiting])

    def _leave_jobs_in(self, blobs: Blobs, jobs: list[InferenceJob]) -> None:
        """A model that decides on the inference worker sends all its arrays there, and needs none back."""
        classifiers = {model: self.engine.models.exact(*model) for model in set(map(_model_of, jobs))}
        for_device, for_finishing = [], []
        for job in jobs:
            classifier = classifiers[_model_of(job)]
            for_device.append(job._replace(features=classifier.for_device(job.features)))
            for_finishing.append(job if classifier.has_two_steps else job._replace(features=[]))
        blobs.put_inputs(for_device)
        blobs.put_jobs(for_finishing)


def ids_that_travel(documents: Sequence[PendingDocument], decided: Decided) -> set[str]:
    """Of those that wait for a network, and their kin."""
    return _ids_with_kin([each for each in documents if not decided.keys() >= set(_jobs_of(each))], documents)


def _ids_with_kin(found: list[PendingDocument], documents: Sequence[PendingDocument]) -> set[str]:
    """An act's versions are announced in order, and an amending act needs the amended act's labels."""
    ids: set[str] = set()
    while found:
        ids.update(each.info.id for each in found)
        own = {each.info.act for each in found if each.info.act}
        named = own.union(*map(_related_acts, found))
        others = (each for each in documents if each.info.id not in ids)
        found = [each for each in others if each.info.act in named or own & _related_acts(each)]
    return ids


def _model_of(job: InferenceJob) -> tuple[str, str]:
    return job.reference, job.version


def _jobs_of(document: PendingDocument) -> list[int]:
    return [outcome.job for outcome in document.outcomes if outcome.reference]


def _related_acts(document: PendingDocument) -> set[str]:
    return {relation.act for relation in document.relations}
