"""Text to windows of token numbers, with the tokenizers library alone."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from lexstream.pipelines.models.base import Features, Preparer
from lexstream.pipelines.models.encoder.layout import TOKENIZER
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe
from lexstream.pipelines.models.encoder.runtimes import Numbers, Window, to_arrays
from lexstream.pipelines.text.normalise import normalise
from lexstream.pipelines.text.windows import passages, windows

PASSAGE_CHARACTERS = 300
CHARACTERS_PER_TOKEN = 8  # generous, so that the stretch of text set aside for a window fills it
LONG_WORD = re.compile(r"[^\W\d_]{3,}")
CACHED_WORDS = 200_000
SAMPLE = "the rights of passengers ( article 5 ), 2004/261 : of the Union . ο νόμος για το"
ACCENT = re.compile("[\u0300-\u036f]")


def open_tokenizer(folder: Path) -> tuple[Tokenizer, list[int], list[int]]:
    """With the special tokens that it puts before a text, and those that it puts after."""
    tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # a "[SEP]" in a document is text
    sample = tokenizer.encode("a")
    first, last = sample.special_tokens_mask.index(0), sample.special_tokens_mask[::-1].index(0)
    return tokenizer, sample.ids[:first], sample.ids[len(sample) - last :]


class EncoderPreparer(Preparer):
    """Cuts a text into windows of tokens."""

    def __init__(self, folder: Path, recipe: EncoderRecipe) -> None:
        self.recipe = recipe
        self.tokenizer, opening, closing = open_tokenizer(folder)
        self.opening, self.closing = np.array(opening, np.int32), np.array(closing, np.int32)
        self.room = recipe.max_tokens - len(opening) - len(closing)
        # Most tokenizers treat each word alone, and then looking a word up is far faster than cutting it.
        by_word = [token for word in SAMPLE.split() for token in self._encode(word)]
        is_by_word = by_word == self._encode(SAMPLE)
        self._known_words = lru_cache(CACHED_WORDS)(self._encode) if is_by_word else None

    def prepare(self, text: str, language: str, borders: Sequence[int] = ()) -> Features:
        """Beside the windows, the array `owners` gives each piece's passage."""
        spans = np.array(passages(text, PASSAGE_CHARACTERS) or [(0, len(text))], np.int32)
        stretches = self._stretches(len(text), len(spans))
        read = np.zeros(len(spans))  # the share of each passage
        found: list[tuple[Window, Numbers]] = []
        for start, end in stretches:
            budget = self.recipe.max_windows // len(stretches)
            # A lone window is the first. Several are spread over all the tokens.
            wanted = self.room if budget == 1 else math.inf
            tokens, owners, count = self._tokenise(text, spans[start:end], wanted)
            ranges = windows(len(tokens), self.room, self.room, budget)
            found += [self._window(tokens[a:b], start + owners[a:b]) for a, b in ranges]
            read[start : start + count] = _shares_read(owners, ranges, count)
        found = found or [self._window(np.zeros(0, np.int32), np.zeros(1, np.int32))]
        used, places = np.unique(np.concatenate([owners for _, owners in found]), return_inverse=True)
        arrays = to_arrays([window for window, _ in found]) | {"owners": places.astype(np.int32)}
        coverage = np.average(read, weights=np.maximum(spans[:, 1] - spans[:, 0], 1))
        return Features(arrays, spans[used], float(coverage))

    def clean(self, text: str) -> str:
        text = normalise(text)
        if self.recipe.lower_case:
            text = text.lower()
        if self.recipe.strip_accents:
            text = ACCENT.sub("", unicodedata.normalize("NFD", text))
        return " ".join(LONG_WORD.findall(text) if self.recipe.drop_short_tokens else text.split())

    def tokens_of(self, text: str) -> list[int]:
        """Of the text once it is cleaned, without the special ones."""
        cleaned = self.clean(text)
        if self._known_words is None:
            return self._encode(cleaned)
        return list(chain.from_iterable(map(self._known_words, cleaned.split(" ")))) if cleaned else []

    def _stretches(self, n_characters: int, n_passages: int) -> list[tuple[int, int]]:
        """The ranges of passages worth tokenising: all, or for a long text one range for each window."""
        size = max(self.room * CHARACTERS_PER_TOKEN * n_passages // max(n_characters, 1), 1) + 1
        if n_passages <= size * self.recipe.max_windows:
            return [(0, n_passages)]
        return windows(n_passages, size, size, self.recipe.max_windows)

    def _tokenise(self, text: str, spans: Numbers, wanted: float) -> tuple[Numbers, Numbers, int]:
        """Tokens, each token's passage, and how many passages it took to have more than are `wanted`."""
        ids: list[list[int]] = []
        for start, end in spans.tolist():
            ids.append(self.tokens_of(text[start:end]))
            wanted -= len(ids[-1])
            if wanted < 0:
                break
        owners = np.repeat(np.arange(len(ids), dtype=np.int32), [len(passage) for passage in ids])
        return np.fromiter(chain.from_iterable(ids), np.int32), owners, len(ids)

    def _encode(self, text: str) -> list[int]:
        ids: list[int] = self.tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    def _window(self, tokens: Numbers, owners: Numbers) -> tuple[Window, Numbers]:
        """The special tokens join the outer pieces, so that the pieces make up the whole window."""
        piece_owners, pieces = np.unique(owners, return_counts=True)
        framed = np.concatenate([self.opening, tokens, self.closing])
        pieces[0] += len(self.opening)
        pieces[-1] += len(framed) - pieces.sum()
        return Window(framed, pieces.astype(np.int32)), piece_owners


def _shares_read(owners: Numbers, ranges: list[tuple[int, int]], n_passages: int) -> list[float]:
    """A passage that cleaning left empty counts as read."""
    unread = np.ones(len(owners))
    for start, end in ranges:
        unread[start:end] = 0
    totals = np.maximum(np.bincount(owners, minlength=n_passages), 1)
    return list(1 - np.bincount(owners, unread, n_passages) / totals)
