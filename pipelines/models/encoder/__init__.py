"""A fine-tuned BERT-like encoder with one head per level of the taxonomy (Kallinikos 2022)."""

from pathlib import Path

from lexstream.pipelines.models.base import Decoder, Predictor, Preparer, TrainingJob, TrainingSummary
from lexstream.pipelines.models.encoder.preparer import EncoderPreparer
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe
from lexstream.schemas.manifest import TextProcessing
from lexstream.schemas.taxonomy import Taxonomy


class EncoderFamily:
    recipe_type = EncoderRecipe

    def train(self, job: TrainingJob[EncoderRecipe]) -> TrainingSummary:
        from lexstream.pipelines.models.encoder.training import train

        return train(job)

    def load_preparer(
        self, folder: Path, recipe: EncoderRecipe, taxonomy: Taxonomy, text: TextProcessing
    ) -> Preparer:
        return EncoderPreparer(folder, recipe)

    def load_predictor(self, folder: Path, recipe: EncoderRecipe, taxonomy: Taxonomy) -> Predictor:
        from lexstream.pipelines.models.encoder.predictor import EncoderPredictor

        return EncoderPredictor(folder, taxonomy)

    def load_decoder(self, folder: Path, taxonomy: Taxonomy) -> Decoder:
        from lexstream.pipelines.models.encoder.decoding import StateDecoder

        return StateDecoder(folder, taxonomy)


FAMILY = EncoderFamily()
