"""From text to windows of word numbers.

The arrays of `Features`:
    windows (windows, size): a row of the embedding table or, counting on from its end, of `unseen`
    unseen  (words, dimension): a zero vector, which fills a short window, then each unseen word's vector
    sources (windows, size): the passage of each word, and -1 for the filling
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.embeddings.vectors import Matrix, WordVectors
from lexstream.pipelines.errors import BundleError
from lexstream.pipelines.models.base import Arrays, Features, Floats, Preparer
from lexstream.pipelines.models.bilstm.recipe import BilstmRecipe
from lexstream.pipelines.text.language import current_processing
from lexstream.pipelines.text.stems import Integers, Stemmer, StemNumbering
from lexstream.pipelines.text.windows import passages, spread, windows
from lexstream.schemas.manifest import TextProcessing

SHARED_SPACE = "en"


class NumberedWords(NamedTuple):
    """A text's words, as rows of word vectors."""

    numbers: Integers  # a row of the embedding table or, counting on from its end, of `unseen`
    passages: Integers  # of each word
    unseen: Matrix  # a zero vector, which fills a short window, then each unseen word's vector


class LemmaReader:
    """Numbers a text's lemmas, in a table of the languages' matrices, one below the other."""

    def __init__(self, spaces: Mapping[str, WordVectors], recipe: BilstmRecipe, text: TextProcessing) -> None:
        if text.simplemma != current_processing().simplemma:  # its dictionaries are too large for a bundle
            raise BundleError(f"{recipe.name} needs simplemma {text.simplemma}. Install that, or retrain.")
        self.spaces, self.processing = spaces, text
        *first_rows, self.table_rows = accumulate((len(space.words) for space in spaces.values()), initial=0)
        self.first_rows = dict(zip(spaces, first_rows, strict=True))

    def read(self, passages: Sequence[str], language: str) -> NumberedWords:
        from lexstream.pipelines.text.lemmas import lemmas  # not needed by a model that reads stems

        by_passage = [lemmas(passage, language, self.processing) for passage in passages]
        words = [word for own in by_passage for word in own]
        space, first_row = self.spaces[language], self.first_rows[language]
        unseen = space.select(word for word in words if word not in space.rows)
        numbers = [
            first_row + space.rows[word] if word in space.rows else self.table_rows + 1 + unseen.rows[word]
            for word in words
        ]
        sources = np.repeat(np.arange(len(passages)), [len(own) for own in by_passage])
        return NumberedWords(np.array(numbers, np.int64), sources, np.pad(unseen.matrix, ((1, 0), (0, 0))))


class StemReader:
    """Numbers a text's stems.

    All languages share one table, so what is learnt in one holds in all. An unseen stem is left out.
    """

    def __init__(self, spaces: Mapping[str, WordVectors], folder: Path, text: TextProcessing) -> None:
        space = spaces[SHARED_SPACE]
        self.numbering = StemNumbering(Stemmer(folder, text), space.rows.get)
        self.filling = np.zeros((1, space.matrix.shape[1]), np.float32)

    def read(self, passages: Sequence[str], language: str) -> NumberedWords:
        return NumberedWords(*self.numbering.of(list(passages), language), self.filling)


class BilstmPreparer(Preparer):
    """Cuts a text into windows of word numbers."""

    def __init__(
        self, folder: Path, spaces: Mapping[str, WordVectors], recipe: BilstmRecipe, text: TextProcessing
    ) -> None:
        self.recipe = recipe
        self.reader = (
            StemReader(spaces, folder, text) if recipe.glossaries else LemmaReader(spaces, recipe, text)
        )
        self.table_rows = sum(len(space.words) for space in spaces.values())

    def prepare(self, text: str, language: str, borders: Sequence[int] = ()) -> Features:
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


class WindowBatch:
    """The windows of several texts, over a table of just the words that they use."""

    def __init__(self, texts: Sequence[Features], table: Matrix) -> None:
        counts = [len(text.arrays["windows"]) for text in texts]
        unseen = [text.arrays["unseen"] for text in texts]
        windows = np.concatenate([text.arrays["windows"] for text in texts])
        # Each text numbers its own unseen words from the table's end.
        *shifts, unseen_count = accumulate(map(len, unseen), initial=0)
        windows += (windows >= len(table)) * np.repeat(shifts, counts).astype(np.int32)[:, None]
        used = np.arange(len(table) + unseen_count) >= len(table)
        used[windows] = True
        self.table_rows = np.flatnonzero(used[: len(table)])  # where the embedding table has the known words
        self.vectors = np.concatenate([table[self.table_rows], *unseen], dtype=np.float32)
        self.windows = (used.cumsum() - 1)[windows]  # (windows, size): rows of `vectors`
        self.starts = list(accumulate(counts, initial=0))  # text n has the windows from starts[n] on
