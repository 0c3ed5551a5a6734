"""A fine-tuned BERT-like encoder with one head per level of the taxonomy (Kallinikos 2022)."""

from collections.abc import Sequence
from pathlib import Path

from lexstream.pipelines.models.base import (
    Decoder,
    Family,
    Predictor,
    Preparer,
    Table,
    TrainingJob,
    TrainingSummary,
    Workshop,
)
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.encoder.preparer import EncoderPreparer
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Familiarity, Manifest, TextProcessing
from lexstream.schemas.taxonomy import Taxonomy


class EncoderFamily(Family[EncoderRecipe]):
    """The `encoder` family."""

    recipe_type = EncoderRecipe
    takes_unlabelled = True

    def train(self, job: TrainingJob[EncoderRecipe]) -> TrainingSummary:
        from lexstream.pipelines.models.encoder.training import train

        summary = train(job)
        if job.recipe.further_languages:  # of languages without rows, no words are known
            summary.familiarity = Familiarity()
        return summary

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

    def fetch_corpus(self, recipe: EncoderRecipe) -> list[Path]:
        from lexstream.pipelines.models.encoder import preset

        return preset.fetch_corpus() if recipe.benchmark else []

    def plan(
        self,
        recipe: EncoderRecipe,
        rows: list[CorpusRow],
        unlabelled: Sequence[CorpusRow],
        workshop: Workshop,
    ) -> TrainingJob[EncoderRecipe]:
        from lexstream.pipelines.models.encoder.examples import plan

        return plan(recipe, rows, unlabelled, workshop)

    def report(self, folder: Path, manifest: Manifest, rows: list[CorpusRow]) -> list[str | Table]:
        from lexstream.pipelines.models.encoder import preset

        if not manifest.recipe.get("benchmark"):
            return []
        return preset.report(Bundle(folder, manifest), rows)


FAMILY = EncoderFamily()
