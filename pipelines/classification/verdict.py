"""A decision in node numbers and offsets, small enough for the inference worker to hand on."""

from pydantic import BaseModel, Field


class Choice(BaseModel):
    node: int
    score: float
    evidence: list[tuple[int, int]] = []


class Verdict(BaseModel):
    choices: list[Choice]
    ranking: list[list[tuple[int, float]]]  # per level: (node, score), best first
    coverage: float
    needs_review: bool
    off_topic: bool = False
    error_chance: float | None = None
    families: tuple[str, ...] = Field((), exclude=True)  # the prediction's; counted where it is made
