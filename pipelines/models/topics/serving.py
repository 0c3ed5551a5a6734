"""The two halves of a topics model.

A topic's strength is the sum of three parts: a linear model of the words, in that family's files; its best
phrase, times `match_weight`; and the opening's vector, less `centre`, times `directions` (width, nodes).
A fast model has no third part. `own_shares` (nodes,) says how far a mapped topic goes by its own strength.
A strength is about 0 for a text that has nothing to do with the topic, and 5 where it is as likely as not.
"""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from lexstream.pipelines.embeddings.vectors import unit
from lexstream.pipelines.models.base import Features, Floats, Prediction, Preparer, Scores
from lexstream.pipelines.models.calibration import NEAREST
from lexstream.pipelines.models.encoder.preparer import open_tokenizer
from lexstream.pipelines.models.encoder.runtimes import NetworkSpec, Runtime, Window, by_window
from lexstream.pipelines.models.encoder.runtimes.selection import choose_runtime
from lexstream.pipelines.models.linear.serving import LinearPredictor, LinearPreparer
from lexstream.pipelines.models.topics.phrases import GramCounter, PhraseMatcher
from lexstream.pipelines.models.topics.recipe import TopicsRecipe
from lexstream.pipelines.models.topics.sources import MappedScores, TopicMapping, source_models
from lexstream.schemas.manifest import TextProcessing
from lexstream.schemas.taxonomy import Taxonomy

# Multiples of the strength and of its lead over its siblings, and a bias: about what calibration finds.
TOP_LEVEL, BELOW = (0.6, 0.25, -3.0), (0.5, 0.4, -1.5)
ENCODER = "encoder"  # the folder
SPEC = "spec.json"
_DIGIT, _LETTER = re.compile(r"\d"), re.compile(r"\w")
TOPICS = "topics.safetensors"


def sibling_groups(taxonomy: Taxonomy) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each run of siblings starts, and each node's run."""
    is_first = np.diff(taxonomy.parents, prepend=-2) != 0
    return np.flatnonzero(is_first), np.cumsum(is_first) - 1


class LogOdds:
    """Turns the topics' strengths, and the source models' scores, into log-odds."""

    def __init__(self, taxonomy: Taxonomy, own_shares: Floats) -> None:
        self.levels, self.parents = taxonomy.levels, np.array(taxonomy.parents)
        self.starts, self.groups = sibling_groups(taxonomy)
        self.coefficients = np.where(self.parents[:, None] < 0, TOP_LEVEL, BELOW).T.astype(np.float32)
        self.own_shares = own_shares

    def shares(self, mapped: Scores) -> Floats:
        """How much the topics' own strengths count: all, where no source model gave a score."""
        return np.where(np.isnan(mapped), 1, self.own_shares).astype(np.float32)

    def __call__(self, strengths: Floats, mapped: Scores) -> Scores:
        """All are (texts, nodes). `mapped` holds the source models' log-odds, or NaN."""
        own, lead, bias = self.coefficients
        scores = own * strengths + lead * self._leads(strengths) + bias
        shares, from_sources = self.shares(mapped), np.nan_to_num(mapped)
        for level in self.levels:
            if level.start:  # the chance of the parent, times that of the topic given its parent
                joint = -np.logaddexp(0, -scores[:, self.parents[level]]) - np.logaddexp(0, -scores[:, level])
                scores[:, level] = joint - np.log(-np.expm1(joint.clip(max=-NEAREST)))
            scores[:, level] += (1 - shares[:, level]) * (from_sources[:, level] - scores[:, level])
        return np.asarray(scores, np.float32)

    def _leads(self, strengths: Floats) -> Floats:
        """Over the best sibling, or over nothing if that is more."""
        best = np.maximum.reduceat(strengths, self.starts, axis=1)[:, self.groups]
        is_best = strengths >= best
        second = np.maximum.reduceat(np.where(is_best, 0, strengths), self.starts, axis=1)[:, self.groups]
        leads: Floats = strengths - np.where(is_best, second, best).clip(min=0)
        return leads


def readable(text: str) -> str:
    """Numbers would fill the opening and say nothing, and the encoder knows few words in capitals."""
    words = (word for word in text.split() if _LETTER.search(word) and not _DIGIT.search(word))
    return " ".join(word.lower() if word.isupper() else word for word in words)


def read_spec(folder: Path) -> NetworkSpec:
    return NetworkSpec.model_validate_json((folder / SPEC).read_bytes())


