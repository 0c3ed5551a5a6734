"""What a user may ask of results, whichever model gives them."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from lexstream.schemas.codes import official_language

OWN_LANGUAGE = "document"


def _label_language(text: str) -> str:
    try:
        return OWN_LANGUAGE if text.strip().lower() == OWN_LANGUAGE else official_language(text)
    except ValueError as error:
        raise ValueError(f"{error}, or `{OWN_LANGUAGE}`") from error


def _share(value: Any) -> float:
    text = str(value).strip().replace(",", ".")
    try:
        share = round(float(text.removesuffix("%")) / (100 if text.endswith("%") else 1), 10)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise ValueError(f"{str(value)[:20]!r} is not a share from 0 to 1, such as 0.95 or 95%")
    return share


def is_none(value: object) -> bool:
    """Later fields are left out while unset, so that a stored result is announced again unchanged."""
    return value is None


Share = Annotated[float, BeforeValidator(_share)]


class ResultOptions(BaseModel, frozen=True):
    """What the route or the command asked of a result."""

    label_language: Annotated[str, AfterValidator(_label_language)] | None = Field(
        None, exclude_if=is_none, description="Of the labels' `names`: a language, or `document`"
    )
    review_target: Share | None = Field(
        None, exclude_if=is_none, description="The share of unflagged results that is to be right"
    )
    review_share: Share | None = Field(
        None, exclude_if=is_none, description="The share of results to flag, at most"
    )

    @property
    def has_review_goal(self) -> bool:
        return self.review_target is not None or self.review_share is not None

    def with_defaults(self, defaults: "ResultOptions | None") -> "ResultOptions | None":
        """Fills what is not set here from `defaults`. A review goal is taken whole. None if all is unset."""
        goal = self if self.has_review_goal or defaults is None else defaults
        language = self.label_language or (defaults.label_language if defaults else None)
        if not (language or goal.has_review_goal):
            return None
        return ResultOptions(
            label_language=language, review_target=goal.review_target, review_share=goal.review_share
        )
