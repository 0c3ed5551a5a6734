"""TF-IDF and a linear SVM per label. Serving needs numpy alone, and scipy for thousands of labels."""

from pathlib import Path

from pipelines.models.base import TrainingJob, TrainingSummary
from pipelines.models.linear.recipe import LinearRecipe
from pipelines.models.linear.serving import LinearPredictor, LinearPreparer
from schemas.manifest import TextProcessing
from schemas.taxonomy import Taxonomy


class LinearFamily:
    recipe_type = LinearRecipe

    def train(self, job: TrainingJob[LinearRecipe]) -> TrainingSummary:
        from pipelines.models.linear.training import train

        return train(job)

    def load_preparer(
        self, folder: Path, recipe: LinearRecipe, taxonomy: Taxonomy, text: TextProcessing
    ) -> LinearPreparer:
        return LinearPreparer(folder, recipe, text)

    def load_predictor(self, folder: Path, recipe: LinearRecipe, taxonomy: Taxonomy) -> LinearPredictor:
        return LinearPredictor(folder)


FAMILY = LinearFamily()
