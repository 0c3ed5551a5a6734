"""Learns topics' strengths: from their names first, then from examples, then from unlabelled documents.

Each step is a ridge regression on a document's words and its opening's vector, so they add up to one linear
model. The constants were chosen on the training rows of four corpora.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.topics.serving import sibling_groups
from lexstream.schemas.taxonomy import Taxonomy

MEANING_WEIGHT, MATCH_WEIGHT = 5.3, 2.3  # strength for a cosine of 1, and for a phrase's score of 1
SETTLED_BY = 20  # documents, which then count as much as the stand-ins do
CERTAIN, LEAST_CERTAIN = 25, 4  # the strength that an example should get, if all topics have some, or few
# Examples are one-sided if one topic has more than this share of them, and fewer than so many lack it.
ONE_SIDED, AMPLE_COUNTER_EXAMPLES = 0.7, 30
# By stock wording alone, any act gets most of what one-sided examples teach: so many times the rest.
# Few examples teach less of it, and less of their subject too, so the margin is half at so many.
STOCK_MARGIN, HALF_MARGIN_AT = 3.5, 6
CHECKED_BY = 100  # unlabelled documents, which then show that wording for what it is
ROUNDS = 4
NONE_OF_THESE = 2.25  # the strength that a topic must beat to draw an unlabelled document
TEMPERATURE = 0.3
# A topic that draws few documents learns more from each, or the large ones would take them over.
EVENNESS, RAREST = 0.5, 0.002  # a power of its share of the draws, and the least share that counts
KEPT, DRAWN = 0.5, 4.0  # of the strengths so far; and what a typical drawn document gains
TELLING = 0.2  # how well other documents must predict a document's draw for those to apply in full
TOLERANCE, MOST_STEPS = 0.01, 100
COLUMNS_AT_ONCE = 64


@dataclass(frozen=True)
class Ridge:
    """The settings of one ridge regression."""

    meaning: float  # the opening's weight in the likeness of two documents; their words have 1
    penalty: float
    constant: float = 0.0


OF_EXAMPLES, OF_DRAWS, OF_WORDS_ALONE = Ridge(0.15, 0.25, 0.02), Ridge(0.1, 4.0), Ridge(0.0, 0.5, 0.02)


@dataclass
class Texts:
    """Documents, as the three parts of a strength read them."""

    words: csr_matrix  # (texts, terms)
    meanings: Floats  # (texts, width), centred
    matches: Floats  # (texts, nodes)

    def __getitem__(self, rows: NDArray[Any]) -> "Texts":
        return Texts(self.words[rows], self.meanings[rows], self.matches[rows])

    def __len__(self) -> int:
        return len(self.matches)


@dataclass
class TopicWeights:
    """What is learnt: each topic's weights for the three parts of its strength."""

    words: Floats  # (terms, nodes)
    directions: Floats  # (width, nodes)
    bias: Floats
    match: float = 0.0

    def strengths(self, texts: Texts) -> Floats:
        total = texts.words @ self.words + texts.meanings @ self.directions + self.match * texts.matches
        return np.asarray(total + self.bias, np.float32)

    def scale(self, factor: float) -> None:
        for array in (self.words, self.directions, self.bias):
            array *= factor
        self.match *= factor

    def add(self, texts: Texts, duals: Floats, ridge: Ridge) -> None:
        for block in _blocks(duals):
            self.words[:, block] += texts.words.T @ duals[:, block]
        self.directions += ridge.meaning * texts.meanings.T @ duals
        self.bias += ridge.constant * duals.sum(axis=0)


def learn(texts: Texts, truth: Floats, topics: Floats, any_law: Floats, taxonomy: Taxonomy) -> TopicWeights:
    """`truth` is (texts, nodes), with NaN for what is not known. `topics` is (nodes, width)."""
    weights = _from_names(texts, topics, any_law)
    is_labelled = ~np.isnan(truth[:, 0])
    covered = float(truth[is_labelled, taxonomy.levels[0]].any(axis=0).mean())  # topics that have examples
    if is_labelled.any():
        lacking = 1.0 if is_one_sided(truth[is_labelled], taxonomy) else 1 - covered
        # Examples of only some topics would win those all other documents too, by the wording of any law.
        certain = LEAST_CERTAIN + (CERTAIN - LEAST_CERTAIN) * (1 - lacking) ** 4
        examples = texts[is_labelled]
        missing = np.nan_to_num(certain * truth[is_labelled] - weights.strengths(examples))
        unchecked = lacking * max(1 - float((~is_labelled).sum()) / CHECKED_BY, 0)
        multiple = STOCK_MARGIN * len(examples) / (len(examples) + HALF_MARGIN_AT)
        margin = multiple * unchecked * missing.mean(axis=0).clip(min=0)
        weights.add(examples, solve(examples, missing + margin, OF_EXAMPLES), OF_EXAMPLES)
        weights.bias -= margin
    if (~is_labelled).sum() >= SETTLED_BY:
        _self_train(weights, texts, truth, taxonomy, EVENNESS * (1 - covered))
    return weights


def is_one_sided(truth: Floats, taxonomy: Taxonomy) -> bool:
    """Whether nearly all examples have one top-level topic. `truth` is (examples, nodes)."""
    commonest = truth[:, taxonomy.levels[0]].sum(axis=0).max()
    return bool(commonest > ONE_SIDED * len(truth) and len(truth) - commonest < AMPLE_COUNTER_EXAMPLES)


