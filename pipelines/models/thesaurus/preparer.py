"""A text as the linear family takes it, and as the words that the concepts' names are made of."""

import json
import re
from collections.abc import Container, Sequence
from pathlib import Path

import numpy as np

from lexstream.pipelines.models.base import Features
from lexstream.pipelines.models.linear.recipe import LinearRecipe
from lexstream.pipelines.models.linear.serving import LinearPreparer
from lexstream.pipelines.text.stems import StemNumbering
from lexstream.schemas.manifest import TextProcessing

NAME_WORDS = "name-words.json"
OTHER_WORD = 0  # the number of every word that is in no name


class ThesaurusPreparer:
    def __init__(self, folder: Path, recipe: LinearRecipe, text: TextProcessing) -> None:
        self.linear = LinearPreparer(folder, recipe, text)
        self._words = {word: n for n, word in enumerate(json.loads((folder / NAME_WORDS).read_bytes()))}
        self._numbering = StemNumbering(self.linear.stemmer, self._numbers)

    def prepare(self, text: str, language: str) -> Features:
        return self.prepare_within(text, language, ())

    def prepare_within(self, text: str, language: str, borders: Sequence[int]) -> Features:
        spans = self.linear.spans(text, borders)
        numbers, passage_of = self._numbering.of([text[start:end] for start, end in spans], language)
        words, stems = np.divmod(numbers, len(self.linear.vocabulary.stems) + 1)
        features = self.linear.features(text, spans, stems[stems > 0] - 1, passage_of[stems > 0])
        features.arrays["words"] = words.astype(np.int32)
        features.arrays["word_passages"] = passage_of.astype(np.int32)
        return features

    def known_stems(self) -> Container[str]:
        return self.linear.known_stems()

    def _numbers(self, stem: str) -> int:
        """Its numbers among the names' words and the linear model's stems, in one: a text is cut once."""
        vocabulary, word = self.linear.vocabulary, self._words.get(singular(stem), OTHER_WORD)
        return word * (len(vocabulary.stems) + 1) + vocabulary.numbers.get(stem, -1) + 1


def singular(stem: str) -> str:
    """A stem keeps the ending of a short English plural, and names are mostly singular."""
    if len(stem) < 4 or stem.endswith("ss"):
        return stem
    return re.sub(r"(?<=x)es$|s$", "", re.sub(r"ies$", "y", stem))
