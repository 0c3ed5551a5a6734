"""Several bundles over one taxonomy, whose scores are weighed together."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lexstream.pipelines.models.base import (
    Family,
    NestedLoader,
    Predictor,
    Preparer,
    Table,
    Trained,
    TrainingJob,
    TrainingRequest,
)
from lexstream.pipelines.models.blend.recipe import BlendRecipe, load_members
from lexstream.schemas.corpus import CorpusRow


class _Blend(Family[BlendRecipe]):
    recipe_type = BlendRecipe
    takes_unlabelled = True  # for its members

    def load_preparer(self, bundle: Trained[BlendRecipe]) -> Preparer:
        from lexstream.pipelines.models.blend.serving import BlendPreparer, open_members

        return BlendPreparer(open_members(bundle.folder, bundle.recipe))

    def load_predictor(self, bundle: Trained[BlendRecipe]) -> Predictor:
        from lexstream.pipelines.models.blend.serving import BlendPredictor, Mixture, open_members

        members = open_members(bundle.folder, bundle.recipe)
        return BlendPredictor(members, Mixture.read(bundle.folder), bundle.manifest.taxonomy)

    def nested_recipes(
        self, written: Mapping[str, Any], file: Path, overrides: Mapping[str, str], load: NestedLoader
    ) -> tuple[dict[str, Any], Mapping[str, str]]:
        return load_members(written, file, overrides, load)

    def plan(self, recipe: BlendRecipe, request: TrainingRequest) -> TrainingJob[BlendRecipe]:
        from lexstream.pipelines.models.blend.training import plan

        return plan(recipe, request)

    def report(self, bundle: Trained[BlendRecipe], rows: list[CorpusRow]) -> list[str | Table]:
        from lexstream.pipelines.models.blend.training import report

        return report(bundle.manifest.metrics)


FAMILY = _Blend()
