"""For vocabularies of thousands of named concepts: a linear model's best guesses, ranked anew.

The ranker also weighs the labels of similar documents and the concepts' names in the text, so that it can
find a concept of which it saw no example. Serving needs numpy and scipy alone.
"""

from lexstream.pipelines.models.base import Family, Predictor, Trained
from lexstream.pipelines.models.linear.recipe import LinearRecipe
from lexstream.pipelines.models.thesaurus.names import ThesaurusPreparer


class ThesaurusRecipe(LinearRecipe):
    """The keys of a `linear` recipe. Its taxonomy file lists the concepts."""

    @property
    def takes_labels_from_taxonomy(self) -> bool:
        return self.taxonomy is not None


class _Thesaurus(Family[LinearRecipe]):
    recipe_type = ThesaurusRecipe
    may_use_gpu = False
    upper_levels_only_group = True

    def load_preparer(self, bundle: Trained[LinearRecipe]) -> ThesaurusPreparer:
        return ThesaurusPreparer(bundle.folder, bundle.recipe, bundle.manifest.text)

    def load_predictor(self, bundle: Trained[LinearRecipe]) -> Predictor:
        from lexstream.pipelines.models.thesaurus.predictor import ThesaurusPredictor  # imports scipy

        return ThesaurusPredictor(bundle.folder, bundle.manifest.taxonomy)


FAMILY = _Thesaurus()
