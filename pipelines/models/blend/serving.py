"""The two halves of a blend. Its folder holds a whole bundle for each member, and a `Mixture`.

Members' log-odds are (members, texts, nodes), with NaN where one has no say: it lacks the label, does not
read the language, or was not asked.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress
from pathlib import Path
from typing import Literal, NamedTuple, cast

import numpy as np
from more_itertools import split_into
from numpy.typing import NDArray

from lexstream.pipelines.models.base import (
    Arrays,
    Features,
    Floats,
    Prediction,
    Preparer,
    Scores,
    States,
    TwoStepPredictor,
)
from lexstream.pipelines.models.blend.recipe import BlendRecipe, member_folder
from lexstream.pipelines.models.bundle import Member, VersionedFile
from lexstream.pipelines.models.calibration import RAW_LIMIT, log_odds_of
from lexstream.pipelines.text.stems import StemNumbering
from lexstream.pipelines.text.windows import passages, split_at
from lexstream.schemas.taxonomy import Taxonomy

Spans = NDArray[np.int32]


class Opinion(NamedTuple):
    """What one member makes of one text."""

    spans: Spans  # its own passages
    prediction: Prediction
    log_odds: Scores  # calibrated, for the blend's nodes


Opinions = dict[int, Opinion]  # on one text, by the member's number


@dataclass
class HalfPrepared:
    """A text that is prepared for the first member alone, until that has said whether it is in doubt."""

    text: str
    language: str
    borders: Sequence[int]
    opinion: Opinion | None = None  # the first member's, which this process then need not ask again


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


class Panel:
    """Asks the members, and weighs their answers together. Given the networks' states, it loads none."""

    def __init__(self, members: list[Member], mixture: Mixture, taxonomy: Taxonomy) -> None:
        self.members, self.mixture, self.taxonomy = members, mixture, taxonomy
        self.networks = [member for member in members if member.bundle.family.may_use_gpu]
        # Now, or a document would be blamed.
        self.loaded = [member.bundle.predictor for member in members if member not in self.networks]
        self.weights = mixture.by_node(taxonomy)
        self.own_taxonomies = [member.bundle.manifest.taxonomy for member in members]
        self.places = [
            np.array([taxonomy.index[node.path] for node in own.nodes]) for own in self.own_taxonomies
        ]

    @property
    def has_two_steps(self) -> bool:
        """Not if a network's doubt chooses the texts for the others, since the device must then score too."""
        if self.mixture.least_doubt and self.members[0] in self.networks:
            return False
        return all(each.bundle.family.has_two_steps(each.bundle) for each in self.networks)

    def predictions(self, texts: Sequence[Features], states: States) -> list[Prediction]:
        """The first of the states says how many of the others each network gave."""
        by_network = split_into(states[1:], states[0].tolist()) if states else []
        log_odds, opinions = self.ask(texts, dict(zip(self.networks, by_network, strict=False)))
        return [
            Prediction(scores, partial(self._support, text.passages, own), self._families(own))
            for scores, text, own in zip(mixed(log_odds, self.weights), texts, opinions, strict=True)
        ]

    def ask(
        self, texts: Sequence[Features], states: Mapping[Member, States] | None = None
    ) -> tuple[Scores, list[Opinions]]:
        """The members' calibrated log-odds. Those after the first get only the texts that it doubts."""
        log_odds = np.full((len(self.members), len(texts), len(self.taxonomy.nodes)), np.nan, np.float32)
        opinions: list[Opinions] = [{} for _ in texts]
        found = {n: text.draft.opinion for n, text in enumerate(texts) if text.draft and text.draft.opinion}
        wanted = [n for n in range(len(texts)) if n not in found]
        for number, member in enumerate(self.members):
            found |= self.opinions_of(number, texts, wanted, (states or {}).get(member))
            for n, opinion in found.items():
                log_odds[number, n], opinions[n][number] = opinion.log_odds, opinion
            found, wanted = {}, np.flatnonzero(self.mixture.is_doubtful(log_odds[0])).tolist()
        return log_odds, opinions

    def opinions_of(
        self, number: int, texts: Sequence[Features], wanted: Iterable[int], states: States | None = None
    ) -> dict[int, Opinion]:
        """One member's, on those of the wanted texts that it has read. `states` are of all that it has."""
        member = self.members[number]
        read = member.read_among(texts, range(len(texts)) if states else wanted)
        if not read:
            return {}
        predictions, scores = member.predict(list(read.values()), states)
        log_odds = np.full((len(read), len(self.taxonomy.nodes)), np.nan, np.float32)
        log_odds[:, self.places[number]] = log_odds_of(scores)
        spans = (own.passages for own in read.values())
        found = dict(zip(read, map(Opinion, spans, predictions, log_odds), strict=True))
        return {n: found[n] for n in wanted if n in found}

    def _families(self, opinions: Opinions) -> tuple[str, ...]:
        families: list[str] = []
        for number, (_, prediction, _) in opinions.items():
            families += [self.members[number].bundle.manifest.family, *prediction.families]
        return tuple(families)

    def _support(self, spans: Spans, opinions: Opinions, node: int) -> Scores:
        """Families measure support in their own units, so each member's counts as much as its weight."""
        total = np.zeros(len(spans), np.float32)
        for number, (own_spans, prediction, _) in opinions.items():
            own = self.own_taxonomies[number].index.get(self.taxonomy.nodes[node].path)
            if own is not None:
                support = prediction.support(own)
                share = self.weights[number, node] / max(np.abs(support).sum(), 1e-12)
                total += share * moved(support, own_spans, spans)
        return total


