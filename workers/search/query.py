"""What a listing may ask for."""

import re
from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from lexstream.pipelines.text.normalise import fold
from lexstream.schemas.results import ResultType

ShortText = Annotated[str, StringConstraints(max_length=500)]
DocumentId = Annotated[str, StringConstraints(min_length=1, max_length=5000)]
ReviewState = Literal["none", "approved", "corrected"]
WORD = re.compile(r"[^\W_]+")


class ResultFilter(BaseModel):
    """A result must meet every condition that is given."""

    model_config = ConfigDict(extra="forbid")  # a misspelt condition would match everything

    q: ShortText | None = Field(
        None, description="The starts of words in its title, CELEX number or file name"
    )
    celex: ShortText | None = None
    label: list[ShortText] = Field(
        [], max_length=50, description="Any of these, each as `MODEL:ID`, or a label below one"
    )
    model: ShortText | None = Field(None, description="A name, or name@version")
    language: ShortText | None = None
    type: ResultType | None = Field(None, description="By default, all but withdrawn")
    needs_review: bool | None = None
    review: ReviewState | None = None
    published_from: date | None = None
    published_to: date | None = Field(None, description="Inclusive")
    since: int | None = Field(None, ge=0, le=2**62, description="The lowest sequence")
    sort: Literal["newest", "doubt", "published"] = "newest"


class PagedFilter(ResultFilter):
    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(
        None, pattern=r"^[0-9]{1,18}-[0-9]{1,18}$", description="The last page's `next`"
    )


def words_of(text: str) -> list[str]:
    """Without case and accents."""
    return WORD.findall(fold(text))
