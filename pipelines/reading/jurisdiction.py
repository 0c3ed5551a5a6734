"""Telling law that is not the EU's, where the file does not say whose it is.

EU law speaks of the Union, its members and its institutions at every turn, and is never an act or a decree.
"""

import re
import tomllib
from functools import cache
from pathlib import Path

from pipelines.reading import gazette
from pipelines.reading.structure.wording import has_routine_clause
from schemas.documents import NOT_EU

OPENING_CHARACTERS = 8_000
SHORTEST_JUDGED = 400  # a title or a sentence may well not mention the Union, but a whole act does
FEWEST_MENTIONS = 0.5  # in 1,000 characters
PLAINLY_EU_MENTIONS = 6.0  # past this, a national act that is named is one that the text is about


def jurisdiction_of(text: str, language: str) -> str | None:
    """None if the text may be the EU's."""
    if gazette.opens_as_greek_law(text):
        return "GR"
    opening = text[:OPENING_CHARACTERS]
    union, national = _patterns(language)
    mentions = 1000 * len(union.findall(opening)) / max(len(opening), 1)
    if mentions < FEWEST_MENTIONS and (
        len(opening) >= SHORTEST_JUDGED or has_routine_clause(opening, language)
    ):
        return NOT_EU
    return NOT_EU if mentions < PLAINLY_EU_MENTIONS and national.search(opening.lower()) else None


@cache
def _patterns(language: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    languages = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    words = languages.get(language, languages["en"])
    union = "|".join([*words["union"], r"EU\b"])
    national = "|".join(words["national"]).replace("$", r"(?:\n|$)")
    return re.compile(rf"\b(?:{union})"), re.compile(national)