class BlendPreparer(Preparer):
    """Prepares a text for the members that read its language, and that will be asked."""

    def __init__(self, panel: Panel) -> None:
        self.panel, self.members = panel, panel.members
        self.loaded = [member.bundle.preparer for member in self.members]  # or a document would be blamed

    def prepare(self, text: str, language: str, borders: Sequence[int] = ()) -> Features:
        features = self.begin(text, language, borders)
        if features.draft:
            features.arrays |= self._for_the_others(text, language, borders)
            features.draft = None
        return features

    def begin(
        self, text: str, language: str, borders: Sequence[int] = (), *, is_stretch: bool = False
    ) -> Features:
        """The others can wait if the first member needs no device, and leaves them nothing more to read.

        A cascade keeps stretches from them. Those have no title, so most would be in doubt.
        """
        first = self.members[0]
        arrays = first.prepare(text, language, borders)
        own = first.features(arrays)
        if own and own.coverage == 1 and first not in self.panel.networks:
            is_final = is_stretch and self.panel.mixture.least_doubt > 0
            return Features(
                arrays, own.passages, draft=None if is_final else HalfPrepared(text, language, borders)
            )
        return self._with_common_passages(
            arrays | self._for_the_others(text, language, borders), text, borders
        )

    def complete(self, texts: Sequence[Features]) -> None:
        texts = [text for text in texts if text.draft and not text.draft.opinion]
        if not texts:
            return
        opinions = self.panel.opinions_of(0, texts, range(len(texts))).values()
        are_doubtful = self.panel.mixture.is_doubtful(np.array([opinion.log_odds for opinion in opinions]))
        for text in compress(texts, are_doubtful):
            text.arrays |= self._for_the_others(text.draft.text, text.draft.language, text.draft.borders)
        for text, opinion in zip(texts, opinions, strict=True):
            text.draft.opinion = opinion

    def known_stems(self) -> Mapping[str, float]:
        """The first member's, whose off-topic test the blend has."""
        return self.loaded[0].known_stems() or {}

    def stem_numbering(self) -> StemNumbering | None:
        return self.loaded[0].stem_numbering()

    def _for_the_others(self, text: str, language: str, borders: Sequence[int]) -> Arrays:
        arrays: Arrays = {}
        for member in self.members[1:]:
            arrays |= member.prepare(text, language, borders)
        return arrays

    def _with_common_passages(self, arrays: Arrays, text: str, borders: Sequence[int]) -> Features:
        """Members cut a text differently, so the blend has passages of its own: all that any reads in."""
        read = list(filter(None, (member.features(arrays) for member in self.members)))
        opening = text[: max((own.passages.max(initial=0) for own in read), default=0)]
        spans = np.array(split_at(passages(opening), borders, opening), np.int32).reshape(-1, 2)
        is_read = np.zeros(len(spans), bool)
        for own in read:
            is_read |= moved(np.ones(len(own.passages), np.float32), own.passages, spans) > 0
        return Features(arrays, spans[is_read], max((own.coverage for own in read), default=0))


class BlendPredictor:
    """Runs a blend's networks."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.loaded = [member.bundle.predictor for member in panel.networks]  # or a document would be blamed

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        return self.panel.predictions(texts, [])

    def states(self, texts: Sequence[Features]) -> States:
        """Only for a panel that `has_two_steps`."""
        by_network = []
        for member, predictor in zip(self.panel.networks, self.loaded, strict=True):
            read = list(member.read_among(texts, range(len(texts))).values())
            by_network.append(cast(TwoStepPredictor, predictor).states(read) if read else [])
        return [np.array(list(map(len, by_network)), np.int32), *chain.from_iterable(by_network)]


def moved(amounts: Floats, spans: Spans, other_spans: Spans) -> Floats:
    """Each span's amount, shared among the other spans by the characters that they have in common."""
    if spans is other_spans:
        return amounts
    if not len(spans):
        return np.zeros(len(other_spans), np.float32)
    totals = np.cumsum(amounts, dtype=np.float64)
    up_to = np.column_stack([np.append(0, totals[:-1]), totals]).ravel()
    return np.asarray(np.diff(np.interp(other_spans, spans.ravel(), up_to))[:, 0], np.float32)
