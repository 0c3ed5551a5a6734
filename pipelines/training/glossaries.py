"""Learns the glossaries by aligning the words of EuroVoc's names across languages.

python -m pipelines.training.glossaries eurovoc_names_en_de_el.json.gz
"""

import csv
import gzip
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from pipelines.text.glossary import FOLDER, glossary_file, pieces, stem_of
from pipelines.text.language import FILES
from pipelines.text.normalise import fold
from pipelines.text.stems import content_words
from schemas.manifest import LanguageRules

Names = dict[str, dict[str, dict[str, str]]]  # language, kind of concept, id
Pair = tuple[list[str], list[str]]  # one concept's name: foreign stems, English words

ROUNDS = 8
LEAST_SHARE = 0.45  # of a stem's occurrences in which it must account for an English word
GREEK_PREFIXES = range(5, 9)
NOTHING = ""  # takes the English words that translate no foreign one


def build(names: Names, language: str) -> dict[str, str]:
    """A whole stem's translation overrules a piece's, and `drafting.txt` overrules both."""
    rules = FILES[language].rules
    pairs = list(_pairs(names, language))
    entries: dict[str, str] = {}
    for variant in [*(_decompounded(pairs, rules) if language == "de" else _truncated(pairs)), pairs]:
        entries |= align(variant)
    drafting = dict(_drafting(language))
    return entries | {stem_of(word, rules): english for word, english in drafting.items()} | drafting


def align(pairs: list[Pair]) -> dict[str, str]:
    """IBM model 1. Inflected English forms are pooled under the first that is met."""
    forms: dict[str, str] = {}
    pairs = [(stems, [forms.setdefault(word[:7], word) for word in words]) for stems, words in pairs]
    counts: dict[tuple[str, str], float] = {}
    for _ in range(ROUNDS):
        counts = _expected_counts(pairs, counts)
    occurrences = Counter(stem for stems, _ in pairs for stem in stems)
    translations = defaultdict(list)
    for (stem, word), count in counts.items():
        if stem != NOTHING and count >= LEAST_SHARE * occurrences[stem]:
            translations[stem].append(word)
    return {stem: " ".join(words) for stem, words in translations.items()}


def _expected_counts(pairs: list[Pair], before: dict[tuple[str, str], float]) -> dict[tuple[str, str], float]:
    totals: dict[str, float] = defaultdict(lambda: 0.1)  # keeps a rare stem from claiming every word near it
    for (stem, _), count in before.items():
        totals[stem] += count
    counts: dict[tuple[str, str], float] = defaultdict(float)
    for stems, words in pairs:
        for word in words:
            odds = {stem: before.get((stem, word), 1) / totals[stem] for stem in [*stems, NOTHING]}
            for stem, odd in odds.items():
                counts[stem, word] += odd / sum(odds.values())
    return counts


def _pairs(names: Names, language: str) -> Iterator[Pair]:
    rules = FILES[language].rules
    for kind, concepts in names["en"].items():
        for concept, english in concepts.items():
            words = content_words(names[language][kind][concept], rules)
            yield [stem_of(word, rules) for word in words], content_words(english, FILES["en"].rules)


def _decompounded(pairs: list[Pair], rules: LanguageRules) -> list[list[Pair]]:
    """Many German words occur in EuroVoc only inside compounds."""
    known = {stem for stems, _ in pairs for stem in stems}

    def parts(stem: str) -> list[str]:
        found = pieces(stem, known, rules.shortest_piece, longest=len(stem) - 3)
        return [stem_of(piece, rules) for piece in found or [stem]]

    return [[([part for stem in stems for part in parts(stem)], words) for stems, words in pairs]]


def _truncated(pairs: list[Pair]) -> list[list[Pair]]:
    """EuroVoc has nouns; a Greek verb or adjective shares their first letters."""
    return [
        [([stem[:length] for stem in stems], words) for stems, words in pairs] for length in GREEK_PREFIXES
    ]


def _drafting(language: str) -> Iterator[tuple[str, str]]:
    lines = (FOLDER / "drafting.txt").read_text(encoding="utf-8").splitlines()
    for cells in csv.DictReader((fold(line) for line in lines if not line.startswith("#")), delimiter="|"):
        yield from ((word, cells["en"].strip()) for word in cells[language].split())


if __name__ == "__main__":
    eurovoc = json.loads(gzip.decompress(Path(sys.argv[1]).read_bytes()))
    for code in eurovoc.keys() - {"en"}:
        text = json.dumps(build(eurovoc, code), ensure_ascii=False, sort_keys=True, separators=(",", ":"))
        glossary_file(FOLDER, code).write_text(text, encoding="utf-8")
