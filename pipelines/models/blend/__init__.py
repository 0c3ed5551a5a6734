"""Several bundles over one taxonomy, whose scores are weighed together."""

from pathlib import Path

from lexstream.pipelines.models.base import Predictor, Preparer, TrainingJob, TrainingSummary
from lexstream.pipelines.models.blend.recipe import BlendRecipe
from lexstream.schemas.manifest import TextProcessing
from lexstream.schemas.taxonomy import Taxonomy


class BlendFamily:
    recipe_type = BlendRecipe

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


FAMILY = BlendFamily()
