"""How large a document may be."""

from pydantic import BaseModel, ConfigDict, Field, PositiveInt


class Limits(BaseModel):
    """How large a document may be. One past a limit is rejected, unless the key says otherwise."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    # The file as stored; also an unpacked JSON, RTF, `.doc` or e-mail.
    object_bytes: PositiveInt = 100_000_000
    unpacked_bytes: PositiveInt = 500_000_000  # The content of all wrappers together.
    pages: PositiveInt = 5_000  # The pages of one document.
    characters: PositiveInt = 20_000_000  # The length of its text.
    markup_nodes: PositiveInt = 5_000_000  # Elements, attributes, RTF controls and pieces of text.
    metadata_bytes: PositiveInt = 65_536  # A JSON document's `metadata`, which travels in every result.
    # Levels of objects and arrays in `metadata`, itself included. Some subscribers' parsers stop at 64.
    metadata_depth: PositiveInt = 32
    parts: PositiveInt = 500  # Parts in a result. The rest are not classified, and give a warning.
    # A result as JSON. Segments, then parts, are dropped from the end with a warning. If that is not enough,
    # the document is rejected. A result's title is cut at 10,000 characters.
    result_bytes: int = Field(4_000_000, ge=10_000)
    ocr_pages: PositiveInt = 30  # Pages read by OCR. The rest give a warning.
