"""Decides whether a newly trained model may replace the current one."""

from collections.abc import Collection, Iterator, Sequence
from statistics import fmean

import numpy as np
from more_itertools import map_reduce
from pydantic import BaseModel

from pipelines.classification.classifier import Classifier
from pipelines.metrics.paired import Gain, paired_gain
from pipelines.metrics.ranking import r_precision
from pipelines.models.bundle import Bundle
from pipelines.training.corpus import label_support, spelled
from schemas.corpus import CorpusRow, LabelPath

FEWEST_DOCUMENTS = 10
WELL_SUPPORTED = 10  # held-out documents
COLLAPSE_SHARE = 0.5  # of a label's F1
COLLAPSE_POINTS = 20  # a smaller fall is within chance on so few documents


class Figures(BaseModel):
    """In percent, on the held-out rows."""

    version: str
    overall: float = 0.0  # the mean of `r_precision`
    r_precision: list[float] = []  # by level
    label_f1: dict[str, float] = {}  # of each well-supported label


class GateVerdict(BaseModel):
    format_version: int = 1
    promote: bool
    reasons: list[str]  # against promotion; empty if there are none
    held_out: int  # documents
    current: Figures
    candidate: Figures
    gain: Gain | None = None  # in R-precision; None without documents, and in runs of the first release


def judge(
    current: Bundle,
    candidate: Bundle,
    rows: Sequence[CorpusRow],
    subscribed_ids: Collection[str],
    tolerance: float = 0,
) -> GateVerdict:
    """Scores both models on those of the rows that both can read and neither has trained on.

    The candidate must be shown to be better, or to be worse by less than `tolerance` points.
    """
    seen = {*current.manifest.trained_on, *candidate.manifest.trained_on}
    languages = {*current.manifest.languages} & {*candidate.manifest.languages}
    held_out = [row for row in rows if row.labels and row.id not in seen and row.language in languages]
    documents = len({row.id for row in held_out})
    supported = sorted(path for path, count in label_support(held_out).items() if count >= WELL_SUPPORTED)
    (before, was), (after, now) = (_figures(bundle, held_out, supported) for bundle in (current, candidate))
    gain = paired_gain([now[id_] - was[id_] for id_ in was]) if held_out else None
    reasons = [
        *_doubts(before, after, gain, documents, tolerance),
        *_collapses(before, after),
        *_losses(current, candidate, subscribed_ids),
    ]
    return GateVerdict(
        promote=not reasons, reasons=reasons, held_out=documents, current=before, candidate=after, gain=gain
    )


def is_shown(gain: Gain, tolerance: float = 0) -> bool:
    return gain.at_least > -tolerance


def _figures(
    bundle: Bundle, rows: list[CorpusRow], supported: list[LabelPath]
) -> tuple[Figures, dict[str, float]]:
    """With each document's R-precision. Translations are one document, since they err together."""
    if not rows:
        return Figures(version=bundle.manifest.version), {}

    taxonomy, scores = bundle.manifest.taxonomy, Classifier(bundle).rank(rows)
    chosen, truth = scores >= bundle.recipe.label_threshold, taxonomy.truth([row.labels for row in rows])
    f1 = 200 * (chosen & truth).sum(axis=0) / np.maximum(chosen.sum(axis=0) + truth.sum(axis=0), 1)
    known = dict(zip(taxonomy.index, f1.round(1).tolist(), strict=True))
    levels = r_precision(taxonomy, scores, rows)
    figures = Figures(
        version=bundle.manifest.version,
        overall=round(fmean(levels), 2),
        r_precision=levels,
        label_f1={spelled(path): known.get(path, 0.0) for path in supported},
    )
    return figures, map_reduce(
        zip(rows, scores, strict=True),
        lambda scored: scored[0].id,
        lambda scored: fmean(r_precision(taxonomy, scored[1][None], [scored[0]])),
        fmean,
    )


def _doubts(
    before: Figures, after: Figures, gain: Gain | None, documents: int, tolerance: float
) -> Iterator[str]:
    if gain is None or documents < FEWEST_DOCUMENTS:
        yield f"Only {documents} documents are held out from both models; comparing needs {FEWEST_DOCUMENTS}."
    elif is_shown(gain, tolerance):
        return
    elif after.overall < before.overall - tolerance:
        yield f"It is worse overall: mean R-precision falls from {before.overall} to {after.overall}."
    elif not (gain.better or gain.worse or tolerance):
        yield f"It is no better: the two models score the same on each of the {documents} documents."
    else:
        claim = f"within {tolerance:g} points of the current version" if tolerance else "better"
        yield (
            f"There is too little evidence that it is {claim}: on {documents} documents, it may be "
            f"{abs(gain.at_least):g} points worse. More documents in the test split would narrow that."
        )


def _collapses(before: Figures, after: Figures) -> Iterator[str]:
    for label, was in before.label_f1.items():
        if (now := after.label_f1[label]) < min(COLLAPSE_SHARE * was, was - COLLAPSE_POINTS):
            yield f"The label {label} collapses: its F1 falls from {was} to {now}."


def _losses(current: Bundle, candidate: Bundle, subscribed_ids: Collection[str]) -> Iterator[str]:
    kept = {node.id for node in candidate.manifest.taxonomy.nodes}
    for node in current.manifest.taxonomy.nodes:
        if node.id in subscribed_ids and node.id not in kept:
            yield f"The subscribed label {node.id} ({spelled(node.path)}) disappears."
    if dropped := sorted({*current.manifest.languages} - {*candidate.manifest.languages}):
        yield f"It no longer reads {', '.join(dropped)}."
