"""What a user may set for the `bilstm` family. The manual explains each key."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from lexstream.schemas.recipe import Glossaries, Recipe

Share = Annotated[float, Field(ge=0, lt=1)]


class BilstmRecipe(Recipe):
    """The keys of a `bilstm` recipe."""

    resample: Literal["rarest", "none"] = "none"
    clusters: list[PositiveInt] = Field([2, 3, 4, 5, 6, 7, 8], min_length=1)
    even_clusters: bool = False

    glossaries: Glossaries = []
    embeddings: Literal["monolingual", "substituted", "aligned"] = "monolingual"
    vectors: list[Path] = Field(default_factory=list)
    dictionary: list[Path] = Field(default_factory=list)
    unlabelled: list[Path] = Field(default_factory=list)
    trainable: bool = True
    dimension: PositiveInt = 100
    embedding_epochs: PositiveInt = 15
    embedding_threads: PositiveInt = 1

    window: PositiveInt = 30
    stride: PositiveInt = 15
    opening_characters: PositiveInt | None = None
    place_decay: NonNegativeFloat = 0
    max_characters: int = Field(200_000, ge=1)

    hidden: PositiveInt = 40
    pooling: Literal["mean", "last"] = "mean"
    shortcut: bool = True
    dropout: Share = 0.3
    word_dropout: Share = 0.3
    l2: tuple[NonNegativeFloat, NonNegativeFloat] = (0.001, 0.001)

    learning_rate: PositiveFloat = 0.003
    embedding_boost: PositiveFloat = 1
    batch_size: PositiveInt = 128
    bag: PositiveInt = 8
    windows_per_epoch: PositiveInt = 16
    balance: Annotated[float, Field(ge=0, le=1)] = 0.5
    average_weights: bool = True
    epochs: PositiveInt = 25
    patience: PositiveInt = 4

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.stride > self.window:
            raise ValueError("a `stride` longer than the `window` would skip words")
        if self.vectors and self.embeddings == "substituted":
            raise ValueError('substitution learns its own vectors: use embeddings = "aligned" with `vectors`')
        if self.vectors and self.unlabelled:
            raise ValueError("`unlabelled` text is for learning vectors, and `vectors` are already learnt")
        if self.dictionary and self.embeddings == "monolingual":
            raise ValueError('a `dictionary` needs embeddings = "substituted" or "aligned"')
        has_vector_keys = self.vectors or self.unlabelled or self.embeddings != "monolingual"
        if self.glossaries and (has_vector_keys or not self.trainable):
            raise ValueError("with `glossaries`, the vectors are learnt with the network alone")
        return self
