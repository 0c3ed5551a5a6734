"""What editors have taught a model, laid over the calibrated scores of any family.

A text is a set of hashed terms: the stems of its heading, those of its opening, and the heading's pairs of
stems. Each of the model's scores is one more term. `house-rules.safetensors` holds a sparse matrix from terms
to outputs: first the margin of each rule, then the adjustment of each label in `adjusted`.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from lexstream.pipelines.models.base import Floats, Scores
from lexstream.pipelines.text.stems import Integers, Stemmer, StemNumbering
from lexstream.pipelines.text.windows import passages
from lexstream.schemas.manifest import HouseRule, Manifest, ScoreRule
from lexstream.schemas.taxonomy import Taxonomy

WEIGHTS = "house-rules.safetensors"
# Stored weights and background samples depend on the next four lines.
BUCKETS = 1 << 17
HEADING, OPENING, PAIRS, SCORES = (BUCKETS * kind for kind in range(4))  # where each kind of term begins
SHORTEST_HEADING, LONGEST_HEADING, OPENING_CHARACTERS = 60, 450, 2_000
LEAST_SCORE = 0.05  # a lower one is no term
LEAST_KEPT = 0.2  # of an adjusted score, so that unlikely labels keep their order
NOISE = 0.5  # of an adjustment, which would otherwise drown the scores of unlikely labels
MOST_TRANSLATED_MARGIN = 0.5  # scores alone are weaker evidence


class Wording(NamedTuple):
    """The terms of one text, and where they stand."""

    terms: NDArray[np.int32]  # with repeats
    places: NDArray[np.uint8]  # for each term, its row in `spans`
    spans: NDArray[np.int32]  # (n, 2): the heading, and the other passages of the opening
    language: NDArray[np.uint8]  # its code, since only arrays travel between workers


class TermReader:
    """Finds a text's terms. They are English in every language for which the model has a glossary."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.stemmer = Stemmer(folder / manifest.familiarity.glossaries, manifest.text)
        self._stems = StemNumbering(self.stemmer, lambda stem: zlib.crc32(stem.encode()) % BUCKETS)

    def read(self, text: str, language: str) -> Wording:
        border = len(heading_of(text))
        rest = passages(text[border:OPENING_CHARACTERS])
        spans = [(0, border), *((border + start, border + end) for start, end in rest)]
        stems, places = self._stems.of([text[start:end] for start, end in spans], language)
        heading = stems[: places.searchsorted(1)]
        pairs = heading[:-1] * heading[1:] % (BUCKETS - 1)  # in either order, since languages differ in it
        terms = np.concatenate([OPENING + stems, HEADING + heading, PAIRS + pairs], dtype=np.int32)
        term_places = np.zeros(len(terms), np.uint8)
        term_places[: len(places)] = places
        return Wording(
            terms, term_places, np.array(spans, np.int32), np.frombuffer(language.encode(), np.uint8)
        )


def heading_of(text: str) -> str:
    """Its first line, which as a rule is the title. A short one is joined by the next."""
    end = text.find("\n", SHORTEST_HEADING, LONGEST_HEADING)
    return text[: LONGEST_HEADING if end < 0 else end]


@dataclass
class TermWeights:
    """A sparse matrix from terms to outputs, by rows. Serving does without scipy, which is slow to import."""

    terms: Integers  # ascending
    starts: Integers  # where each term's entries begin, and where the last one's end
    outputs: NDArray[np.int32]
    values: Floats
    rarities: Floats  # of each term; adjustments are divided by the length of a text's
    adjusted: Integers  # nodes

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**load_file(folder / WEIGHTS))

    def save(self, folder: Path) -> None:
        save_file(vars(self), folder / WEIGHTS)

    def rows_of(self, terms: NDArray[Any]) -> tuple[Integers, NDArray[np.bool_]]:
        """The rows of the terms that have one, and which terms those are."""
        rows = self.terms.searchsorted(terms)
        is_known = self.terms.searchsorted(terms, side="right") > rows
        return rows[is_known], is_known

    def entries_of(self, rows: Integers) -> tuple[Integers, Integers]:
        """The entries of these rows, end to end, and how many each has."""
        ends = self.starts[rows + 1]
        counts = ends - self.starts[rows]
        return np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum()), counts


