"""Finds the house rules in editors' corrections: a label that they add to one kind of act, or remove from it.

A rule is a logistic regression on the few terms that set those acts apart. Its counter-examples are the
decisions that went the other way, and ordinary documents, although some of these are of the same kind.
"""

import string
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, expit

from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.house_rules import PAIRS, SCORES, heading_of
from lexstream.pipelines.models.logistic import Numbers
from lexstream.pipelines.text.stems import Integers
from lexstream.pipelines.training.lessons import Lessons, Mask
from lexstream.schemas.manifest import HouseRule

FEWEST_ACTS = 4  # on which editors made the same change
MOST_CANDIDATES = 120
SAME_CHANGE = 0.9  # a label is no candidate if one child accounts for this share of its changes
FOLDS = 5
TERMS = 40
PENALTY = 0.01
NEWTON_STEPS = 6
SMALLEST_POOL = 50  # ordinary documents, for their share to mean anything
KEEPERS_WEIGHT = 0.5  # of the ordinary documents that have a label which is to be removed
THRESHOLDS = np.arange(0, 6, 0.1)  # log-odds
MOST_SPILL = 0.008
LEAST_PRECISION, LEAST_RECALL = 0.8, 0.5
CHANCE = 0.002  # that any rule passes by luck
UNLIKE = 2  # a kind may be so many times commoner among a user's documents than in the sample
NAMING_LESSONS = 30
PAIR_PREFERENCE = 1.5  # two words name a kind better than one


class Candidate(NamedTuple):
    """A change that editors made several times. The masks are over the lessons."""

    node: int
    adds: bool
    made: Mask  # also where they signed what a version with the rule gave
    refused: Mask


class FoundRule(NamedTuple):
    """A rule that held-out decisions bear out."""

    rule: HouseRule
    terms: Integers
    weights: Numbers
    margins: Floats  # for each row of the sample; a lesson's is by a rule that was learnt without it


