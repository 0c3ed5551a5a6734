"""Word-for-word translation into English, so that a model trained on English reads other languages."""

import gzip
import json
import re
import shutil
from collections.abc import Container, Iterable
from pathlib import Path

from lexstream.schemas.manifest import LanguageRules

FOLDER = Path(__file__).with_name("glossaries")
LEAST_EXPLAINED = 0.6  # of a word's letters; pieces that explain less are chance matches
SHORTEST_COGNATE = 6  # shorter unknown words are more often false friends ("Rat", "Art") than names


class Glossary:
    """Translates one language's words into English. Words go in and come out folded."""

    def __init__(self, path: Path, rules: LanguageRules) -> None:
        data = path.read_bytes()
        self.entries: dict[str, str] = json.loads(gzip.decompress(data) if path.suffix == ".gz" else data)
        self.rules = rules

    def english(self, word: str) -> list[str]:
        if word in self.entries:
            return self.entries[word].split()
        stem = stem_of(word, self.rules)
        found = pieces(stem, self.entries, self.rules.shortest_piece)
        known = [stem] if stem in self.entries else [piece for piece in found if piece in self.entries]
        if sum(map(len, known)) >= LEAST_EXPLAINED * len(stem):
            return [english for piece in known for english in self.entries[piece].split()]
        return [word] if len(word) >= SHORTEST_COGNATE else []


def glossary_file(folder: Path, language: str) -> Path:
    plain = folder / f"glossary-{language}.json"  # as bundles of format 1 have it
    return plain if plain.exists() else plain.with_suffix(".json.gz")


def copy_glossaries(languages: Iterable[str], folder: Path) -> None:
    for language in languages:
        shutil.copy(glossary_file(FOLDER, language), folder)


def languages_read(trained_on: set[str], glossaries: Iterable[str]) -> list[str]:
    """A glossary is of use only to a model that has learnt English."""
    return sorted(trained_on.union(glossaries) if "en" in trained_on else trained_on)


def stem_of(word: str, rules: LanguageRules) -> str:
    return re.sub(rules.endings, "", word)


def pieces(word: str, known: Container[str], shortest: int, longest: int | None = None) -> list[str]:
    """A compound cut around its longest known part, and so on with what is left on either side."""
    for length in range(len(word) if longest is None else longest, shortest - 1, -1):
        for start in range(len(word) - length + 1):
            piece = word[start : start + length]
            if piece in known:
                before, after = word[:start], word[start + length :]
                return [*pieces(before, known, shortest), piece, *pieces(after, known, shortest)]
    return [word] if len(word) > shortest else []
