"""The comparison of two files, as `lexstream diff`, the library and the API give it."""

from typing import Literal

from pydantic import BaseModel, Field

from lexstream.schemas.documents import Notice
from lexstream.schemas.results import Change


class RedlineRun(BaseModel):
    """A stretch of a redline. A `gap` stands for unchanged text that is left out."""

    kind: Literal["same", "deleted", "inserted", "gap"]
    text: str


class Diff(Change):
    """A change, with the words that make it."""

    redline: list[list[RedlineRun]] = Field([], description="For each of `segments`")
    warnings: list[Notice] = []
