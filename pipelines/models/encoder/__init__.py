"""A fine-tuned BERT-like encoder with one head per level of the taxonomy (Kallinikos 2022)."""

from pathlib import Path

from lexstream.pipelines.models.base import (
    Decoder,
    Family,
    Predictor,
    Preparer,
    Table,
    Trained,
    TrainingJob,
    TrainingRequest,
)
from lexstream.pipelines.models.encoder.preparer import EncoderPreparer
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe
from lexstream.schemas.corpus import CorpusRow


class _Encoder(Family[EncoderRecipe]):
    recipe_type = EncoderRecipe
    takes_unlabelled = True

    def load_preparer(self, bundle: Trained[EncoderRecipe]) -> Preparer:
        return EncoderPreparer(bundle.folder, bundle.recipe)

    def load_predictor(self, bundle: Trained[EncoderRecipe]) -> Predictor:
        from lexstream.pipelines.models.encoder.predictor import EncoderPredictor

        return EncoderPredictor(bundle.folder, bundle.manifest.taxonomy)

    def load_decoder(self, bundle: Trained[EncoderRecipe]) -> Decoder:
        from lexstream.pipelines.models.encoder.decoding import StateDecoder

        return StateDecoder(bundle.folder, bundle.manifest.taxonomy)

    def has_two_steps(self, bundle: Trained[EncoderRecipe]) -> bool:
        return True

    def fetch_corpus(self, recipe: EncoderRecipe) -> list[Path]:
        from lexstream.pipelines.models.encoder import preset

        return preset.fetch_corpus() if recipe.benchmark else []

    def plan(self, recipe: EncoderRecipe, request: TrainingRequest) -> TrainingJob[EncoderRecipe]:
        from lexstream.pipelines.models.encoder.examples import plan

        return plan(recipe, request)

    def report(self, bundle: Trained[EncoderRecipe], rows: list[CorpusRow]) -> list[str | Table]:
        from lexstream.pipelines.models.encoder import preset

        return preset.report(bundle, rows) if bundle.recipe.benchmark else []


FAMILY = _Encoder()
