"""Decides whether a newly trained model may replace the current one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from pydantic import BaseModel

from lexstream.pipelines.classification.classifier import Classifier, ScoredRows
from lexstream.pipelines.metrics.ranking import CONFIDENCE, Gain, chance_of_losses, paired_gain, r_precision
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.inputs import label_support, spelled
from lexstream.schemas.corpus import CorpusRow, LabelPath, with_ancestors
from lexstream.schemas.manifest import HouseRule

FEWEST_DOCUMENTS = 10
WELL_SUPPORTED = 10  # held-out documents
COLLAPSE_SHARE = 0.5  # of a label's F1
COLLAPSE_POINTS = 20  # a smaller fall is within chance on so few documents


class Figures(BaseModel):
    """One version's accuracy on the held-out rows, in percent."""

    version: str
    overall: float = 0.0  # the mean of `r_precision`
    r_precision: list[float] = []  # by level
    label_f1: dict[str, float] = {}  # of each well-supported label


class Marks(NamedTuple):
    """How one model did. Translations are one document, since they err together."""

    figures: Figures
    points: dict[str, float]  # each document's R-precision, by id
    # By well-supported label: the documents that wrongly lack it, and those that wrongly get it.
    mistaken: dict[str, tuple[set[str], set[str]]]


class GateVerdict(BaseModel):
    """Whether a candidate may replace the current model, and the figures that say so."""

    format_version: int = 1
    promote: bool
    reasons: list[str]  # against promotion; empty if there are none
    held_out: int  # documents
    current: Figures
    candidate: Figures
    gain: Gain | None = None  # in R-precision; None without documents, and in runs of the first release


class LearningVerdict(BaseModel):
    """What was learnt from the editors, what else would change, and whether it should serve."""

    format_version: int = 1
    promote: bool = False
    reasons: list[str] = []  # against promotion; empty if there are none
    findings: list[str] = []  # what was learnt and what else would change, a sentence each
    decisions: int  # acts that were learnt from
    rules: list[HouseRule] = []
    gain: Gain | None = None  # over the base model, in points of F1 against held-out decisions
    others: int = 0  # ordinary documents that were tried
    others_changed: int = 0  # from the serving version, those of a rule's kind included


def judge(
    current: Bundle,
    candidate: Bundle,
    rows: Sequence[CorpusRow],
    subscribed_ids: Collection[str],
    tolerance: float = 0,
) -> GateVerdict:
    """Scores both models on those of the rows that both can read and neither has trained on.

    The candidate must be shown to be better, or to be worse by less than `tolerance` points. House rules
    are left out of it, since they depart from the rows' labels on purpose and can be learnt again.
    """
    seen = {*current.manifest.trained_on, *candidate.manifest.trained_on}
    languages = {*current.manifest.languages} & {*candidate.manifest.languages}
    held_out = [row for row in rows if row.labels and row.id not in seen and row.language in languages]
    seen_texts = {*current.manifest.trained_texts, *candidate.manifest.trained_texts}
    held_out = [row for row in held_out if row.text_digest not in seen_texts]
    documents = len({row.id for row in held_out})
    supported = sorted(path for path, count in label_support(held_out).items() if count >= WELL_SUPPORTED)
    old, new = (_marks(bundle, held_out, supported) for bundle in (current, candidate))
    before, after = old.figures, new.figures
    gain = paired_gain([new.points[id_] - was for id_, was in old.points.items()]) if held_out else None
    reasons = [
        *_doubts(before, after, gain, documents, tolerance),
        *_collapses(old, new),
        *_losses(current, candidate, subscribed_ids),
    ]
    return GateVerdict(
        promote=not reasons, reasons=reasons, held_out=documents, current=before, candidate=after, gain=gain
    )


def is_shown(gain: Gain, tolerance: float = 0) -> bool:
    return gain.at_least > -tolerance


def _marks(bundle: Bundle, rows: list[CorpusRow], supported: list[LabelPath]) -> Marks:
    if not rows:
        return Marks(Figures(version=bundle.manifest.version), {}, {})
    taxonomy, scores = bundle.manifest.taxonomy, ScoredRows(Classifier(bundle.base), rows)
    right, either = Counter[LabelPath](), Counter[LabelPath]()
    by_document, mistaken = defaultdict(list), defaultdict(set)
    for row, own in zip(rows, scores, strict=True):
        chosen = {taxonomy.nodes[node].path for node in (own >= bundle.recipe.label_threshold).nonzero()[0]}
        true = with_ancestors(row.labels)
        right.update(chosen & true)
        either.update([*chosen, *true])
        by_document[row.id].append(fmean(r_precision(taxonomy, own[None], [row])))
        for path in chosen ^ true:
            mistaken[path, path in true].add(row.id)
    levels = r_precision(taxonomy, scores, rows)
    figures = Figures(
        version=bundle.manifest.version,
        overall=round(fmean(levels), 2),
        r_precision=levels,
        label_f1={spelled(path): round(200 * right[path] / either[path], 1) for path in supported},
    )
    return Marks(
        figures,
        {id_: fmean(translations) for id_, translations in by_document.items()},
        {spelled(path): (mistaken[path, True], mistaken[path, False]) for path in supported},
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


def _collapses(before: Marks, after: Marks) -> Iterator[str]:
    """Of many labels with ten documents each, some fall far by chance. So a fall must pass a sign test."""
    for label, was in before.figures.label_f1.items():
        now = after.figures.label_f1[label]
        if now < min(COLLAPSE_SHARE * was, was - COLLAPSE_POINTS):
            kinds = zip(before.mistaken[label], after.mistaken[label], strict=True)
            chance = min(chance_of_losses(len(new - old), len(old - new)) for old, new in kinds)
            if chance < (1 - CONFIDENCE) / len(before.mistaken):
                yield f"The label {label} collapses: its F1 falls from {was} to {now}."


def _losses(current: Bundle, candidate: Bundle, subscribed_ids: Collection[str]) -> Iterator[str]:
    kept = {node.id for node in candidate.manifest.taxonomy.nodes}
    for node in current.manifest.taxonomy.nodes:
        if node.id in subscribed_ids and node.id not in kept:
            yield f"The subscribed label {node.id} ({spelled(node.path)}) disappears."
    if dropped := sorted({*current.manifest.languages} - {*candidate.manifest.languages}):
        yield f"It no longer reads {', '.join(dropped)}."
