"""What a user may set for the `encoder` family. The manual explains each key."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from lexstream.pipelines.models.encoder.runtimes import Pooling
from lexstream.schemas.recipe import Recipe

Loss = Literal["softmax", "sigmoid"]


class EncoderRecipe(Recipe):
    """The keys of an `encoder` recipe."""

    encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    layers: PositiveInt | None = None
    variant: Literal["vanilla", "fine-tuned", "label-augmented"] = "label-augmented"
    pooling: Pooling = "mean"
    weights: Literal["float16", "int8"] = "float16"
    vocabulary: Literal["all", "corpus"] = "all"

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
    further_languages: list[str] = []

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

    @property
    def keeps_unseen_labels(self) -> bool:
        return self.zero_shot
