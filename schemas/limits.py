"""How large a document may be."""

from pydantic import BaseModel, ConfigDict, Field, PositiveInt


class Limits(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    object_bytes: PositiveInt = 100_000_000
    unpacked_bytes: PositiveInt = 500_000_000
    pages: PositiveInt = 5_000
    characters: PositiveInt = 20_000_000
    markup_nodes: PositiveInt = 5_000_000  # elements, attributes and pieces of text
    metadata_bytes: PositiveInt = 65_536  # a JSON document's metadata travels in every result
    metadata_depth: PositiveInt = 32  # some subscribers' JSON parsers stop at 64 levels
    parts: PositiveInt = 500
    result_bytes: int = Field(4_000_000, ge=10_000)  # less would not hold a rejection
    ocr_pages: PositiveInt = 30
