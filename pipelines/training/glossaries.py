"""Builds the package's glossaries and label names from the EuroVoc thesaurus.

python -m lexstream.pipelines.training.glossaries eurovoc_thesaurus.json.gz
"""

import gzip
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lexstream.pipelines.text.glossary import FOLDER, glossary_file, pieces, stem_of
from lexstream.pipelines.text.language import FILES
from lexstream.pipelines.text.names import names_file
from lexstream.pipelines.text.normalise import fold
from lexstream.pipelines.text.stems import STEM_LETTERS, content_words
from lexstream.schemas.manifest import LanguageRules

Pair = tuple[list[str], list[str]]  # one concept's name: foreign stems, English words

ROUNDS = 8
LEAST_SHARE = 0.33  # of a stem's occurrences in which it must account for an English word
LEAST_SHARE_IN_COMPOUNDS = 0.45
PREFIXES = range(5, 9)
NOTHING = ""  # takes the English words that translate no foreign one


def build(thesaurus: dict[str, Any], language: str) -> dict[str, str]:
    """A whole stem's translation overrules a piece's, and the language's `drafting` overrules both."""
    file = FILES[language]
    pairs = _pairs(_preferred_names(thesaurus, language), file.rules)
    variants = [_decompounded(pairs, file.rules)] if file.compounds else _truncated(pairs)
    entries: dict[str, str] = {}
    for variant in [*variants, pairs]:
        entries |= align(variant, LEAST_SHARE_IN_COMPOUNDS if file.compounds else LEAST_SHARE)
    lines = (line.split(":") for line in fold(file.drafting).splitlines())
    drafting = {word: english for english, words in lines for word in words.split()}
    entries |= {stem_of(word, file.rules): english for word, english in drafting.items()}
    return entries | _shadowed_words(entries, thesaurus, language) | drafting


def _shadowed_words(entries: dict[str, str], thesaurus: dict[str, Any], language: str) -> dict[str, str]:
    """A word that is also the opening of a longer one keeps its own meaning: "pêche" is no "pêcheur"."""
    rules = FILES[language].rules
    words = {word for name, _ in _preferred_names(thesaurus, language) for word in content_words(name, rules)}
    stems = {word: stem_of(word, rules) for word in words}
    shadowed = (words - set(stems.values())) & entries.keys()
    return {word: entries[stems[word]] for word in shadowed if stems[word] in entries}


def align(pairs: list[Pair], least_share: float = LEAST_SHARE) -> dict[str, str]:
    """IBM model 1. Inflected English forms are pooled under the first that is met."""
    forms: dict[str, str] = {}
    links: dict[tuple[str, str], int] = {}
    tokens = [
        (stems, forms.setdefault(word[:STEM_LETTERS], word)) for stems, words in pairs for word in words
    ]
    # One item for each English word of a name and each stem that may account for it.
    link = np.array(
        [links.setdefault((s, word), len(links)) for stems, word in tokens for s in [*stems, NOTHING]]
    )
    token = np.repeat(np.arange(len(tokens)), [len(stems) + 1 for stems, _ in tokens])
    numbers: dict[str, int] = {}
    stem_of_link = np.array([numbers.setdefault(stem, len(numbers)) for stem, _ in links])
    odds = np.ones(len(link))
    for _ in range(ROUNDS):
        counts = np.bincount(link, odds / np.bincount(token, odds)[token])
        totals = np.bincount(stem_of_link, counts) + 0.1  # keeps a rare stem from claiming every word near it
        odds = (counts / totals[stem_of_link])[link]
    occurrences = Counter(stem for stems, _ in pairs for stem in stems)
    translations = defaultdict(list)
    for (stem, word), count in zip(links, counts.tolist(), strict=True):
        if stem != NOTHING and count >= least_share * occurrences[stem]:
            translations[stem].append(word)
    return {stem: " ".join(words) for stem, words in translations.items()}


def _labels(thesaurus: dict[str, Any]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each one's number, and its preferred name by language."""
    yield from thesaurus["domains"].items()
    yield from thesaurus["microthesauri"].items()
    yield from ((number, concept["pref"]) for number, concept in thesaurus["concepts"].items())


def _preferred_names(thesaurus: dict[str, Any], language: str) -> Iterator[tuple[str, str]]:
    return ((names.get(language, ""), names.get("en", "")) for _, names in _labels(thesaurus))


def _pairs(names: Iterator[tuple[str, str]], rules: LanguageRules) -> list[Pair]:
    return [
        (
            [stem_of(word, rules) for word in content_words(name, rules)],
            content_words(english, FILES["en"].rules),
        )
        for name, english in names
        if name and english
    ]


def _decompounded(pairs: list[Pair], rules: LanguageRules) -> list[Pair]:
    """Many words occur in EuroVoc only inside compounds."""
    known = {stem for stems, _ in pairs for stem in stems}
    parts = {
        stem: pieces(stem, known, rules.shortest_piece, longest=len(stem) - 3) or [stem] for stem in known
    }
    return [
        ([stem_of(part, rules) for stem in stems for part in parts[stem]], words) for stems, words in pairs
    ]


def _truncated(pairs: list[Pair]) -> list[list[Pair]]:
    """EuroVoc has nouns; a verb or an adjective shares their first letters."""
    return [[([stem[:length] for stem in stems], words) for stems, words in pairs] for length in PREFIXES]


def _write(path: Path, content: object) -> None:
    text = json.dumps(content, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    eurovoc = json.loads(gzip.decompress(Path(sys.argv[1]).read_bytes()))
    _write(names_file("en"), [f"{number} {names.get('en', '')}" for number, names in _labels(eurovoc)])
    for code in FILES.keys() - {"en"}:
        _write(names_file(code), [name for name, _ in _preferred_names(eurovoc, code)])
        _write(glossary_file(FOLDER, code), build(eurovoc, code))
