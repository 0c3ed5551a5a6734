"""A user's own topic, with all that their taxonomy file says of it."""

from pydantic import Field

from lexstream.schemas.corpus import LabelPath
from lexstream.schemas.taxonomy import Node


class Topic(Node):
    description: str = ""
    keywords: list[str] = []
    names: dict[str, str] = {}  # by language
    maps_from: list[str] = []  # as typed; once checked, `MODEL:ID`, and `-MODEL:ID` for an exclusion
    uri: str = ""
    broader: tuple[str, ...] = Field((), exclude_if=lambda ids: not ids)  # its parents outside its path
    former_paths: list[LabelPath] = []  # before it was renamed or moved; examples may still use them
    place: str = Field("", exclude=True)  # such as "line 12", for an error
    has_stated_id: bool = Field(True, exclude=True)
