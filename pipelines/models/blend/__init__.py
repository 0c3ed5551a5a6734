"""Several bundles over one taxonomy, whose scores are weighed together."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lexstream.pipelines.models.base import (
    Family,
    NestedLoader,
    Predictor,
    Preparer,
    Table,
    TrainingJob,
    TrainingSummary,
    Workshop,
)
from lexstream.pipelines.models.blend.recipe import BlendRecipe, load_members
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Manifest, TextProcessing
from lexstream.schemas.taxonomy import Taxonomy


class BlendFamily(Family[BlendRecipe]):
    """The `blend` family."""

    recipe_type = BlendRecipe
    takes_unlabelled = True  # for its members

    def train(self, job: TrainingJob[BlendRecipe]) -> TrainingSummary:
        from lexstream.pipelines.models.blend.training import train

        return train(job)

    def load_preparer(
        self, folder: Path, recipe: BlendRecipe, taxonomy: Taxonomy, text: TextProcessing
    ) -> Preparer:
        from lexstream.pipelines.models.blend.serving import BlendPreparer, open_members

        return BlendPreparer(open_members(folder, recipe))

    def load_predictor(self, folder: Path, recipe: BlendRecipe, taxonomy: Taxonomy) -> Predictor:
        from lexstream.pipelines.models.blend.serving import BlendPredictor, Mixture, open_members

        return BlendPredictor(open_members(folder, recipe), Mixture.read(folder), taxonomy)

    def nested_recipes(
        self, written: Mapping[str, Any], file: Path, overrides: Mapping[str, str], load: NestedLoader
    ) -> tuple[dict[str, Any], Mapping[str, str]]:
        return load_members(written, file, overrides, load)

    def plan(
        self, recipe: BlendRecipe, rows: list[CorpusRow], unlabelled: Sequence[CorpusRow], workshop: Workshop
    ) -> TrainingJob[BlendRecipe]:
        from lexstream.pipelines.models.blend.training import plan

        return plan(recipe, rows, unlabelled, workshop)

    def report(self, folder: Path, manifest: Manifest, rows: list[CorpusRow]) -> list[str | Table]:
        from lexstream.pipelines.models.blend.training import report

        return report(manifest.metrics)


FAMILY = BlendFamily()
