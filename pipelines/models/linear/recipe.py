"""What a user may set for the `linear` family. The manual explains each key."""

from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from lexstream.schemas.recipe import Glossaries, Recipe

OneOrSeveral = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class LinearRecipe(Recipe):
    """The keys of a `linear` recipe."""

    c: Annotated[list[PositiveFloat], OneOrSeveral] = Field([1.0], min_length=1)
    balance: float = Field(0.5, ge=0, le=1)
    opening_words: PositiveInt = 30
    max_terms: PositiveInt = 30_000
    max_weights: PositiveInt = 3_000_000
    max_characters: PositiveInt = 200_000
    glossaries: Glossaries = []
    zero_shot: bool = False

    @property
    def keeps_unseen_labels(self) -> bool:
        return self.zero_shot
