"""Tells off-topic text by its words. A model's scores cannot: to one trained on law, soup is agriculture."""

import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from enum import IntEnum
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.text.normalise import fold
from lexstream.pipelines.text.stems import STEM_LETTERS, WORD, Stemmer, TokenCache, content_words, is_citation
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Familiarity

OPENING_CHARACTERS, GLANCE_CHARACTERS, HEADING_CHARACTERS = 3_000, 800, 300
LEGAL_IN = ("en", "el")  # the languages that have `legal` words
COMMON_IN = 0.005  # of a language's training rows; translated ones count as English
FLOOR = 0.5  # of the median training row's share
# Shares of a text's words, stop words aside:
KNOWN, KNOWN_IN_TRANSLATION = 0.9, 0.6  # with so many known to the model, rare words are terms of art
KNOWN_IN_SENTENCE = 0.75
EVERYDAY = 0.03
LEGAL, PLAINLY_LEGAL = 0.01, 0.02
SOME_SIGNS, MANY_SIGNS = 0.05, 0.08
TITLE_WORDS = 11  # different ones
DIGITS_OF_A_TABLE = 0.15  # of its characters
NUMBERED_POINT = re.compile(r"\n(?:\(\w{1,3}|[^\W\d])\)")  # "(3)" or "b)", a sign of law

# What is counted. A word is of several kinds: a `common` one is also `known`, and a `word`.
# A `sign` of law is a legal or a drafting word, or a numbered point.
Kind = Literal["word", "known", "common", "subject", "legal", "sign", "everyday"]
Counts = dict[Kind, int]
# A tally is one integer with a field of bits for each kind, so that adding tallies counts all kinds at once.
FIELD_BITS = 16  # enough for the words of an opening, even if its characters unfold into several
FIELDS: dict[Kind, int] = {kind: FIELD_BITS * number for number, kind in enumerate(get_args(Kind))}


class Fit(IntEnum):
    """How a text's wording fits a model. The numbers travel between workers."""

    USUAL = 0
    OFF_TOPIC = 1
    UNUSUAL = 2  # off topic, unless the model is confident of a label


class Register(NamedTuple):
    """A language's entry in `register.toml`."""

    everyday: re.Pattern[str]
    drafting: re.Pattern[str]
    legal: frozenset[str]
    formal: frozenset[str]


