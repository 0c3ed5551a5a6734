"""Finds topics' names and keywords by runs of five letters, so that other endings and compounds match."""

import json
import re
from collections.abc import Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy.sparse import csr_matrix, diags

from lexstream.pipelines.models.base import Arrays, Features, Floats
from lexstream.pipelines.text.stems import TokenCache, content_words, is_citation
from lexstream.schemas.manifest import LanguageRules, TextProcessing
from lexstream.schemas.taxonomy import Taxonomy, Topic

GRAMS, PHRASES = "grams.json", "phrases.safetensors"
GRAM_LETTERS = 5
READ_WORDS = 400
FIRST_WORD_WEIGHT, OPENING_WORDS = 4, 30
LENGTH_POWER = 1.5  # above 1, so that a long phrase does not outscore a short one for its length


def grams_of(text: str, rules: LanguageRules) -> list[list[str]]:
    """For each word."""
    words = (f" {word} " for word in content_words(text, rules))
    return [
        [word] if is_citation(word) else [word[at : at + GRAM_LETTERS] for at in range(max(len(word) - 4, 1))]
        for word in words
    ]


def phrases_of(topic: Topic) -> list[str]:
    clauses = re.split(r"[.;,] ", topic.description) if topic.description else []
    return list(dict.fromkeys([topic.path[-1], *topic.names.values(), *topic.keywords, *clauses]))


class GramCounter:
    """Counts the pieces of words in a text, for the `PhraseMatcher`."""

    def __init__(self, grams: Sequence[str], text: TextProcessing) -> None:
        self.numbers, self._text = {gram: number for number, gram in enumerate(grams)}, text
        self._caches = cache(lambda language: TokenCache(partial(self._known, language=language)))

    @classmethod
    def load(cls, folder: Path, text: TextProcessing) -> Self:
        return cls(json.loads((folder / GRAMS).read_bytes()), text)

    def count(self, text: str, spans: NDArray[np.int32], language: str) -> Arrays:
        """An item for each occurrence: its gram, its passage, and a weight that is greater early on."""
        words: list[list[int]] = []
        passages: list[int] = []
        for passage, (start, end) in enumerate(spans.tolist()):
            words += chain.from_iterable(self._caches(language).each_of(text[start:end]))
            passages += [passage] * (len(words) - len(passages))
            if len(words) >= READ_WORDS:
                break
        sizes = np.fromiter(map(len, words[:READ_WORDS]), np.intp)
        weights = FIRST_WORD_WEIGHT / (1 + np.arange(len(sizes), dtype=np.float32) / OPENING_WORDS)
        return {
            "grams": np.fromiter(chain.from_iterable(words[:READ_WORDS]), np.int32),
            "gram_weights": np.repeat(weights, sizes),
            "gram_passages": np.repeat(np.array(passages[:READ_WORDS], np.int32), sizes),
        }

    def _known(self, token: str, language: str) -> list[list[int]]:
        words = grams_of(token, self._text.rules(language))
        return [[self.numbers[gram] for gram in word if gram in self.numbers] for word in words]


def gram_counts(texts: Sequence[Arrays], width: int) -> csr_matrix:
    """(texts, grams), damped."""
    starts = np.cumsum([0, *(len(text["grams"]) for text in texts)])
    weights, grams = (
        np.concatenate([np.zeros(0, kind), *(text[name] for text in texts)])
        for name, kind in (("gram_weights", np.float32), ("grams", np.int32))
    )
    counts = csr_matrix((weights, grams, starts), (len(texts), width))
    counts.sum_duplicates()
    return counts.log1p()


class PhraseMatcher:
    """Scores a topic by how well its best phrase matches a text, or that of a topic below it."""

    def __init__(self, weights: csr_matrix, owners: NDArray[Any], taxonomy: Taxonomy) -> None:
        self.weights = weights  # (phrases, grams)
        self.owners = owners  # each phrase's node, ascending; every node has a phrase
        self._by_gram, self._taxonomy = weights.T.tocsr(), taxonomy
        self._parents = np.array(taxonomy.parents)

    @classmethod
    def load(cls, folder: Path, taxonomy: Taxonomy) -> Self:
        arrays = load_file(folder / PHRASES)
        weights = csr_matrix((arrays["values"], arrays["grams"], arrays["starts"]), tuple(arrays["shape"]))
        weights.check_format()  # scipy's products trust the columns, and a bundle comes from a bucket
        return cls(weights, arrays["owners"], taxonomy)

    def save(self, folder: Path) -> None:
        own = self.weights
        arrays = {
            "values": own.data,
            "grams": own.indices,
            "starts": own.indptr,
            "shape": np.array(own.shape),
        }
        save_file(arrays | {"owners": self.owners}, folder / PHRASES)

    def scores(self, texts: Sequence[Arrays]) -> Floats:
        """(texts, nodes)"""
        found = (gram_counts(texts, self.weights.shape[1]) @ self._by_gram).tocoo()
        best = np.zeros((len(texts), len(self._parents)), np.float32)
        np.maximum.at(best, (found.row, self.owners[found.col]), found.data)
        for level in reversed(self._taxonomy.levels[1:]):
            np.maximum.at(best.T, self._parents[level], best.T[level].copy())
        return best

    def support(self, text: Features, node: int) -> Floats:
        """The best phrase's score, shared out among the passages."""
        below = np.arange(len(self._parents)) == node
        for level in self._taxonomy.levels[1:]:
            below[level] |= below[self._parents[level]]
        grams, weights = text.arrays["grams"], text.arrays["gram_weights"]
        totals = np.bincount(grams, weights, self.weights.shape[1])
        best = np.argmax(self.weights @ np.log1p(totals) * below[self.owners])
        own = self.weights[best].toarray()[0] * below[self.owners[best]]
        parts = own[grams] * np.log1p(totals[grams]) * weights / totals[grams]
        return np.bincount(text.arrays["gram_passages"], parts, len(text.passages)).astype(np.float32)


def write_grams(topics: Sequence[Topic], rules: LanguageRules, folder: Path) -> list[list[set[str]]]:
    """Returns, for each topic, the grams of each of its phrases."""
    phrases = [[set(chain(*grams_of(phrase, rules))) for phrase in phrases_of(topic)] for topic in topics]
    grams = sorted(set(chain(*chain(*phrases)))) or [" "]
    (folder / GRAMS).write_text(json.dumps(grams, ensure_ascii=False), encoding="utf-8")
    return phrases


def weigh_phrases(
    phrases: list[list[set[str]]], counter: GramCounter, texts: Sequence[Arrays], taxonomy: Taxonomy
) -> PhraseMatcher:
    """A gram counts for less the more texts and topics have it."""
    columns = [sorted(map(counter.numbers.__getitem__, grams)) for grams in chain(*phrases)]
    starts, width = np.cumsum([0, *map(len, columns)]), len(counter.numbers)
    has = csr_matrix((np.ones(starts[-1]), [*chain(*columns)], starts), (len(columns), width))
    of_topics = [counter.numbers[gram] for own in phrases for gram in set(chain(*own))]
    spread = np.bincount([*gram_counts(texts, width).indices, *of_topics, 0], minlength=width)
    count = len(texts) + len(phrases) + 1
    squares = ((1 + np.log(count / (spread + 1))) / (1 + np.log(count / 2))) ** 2
    lengths = np.sqrt(has @ squares).clip(min=1)
    weights = (diags(lengths**-LENGTH_POWER) @ has @ diags(squares)).tocsr().astype(np.float32)
    return PhraseMatcher(weights, np.repeat(np.arange(len(phrases)), list(map(len, phrases))), taxonomy)
