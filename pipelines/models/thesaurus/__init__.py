"""For vocabularies of thousands of named concepts: a linear model's best guesses, ranked anew.

The ranker also weighs the labels of similar documents and the concepts' names in the text, so that it can
find a concept of which it saw no example. Serving needs numpy and scipy alone.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from lexstream.pipelines.models.base import (
    Family,
    TrainingJob,
    TrainingSummary,
)
from lexstream.pipelines.models.linear.recipe import LinearRecipe
from lexstream.pipelines.models.thesaurus.names import ThesaurusPreparer
from lexstream.schemas.manifest import TextProcessing
from lexstream.schemas.taxonomy import Taxonomy

if TYPE_CHECKING:
    from lexstream.pipelines.models.thesaurus.predictor import ThesaurusPredictor


class ThesaurusRecipe(LinearRecipe):
    """The keys of a `linear` recipe. Its taxonomy file lists the concepts."""

    @property
    def takes_labels_from_taxonomy(self) -> bool:
        return self.taxonomy is not None


class ThesaurusFamily(Family[LinearRecipe]):
    """The `thesaurus` family."""

    recipe_type = ThesaurusRecipe
    may_use_gpu = False
    upper_levels_only_group = True

    def train(self, job: TrainingJob[LinearRecipe]) -> TrainingSummary:
        from lexstream.pipelines.models.thesaurus.training import train

        return train(job)

    def load_preparer(
        self, folder: Path, recipe: LinearRecipe, taxonomy: Taxonomy, text: TextProcessing
    ) -> ThesaurusPreparer:
        return ThesaurusPreparer(folder, recipe, text)

    def load_predictor(self, folder: Path, recipe: LinearRecipe, taxonomy: Taxonomy) -> "ThesaurusPredictor":
        from lexstream.pipelines.models.thesaurus.predictor import ThesaurusPredictor  # imports scipy

        return ThesaurusPredictor(folder, taxonomy)


FAMILY = ThesaurusFamily()