class TopicTest:
    """Judges whether a text is of the kind that a model was trained on."""

    def __init__(self, bundle: Bundle) -> None:
        familiarity = bundle.manifest.familiarity
        self._floor, self._common = familiarity.floor, frozenset(familiarity.stems)
        self._rules = bundle.manifest.text.rules
        self.stemmer = Stemmer(bundle.folder / familiarity.glossaries, bundle.manifest.text)
        self.known_stems = bundle.preparer.known_stems()
        self._known = self._common if self.known_stems is None else self.known_stems
        self._is_trained_on_law = any(
            _share(list(_register(code).legal), self._common) > 0.5 for code in LEGAL_IN
        )
        self._tallies = cache(lambda language: TokenCache(partial(self._tally_of, language=language)))
        self._counts = lru_cache(4)(self._count)  # both tests look at the same places

    def fit(self, text: str, language: str) -> Fit:
        """By its opening. That may be a covering letter, so its middle can make up for it.

        So can a legal heading, in part: what follows may be a table, or a treaty in another language.
        """
        if len(text) > OPENING_CHARACTERS and self._is_plainly_law(text[:GLANCE_CHARACTERS], language):
            return Fit.USUAL
        fit = self._fit_of(text[:OPENING_CHARACTERS], language)
        if fit == Fit.USUAL:
            return fit
        middle = _middle(text)
        if len(middle) == OPENING_CHARACTERS and self._fit_of(middle, language) == Fit.USUAL:
            return Fit.USUAL
        heading = text[:HEADING_CHARACTERS]
        if self._counts(heading, language)["legal"] and self._fit_of(heading, language) != Fit.OFF_TOPIC:
            return Fit.UNUSUAL
        return fit

    def lacks_signs_of_law(self, text: str, language: str) -> bool:
        """By word lists that all models share. Never, for a model whose own training texts lack them."""
        if not self._expects_signs(language):
            return False
        places = text[:HEADING_CHARACTERS], text[:OPENING_CHARACTERS], _middle(text)
        return not any(_has_signs(self._counts(place, language)) for place in places)

    def _expects_signs(self, language: str) -> bool:
        return self._is_trained_on_law and bool(_register(language).drafting.pattern)

    def _is_plainly_law(self, start: str, language: str) -> bool:
        """Most acts show it at a glance, by all the tests that `_fit_of` knows."""
        if not self._expects_signs(language):
            return False
        counts = self._counts(start, language)
        is_common = counts["common"] >= self._floor * counts["word"]
        return _has_many_signs(counts) and is_common and counts["subject"] > 0 and not counts["everyday"]

    def _count(self, text: str, language: str) -> Counts:
        counts = _counts_in(sum(self._tallies(language).each_of(text)))
        counts["sign"] += len(NUMBERED_POINT.findall(f"\n{text}"))
        return counts

    def _fit_of(self, text: str, language: str) -> Fit:
        counts = self._counts(text, language)
        is_everyday = self._is_everyday(text, language, counts)
        if not self._floor:  # nothing is known of the training texts
            return Fit.UNUSUAL if is_everyday else Fit.USUAL
        if is_everyday or not counts["subject"]:
            return Fit.OFF_TOPIC
        if not self._expects_signs(language):
            return self._fit_of_vocabulary(text, language, counts)
        if not _has_signs(counts):
            return self._fit_without_signs(text, language, counts)
        is_common = counts["common"] >= self._floor * counts["word"]
        return Fit.USUAL if _has_many_signs(counts) or is_common else Fit.UNUSUAL

    def _fit_without_signs(self, text: str, language: str, counts: Counts) -> Fit:
        """One everyday word is enough here. Unlike a title, a sentence is not forgiven its unknown words."""
        if counts["everyday"] > EVERYDAY * counts["word"]:
            return Fit.OFF_TOPIC
        fit = self._fit_of_vocabulary(text, language, counts)
        is_sentence = text.rstrip().endswith((".", "!"))
        is_strange = counts["known"] < KNOWN_IN_SENTENCE * counts["word"]
        return Fit.OFF_TOPIC if fit == Fit.UNUSUAL and is_sentence and is_strange else fit

    def _fit_of_vocabulary(self, text: str, language: str, counts: Counts) -> Fit:
        words, read_as = counts["word"], self.stemmer.read_as(language)
        is_prose = bool(_register(read_as).legal) and self._is_lay_prose(text, language, counts)
        if counts["common"] >= self._floor * words:
            return Fit.UNUSUAL if is_prose else Fit.USUAL
        # The rare words may be terms of art: if the model knows them, but for one name, or among legal ones.
        enough = KNOWN if read_as == language else KNOWN_IN_TRANSLATION
        is_known = counts["known"] > 0 and counts["known"] + 1 >= enough * words
        is_legal = counts["legal"] > 1 + PLAINLY_LEGAL * words
        return Fit.UNUSUAL if (is_known and not is_prose) or is_legal else Fit.OFF_TOPIC

    def _is_lay_prose(self, text: str, language: str, counts: Counts) -> bool:
        """Whether it lacks legal words and is neither a title nor a table, which may well lack them."""
        if counts["legal"] >= LEGAL * counts["word"]:
            return False
        is_table = sum(map(str.isdigit, text)) >= DIGITS_OF_A_TABLE * len(text)
        return not is_table and len(set(content_words(text, self._rules(language)))) > TITLE_WORDS

    def _is_everyday(self, text: str, language: str, counts: Counts) -> bool:
        """It takes two different words, since most of them have a use in some law."""
        if counts["everyday"] <= max(counts["legal"], EVERYDAY * counts["word"], 1):
            return False
        tallies = self._tallies(language)
        return (
            sum(_counts_in(tallies[word.encode()])["everyday"] for word in set(WORD.findall(fold(text)))) > 1
        )

    def _tally_of(self, token: str, language: str) -> int:
        words = WORD.findall(fold(token))
        return sum(1 << FIELDS[kind] for word in words for kind in self._kinds_of(word, language))

    def _kinds_of(self, word: str, language: str) -> list[Kind]:
        if is_citation(word):  # an act that the model knows stands for that act's subject
            return ["subject", "legal", "sign"] if word in self._known else []
        stems = self.stemmer.token_stems(word, language)  # none, for a short word that a glossary lacks
        register = _register(self.stemmer.read_as(language))
        forms = stems or [word[:STEM_LETTERS]]
        is_content = bool(content_words(word, self._rules(language)))
        is_common, is_legal = _share(stems, self._common) >= 0.5, _share(forms, register.legal) == 1
        is_formal = all(form in register.legal or form in register.formal for form in forms)
        # Through a glossary, an everyday word often comes out as a common one that it only resembles.
        is_trained_on = is_common and stems == [word[:STEM_LETTERS]]
        applies: dict[Kind, bool] = {
            "word": is_content,
            "known": is_common or _share(stems, self._known) >= 0.5,
            "common": is_common,
            "subject": is_content and not is_formal,
            "legal": is_legal,
            "sign": is_legal or bool(_register(language).drafting.fullmatch(word)),
            "everyday": bool(_register(language).everyday.fullmatch(word)) and not is_trained_on,
        }
        return [kind for kind, does in applies.items() if does]


