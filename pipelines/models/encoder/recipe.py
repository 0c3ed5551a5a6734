"""The encoder family's recipe keys. docs/encoder.md explains each."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from schemas.corpus import CorpusRow
from schemas.recipe import Recipe

if TYPE_CHECKING:
    from pipelines.models.bundle import Bundle

Pooling = Literal["cls", "mean"]
Loss = Literal["softmax", "sigmoid"]


class EncoderRecipe(Recipe):
    encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    layers: PositiveInt | None = None
    variant: Literal["vanilla", "fine-tuned", "label-augmented"] = "label-augmented"
    pooling: Pooling = "mean"

    lower_case: bool = True
    strip_accents: bool = False
    drop_short_tokens: bool = False
    max_tokens: int = Field(128, ge=8)
    max_windows: PositiveInt = 8

    loss: Loss | Literal["auto"] = "auto"
    level_weights: Literal["equal", "labels"] = "equal"
    class_weights: bool = False
    fit_heads: bool = True
    label_names: bool = True
    zero_shot: bool = False

    epochs: PositiveInt = 3
    batch_size: PositiveInt = 16
    rates: list[PositiveFloat] = Field([1e-4], min_length=1)
    head_rate: PositiveFloat = 3e-3
    embedding_boost: NonNegativeFloat = 5
    dropout: float = Field(0, ge=0, lt=1)
    token_dropout: float = Field(0.2, ge=0, le=0.5)
    seeds: PositiveInt = 1

    benchmark: Literal["greek-legal-code"] | None = None

    @model_validator(mode="after")
    def _zero_shot_needs_names(self) -> Self:
        if self.zero_shot and not self.label_names:
            raise ValueError("`zero_shot` needs `label_names`")
        return self

    def fetch_corpus(self) -> list[Path]:
        from pipelines.models.encoder import preset

        return preset.fetch_corpus() if self.benchmark else []

    def report(self, bundle: "Bundle", rows: list[CorpusRow]) -> str | None:
        from pipelines.models.encoder import preset

        return preset.report(bundle, rows) if self.benchmark else None