class RuleFinder:
    """Tries each repeated change as a rule."""

    def __init__(self, lessons: Lessons) -> None:
        self.lessons, self.taxonomy = lessons, lessons.base.manifest.taxonomy
        matrix = lessons.sample.matrix
        if lessons.borrowed.stop > lessons.borrowed.start:  # any score would set the lessons apart
            matrix = matrix[:, :SCORES]
        self._rows, self._columns, self._totals = matrix, matrix.tocsc(), matrix.sum(axis=0)
        self._pools = [self._mask(rows) for rows in (lessons.own, lessons.borrowed)]
        self._removed = lessons.shown & ~lessons.signed
        self.candidates = [*self._candidates(lessons.signed & ~lessons.shown, adds=True)]
        self.candidates += self._candidates(self._removed, adds=False)
        self.candidates.sort(key=lambda each: -each.made.sum() * self._telling(each.made, each.made)[1][0])
        del self.candidates[MOST_CANDIDATES:]

    def rules(self) -> list[FoundRule]:
        """Removals come first, so that a label can move within its branch."""
        found = filter(None, map(self._tried, self.candidates))
        return sorted(found, key=lambda each: each.rule.adds)

    def _candidates(self, changes: Mask, adds: bool) -> Iterator[Candidate]:
        lessons, counts = self.lessons, changes.sum(axis=0)
        of_best_child = np.zeros(len(counts) + 1)  # the last is for the top level's missing parent
        np.maximum.at(of_best_child, self.taxonomy.parents, counts)
        for node in np.flatnonzero((counts >= FEWEST_ACTS) & (of_best_child[:-1] < SAME_CHANGE * counts)):
            is_wanted = lessons.signed[:, node] == adds
            departs = lessons.given[: len(lessons), node] != adds
            if lessons.acts_among(changes[:, node]) >= FEWEST_ACTS:
                yield Candidate(int(node), adds, changes[:, node] | (is_wanted & departs), ~is_wanted)

    def _tried(self, candidate: Candidate) -> FoundRule | None:
        lessons = self.lessons
        would_change = (lessons.given[:, candidate.node] != candidate.adds) | self._mask(lessons.borrowed)
        against = self._counter_weights(candidate, would_change)
        terms, weights, bias, logits = self._fit(candidate, against, np.zeros(len(lessons), bool))
        folds = lessons.groups % FOLDS
        ranks = np.unique(lessons.groups[candidate.made])
        for fold in range(FOLDS):  # the acts with the change are dealt out evenly
            folds[np.isin(lessons.groups, ranks[fold::FOLDS])] = fold
        for held_out in (folds == fold for fold in np.unique(folds)):
            logits[self._mask(held_out)] = self._fit(candidate, against, held_out)[3][self._mask(held_out)]
        for threshold in THRESHOLDS:
            rule = self._measured(candidate, logits, threshold, would_change)
            if rule.spill <= MOST_SPILL and rule.precision >= LEAST_PRECISION:
                break
        else:
            return None
        if not self._is_borne_out(candidate, rule, (logits > threshold) & would_change):
            return None
        rule.bias = bias - float(threshold)
        rule.about = self._about(candidate)
        return FoundRule(rule, terms, weights, (logits - threshold).astype(np.float32))

    def _counter_weights(self, candidate: Candidate, would_change: Mask) -> Numbers:
        """Each source of counter-examples weighs as much as the examples do together, unless it is small."""
        refused = self._mask(candidate.refused)
        weights = refused / max(refused.sum(), candidate.made.sum())
        for pool in self._pools:
            weights += pool / max(pool.sum(), 10 * SMALLEST_POOL)
        if not candidate.adds:
            keepers = self._pools[0] & would_change
            weights += KEEPERS_WEIGHT * keepers / max(keepers.sum(), SMALLEST_POOL)
        return np.asarray(weights, np.float64)

    def _telling(self, examples: Mask, made: Mask, most: int | None = TERMS) -> tuple[Integers, Numbers]:
        """The terms that are common in the examples and rare elsewhere, best first, and how much so."""
        own = self._rows[np.flatnonzero(examples)]
        terms, places = np.unique(own.indices, return_inverse=True)
        share = np.bincount(places, own.data) / examples.sum()
        outside = self._totals[terms] - self._rows[np.flatnonzero(made)].sum(axis=0)[terms]
        elsewhere = (outside + 3) / (self._rows.shape[0] - made.sum() + 3)
        strengths = share**1.3 * np.log(np.maximum(share / elsewhere, 1)) * (np.bincount(places) > 1)
        best = np.argsort(-strengths, kind="stable")[:most]
        return terms[best], strengths[best] + 1e-6

    def _fit(
        self, candidate: Candidate, against: Numbers, held_out: Mask
    ) -> tuple[Integers, Numbers, float, Numbers]:
        """The terms, their weights, the bias and every row's log-odds. A weak term is penalised more."""
        examples = candidate.made & ~held_out
        terms, strengths = self._telling(examples, candidate.made)
        scales, truth = strengths / strengths[0], self._mask(examples)
        inputs = np.column_stack([self._columns[:, terms].toarray() * scales, np.ones(len(truth))])
        weights = against * ~self._mask(held_out) + truth / examples.sum()
        penalties = np.append(np.full(len(terms), PENALTY), PENALTY / 10)
        fitted = np.zeros(len(penalties))
        for _ in range(NEWTON_STEPS):
            chances = expit(inputs @ fitted)
            gradient = inputs.T @ (weights * (chances - truth)) + penalties * fitted
            curvature = (inputs.T * (weights * chances * (1 - chances))) @ inputs + np.diag(penalties)
            fitted -= np.linalg.solve(curvature, gradient)
        return terms, fitted[:-1] * scales, float(fitted[-1]), inputs @ fitted

    def _measured(
        self, candidate: Candidate, logits: Numbers, threshold: float, would_change: Mask
    ) -> HouseRule:
        """The ordinary documents above the median example are taken for half of those of its kind."""
        lessons, made, node = self.lessons, candidate.made, self.taxonomy.nodes[candidate.node]
        changes, decided = (logits > threshold) & would_change, slice(len(lessons))
        hits = lessons.acts_among(made & changes[decided])
        misses = lessons.acts_among(candidate.refused & changes[decided])
        of_examples = logits[decided][made]
        is_typical = (logits > max(np.median(of_examples), threshold)) & would_change
        typical_share = np.mean(of_examples >= max(np.median(of_examples), threshold))
        kind_for_each = np.mean(of_examples > threshold) / max(typical_share, 0.1)
        pools = [pool for pool in self._pools if pool.sum() >= SMALLEST_POOL]
        spills = [changes[pool].mean() - kind_for_each * is_typical[pool].mean() for pool in pools]
        return HouseRule(
            adds=candidate.adds,
            label=node.id,
            path=node.path,
            bias=0,
            ancestors=0 if candidate.adds else self._ancestors_removed(candidate),
            decisions=lessons.acts_among(made),
            followed=lessons.acts_among(made & (changes | ~would_change)[decided]),
            followed_before=lessons.acts_among(made & ~would_change[decided]),
            precision=round((hits + 0.9) / (hits + misses + 1), 4),
            reach=max(((changes[pool].sum() + 1) / pool.sum() for pool in pools), default=1),
            spill=max([0, *spills]),
        )

    def _ancestors_removed(self, candidate: Candidate) -> int:
        """All of them, up to one that editors mostly kept as a label in its own right."""
        signed = self.lessons.signed[candidate.made]
        *ancestors, _ = self.taxonomy.implied([self.taxonomy.nodes[candidate.node].path])
        for count, node in enumerate(reversed(ancestors)):
            is_childless = ~signed[:, np.equal(self.taxonomy.parents, node)].any(axis=1)
            if signed[is_childless, node].sum() > is_childless.sum() / 2:
                return count
        return len(ancestors)

    def _is_borne_out(self, candidate: Candidate, rule: HouseRule, changes: Mask) -> bool:
        """Chance must fail to explain either why the changes fall on its kind, or why its kind gets them.

        A label can be removed only where it is shown, so there every removal counts as a try.
        """
        lessons, hits = self.lessons, rule.followed - rule.followed_before
        tries = rule.decisions - rule.followed_before
        if hits < max(FEWEST_ACTS - 1, LEAST_RECALL * tries):
            return False
        usual_rate = candidate.made.sum() / (candidate.made | candidate.refused).sum()
        if not candidate.adds:
            tries = lessons.acts_among(self._removed.any(axis=1) | candidate.made)
            depth = self.taxonomy.levels[len(rule.path) - 1]
            usual_rate = self._removed[:, depth].sum() / lessons.shown[:, depth].sum()
        applied = lessons.acts_among(changes[: len(lessons)])
        chance = min(
            bdtrc(hits - 1, tries, min(UNLIKE * rule.reach, 1)), bdtrc(hits - 1, applied, usual_rate)
        )
        return bool(chance < CHANCE / len(self.candidates))

    def _about(self, candidate: Candidate) -> str:
        """The word or two in the examples' headings that set them apart most, as they are mostly written."""
        reader, phrases = self.lessons.base.term_reader, Counter[tuple[int, str]]()
        for number in np.flatnonzero(candidate.made)[-NAMING_LESSONS:]:
            row = self.lessons.each[number].row
            words = heading_of(row.full_text).lower().split()
            words = [word.strip(string.punctuation) for word in words]
            for phrase in {*words, *map(" ".join, pairwise(words))}:
                if all(word.isalpha() and len(word) > 2 for word in phrase.split()):
                    terms = reader.read(phrase, row.language).terms
                    if len(terms) > 2 * phrase.count(" "):  # the last is the pair, if both words count
                        phrases[int(terms[-1]), phrase] += 1
        terms, strengths = self._telling(candidate.made, candidate.made, None)
        strengths[terms >= PAIRS] *= PAIR_PREFERENCE
        strength_of = dict(zip(terms.tolist(), strengths.tolist(), strict=True))
        ranked = [(strength_of.get(term, 0), count, phrase) for (term, phrase), count in phrases.items()]
        return max(ranked, default=(0, 0, ""))[2]

    def _mask(self, rows: slice | Mask) -> Mask:
        """Over all rows of the sample, from a slice of them or from a mask over the lessons."""
        mask = np.zeros(len(self.lessons.sample), bool)
        mask[rows if isinstance(rows, slice) else np.flatnonzero(rows)] = True
        return mask