def without_encoder(weights: TopicWeights, texts: Texts) -> TopicWeights:
    """The words learn to stand in for what the encoder adds."""
    if len(texts):
        added = texts.meanings @ weights.directions
        weights.add(texts, solve(texts, added, OF_WORDS_ALONE), OF_WORDS_ALONE)
    return replace(weights, directions=np.zeros_like(weights.directions))


def _from_names(texts: Texts, topics: Floats, any_law: Floats) -> TopicWeights:
    """Few documents cannot show what wording is common: phrases count less, legal wording not at all."""
    settled = len(texts) / (len(texts) + SETTLED_BY)
    basis = np.linalg.qr(any_law.T)[0]
    directions = MEANING_WEIGHT * (topics.T - (1 - settled) * basis @ (basis.T @ topics.T))
    weights = TopicWeights(
        np.zeros((texts.words.shape[1], len(topics)), np.float32),
        directions.astype(np.float32),
        np.zeros(len(topics), np.float32),
        MATCH_WEIGHT * (1 + settled) / 2,
    )
    weights.bias -= weights.strengths(texts).sum(axis=0) / (len(texts) + SETTLED_BY)
    return weights


def _self_train(
    weights: TopicWeights, texts: Texts, truth: Floats, taxonomy: Taxonomy, evenness: float
) -> None:
    """Documents are drawn to their strongest topics, and then each is scored by the others' draws."""
    start = strengths = weights.strengths(texts)
    is_open = np.isnan(truth[:, 0])
    own_likeness = np.asarray(texts.words.power(2).sum(axis=1))
    own_likeness += OF_DRAWS.meaning * np.square(texts.meanings).sum(axis=1, keepdims=True)
    for _ in range(ROUNDS):
        draws = _draws(strengths, truth, taxonomy)
        draws *= _relative_shares(draws, taxonomy) ** -evenness
        draws -= draws.mean(axis=0)
        duals = solve(texts, draws, OF_DRAWS)
        by_others = draws - (OF_DRAWS.penalty + own_likeness) * duals
        top = np.ix_(is_open, np.arange(taxonomy.levels[0].stop))
        telling = max(float((by_others[top] * draws[top]).sum() / (np.square(draws[top]).sum() + 1)), 0)
        kept, gain = 1 - (1 - KEPT) * min(telling / TELLING, 1), DRAWN / max(telling, TELLING)
        strengths = kept * start + gain * by_others
    weights.scale(kept)
    weights.add(texts, gain * duals, OF_DRAWS)


def _relative_shares(draws: Floats, taxonomy: Taxonomy) -> Floats:
    """How many documents each topic draws, as a multiple of its level's mean."""
    shares = draws.mean(axis=0) + RAREST
    for level in taxonomy.levels:
        shares[level] /= shares[level].mean()
    return np.asarray(shares, np.float32)


def _draws(strengths: Floats, truth: Floats, taxonomy: Taxonomy) -> Floats:
    """A document is shared among the top-level topics and "none", and each share among the topics below."""
    starts, groups = sibling_groups(taxonomy)
    floors = np.where(np.arange(len(starts)) == 0, NONE_OF_THESE, 0).astype(np.float32)
    best = np.maximum(np.maximum.reduceat(strengths, starts, axis=1), floors)
    shares = np.exp((strengths - best[:, groups]) / TEMPERATURE)
    shares /= (np.add.reduceat(shares, starts, axis=1) + np.exp((floors - best) / TEMPERATURE))[:, groups]
    for level in taxonomy.levels:
        own = shares[:, level] * (shares[:, taxonomy.parents[level]] if level.start else 1)
        shares[:, level] = np.where(np.isnan(truth[:, level]), own, truth[:, level])
    return np.asarray(shares, np.float32)


def solve(texts: Texts, targets: Floats, ridge: Ridge) -> Floats:
    """The regression's dual weights, (texts, nodes)."""
    return np.hstack([_conjugate_gradients(texts, targets[:, block], ridge) for block in _blocks(targets)])


def _conjugate_gradients(texts: Texts, targets: Floats, ridge: Ridge) -> Floats:
    """For all columns at once, which scipy's cannot, and with no matrix of documents by documents."""
    duals, left = np.zeros_like(targets), targets.copy()
    way, squares = left.copy(), np.square(left).sum(axis=0)
    enough = TOLERANCE**2 * squares.sum()
    for _ in range(MOST_STEPS):
        if squares.sum() <= enough:
            break
        moved = texts.words @ (texts.words.T @ way) + ridge.penalty * way + ridge.constant * way.sum(axis=0)
        moved += ridge.meaning * texts.meanings @ (texts.meanings.T @ way)
        step = squares / (way * moved).sum(axis=0).clip(min=1e-20)
        duals += step * way
        left -= step * moved
        before, squares = squares, np.square(left).sum(axis=0)
        way = left + squares / before.clip(min=1e-20) * way
    return duals


def _blocks(columns: Floats) -> list[slice]:
    return [slice(start, start + COLUMNS_AT_ONCE) for start in range(0, columns.shape[1], COLUMNS_AT_ONCE)]
