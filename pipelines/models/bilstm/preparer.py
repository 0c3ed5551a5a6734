"""From text to windows of word numbers.

The arrays of `Features`:
    windows (windows, size): a row of the embedding table or, counting on from its end, of `unseen`
    unseen  (words, dimension): a zero vector, which fills a short window, then each unseen word's vector
    sources (windows, size): the passage of each word, and -1 for the filling
"""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipelines.embeddings.vectors import WordVectors
from pipelines.errors import BundleError
from pipelines.models.base import Features
from pipelines.models.bilstm.recipe import BilstmRecipe
from pipelines.text.language import current_processing
from pipelines.text.lemmas import lemmas
from pipelines.text.windows import passages, spread, windows
from schemas.manifest import TextProcessing


class BilstmPreparer:
    """The embedding table is the languages' matrices, one below the other."""

    def __init__(self, spaces: Mapping[str, WordVectors], recipe: BilstmRecipe, text: TextProcessing) -> None:
        if text.simplemma != current_processing().simplemma:  # its dictionaries are too large for a bundle
            raise BundleError(f"{recipe.name} needs simplemma {text.simplemma}. Install that, or retrain.")
        self.spaces, self.recipe, self.processing = spaces, recipe, text
        *first_rows, self.table_rows = accumulate((len(space.words) for space in spaces.values()), initial=0)
        self.first_rows = dict(zip(spaces, first_rows, strict=True))

    def prepare(self, text: str, language: str) -> Features:
        spans, coverage = passages_within(text, self.recipe.max_characters)
        by_passage = [lemmas(text[start:end], language, self.processing) for start, end in spans]
        numbers, unseen = self._look_up([word for words in by_passage for word in words], language)
        sources = [passage for passage, words in enumerate(by_passage) for _ in words]
        positions = self._positions(len(numbers))
        arrays: dict[str, NDArray[Any]] = {
            "windows": np.array([*numbers, self.table_rows], np.int32)[positions],
            "unseen": unseen,
            "sources": np.array([*sources, -1], np.int32)[positions],
        }
        return Features(arrays, np.array(spans, np.int32).reshape(-1, 2), coverage)

    def _look_up(self, words: list[str], language: str) -> tuple[list[int], NDArray[np.float16]]:
        space, first_row = self.spaces[language], self.first_rows[language]
        unseen = space.select(word for word in words if word not in space.rows)
        numbers = [
            first_row + space.rows[word] if word in space.rows else self.table_rows + 1 + unseen.rows[word]
            for word in words
        ]
        return numbers, np.pad(unseen.matrix, ((1, 0), (0, 0))).astype(np.float16)

    def _positions(self, count: int) -> NDArray[np.intp]:
        """Each window's places in the text; `count` stands for the filling. An empty text has one window."""
        starts = [start for start, _ in windows(count, self.recipe.window, self.recipe.stride)] or [0]
        return np.minimum(np.add.outer(starts, np.arange(self.recipe.window)), count)


def passages_within(text: str, max_characters: int) -> tuple[list[tuple[int, int]], float]:
    """The passages to read, spread evenly over a text that is too long, and the share that they are."""
    spans = passages(text)
    if len(text) <= max_characters or not spans:
        return spans, 1.0
    chosen = [
        spans[number] for number in spread(len(spans), max(1, len(spans) * max_characters // len(text)))
    ]
    return chosen, sum(end - start for start, end in chosen) / sum(end - start for start, end in spans)