class OpeningTokeniser:
    """Cuts a text's opening into the tokens of one window."""

    def __init__(self, folder: Path, max_tokens: int) -> None:
        self._tokenizer, self._first, self._last = open_tokenizer(folder)
        self._room = max_tokens - len(self._last)

    def of_text(self, text: str, spans: NDArray[np.int32]) -> tuple[Window, NDArray[np.int32]]:
        """The window, and the passage of each of its pieces."""
        tokens = list(self._first)
        owners: list[int] = []
        for passage, (start, end) in enumerate(spans.tolist()):
            tokens += self._tokenizer.encode(readable(text[start:end]), add_special_tokens=False).ids
            owners += [passage] * (len(tokens) - len(owners))
            if len(tokens) >= self._room:
                break
        tokens = tokens[: self._room] + self._last
        owners = owners[: self._room] or [0]
        passages, pieces = np.unique(owners + owners[-1:] * (len(tokens) - len(owners)), return_counts=True)
        return Window(np.array(tokens, np.int32), pieces.astype(np.int32)), passages.astype(np.int32)

    def of_phrase(self, phrase: str) -> Window:
        """As it is written."""
        ids = self._tokenizer.encode(phrase, add_special_tokens=False).ids
        tokens = np.array((self._first + ids)[: self._room] + self._last, np.int32)
        return Window(tokens, np.array([len(tokens)], np.int32))


class TopicsPreparer(Preparer):
    """Takes a text's words, phrases and opening, and what the source models need."""

    def __init__(self, folder: Path, recipe: TopicsRecipe, text: TextProcessing) -> None:
        self.words = LinearPreparer(folder, recipe.of_words, text)
        self.grams = GramCounter.load(folder, text)
        self.sources = source_models(folder, recipe.topics)
        has_encoder = (folder / ENCODER).is_dir()
        self.tokeniser = OpeningTokeniser(folder / ENCODER, recipe.max_tokens) if has_encoder else None

    def prepare(self, text: str, language: str, borders: Sequence[int] = ()) -> Features:
        features = self.words.prepare(text, language, borders)
        features.arrays |= self.grams.count(text, features.passages, language)
        for source in self.sources:
            features.arrays |= source.prepare(text, language, borders)
        if self.tokeniser:
            (tokens, pieces), owners = self.tokeniser.of_text(text, features.passages)
            features.arrays |= {"tokens": tokens, "pieces": pieces, "owners": owners}
        return features


class TopicsPredictor:
    """Scores each topic by its own strength and by the source models."""

    def __init__(self, folder: Path, recipe: TopicsRecipe, taxonomy: Taxonomy) -> None:
        self.arrays = load_file(folder / TOPICS)
        self.words, self.phrases = LinearPredictor(folder), PhraseMatcher.load(folder, taxonomy)
        self.mapping = TopicMapping(folder, recipe.ordered)
        self.log_odds = LogOdds(taxonomy, self.arrays["own_shares"])
        self.runtime: Runtime | None = None
        if (folder / ENCODER).is_dir():
            self.runtime = choose_runtime(folder / ENCODER, read_spec(folder / ENCODER))

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        if not texts:
            return []
        by_words = self.words.predict(texts)
        strengths = np.array([prediction.scores for prediction in by_words], np.float32)
        strengths += self.arrays["match_weight"] * self.phrases.scores([text.arrays for text in texts])
        pieces: list[Floats | None] = [None] * len(texts)
        if self.runtime:
            windows = [Window(text.arrays["tokens"], text.arrays["pieces"]) for text in texts]
            parts = list(map(self._centred_pieces, windows, by_window(self.runtime(windows), windows)))
            strengths += np.array([own.sum(axis=0) for own in parts]) @ self.arrays["directions"]
            pieces = list(parts)
        mapped = MappedScores(self.mapping, texts)
        return [
            Prediction(scores, partial(self._support, texts[n], by_words[n], pieces[n], mapped, n))
            for n, scores in enumerate(self.log_odds(strengths, mapped.log_odds))
        ]

    def _centred_pieces(self, window: Window, states: Floats) -> Floats:
        """(pieces, width), which add up to the opening's centred vector, of length 1."""
        whole, pieces = states[0, 0].astype(np.float32), states[1:, 0].astype(np.float32)
        sizes = (window.pieces / len(window.tokens))[:, None]
        length = np.linalg.norm(unit(whole) - self.arrays["centre"]).clip(min=1e-9)
        centred = pieces / np.linalg.norm(whole) - self.arrays["centre"]
        return np.asarray(sizes * centred / length, np.float32)

    def _support(
        self,
        text: Features,
        words: Prediction,
        pieces: Floats | None,
        mapped: MappedScores,
        n: int,
        node: int,
    ) -> Scores:
        own = words.support(node) + self.arrays["match_weight"] * self.phrases.support(text, node)
        if pieces is not None and len(own):
            own[text.arrays["owners"]] += pieces @ self.arrays["directions"][:, node]
        share = self.log_odds.shares(mapped.log_odds[n])[node]
        support: Scores = own if share == 1 else share * own + (1 - share) * mapped.support(n, node)
        return support
