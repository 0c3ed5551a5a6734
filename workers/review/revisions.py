"""A short token for what an editor saw, by which a decision is known to be out of date."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from pipelines.errors import LexstreamError
from schemas.results import Label, Result


class Revision(NamedTuple):
    decision: int  # the number of the one in force, or 0
    content: str
    labels: str

    def __str__(self) -> str:
        return f"r{self.decision}-{self.content}-{self.labels}"

    @classmethod
    def of(cls, decision: int, sha256: str | None, labels: Sequence[Label]) -> Self:
        ids = hashlib.sha256(repr(sorted(label.id for label in labels)).encode()).hexdigest()
        return cls(decision, (sha256 or "0")[:8], ids[:8])

    @classmethod
    def of_result(cls, result: Result) -> Self:
        return cls.of(result.review.number if result.review else 0, result.document.sha256, result.labels)

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := re.fullmatch(r"r([0-9]{1,9})-(\w+)-(\w+)", text.strip().lower())):
            raise LexstreamError(f"{text[:40]!r} is not a revision that lexstream gave.")
        return cls(int(found[1]), found[2], found[3])
