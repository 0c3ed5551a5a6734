"""Word-for-word translation into English, so that a model trained on English reads German and Greek."""

import json
import re
from collections.abc import Container
from pathlib import Path

FOLDER = Path(__file__).with_name("glossaries")
ENDINGS = {
    "de": re.compile(r"(?<=\w{4})(?:e[nmrs]?|s|n)$"),
    "el": re.compile(
        r"(?<=\w{3})(?:ματ(?:οσ|ων|α)|μα|ε(?:ωσ|ων|ισ)|ι?(?:ουσ|οσ|ου|οι|ων|εσ|ασ|ησ|ο|α|η|ι|υ))$"
    ),
}
SHORTEST_PIECE = {"de": 4, "el": 5}
LEAST_EXPLAINED = 0.6  # of a word's letters; pieces that explain less are chance matches
SHORTEST_COGNATE = 6  # shorter unknown words are more often false friends ("Rat", "Art") than names


class Glossary:
    """Words go in and come out folded."""

    def __init__(self, path: Path, language: str) -> None:
        self.entries: dict[str, str] = json.loads(path.read_bytes())
        self.language = language

    def english(self, word: str) -> list[str]:
        if word in self.entries:
            return self.entries[word].split()
        stem = stem_of(word, self.language)
        found = pieces(stem, self.entries, SHORTEST_PIECE[self.language])
        known = [stem] if stem in self.entries else [piece for piece in found if piece in self.entries]
        if sum(map(len, known)) >= LEAST_EXPLAINED * len(stem):
            return [english for piece in known for english in self.entries[piece].split()]
        return [word] if len(word) >= SHORTEST_COGNATE else []


def glossary_file(folder: Path, language: str) -> Path:
    return folder / f"glossary-{language}.json"


def stem_of(word: str, language: str) -> str:
    return ENDINGS[language].sub("", word)


def pieces(word: str, known: Container[str], shortest: int, longest: int | None = None) -> list[str]:
    """A compound cut around its longest known part, and so on with what is left on either side."""
    for length in range(len(word) if longest is None else longest, shortest - 1, -1):
        for start in range(len(word) - length + 1):
            if (piece := word[start : start + length]) in known:
                before, after = word[:start], word[start + length :]
                return [*pieces(before, known, shortest), piece, *pieces(after, known, shortest)]
    return [word] if len(word) > shortest else []
