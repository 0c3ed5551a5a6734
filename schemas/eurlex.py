"""CELEX numbers, and what the EUR-Lex producer keeps in the store."""

import re
from typing import Annotated, Literal
from urllib.parse import unquote

from pydantic import AfterValidator, AwareDatetime, BaseModel, StringConstraints

from lexstream.schemas.codes import OfficialLanguage
from lexstream.schemas.results import Relation

CELEX = re.compile(r"(?P<sector>[0-9CE])(?P<year>[0-9]{4})(?P<type>[A-Z]{1,2})[A-Z0-9/()_-]{1,50}")


def celex_number(text: str) -> str:
    """From a number as people type it or copy it out of an address."""
    celex = unquote(text).strip().upper().removeprefix("CELEX:").strip()
    if not CELEX.fullmatch(celex):
        raise ValueError(f"{text[:60]!r} is not a CELEX number such as 32016R0679")
    return celex


Celex = Annotated[str, AfterValidator(celex_number)]
WorkId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f-]{36}$")]

# In the order in which they are fetched. Only news gets the cause `new`.
FetchKind = Literal["news", "update", "backfill"]


class PendingFetch(BaseModel):
    """An act that is still to be fetched."""

    format_version: int = 1
    celex: Celex
    work: WorkId | None = None  # Cellar's own id, under which some acts resolve though their CELEX does not
    languages: list[OfficialLanguage] = []  # none means all that are configured
    kind: FetchKind
    since: AwareDatetime
    attempts: int = 0
    failures: int = 0  # the attempts that count towards setting it aside
    problem: str | None = None


class StatedRelations(BaseModel):
    """What Cellar says that an act does to others."""

    format_version: int = 1
    relations: list[Relation] = []


class FeedCursor(BaseModel):
    """How far a feed has been recorded."""

    format_version: int = 1
    position: AwareDatetime
    seen: set[str] = set()  # entries that the next reading may show again
    failures: int = 0  # readings in a row that could not get past the position
    problem: str | None = None


class GapReason(BaseModel):
    """Why the feed is unread for a stretch of time."""

    format_version: int = 1
    reason: str = ""
