"""The clustered multilingual BiLSTM of Vala (2019)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lexstream.pipelines.embeddings.vectors import load_vectors
from lexstream.pipelines.models.base import (
    Family,
    Predictor,
    Preparer,
    TrainingJob,
    TrainingSummary,
)
from lexstream.pipelines.models.bilstm import files
from lexstream.pipelines.models.bilstm.preparer import BilstmPreparer
from lexstream.pipelines.models.bilstm.recipe import BilstmRecipe
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import TextProcessing
from lexstream.schemas.taxonomy import Taxonomy


class BilstmFamily(Family[BilstmRecipe]):
    """The `bilstm` family."""

    recipe_type = BilstmRecipe

    def train(self, job: TrainingJob[BilstmRecipe]) -> TrainingSummary:
        from lexstream.pipelines.models.bilstm.training import train

        return train(job)

    def load_preparer(
        self, folder: Path, recipe: BilstmRecipe, taxonomy: Taxonomy, text: TextProcessing
    ) -> Preparer:
        return BilstmPreparer(folder, load_vectors(folder / files.VECTORS), recipe, text)

    def load_predictor(self, folder: Path, recipe: BilstmRecipe, taxonomy: Taxonomy) -> Predictor:
        from lexstream.pipelines.models.bilstm.predictor import BilstmPredictor

        return BilstmPredictor(folder, recipe, taxonomy)

    def own_figures(
        self, preparer: Preparer, predictor: Predictor, rows: Sequence[CorpusRow]
    ) -> dict[str, Any]:
        from lexstream.pipelines.models.bilstm.figures import window_figures

        window_level, routing = window_figures(preparer, predictor, rows)
        return {"window_level": window_level, "routing": routing}


FAMILY = BilstmFamily()
