"""Trains a blend: readies its members, weighs them on rows that none trained on, and says what each adds."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from more_itertools import chunked
from pydantic import BaseModel

from lexstream.pipelines.errors import CorpusError, RecipeError
from lexstream.pipelines.metrics.ranking import labels_at, r_precision
from lexstream.pipelines.models import get_family, logistic, recipe_from
from lexstream.pipelines.models.base import Scores, Table, TrainingJob, TrainingRequest, TrainingSummary
from lexstream.pipelines.models.blend.recipe import BlendRecipe, member_folder
from lexstream.pipelines.models.blend.serving import (
    BlendPreparer,
    Mixture,
    Panel,
    doubts,
    mixed,
    open_members,
)
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.inputs import FEWEST_ROWS, calibration_rows
from lexstream.pipelines.progress import shown
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Familiarity, Manifest
from lexstream.schemas.recipe import Recipe
from lexstream.schemas.taxonomy import Taxonomy

SHARED_KEYS = ("languages", "taxonomy", "coded_names", "jurisdiction", "seed")

log = logging.getLogger(__name__)
ROWS_AT_ONCE = 64
LEAST_WEIGHT = 0.01  # so that a member still decides where it alone has a say
PLAUSIBLE = -6  # log-odds; a label that no member puts higher says nothing of their weights
PULL_TO_EQUAL = 20.0  # decides where rows are few, and fades as they grow


def plan(recipe: BlendRecipe, request: TrainingRequest) -> TrainingJob[BlendRecipe]:
    """Trains the members that are not bundles yet."""
    given = {member: Bundle.open(member) for member in recipe.members if isinstance(member, Path)}
    _check_members(recipe, list(given.values()), request.rows)
    folder, checkpoints = request.folders(recipe, [*request.rows, *request.unlabelled])
    members = []
    for number, member in enumerate(recipe.members):
        if isinstance(member, Path):
            members.append(given[member])
        else:
            own, out = member_recipe(recipe, member), checkpoints / str(number)
            request.train_once(own, request.rows, request.unlabelled, out)
            members.append(Bundle.open(out))
    return _job(recipe, members, request.rows, folder, checkpoints)


def member_recipe(blend: BlendRecipe, keys: dict[str, Any]) -> Recipe:
    """Where a member sets none of its own, it gets the blend's keys."""
    own = recipe_from(keys)
    return own.model_copy(update={key: getattr(own, key) or getattr(blend, key) for key in SHARED_KEYS})


def _check_members(recipe: BlendRecipe, given: Sequence[Bundle], rows: Sequence[CorpusRow]) -> None:
    """Before any is trained, which may take hours."""
    recipes = [member_recipe(recipe, keys) for keys in recipe.members if isinstance(keys, dict)]
    for own in recipes:
        if get_family(own.family).lacks_taxonomy(own):
            raise RecipeError(f"The member {own.name} needs your topics: --set {own.name}.taxonomy=FILE.")
    for manifest in (bundle.manifest for bundle in given):
        if manifest.learnt:
            raise RecipeError(
                f"{manifest.name} {manifest.version} has house rules, which a blend would ignore. "
                f"Blend its base version, {manifest.learnt.base_version}."
            )
    if given:
        known = common_taxonomy([bundle.manifest for bundle in given])
        if recipes and rows and not any(known.implied(row.labels) for row in rows):
            raise RecipeError(f"{given[0].manifest.name} has none of the corpus's labels.")


def _job(
    recipe: BlendRecipe, members: list[Bundle], rows: Sequence[CorpusRow], folder: Path, checkpoints: Path
) -> TrainingJob[BlendRecipe]:
    """Its recipe holds those of the members, so that retraining trains them all again."""
    manifests = [member.manifest for member in members]
    taxonomy = common_taxonomy(manifests)
    recipe = recipe.model_copy(
        update={
            "members": [_own_keys(member, recipe) for member in members],
            "jurisdiction": recipe.jurisdiction or members[0].recipe.jurisdiction,
        }
    )
    unseen = _unseen(rows, manifests)
    if unseen and not any(taxonomy.implied(row.labels) for row in unseen):
        raise CorpusError(
            f"The members have none of the corpus's labels, such as {unseen[0].labels[0][0]!r}."
        )
    unseen = calibration_rows(taxonomy, [row for row in unseen if taxonomy.implied(row.labels)])
    if not unseen:
        log.warning("No row outside the test split is new to all members, so nothing is fitted.")
    elif len(unseen) < FEWEST_ROWS:
        log.warning("Only %d rows are new to all members, so weights and scores are rough.", len(unseen))
    folders = [member.folder for member in members]
    return TrainingJob(recipe, taxonomy, unseen, [], folder, checkpoints, manifests[0].text, members=folders)


