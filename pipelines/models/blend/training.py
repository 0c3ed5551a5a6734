"""Fits a blend's weights and cascade on rows that no member trained on, and says what each member adds."""

import shutil
from collections.abc import Sequence

import numpy as np
from more_itertools import chunked
from pydantic import BaseModel

from lexstream.pipelines.metrics.ranking import labels_at, r_precision
from lexstream.pipelines.models import logistic
from lexstream.pipelines.models.base import Scores, TrainingJob, TrainingSummary
from lexstream.pipelines.models.blend.recipe import BlendRecipe, member_folder
from lexstream.pipelines.models.blend.serving import (
    MIXTURE,
    BlendPredictor,
    BlendPreparer,
    Mixture,
    doubts,
    mixed,
    open_members,
)
from lexstream.pipelines.progress import shown
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.taxonomy import Taxonomy

ROWS_AT_ONCE = 64
LEAST_WEIGHT = 0.01  # so that a member still decides where it alone has a say
PLAUSIBLE = -6  # log-odds; a label that no member puts higher says nothing of their weights
PULL_TO_EQUAL = 20.0  # decides where rows are few, and fades as they grow


class Contribution(BaseModel):
    """By level. The figures are R-precision on the rows that fitted the weights."""

    name: str
    weights: list[float]
    alone: list[float]
    without: list[float]  # of the other members together


def train(job: TrainingJob[BlendRecipe]) -> TrainingSummary:
    for number, folder in enumerate(job.members):
        shutil.copytree(folder, job.folder / member_folder(number), copy_function=shutil.copyfile)
    members, rows = open_members(job.folder, job.recipe), job.train
    shares = job.recipe.shares or [1] * len(members)
    mixture = Mixture(weights=[[share / sum(shares)] * len(job.taxonomy.levels) for share in shares])
    summary = TrainingSummary(
        languages=sorted({code for member in members for code in member.bundle.manifest.languages}),
        is_uncalibrated=not rows,
    )
    if rows:
        log_odds = _log_odds(BlendPreparer(members), BlendPredictor(members, mixture, job.taxonomy), rows)
        if not job.recipe.shares:
            mixture.weights = fit_weights(job.taxonomy, log_odds, rows)
        names = [member.bundle.manifest.name for member in members]
        found = contributions(job.taxonomy, mixture, log_odds, rows, names)
        summary.metrics |= {"members": [each.model_dump() for each in found], "rows": len(rows)}
        mixture.least_doubt = least_doubt(log_odds[0], job.recipe.cascade)
        log_odds[1:, ~mixture.is_doubtful(log_odds[0])] = np.nan
        summary.held_out = list(zip(rows, mixed(log_odds, mixture.by_node(job.taxonomy)), strict=True))
    (job.folder / MIXTURE).write_text(mixture.model_dump_json(), encoding="utf-8")
    return summary


def fit_weights(taxonomy: Taxonomy, log_odds: Scores, rows: Sequence[CorpusRow]) -> list[list[float]]:
    """(members, levels), adding up to 1 at each level."""
    truth = taxonomy.truth([row.labels for row in rows])
    filled = np.where(np.isnan(log_odds), mixed(log_odds, np.ones((len(log_odds), 1), np.float32)), log_odds)
    by_level = []
    for depth, level in enumerate(taxonomy.levels, 1):
        is_labelled = np.array([bool(labels_at(row.labels, depth)) for row in rows])
        is_used = is_labelled[:, None] & (filled[:, :, level].max(axis=0) > PLAUSIBLE)
        by_level.append(_regression(filled[:, :, level][:, is_used], truth[:, level][is_used]))
    weights: list[list[float]] = np.transpose(by_level).round(4).tolist()
    return weights


def least_doubt(of_first: Scores, share: float) -> float:
    """That which this share of the texts reach."""
    known = [doubt for doubt in doubts(of_first) if np.isfinite(doubt)]
    return float(np.quantile(known, 1 - share)) if known and share < 1 else 0


def contributions(
    taxonomy: Taxonomy, mixture: Mixture, log_odds: Scores, rows: Sequence[CorpusRow], names: list[str]
) -> list[Contribution]:
    def figures(used: np.ndarray) -> list[float]:
        return r_precision(taxonomy, mixed(log_odds[used], mixture.by_node(taxonomy)[used]), rows)

    return [
        Contribution(name=name, weights=weights, alone=figures(is_own), without=figures(~is_own))
        for name, weights, is_own in zip(names, mixture.weights, np.eye(len(names), dtype=bool), strict=True)
    ]


def _log_odds(preparer: BlendPreparer, predictor: BlendPredictor, rows: Sequence[CorpusRow]) -> Scores:
    batches = shown(list(chunked(rows, ROWS_AT_ONCE)), "Scoring with the members")
    texts = ([preparer.prepare(row.full_text, row.language) for row in batch] for batch in batches)
    return np.concatenate([predictor.ask(own)[0] for own in texts], axis=1)


def _regression(log_odds: Scores, truth: np.ndarray) -> logistic.Numbers:
    """On (members, examples), with a free bias and no weight below 0."""
    count, inputs = len(log_odds), np.vstack([log_odds, np.ones(len(truth))])
    prior, least, pull = np.transpose([(1 / count, LEAST_WEIGHT, PULL_TO_EQUAL)] * count + [(0, -np.inf, 0)])
    weights = logistic.fit(inputs, truth, prior, least, pull)[:-1]
    weights /= weights.sum()
    return weights
