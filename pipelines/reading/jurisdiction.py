"""Telling law that is not the EU's, where the file does not say whose it is.

EU law speaks of the Union, its members and its institutions at every turn, and is never an act or a decree.
"""

import math
import re
import tomllib
from collections.abc import Callable
from functools import cache
from itertools import islice
from pathlib import Path

from more_itertools import ilen

from lexstream.pipelines.reading.greek_law import is_greek_law, opens_in_greek
from lexstream.pipelines.reading.structure.wording import has_routine_clause
from lexstream.schemas.codes import GREECE, NOT_EU

OPENING_CHARACTERS = 8_000
SHORTEST_JUDGED = 400  # a title or a sentence may well not mention the Union, but a whole act does
FEWEST_MENTIONS = 0.5  # in 1,000 characters
PLAINLY_EU_MENTIONS = 6.0  # past this, a national act that is named is one that the text is about


def jurisdiction_of(text: str, language: str) -> str | None:
    """None if the text may be the EU's."""
    opening = text[:OPENING_CHARACTERS]
    union, national = _patterns(language)
    mentions = _mentions(union, opening)
    speaks_of_the_union = mentions >= PLAINLY_EU_MENTIONS
    is_in_greek = language == "el" or opens_in_greek(text)
    if is_in_greek and is_greek_law(text, opening, speaks_of_the_union=speaks_of_the_union):
        return GREECE
    if speaks_of_the_union:
        return None
    if mentions < FEWEST_MENTIONS and (
        len(opening) >= SHORTEST_JUDGED or has_routine_clause(opening, language)
    ):
        return NOT_EU
    lower_case = opening.lower()
    return NOT_EU if any(find(lower_case) for find in national) else None


def _mentions(union: re.Pattern[str], opening: str) -> float:
    """In 1,000 characters. Counting stops once the text is plainly the EU's."""
    enough = math.ceil(PLAINLY_EU_MENTIONS * len(opening) / 1000)
    starts = (found.start() for found in union.finditer(opening))
    of_words = (start for start in starts if not opening[start - 1 : start].isalnum())
    return 1000 * ilen(islice(of_words, enough)) / max(len(opening), 1)


@cache
def _patterns(language: str) -> tuple[re.Pattern[str], list[Callable[[str], object]]]:
    """Only a pattern that opens with plain letters is sought quickly, so none opens with a word's edge."""
    languages = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    words = languages.get(language, languages["en"])
    union = (_with_plain_initials(word) for word in [*words["union"], r"EU\b"])
    national = (re.compile(kind.replace("$", r"(?:\n|$)")) for kind in words["national"])
    return re.compile("|".join(union)), [k.match if k.pattern[0] == "^" else k.search for k in national]


def _with_plain_initials(word: str) -> str:
    """[Tt]his becomes This|this."""
    initials, _, rest = word[1:].partition("]")
    return "|".join(initial + rest for initial in initials) if word[0] == "[" else word
