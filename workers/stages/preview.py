"""The results that the workers would publish, worked out here by their own steps. Nothing is published."""

from collections.abc import Iterable, Iterator, Sequence

from more_itertools import constrained_batches

from lexstream.pipelines.classification.engine import Engine, InferenceJob
from lexstream.schemas.results import Result
from lexstream.schemas.work import DocumentHint, WorkItem
from lexstream.workers.archive.results import NO_MODEL
from lexstream.workers.stages.planning import slot_of
from lexstream.workers.stages.prepare import PrepareStage
from lexstream.workers.stages.publish import results_of


def preview(
    stage: PrepareStage, hints: Iterable[DocumentHint], redo: Sequence[str]
) -> Iterator[tuple[Result, Result]]:
    """Each after the stored result that it would replace, or a blank one. Unseen documents are left out."""
    engine, work = Engine(stage.router.loaded, stage.limits), stage.ledger.work
    slots = [NO_MODEL, *stage.router.names([])]
    batches = constrained_batches(
        hints, work.chunk_bytes, work.chunk_documents, lambda hint: hint.size, strict=False
    )
    for some in batches:
        jobs: list[InferenceJob] = []
        items = [WorkItem(id=hint.id, since=0, models=slots, redo=list(redo)) for hint in some]
        prepared = list(stage.redone(items, jobs))
        verdicts = engine.decide(jobs)
        for state, document in prepared:
            for new in results_of(document, engine, verdicts):
                blank = Result(
                    **new.model_dump(include={"event_id", "sequence", "cause", "document"}), type="withdrawn"
                )
                yield state.live.get(slot_of(new.model), blank), new
