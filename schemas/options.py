"""What a user may ask of results, whichever model gives them."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from schemas.languages import official_language

OWN_LANGUAGE = "document"


def label_language(text: str) -> str:
    try:
        return OWN_LANGUAGE if text.strip().lower() == OWN_LANGUAGE else official_language(text)
    except ValueError as error:
        raise ValueError(f"{error}, or `{OWN_LANGUAGE}`") from error


class ResultOptions(BaseModel, frozen=True, extra="forbid"):
    label_language: Annotated[str, AfterValidator(label_language)] | None = None  # adds `names` to labels
    review_target: float | None = Field(
        None, gt=0, le=1
    )  # the share of unflagged results that is to be right
    review_share: float | None = Field(None, ge=0, le=1)  # the share of results to flag, at most
