"""From text to windows of word numbers.

The arrays of `Features`:
    windows (windows, size): a row of the embedding table or, counting on from its end, of `unseen`
    unseen  (words, dimension): a zero vector, which fills a short window, then each unseen word's vector
    sources (windows, size): the passage of each word, and -1 for the filling
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.embeddings.vectors import WordVectors
from lexstream.pipelines.models.base import Arrays, Features, Floats
from lexstream.pipelines.models.bilstm.recipe import BilstmRecipe
from lexstream.pipelines.models.bilstm.words import LemmaReader, StemReader
from lexstream.pipelines.text.windows import passages, spread, windows
from lexstream.schemas.manifest import TextProcessing


class BilstmPreparer:
    def __init__(
        self, folder: Path, spaces: Mapping[str, WordVectors], recipe: BilstmRecipe, text: TextProcessing
    ) -> None:
        self.recipe = recipe
        self.reader = (
            StemReader(spaces, folder, text) if recipe.glossaries else LemmaReader(spaces, recipe, text)
        )
        self.table_rows = sum(len(space.words) for space in spaces.values())

    def prepare(self, text: str, language: str) -> Features:
        opening = text[: self.recipe.opening_characters]
        spans, coverage = passages_within(opening, self.recipe.max_characters)
        if len(opening) < len(text):
            coverage *= len(opening) / len(text)
        words = self.reader.read([text[start:end] for start, end in spans], language)
        positions = self._positions(len(words.numbers))
        arrays: Arrays = {
            "windows": np.append(words.numbers, self.table_rows).astype(np.int32)[positions],
            "unseen": words.unseen.astype(np.float16),
            "sources": np.append(words.passages, -1).astype(np.int32)[positions],
        }
        return Features(arrays, np.array(spans, np.int32).reshape(-1, 2), coverage)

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


def window_shares(text: Features, decay: float) -> Floats:
    """How much each window counts in its text: all alike or, with a decay, by its words and its place."""
    sources = text.arrays["sources"]
    weights = np.ones(len(sources), np.float32)
    if decay:
        weights *= (sources >= 0).sum(axis=1).clip(min=1) / np.arange(1, len(sources) + 1) ** decay
    weights /= weights.sum()
    return weights
