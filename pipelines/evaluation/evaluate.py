"""Evaluates a bundle of any family by the results that its subscribers would get."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from lexstream.pipelines.classification.classifier import Classifier, ScoredRows
from lexstream.pipelines.classification.review import error_chances, highest_unflagged
from lexstream.pipelines.corpora.records import SERIAL_ID
from lexstream.pipelines.corpora.thesaurus import respelt
from lexstream.pipelines.errors import CorpusError
from lexstream.pipelines.metrics.labels import (
    Accuracy,
    Averages,
    ClassFigures,
    Confusion,
    GroupScore,
    RoutingFigures,
    by_frequency,
    confusion,
    hierarchical_f1,
    tallies,
)
from lexstream.pipelines.metrics.ranking import (
    RankingScore,
    calibration_errors,
    labels_at,
    r_precision,
    ranking_scores,
)
from lexstream.pipelines.models.base import Scores
from lexstream.pipelines.models.bundle import Bundle
from lexstream.schemas.corpus import CorpusRow, LabelPath
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.options import ResultOptions
from lexstream.schemas.results import ModelInfo
from lexstream.schemas.taxonomy import Taxonomy

EVALUATION_VERSION = 1
CURVE_STEPS = 20
GOALS = [
    *(ResultOptions(review_share=share) for share in (0.05, 0.1, 0.2, 0.3, 0.5)),
    *(ResultOptions(review_target=target) for target in (0.8, 0.9, 0.95, 0.98)),
]


class ReviewOutcome(BaseModel):
    """What flagging some decisions for review achieves."""

    flagged: float  # of the documents
    caught: float | None  # of the wrong decisions, if there are any
    right: float | None  # of the unflagged decisions, if there are any


class GoalOutcome(ReviewOutcome):
    """What one of the user's review goals achieves."""

    goal: ResultOptions


class ReviewFigures(BaseModel):
    """What reviewing the most doubtful decisions would gain."""

    wrong: int  # decisions with a top-level label too many or too few
    curve: list[ReviewOutcome]  # as more and more of the most doubtful are flagged
    goals: list[GoalOutcome]


class Evaluation(BaseModel):
    """What an evaluation finds, as `lexstream evaluate --json` prints it. Every score is in percent."""

    schema_version: int = EVALUATION_VERSION
    model: ModelInfo
    split: str
    documents: int
    warnings: list[str]
    r_precision: list[float]  # by level
    r_precision_by_language: dict[str, list[float]]
    ranking: list[RankingScore]  # by level
    document_level: list[Averages]
    calibration_error: list[float | None]  # by level, from 0 to 1, over every label given
    review: ReviewFigures | None = None
    window_level: list[Averages] = []
    routing: RoutingFigures | None = None
    hierarchical: Accuracy  # which also credits a right ancestor
    by_frequency: list[GroupScore]
    classes: list[ClassFigures]
    confusion: Confusion


def evaluate(bundle: Bundle, corpus: Sequence[CorpusRow], split: str = "test") -> Evaluation:
    """`split` may also be "all"."""
    classifier, taxonomy = Classifier(bundle), bundle.manifest.taxonomy
    if bundle.recipe.takes_labels_from_taxonomy:
        corpus = respelt(corpus, taxonomy.nodes)
    corpus = bundle.family.relabelled(bundle.recipe, corpus)
    offered = [row for row in corpus if split in (row.split, "all") and row.labels]
    rows = [row for row in offered if classifier.covers(row.language)]
    if not rows:
        raise CorpusError(_nothing_to_evaluate(bundle.manifest, corpus, split))
    scores = ScoredRows(classifier, rows)
    predicted = scores.given
    levels = tallies(rows)
    for row, paths in zip(rows, predicted, strict=True):
        for tally in levels:
            tally.add(row, paths)
    return Evaluation(
        model=classifier.info,
        split=split,
        documents=len(rows),
        warnings=list(_warnings(bundle.manifest, offered, corpus)),
        r_precision=r_precision(taxonomy, scores, rows),
        r_precision_by_language=_by_language(taxonomy, scores, rows),
        ranking=ranking_scores(taxonomy, scores, rows),
        document_level=[tally.averages() for tally in levels],
        calibration_error=calibration_errors(taxonomy, scores, predicted, rows),
        review=review_figures(bundle, scores, predicted, rows),
        hierarchical=hierarchical_f1(predicted, rows),
        by_frequency=_by_frequency(bundle.manifest, scores, rows, corpus),
        classes=[figures for tally in levels for figures in tally.classes()],
        confusion=confusion(rows, predicted),
        **bundle.family.own_figures(bundle.preparer, bundle.predictor, rows),
    )