class HouseRules:
    """Changes a model's scores as its editors would."""

    def __init__(self, taxonomy: Taxonomy, threshold: float, rules: list[HouseRule], weights: TermWeights):
        self.taxonomy, self.threshold, self.rules, self.weights = taxonomy, threshold, rules, weights
        self._biases = np.array([rule.bias for rule in rules], np.float32)
        self._parents = np.array(taxonomy.parents)
        # Once a text's only label is removed, the best of the rest may score next to nothing.
        self.least_guess = 0 if all(rule.adds for rule in rules) else LEAST_SCORE

    def laid_over(
        self, scores: Scores, terms: Sequence[NDArray[Any]], languages: Sequence[str] = ()
    ) -> Scores:
        """(texts, nodes). Without `languages`, the texts are taken to be in those of the decisions."""
        outputs = np.array([self._outputs(*text) for text in zip(scores, terms, strict=True)], np.float32)
        margins, adjustments = outputs[:, : len(self.rules)], outputs[:, len(self.rules) :]
        margins += self._biases
        for number, rule in enumerate(self.rules):
            if rule.in_translation and {*languages} - {*rule.in_translation.known_languages}:
                margins[:, number] = np.maximum(
                    margins[:, number], _margins(rule.in_translation, scores, languages)
                )
        return self.changed(scores, margins, self.weights.adjusted, adjustments)

    def changed(self, scores: Scores, margins: Floats, adjusted: Integers, adjustments: Floats) -> Scores:
        """A rule applies where its margin is above 0, and has the last word."""
        scores = scores.copy()
        if len(adjusted):
            own = scores[:, adjusted]
            trust = (own + abs(adjustments)) / (own + abs(adjustments) + NOISE)
            scores[:, adjusted] = (own + trust * adjustments).clip(own * LEAST_KEPT, 1)
            self._lift_parents(scores)
        for number in np.flatnonzero((margins > 0).any(axis=0)):
            rule, texts = self.rules[number], np.flatnonzero(margins[:, number] > 0)
            if rule.adds:
                self._add(scores, texts, rule, margins[texts, number])
            else:
                self._remove(scores, texts, rule)
        return scores

    def support(self, wording: Wording, node: int) -> Scores:
        """How much each of the wording's spans speaks for a label, or for one below it."""
        depth, path = len(self.taxonomy.nodes[node].path), self.taxonomy.nodes[node].path
        speaks = [rule.adds and rule.path[:depth] == path for rule in self.rules]
        is_wanted = np.append(np.array(speaks, bool), self.weights.adjusted == node)
        rows, is_known = self.weights.rows_of(wording.terms)
        entries, counts = self.weights.entries_of(rows)
        amounts = self.weights.values[entries] * is_wanted[self.weights.outputs[entries]]
        places = np.repeat(wording.places[is_known], counts)
        return np.bincount(places, amounts, len(wording.spans)).astype(np.float32)

    def _outputs(self, scores: Scores, terms: NDArray[Any]) -> NDArray[Any]:
        words, nodes, weights = np.unique(terms), np.flatnonzero(scores >= LEAST_SCORE), self.weights
        rows, is_known = weights.rows_of(np.append(words, SCORES + nodes))
        strengths = np.append(np.ones(len(words), np.float32), scores[nodes])[is_known]
        entries, counts = weights.entries_of(rows)
        amounts = weights.values[entries] * np.repeat(strengths, counts)
        totals = np.zeros(len(self.rules) + len(weights.adjusted))
        totals += np.bincount(weights.outputs[entries], amounts, len(totals))
        totals[len(self.rules) :] /= np.linalg.norm(weights.rarities[rows]) or 1
        return totals

    def _lift_parents(self, scores: Scores) -> None:
        for level in reversed(self.taxonomy.levels[1:]):
            parents = self._parents[level]
            firsts = np.flatnonzero(np.diff(parents, prepend=-1))  # siblings are neighbours
            best = np.maximum.reduceat(scores[:, level], firsts, axis=1)
            scores[:, parents[firsts]] = np.maximum(scores[:, parents[firsts]], best)

    def _add(self, scores: Scores, texts: Integers, rule: HouseRule, margins: Floats) -> None:
        """From the threshold at the rule's edge, the score rises to how often the rule was right."""
        score = self.threshold + max(rule.precision - self.threshold, 0) * np.tanh(margins)
        cells = np.ix_(texts, np.array(self.taxonomy.implied([rule.path])))
        scores[cells] = np.maximum(scores[cells], score[:, None])

    def _remove(self, scores: Scores, texts: Integers, rule: HouseRule) -> None:
        node = self.taxonomy.index[rule.path]
        having = texts[scores[texts, node] >= self.threshold]
        branch = np.array([node])
        while len(branch):
            scores[np.ix_(texts, branch)] = 0
            branch = np.flatnonzero(np.isin(self._parents, branch))
        for _ in range(rule.ancestors):  # each stays only as far as another of its children holds it up
            node = self._parents[node]
            scores[having, node] = scores[np.ix_(having, self._parents == node)].max(axis=1)


def _margins(rule: ScoreRule, scores: Scores, languages: Sequence[str]) -> Floats:
    own = scores[:, list(rule.weights)]
    margins = (own * (own >= LEAST_SCORE)) @ np.array(list(rule.weights.values())) + rule.bias
    margins[np.isin(languages, rule.known_languages)] = -np.inf
    return np.asarray(margins.clip(max=MOST_TRANSLATED_MARGIN), np.float32)
