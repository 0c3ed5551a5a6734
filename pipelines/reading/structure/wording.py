"""The words of `wording.toml`, as patterns."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

LANGUAGES: dict[str, dict[str, list[str]]] = tomllib.loads(
    Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
)
OPENING_CHARACTERS = 200  # of an article, in which its routine clause stands
CLAUSE_START = 60  # and how far in that clause may begin
BEGINNING_LETTERS = 5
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
    choices = "|".join("".join(map(letter_pattern, word)) for word in longest_first)
    return (
        f"(?:(?=[{re.escape(initials)}])(?:{choices}))"  # most lines then fail at one test, not at each word
    )


def beginnings(words: Iterable[str]) -> str:
    """A pattern for the first letters of any of `words`, in any case. It is far faster than ignoring case."""
    by_initial = defaultdict(set)
    for word in words:
        initial, *others = map(_in_any_case, word.partition(" ")[0][:BEGINNING_LETTERS])
        by_initial[initial].add("".join(others))
    choices = "|".join(f"{first}(?:{'|'.join(rest)})" for first, rest in by_initial.items())
    return f"(?=[{''.join(first[1:-1] for first in by_initial)}])(?:{choices})"


def before_number(key: str) -> str:
    return any_of(label.removesuffix(" #") for label in phrases(key) if label.endswith("#"))


def after_number(key: str) -> str:
    return any_of(label.removeprefix("# ") for label in phrases(key) if label.startswith("#"))


@cache
def label_stems(language: str) -> re.Pattern[str]:
    """Finds the word for an article in one language, in full or cut short."""
    labels = LANGUAGES.get(language, {}).get("article", [])
    return re.compile(any_of(label.strip("# ")[:3] for label in labels), re.IGNORECASE)


def is_boilerplate(heading: str | None, body: str, language: str) -> bool:
    """Whether an article is one that acts on any subject have, such as that on entry into force."""
    headings, clauses = _routine(language)
    if heading and headings.match(heading):
        return True
    if len(body) > LONGEST_ROUTINE_ARTICLE:
        return False
    clause = clauses.search(" ".join(body[:OPENING_CHARACTERS].lower().split()))
    return clause is not None and clause.start() <= CLAUSE_START


def has_routine_clause(text: str, language: str) -> bool:
    return _routine(language)[1].search(text.lower()) is not None


@cache
def _routine(language: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    words = LANGUAGES.get(language, LANGUAGES["en"])
    headings = re.compile(any_of(words["routine_headings"]) + _AND, re.IGNORECASE)
    clauses = ("".join(map(letter_pattern, clause.lower())) for clause in words["routine_clauses"])
    return headings, re.compile("|".join(clauses))  # for lower case: ignoring case is several times slower


def _in_any_case(letter: str) -> str:
    forms = letter + unicodedata.normalize("NFD", letter)[0]
    return "[{}]".format(re.escape("".join(sorted(set(forms.lower() + forms.upper())))))


def letter_pattern(letter: str) -> str:
    """With or without its accent."""
    if letter in _WILDCARDS:
        return _WILDCARDS[letter]
    plain = unicodedata.normalize("NFD", letter)[0]
    return f"[{letter}{plain}]" if plain != letter else re.escape(letter)
