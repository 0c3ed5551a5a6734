"""TF-IDF and a linear SVM per label. Serving needs numpy alone, and scipy for thousands of labels."""

from lexstream.pipelines.models.base import Family, Trained
from lexstream.pipelines.models.linear.recipe import LinearRecipe
from lexstream.pipelines.models.linear.serving import LinearPredictor, LinearPreparer


class _Linear(Family[LinearRecipe]):
    recipe_type = LinearRecipe
    may_use_gpu = False

    def load_preparer(self, bundle: Trained[LinearRecipe]) -> LinearPreparer:
        return LinearPreparer(bundle.folder, bundle.recipe, bundle.manifest.text)

    def load_predictor(self, bundle: Trained[LinearRecipe]) -> LinearPredictor:
        return LinearPredictor(bundle.folder)


FAMILY = _Linear()
