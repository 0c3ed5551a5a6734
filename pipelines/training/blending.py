"""Readies the members and the rows that the `blend` family trains on."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lexstream.pipelines.errors import CorpusError, RecipeError
from lexstream.pipelines.models.base import TrainingJob
from lexstream.pipelines.models.blend.recipe import BlendRecipe, member_folder
from lexstream.pipelines.models.bundle import Bundle, read_manifest
from lexstream.pipelines.models.topics.recipe import TopicsRecipe
from lexstream.pipelines.recipes import recipe_from
from lexstream.pipelines.training.calibrating import FEWEST_ROWS, calibration_rows
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.recipe import Recipe
from lexstream.schemas.taxonomy import Taxonomy

SHARED_KEYS = ("languages", "taxonomy", "coded_names", "jurisdiction", "seed")

log = logging.getLogger(__name__)


def member_recipe(blend: BlendRecipe, keys: dict[str, Any]) -> Recipe:
    """Where a member sets none of its own, it gets the blend's keys."""
    own = recipe_from(keys)
    return own.model_copy(update={key: getattr(own, key) or getattr(blend, key) for key in SHARED_KEYS})


def check_members(recipe: BlendRecipe, given: Sequence[Bundle], rows: Sequence[CorpusRow]) -> None:
    """Before any is trained, which may take hours."""
    recipes = [member_recipe(recipe, keys) for keys in recipe.members if isinstance(keys, dict)]
    for own in recipes:
        if isinstance(own, TopicsRecipe) and not (own.taxonomy or own.topics):
            raise RecipeError(f"The member {own.name} needs your topics: --set {own.name}.taxonomy=FILE.")
    if given:
        known = common_taxonomy([bundle.manifest for bundle in given])
        if recipes and rows and not any(known.implied(row.labels) for row in rows):
            raise RecipeError(f"{given[0].manifest.name} has none of the corpus's labels.")


def blend_job(
    recipe: BlendRecipe, members: list[Bundle], rows: Sequence[CorpusRow], folder: Path, checkpoints: Path
) -> TrainingJob[Recipe]:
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


def of_members(job: TrainingJob[Recipe]) -> dict[str, Any]:
    """The fields of a blend's manifest that come from its members'."""
    manifests = [read_manifest(folder) for folder in job.members]
    familiarity = manifests[0].familiarity
    reads_all = all({*manifest.languages} <= {*manifests[0].languages} for manifest in manifests)
    return {
        "trained_on": sorted({id_ for manifest in manifests for id_ in manifest.trained_on}),
        "trained_texts": sorted({digest for manifest in manifests for digest in manifest.trained_texts}),
        "familiarity": familiarity.model_copy(
            update={
                "glossaries": f"{member_folder(0)}/{familiarity.glossaries}",
                "floor": familiarity.floor if reads_all else 0,
            }
        ),
    }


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
