"""For a user's own topics: learns from names, unlabelled documents, other models' codes and examples."""

from pathlib import Path

from lexstream.pipelines.models.base import Predictor, Preparer, TrainingJob, TrainingSummary
from lexstream.pipelines.models.topics.recipe import TopicsRecipe
from lexstream.schemas.manifest import TextProcessing
from lexstream.schemas.taxonomy import Taxonomy


class TopicsFamily:
    recipe_type = TopicsRecipe

    def train(self, job: TrainingJob[TopicsRecipe]) -> TrainingSummary:
        from lexstream.pipelines.models.topics.training import train

        return train(job)

    def load_preparer(
        self, folder: Path, recipe: TopicsRecipe, taxonomy: Taxonomy, text: TextProcessing
    ) -> Preparer:
        from lexstream.pipelines.models.topics.serving import TopicsPreparer

        return TopicsPreparer(folder, recipe, text)

    def load_predictor(self, folder: Path, recipe: TopicsRecipe, taxonomy: Taxonomy) -> Predictor:
        from lexstream.pipelines.models.topics.serving import TopicsPredictor

        return TopicsPredictor(folder, recipe, taxonomy)


FAMILY = TopicsFamily()
