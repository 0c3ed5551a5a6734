"""TF-IDF and a linear SVM per label. Serving needs numpy alone, and scipy for thousands of labels."""

from pathlib import Path

from lexstream.pipelines.models.base import (
    Family,
    TrainingJob,
    TrainingSummary,
)
from lexstream.pipelines.models.linear.recipe import LinearRecipe
from lexstream.pipelines.models.linear.serving import LinearPredictor, LinearPreparer
from lexstream.schemas.manifest import TextProcessing
from lexstream.schemas.taxonomy import Taxonomy


class LinearFamily(Family[LinearRecipe]):
    """The `linear` family."""

    recipe_type = LinearRecipe
    may_use_gpu = False

    def train(self, job: TrainingJob[LinearRecipe]) -> TrainingSummary:
        from lexstream.pipelines.models.linear.training import train

        return train(job)

    def load_preparer(
        self, folder: Path, recipe: LinearRecipe, taxonomy: Taxonomy, text: TextProcessing
    ) -> LinearPreparer:
        return LinearPreparer(folder, recipe, text)

    def load_predictor(self, folder: Path, recipe: LinearRecipe, taxonomy: Taxonomy) -> LinearPredictor:
        return LinearPredictor(folder)


FAMILY = LinearFamily()
