"""What an editor decided about a document's labels. Decisions are appended and never edited."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from lexstream.schemas.results import Classification, Label, ModelInfo, Review

Action = Literal["correct", "approve", "undo"]
ALL_OTHERS = "*"  # in `removed`: every label that the editor did not choose


class Decision(BaseModel):
    """An editor's correction, approval or undo, with the output that she reviewed."""

    format_version: int = 1
    number: int = Field(0, description="Counts a document's decisions from 1, across its models")
    action: Action
    by: str
    at: datetime
    reason: str | None = None
    document_id: str = Field(description="At the time")
    model: ModelInfo = Field(description="The version whose result was reviewed")
    sha256: str | None = Field(None, description="Of the file")
    text_sha256: str | None = Field(None, description="Of its text, if it could be read")
    body_sha256: str | None = Field(None, description="Of its words, less a title that is only a property")
    labels: list[Label] = []
    removed: list[str] | None = Field(
        None, description="Ids that no part or segment may have either. Inferred if it was stored without."
    )
    reviewed: Classification = Field(Classification(), description="What the model had said")
    undoes: int | None = None
    refused: bool = Field(False, description="Someone else had just decided, so it never took effect")
    migrated: bool = Field(False, description="It was a correction from before decisions were signed")
    copied_from: str | None = Field(None, description="The name under which this text was decided on")
    purged: bool = False

    @property
    def review(self) -> Review:
        state = "approved" if self.action == "approve" else "corrected"
        signature = self.model_dump(include={"by", "at", "reason", "number"})
        return Review(state=state, model_version=self.model.version, **signature)
