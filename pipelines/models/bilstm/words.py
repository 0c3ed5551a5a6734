"""The two ways in which a BiLSTM reads: each language's own lemmas, or English stems through glossaries."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lexstream.pipelines.embeddings.vectors import Matrix, WordVectors
from lexstream.pipelines.errors import BundleError
from lexstream.pipelines.models.bilstm.recipe import BilstmRecipe
from lexstream.pipelines.text.language import current_processing
from lexstream.pipelines.text.stem_numbers import Integers, StemNumbering
from lexstream.pipelines.text.stems import Stemmer
from lexstream.schemas.manifest import TextProcessing

SHARED_SPACE = "en"


class NumberedWords(NamedTuple):
    numbers: Integers  # a row of the embedding table or, counting on from its end, of `unseen`
    passages: Integers  # of each word
    unseen: Matrix  # a zero vector, which fills a short window, then each unseen word's vector


class LemmaReader:
    """The embedding table is the languages' matrices, one below the other."""

    def __init__(self, spaces: Mapping[str, WordVectors], recipe: BilstmRecipe, text: TextProcessing) -> None:
        if text.simplemma != current_processing().simplemma:  # its dictionaries are too large for a bundle
            raise BundleError(f"{recipe.name} needs simplemma {text.simplemma}. Install that, or retrain.")
        self.spaces, self.processing = spaces, text
        *first_rows, self.table_rows = accumulate((len(space.words) for space in spaces.values()), initial=0)
        self.first_rows = dict(zip(spaces, first_rows, strict=True))

    def read(self, passages: Sequence[str], language: str) -> NumberedWords:
        from lexstream.pipelines.text.lemmas import (
            lemmas,  # a model that reads stems need not import simplemma
        )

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
    """All languages share one table, so what is learnt in one holds in all. An unseen stem is left out."""

    def __init__(self, spaces: Mapping[str, WordVectors], folder: Path, text: TextProcessing) -> None:
        space = spaces[SHARED_SPACE]
        self.numbering = StemNumbering(Stemmer(folder, text), space.rows.get)
        self.filling = np.zeros((1, space.matrix.shape[1]), np.float32)

    def read(self, passages: Sequence[str], language: str) -> NumberedWords:
        return NumberedWords(*self.numbering.of(list(passages), language), self.filling)