def common_taxonomy(manifests: Sequence[Manifest]) -> Taxonomy:
    """All members' labels. Where they give one different ids, the first member's stays."""
    first, *others = manifests
    for other in others:
        tops = [{node.path for node in m.taxonomy.nodes if len(node.path) == 1} for m in (first, other)]
        if 2 * len(tops[0] & tops[1]) <= min(map(len, tops)):
            only = [min(own - theirs)[0] for own, theirs in (tops, tops[::-1])]
            raise RecipeError(
                f"{first.name} and {other.name} have different taxonomies: only the first has "
                f"{only[0]!r}, and only the second {only[1]!r}. A blend's members need the same labels."
            )
    return Taxonomy.of_nodes(node for manifest in reversed(manifests) for node in manifest.taxonomy.nodes)


def _familiarity(manifests: Sequence[Manifest]) -> Familiarity:
    """The first member's off-topic test, which cannot judge a language that only others read."""
    first = manifests[0].familiarity
    reads_all = all({*manifest.languages} <= {*manifests[0].languages} for manifest in manifests)
    glossaries = f"{member_folder(0)}/{first.glossaries}"
    return first.model_copy(update={"glossaries": glossaries, "floor": first.floor if reads_all else 0})


def _own_keys(member: Bundle, blend: BlendRecipe) -> dict[str, Any]:
    """Without a second copy of the blend's taxonomy, which may be most of a manifest."""
    if member.recipe.taxonomy == blend.taxonomy:
        return member.manifest.recipe | {"taxonomy": None}
    return member.manifest.recipe


def _unseen(rows: Sequence[CorpusRow], manifests: Sequence[Manifest]) -> list[CorpusRow]:
    seen = {key for manifest in manifests for key in (*manifest.trained_on, *manifest.trained_texts)}
    languages = {code for manifest in manifests for code in manifest.languages}
    usable = (row for row in rows if row.labels and row.split != "test" and row.language in languages)
    return [row for row in usable if row.id not in seen and row.text_digest not in seen]


class Contribution(BaseModel):
    """What one member adds, by level. The figures are R-precision on the rows that fitted the weights."""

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
    manifests = [member.bundle.manifest for member in members]
    summary = TrainingSummary(
        languages=sorted({code for manifest in manifests for code in manifest.languages}),
        familiarity=_familiarity(manifests),
        built_on=manifests,
        is_uncalibrated=not rows,
    )
    if rows:
        log_odds = _log_odds(Panel(members, mixture, job.taxonomy), rows)
        if not job.recipe.shares:
            mixture.weights = fit_weights(job.taxonomy, log_odds, rows)
        names = [manifest.name for manifest in manifests]
        found = contributions(job.taxonomy, mixture, log_odds, rows, names)
        summary.metrics |= {"members": [each.model_dump() for each in found], "rows": len(rows)}
        mixture.least_doubt = least_doubt(log_odds[0], job.recipe.cascade)
        log_odds[1:, ~mixture.is_doubtful(log_odds[0])] = np.nan
        summary.held_out = list(zip(rows, mixed(log_odds, mixture.by_node(job.taxonomy)), strict=True))
    mixture.write(job.folder)
    return summary


def report(metrics: dict[str, Any]) -> list[str | Table]:
    """What each member adds, if there were rows to tell by."""
    if "members" not in metrics:
        return []
    rows = [
        (f"{number}. {each.name}", _by_level(each.weights, 2), _by_level(each.alone), _by_level(each.without))
        for number, each in enumerate(map(Contribution.model_validate, metrics["members"]), 1)
    ]
    together = _by_level(metrics["validation_r_precision"])
    return [
        (["Member", "Weight", "R-precision alone", "Of the others"], rows),
        f"The blend's R-precision on the same {metrics['rows']} rows: {together}",
    ]


def _by_level(figures: list[float], decimals: int = 1) -> str:
    return " / ".join(f"{figure:.{decimals}f}" for figure in figures)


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


def _log_odds(panel: Panel, rows: Sequence[CorpusRow]) -> Scores:
    preparer = BlendPreparer(panel)
    batches = shown(list(chunked(rows, ROWS_AT_ONCE)), "Scoring with the members")
    texts = ([preparer.prepare(row.full_text, row.language) for row in batch] for batch in batches)
    return np.concatenate([panel.ask(own)[0] for own in texts], axis=1)


def _regression(log_odds: Scores, truth: np.ndarray) -> logistic.Numbers:
    """On (members, examples), with a free bias and no weight below 0."""
    count, inputs = len(log_odds), np.vstack([log_odds, np.ones(len(truth))])
    prior, least, pull = np.transpose([(1 / count, LEAST_WEIGHT, PULL_TO_EQUAL)] * count + [(0, -np.inf, 0)])
    weights = logistic.fit(inputs, truth, prior, least, pull)[:-1]
    weights /= weights.sum()
    return weights
