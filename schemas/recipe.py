"""The recipe keys that all model families share."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from lexstream.schemas.codes import LANGUAGES, OfficialLanguage
from lexstream.schemas.taxonomy import ListedLabel

# A model's name is part of object keys and metric labels.
ModelName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]


def _all_spelt_out(value: object) -> object:
    return sorted(LANGUAGES.keys() - {"en"}) if value in ("all", ["all"]) else value


def _without_english(languages: list[str]) -> list[str]:
    if "en" in languages:
        raise ValueError("there is no glossary for en")
    return languages


# The languages that a model reads as English.
Glossaries = Annotated[
    list[OfficialLanguage], BeforeValidator(_all_spelt_out), AfterValidator(_without_english)
]


class Recipe(BaseModel):
    """Says how to train a model. Each family subclasses this with its own keys."""

    model_config = ConfigDict(extra="forbid")

    name: ModelName
    family: str
    corpus: list[Path] = []
    languages: list[str] = []  # train on these only; all of the corpus when empty
    taxonomy: Path | list[ListedLabel] | None = None  # gives labels their codes; a manifest holds them inline
    coded_names: bool = False  # a label's name opens with its code, as in "07.40 Air transport"
    jurisdiction: str | None = None  # documents from another one get a warning
    label_threshold: float = Field(0.5, gt=0, lt=1)  # a path goes as deep as scores reach this
    review_threshold: float = Field(0.6, ge=0, le=1)  # a best top-level score below this needs review
    seed: int = Field(0, ge=0, lt=2**31)

    @property
    def families(self) -> list[str]:
        """Every family in the model, each once: its own, then those of any members."""
        return [self.family]

    @property
    def least_score(self) -> float:
        """Below this not even the best label is given: the answer is "none of these"."""
        return 0.0

    @property
    def keeps_unseen_labels(self) -> bool:
        """Whether the model also gets the labels that no training row has."""
        return False

    @property
    def takes_labels_from_taxonomy(self) -> bool:
        """Whether the model's labels are those of the `taxonomy` file, all of them and no others."""
        return False