def learn_familiarity(stemmer: Stemmer, rows: Sequence[CorpusRow]) -> Familiarity:
    by_language = defaultdict(list)
    for row in rows:
        opening = stemmer.stems(row.full_text[:OPENING_CHARACTERS], row.language)
        stems = [stem for stem in opening if not is_citation(stem)]
        by_language[stemmer.read_as(row.language)].append(stems)
    common: set[str] = set()
    medians = []
    for texts in by_language.values():
        counts = Counter(stem for text in texts for stem in set(text))
        fewest = max(COMMON_IN * len(texts), 1)
        common |= {stem for stem, count in counts.items() if count >= fewest}
        # A row is measured as if it were new: against what the other rows alone make common.
        without_it = {stem for stem, count in counts.items() if count - 1 >= fewest}
        medians.append(np.median([_share(text, without_it) for text in texts]))
    return Familiarity(stems=sorted(common), floor=round(FLOOR * float(min(medians)), 3))


def _counts_in(tally: int) -> Counts:
    return {kind: (tally >> shift) % (1 << FIELD_BITS) for kind, shift in FIELDS.items()}


def _middle(text: str) -> str:
    start = max(len(text) // 2, OPENING_CHARACTERS)
    return text[start : start + OPENING_CHARACTERS]


def _has_signs(counts: Counts) -> bool:
    return counts["sign"] >= max(SOME_SIGNS * counts["word"], 1)


def _has_many_signs(counts: Counts) -> bool:
    return counts["sign"] >= max(MANY_SIGNS * counts["word"], 2)


def _share(stems: Sequence[str], among: Container[str]) -> float:
    return sum(map(among.__contains__, stems)) / max(len(stems), 1)


@cache
def _register(language: str) -> Register:
    languages = tomllib.loads(Path(__file__).with_name("register.toml").read_text(encoding="utf-8"))
    own = languages.get(language, {})

    def pattern(key: str) -> re.Pattern[str]:
        words = languages["any"].get(key, "") + own.get(key, "")
        return re.compile("|".join(fold(words).replace("-", ".*").split()))

    def stems(key: str) -> frozenset[str]:
        return frozenset(word[:STEM_LETTERS] for word in fold(own.get(key, "")).split())

    return Register(pattern("everyday"), pattern("drafting"), stems("legal"), stems("formal"))
