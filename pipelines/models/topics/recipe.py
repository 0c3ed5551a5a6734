"""What a user may set for the `topics` family. The manual explains each key."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from lexstream.pipelines.models.base import MOST_UNLABELLED
from lexstream.pipelines.models.linear.recipe import LinearRecipe
from lexstream.schemas.recipe import Recipe
from lexstream.schemas.taxonomy import Topic


class TopicsRecipe(Recipe):
    """The keys of a `topics` recipe."""

    topics: list[Topic] = []  # what `taxonomy` held, once it is read
    name_language: str = ""
    unlabelled: list[Path] = Field([], exclude=True)
    max_unlabelled: PositiveInt = MOST_UNLABELLED
    speed: Literal["accurate", "fast"] = "accurate"
    encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    max_tokens: int = Field(128, ge=8)
    max_terms: PositiveInt = 30_000
    max_characters: PositiveInt = 20_000
    none_below: float = Field(0.1, ge=0, lt=1)

    @property
    def least_score(self) -> float:
        return min(self.none_below, self.label_threshold)

    @property
    def of_words(self) -> LinearRecipe:
        """That of the part that weighs words, which is stored and served as a linear model."""
        return LinearRecipe(
            name=self.name, family="linear", max_terms=self.max_terms, max_characters=self.max_characters
        )

    @property
    def ordered(self) -> list[Topic]:
        """In the order of score vectors."""
        return sorted(self.topics, key=lambda topic: (len(topic.path), topic.path))
