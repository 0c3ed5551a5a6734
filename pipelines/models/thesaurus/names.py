"""Finds the concepts' names and synonyms in a text.

A name is found where its words stand close together in any order, since "quotas for imports" means "import
quota", and other languages order the words otherwise.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.models.base import Features, Floats
from lexstream.pipelines.models.linear.recipe import LinearRecipe
from lexstream.pipelines.models.linear.serving import LinearPreparer
from lexstream.pipelines.text.stems import Integers, StemNumbering
from lexstream.schemas.manifest import TextProcessing

NAME_WORDS = "name-words.json"
OTHER_WORD = 0  # the number of every word that is in no name
LONGEST_NAME = 6  # in words; a longer one is known by its rarest
_OFFSETS = np.arange(-LONGEST_NAME, LONGEST_NAME + 1)


class ThesaurusPreparer(LinearPreparer):
    """Takes a text as the linear family does, and as the words of the concepts' names."""

    def __init__(self, folder: Path, recipe: LinearRecipe, text: TextProcessing) -> None:
        super().__init__(folder, recipe, text)
        self._words = {word: n for n, word in enumerate(json.loads((folder / NAME_WORDS).read_bytes()))}
        self._numbering = StemNumbering(self.stemmer, self._numbers)

    def prepare(self, text: str, language: str, borders: Sequence[int] = ()) -> Features:
        spans = self.spans(text, borders)
        numbers, passage_of = self._numbering.of([text[start:end] for start, end in spans], language)
        words, stems = np.divmod(numbers, len(self.vocabulary.stems) + 1)
        features = self.features(text, spans, stems[stems > 0] - 1, passage_of[stems > 0])
        features.arrays["words"] = words.astype(np.int32)
        features.arrays["word_passages"] = passage_of.astype(np.int32)
        return features

    def _numbers(self, stem: str) -> int:
        """Its numbers among the names' words and the linear model's stems, in one: a text is cut once."""
        word = self._words.get(singular(stem), OTHER_WORD)
        return word * (len(self.vocabulary.stems) + 1) + self.vocabulary.numbers.get(stem, -1) + 1


def singular(stem: str) -> str:
    """A stem keeps the ending of a short English plural, and names are mostly singular."""
    if len(stem) < 4 or stem.endswith("ss"):
        return stem
    return re.sub(r"(?<=x)es$|s$", "", re.sub(r"ies$", "y", stem))


@dataclass
class Mentions:
    """The names that were found in one text."""

    names: Integers
    positions: Integers  # of each name's rarest word among the text's words


@dataclass
class NameIndex:
    """Finds the concepts' names in a text. It has one item for each name, in the order of their concepts."""

    nodes: NDArray[np.int32]
    words: NDArray[np.int32]  # (names, LONGEST_NAME): rarest first, then padded with OTHER_WORD
    preferred: NDArray[np.bool_]
    rarity: Floats  # of each word

    def __post_init__(self) -> None:
        self.lengths = np.count_nonzero(self.words, axis=1)
        self.specificity = self.rarity[self.words].sum(axis=1)
        self._by_rarest = np.argsort(self.words[:, 0], kind="stable")
        self._starts = np.searchsorted(self.words[self._by_rarest, 0], np.arange(len(self.rarity) + 1))

    def mentions(self, words: NDArray[Any]) -> Mentions:
        present = np.zeros(len(self.rarity), bool)
        present[words] = present[OTHER_WORD] = True
        distinct = np.flatnonzero(present)
        names = self._by_rarest[members(self._starts[distinct], self._starts[distinct + 1])[1]]
        names = names[present[self.words[names]].all(axis=1)]  # rules out most, and cheaply
        order, rarest = np.argsort(words), self.words[names, 0]
        owners, places = members(*np.searchsorted(words[order], [rarest, rarest + 1]))
        names, positions = names[owners], order[places]
        alone = self.lengths[names] == 1
        found = alone.copy()
        found[~alone] = self._stand_together(words, names[~alone], positions[~alone])
        return Mentions(names[found], positions[found])

    def _stand_together(self, words: NDArray[Any], names: Integers, positions: Integers) -> NDArray[np.bool_]:
        near = np.pad(words, LONGEST_NAME)[positions[:, None] + LONGEST_NAME + _OFFSETS]
        near[np.abs(_OFFSETS) > self.lengths[names, None]] = OTHER_WORD
        found = np.ones(len(names), bool)
        for place in range(1, LONGEST_NAME):
            longer = np.flatnonzero(found & (self.lengths[names] > place))
            found[longer] = (near[longer] == self.words[names[longer], place, None]).any(axis=1)
        return found

    def coverage(self, nodes: Integers, strengths: Floats) -> Floats:
        """(kinds, nodes): the mean strength of the words of each concept's best name, rare words first.

        `strengths` is (kinds, words).
        """
        owners, names = members(np.searchsorted(self.nodes, nodes), np.searchsorted(self.nodes, nodes + 1))
        means = (strengths * self.rarity)[:, self.words[names]].sum(axis=2) / self.specificity[names]
        return np.stack([greatest(owners, mean, len(nodes)) for mean in means])


def members(starts: NDArray[Any], ends: NDArray[Any]) -> tuple[Integers, Integers]:
    """Every number in each of the ranges, as (its range, itself)."""
    counts = ends - starts
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - ends)[owners]


def greatest(groups: NDArray[Any], values: NDArray[Any], count: int) -> Floats:
    """Each group's greatest value, or 0."""
    result = np.zeros(count, np.float32)
    np.maximum.at(result, groups, values.astype(np.float32))
    return result