def _by_language(taxonomy: Taxonomy, scores: ScoredRows, rows: Sequence[CorpusRow]) -> dict[str, list[float]]:
    figures = {}
    for language in sorted({row.language for row in rows}):
        own = [number for number, row in enumerate(rows) if row.language == language]
        own_scores = (scores[number] for number in own)
        figures[language] = r_precision(taxonomy, own_scores, [rows[number] for number in own])
    return figures


def _by_frequency(
    manifest: Manifest, scores: ScoredRows, rows: Sequence[CorpusRow], corpus: Sequence[CorpusRow]
) -> list[GroupScore]:
    """Only if the corpus holds all that the model was trained on; otherwise the counts would be too low."""
    trained_on = set(manifest.trained_on)
    training = {row.id: row for row in corpus if row.id in trained_on}
    complete = training.keys() == trained_on
    return by_frequency(manifest.taxonomy, scores, rows, training.values()) if complete else []


def _trained_ids(manifest: Manifest, corpus: Sequence[CorpusRow]) -> set[str]:
    """The corpus's ids of what the model has seen. Two files that number their rows share ids by chance."""
    texts = set(manifest.trained_texts)
    if not texts:
        return set(manifest.trained_on)
    named = {id_ for id_ in manifest.trained_on if not SERIAL_ID.fullmatch(id_)}
    return named | {row.id for row in corpus if row.text_digest in texts}


def _warnings(manifest: Manifest, offered: Sequence[CorpusRow], corpus: Sequence[CorpusRow]) -> Iterator[str]:
    rows = [row for row in offered if row.language in manifest.languages]
    if others := sorted({row.language for row in offered}.difference(manifest.languages)):
        yield f"Left out {len(offered) - len(rows)} rows in other languages: {', '.join(others)}."
    trained_on = _trained_ids(manifest, corpus)
    if seen := sum(row.id in trained_on for row in rows):
        yield f"The model was trained on {seen} of these {len(rows)} rows, which flatters it."
    if unknown := sorted({path for row in rows for path in row.labels} - manifest.taxonomy.index.keys()):
        example = " > ".join(unknown[0])
        yield f"Labels that the model lacks count as missed: {len(unknown)}, such as {example}."


def _nothing_to_evaluate(manifest: Manifest, corpus: Sequence[CorpusRow], split: str) -> str:
    counts = Counter(f"{row.split} in {row.language}" for row in corpus if row.labels)
    held = ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items())) or "none at all"
    return (
        f"The split {split} has no labelled row in the languages of {manifest.name} "
        f"({', '.join(manifest.languages)}). The corpus has {held}."
    )


def review_figures(
    bundle: Bundle, scores: Iterable[Scores], given: Sequence[Sequence[LabelPath]], rows: Sequence[CorpusRow]
) -> ReviewFigures | None:
    """None for a model that has no estimate of its errors."""
    estimate = bundle.manifest.review
    if estimate is None:
        return None
    top, threshold = bundle.manifest.taxonomy.levels[0], bundle.recipe.label_threshold
    chances = np.concatenate(
        [error_chances(estimate.coefficients, own[None, top].clip(min=0), threshold) for own in scores]
    )
    wrong = np.array(
        [labels_at(paths, 1) != labels_at(row.labels, 1) for paths, row in zip(given, rows, strict=True)]
    )
    places = np.argsort(np.argsort(-chances, kind="stable"))
    counts = dict.fromkeys(len(rows) * step // CURVE_STEPS for step in range(CURVE_STEPS))
    return ReviewFigures(
        wrong=int(wrong.sum()),
        curve=[_outcome(places < count, wrong) for count in counts],
        goals=[
            GoalOutcome(goal=goal, **vars(_outcome(chances > highest_unflagged(estimate, goal), wrong)))
            for goal in GOALS
        ],
    )


def _outcome(flagged: NDArray[np.bool_], wrong: NDArray[np.bool_]) -> ReviewOutcome:
    return ReviewOutcome(
        flagged=_percent(flagged) or 0, caught=_percent(flagged[wrong]), right=_percent(~wrong[~flagged])
    )


def _percent(hits: NDArray[np.bool_]) -> float | None:
    return round(100 * float(hits.mean()), 1) if len(hits) else None
