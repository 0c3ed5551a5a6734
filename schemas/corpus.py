"""One labelled document of a training corpus."""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import BaseModel, Field

Split = Literal["train", "validation", "test"]
LabelPath = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], Field(min_length=1)]


def with_ancestors(paths: Iterable[LabelPath]) -> set[LabelPath]:
    return {tuple(path[:depth]) for path in paths for depth in range(1, len(path) + 1)}


class CorpusRow(BaseModel):
    """A row as `read_corpus` gives it: id, language and split are filled in where the file has none."""

    id: str
    language: str
    split: Split
    title: str | None = None
    text: str
    labels: list[LabelPath]
    weight: float = Field(1.0, exclude=True)  # in the training of `linear` and `bilstm`; no file sets it

    @property
    def full_text(self) -> str:
        """The text as a reader would extract it from a file, title first."""
        return f"{self.title or ''}\n{self.text}".strip()

    @property
    def text_digest(self) -> str:
        """The same for the same text under another id, whatever its spacing and case."""
        plain = " ".join(self.full_text.lower().split())
        return hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:12]
