"""The clustered multilingual BiLSTM of Vala (2019)."""

from collections.abc import Sequence
from typing import Any

from lexstream.pipelines.embeddings.vectors import load_vectors
from lexstream.pipelines.models.base import Decoder, Family, Predictor, Preparer, Trained
from lexstream.pipelines.models.bilstm import files
from lexstream.pipelines.models.bilstm.preparer import BilstmPreparer
from lexstream.pipelines.models.bilstm.recipe import BilstmRecipe
from lexstream.schemas.corpus import CorpusRow


class _Bilstm(Family[BilstmRecipe]):
    recipe_type = BilstmRecipe

    def load_preparer(self, bundle: Trained[BilstmRecipe]) -> Preparer:
        return BilstmPreparer(
            bundle.folder, load_vectors(bundle.folder / files.VECTORS), bundle.recipe, bundle.manifest.text
        )

    def load_predictor(self, bundle: Trained[BilstmRecipe]) -> Predictor:
        from lexstream.pipelines.models.bilstm.predictor import BilstmPredictor

        return BilstmPredictor(bundle.folder, bundle.recipe, bundle.manifest.taxonomy)

    def load_decoder(self, bundle: Trained[BilstmRecipe]) -> Decoder:
        from lexstream.pipelines.models.bilstm.predictor import VoteCounter

        return VoteCounter(bundle.folder, bundle.recipe, bundle.manifest.taxonomy)

    def has_two_steps(self, bundle: Trained[BilstmRecipe]) -> bool:
        return True

    def own_figures(
        self, preparer: Preparer, predictor: Predictor, rows: Sequence[CorpusRow]
    ) -> dict[str, Any]:
        from lexstream.pipelines.models.bilstm.figures import window_figures

        return window_figures(preparer, predictor, rows)


FAMILY = _Bilstm()
