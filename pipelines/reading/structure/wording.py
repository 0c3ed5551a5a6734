"""The words of `wording.toml`, as patterns."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path

LANGUAGES: dict[str, dict[str, list[str]]] = tomllib.loads(
    Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
)
OPENING_CHARACTERS = 200  # of an article, in which its routine clause stands
CLAUSE_START = 60  # and how far in that clause may begin
LONGEST_ROUTINE_ARTICLE = 2_000
_WILDCARDS = {"*": ".{0,130}?", "#": r"\d+"}
_AND = r"(?:$|[.,;:]| (?:and|und|et|y|e|en|og|och|ja|és|ir|un|i|a|in|și|u|agus|και|и) )"


def phrases(key: str) -> list[str]:
    """Of all languages, since a short or bilingual act's language is easily mistaken."""
    return [phrase for words in LANGUAGES.values() for phrase in words.get(key, [])]


def any_of(words: Iterable[str]) -> str:
    """A pattern for any of `words`, with or without accents. Compile it to ignore case."""
    longest_first = sorted(set(words), key=lambda word: (-len(word), word))
    if not longest_first:
        return "(?!)"
    initials = "".join({unicodedata.normalize("NFD", word[0])[0] + word[0] for word in longest_first})
    choices = "|".join("".join(map(_letter, word)) for word in longest_first)
    return (
        f"(?:(?=[{re.escape(initials)}])(?:{choices}))"  # most lines then fail at one test, not at each word
    )


def before_number(key: str) -> str:
    return any_of(label.removesuffix(" #") for label in phrases(key) if label.endswith("#"))


def after_number(key: str) -> str:
    return any_of(label.removeprefix("# ") for label in phrases(key) if label.startswith("#"))


def is_boilerplate(heading: str | None, body: str, language: str) -> bool:
    """Whether an article is one that acts on any subject have, such as that on entry into force."""
    headings, clauses = _routine(language)
    if heading and headings.match(heading):
        return True
    if len(body) > LONGEST_ROUTINE_ARTICLE:
        return False
    clause = clauses.search(" ".join(body[:OPENING_CHARACTERS].split()))
    return clause is not None and clause.start() <= CLAUSE_START


def has_routine_clause(text: str, language: str) -> bool:
    return _routine(language)[1].search(text) is not None


@cache
def _routine(language: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    words = LANGUAGES.get(language, LANGUAGES["en"])
    headings = re.compile(any_of(words["routine_headings"]) + _AND, re.IGNORECASE)
    return headings, re.compile(any_of(words["routine_clauses"]), re.IGNORECASE)


def _letter(letter: str) -> str:
    if letter in _WILDCARDS:
        return _WILDCARDS[letter]
    plain = unicodedata.normalize("NFD", letter)[0]
    return f"[{letter}{plain}]" if plain != letter else re.escape(letter)
