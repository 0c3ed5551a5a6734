"""The two halves of a blend. Its folder holds a whole bundle for each member, and a `Mixture`.

Members' log-odds are (members, texts, nodes), with NaN where one has no say: it lacks the label, does not
read the language, or was not asked.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from lexstream.pipelines.models.base import Arrays, Features, Floats, Prediction, Preparer, Scores
from lexstream.pipelines.models.blend.recipe import BlendRecipe, member_folder
from lexstream.pipelines.models.bundle import Member, VersionedFile
from lexstream.pipelines.models.calibration import RAW_LIMIT, log_odds_of
from lexstream.pipelines.text.windows import passages, split_at
from lexstream.schemas.taxonomy import Taxonomy

Spans = NDArray[np.int32]
Opinions = dict[int, tuple[Spans, Prediction]]  # on one text, by the member's number


class Mixture(VersionedFile):
    """How much each member counts, and when the later ones are asked."""

    FILE = "mixture.json"

    version: Literal[1] = 1
    weights: list[list[float]]  # (members, levels), all above 0
    least_doubt: float = 0  # from which the members after the first are asked

    def by_node(self, taxonomy: Taxonomy) -> Floats:
        """(members, nodes)"""
        sizes = [level.stop - level.start for level in taxonomy.levels]
        return np.repeat(np.array(self.weights, np.float32), sizes, axis=1)

    def is_doubtful(self, of_first: Scores) -> NDArray[np.bool_]:
        return doubts(of_first) >= self.least_doubt


def mixed(log_odds: Scores, weights: Floats) -> Scores:
    """(texts, nodes): the weighted mean over the members that have a say."""
    says = weights[:, None] * ~np.isnan(log_odds)
    total, means = says.sum(axis=0), np.full(log_odds.shape[1:], -RAW_LIMIT, np.float32)
    np.divide((says * np.nan_to_num(log_odds)).sum(axis=0), total, out=means, where=total > 0)
    return means


def doubts(log_odds: Scores) -> Floats:
    """For each text, how many labels one member expects to get wrong. Infinite if it has no say."""
    expected = np.nansum(1 / (1 + np.exp(np.abs(log_odds))), axis=1)
    return np.where(np.isnan(log_odds).all(axis=1), np.inf, expected).astype(np.float32)


def open_members(folder: Path, recipe: BlendRecipe) -> list[Member]:
    return [Member(folder / member_folder(number)) for number in range(len(recipe.members))]


class BlendPreparer(Preparer):
    """Prepares a text for every member that reads its language."""

    def __init__(self, members: list[Member]) -> None:
        self.members = members
        self.loaded = [member.bundle.preparer for member in members]  # now, or a document would be blamed

    def prepare(self, text: str, language: str, borders: Sequence[int] = ()) -> Features:
        """Members cut a text differently, so the blend has passages of its own: all that any reads in."""
        arrays: Arrays = {}
        for member in self.members:
            arrays |= member.prepare(text, language, borders)
        read = list(filter(None, (member.features(arrays) for member in self.members)))
        opening = text[: max((own.passages.max(initial=0) for own in read), default=0)]
        spans = np.array(split_at(passages(opening), borders, opening), np.int32).reshape(-1, 2)
        is_read = np.zeros(len(spans), bool)
        for own in read:
            is_read |= moved(np.ones(len(own.passages), np.float32), own.passages, spans) > 0
        return Features(arrays, spans[is_read], max((own.coverage for own in read), default=0))

    def known_stems(self) -> Mapping[str, float]:
        """The first member's, whose off-topic test the blend has."""
        return self.loaded[0].known_stems() or {}


class BlendPredictor:
    """Asks the members, and weighs their answers together."""

    def __init__(self, members: list[Member], mixture: Mixture, taxonomy: Taxonomy) -> None:
        self.members, self.mixture, self.taxonomy = members, mixture, taxonomy
        self.loaded = [member.bundle.predictor for member in members]  # now, or a document would be blamed
        self.weights = mixture.by_node(taxonomy)
        self.own_taxonomies = [member.bundle.manifest.taxonomy for member in members]
        self.places = [[taxonomy.index[node.path] for node in own.nodes] for own in self.own_taxonomies]

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        log_odds, opinions = self.ask(texts)
        return [
            Prediction(scores, partial(self._support, text.passages, own), self._families(own))
            for scores, text, own in zip(mixed(log_odds, self.weights), texts, opinions, strict=True)
        ]

    def ask(self, texts: Sequence[Features]) -> tuple[Scores, list[Opinions]]:
        """The members' calibrated log-odds. Those after the first get only the texts that it doubts."""
        log_odds = np.full((len(self.members), len(texts), len(self.taxonomy.nodes)), np.nan, np.float32)
        opinions: list[Opinions] = [{} for _ in texts]
        for number, member in enumerate(self.members):
            wanted = np.flatnonzero(self.mixture.is_doubtful(log_odds[0])).tolist()
            read = member.read_among(texts, wanted)
            if read:
                predictions, scores = member.predict(list(read.values()))
                log_odds[number][np.ix_(list(read), self.places[number])] = log_odds_of(scores)
                for (n, own), prediction in zip(read.items(), predictions, strict=True):
                    opinions[n][number] = own.passages, prediction
        return log_odds, opinions

    def _families(self, opinions: Opinions) -> tuple[str, ...]:
        families: list[str] = []
        for number, (_, prediction) in opinions.items():
            families += [self.members[number].bundle.manifest.family, *prediction.families]
        return tuple(families)

    def _support(self, spans: Spans, opinions: Opinions, node: int) -> Scores:
        """Families measure support in their own units, so each member's counts as much as its weight."""
        total = np.zeros(len(spans), np.float32)
        for number, (own_spans, prediction) in opinions.items():
            own = self.own_taxonomies[number].index.get(self.taxonomy.nodes[node].path)
            if own is not None:
                support = prediction.support(own)
                share = self.weights[number, node] / max(np.abs(support).sum(), 1e-12)
                total += share * moved(support, own_spans, spans)
        return total


def moved(amounts: Floats, spans: Spans, other_spans: Spans) -> Floats:
    """Each span's amount, shared among the other spans by the characters that they have in common."""
    if not len(spans):
        return np.zeros(len(other_spans), np.float32)
    totals = np.cumsum(amounts, dtype=np.float64)
    up_to = np.column_stack([np.append(0, totals[:-1]), totals]).ravel()
    return np.asarray(np.diff(np.interp(other_spans, spans.ravel(), up_to))[:, 0], np.float32)
