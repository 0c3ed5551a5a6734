"""The `manifest.json` of a bundle."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field, JsonValue, model_validator

from lexstream.schemas.corpus import LabelPath
from lexstream.schemas.recipe import ModelName
from lexstream.schemas.taxonomy import ListedLabel, Taxonomy

BUNDLE_FORMAT = 2
# That of a bundle with house rules, which a release that would ignore them must refuse.
LEARNT_FORMAT = 3
# Raised when code in pipelines/text comes to give other output. The older behaviour must stay selectable.
TEXT_VERSION = 1


class LanguageRules(BaseModel, frozen=True):
    """How one language's words are filtered and cut."""

    # Function words only. General-purpose lists also drop "state" and "member", which matter in law.
    stop_words: str = ""
    endings: str = ""  # a pattern for what is cut off a word to look it up in a glossary
    shortest_piece: int = 4  # of a compound, in letters


class TextProcessing(BaseModel):
    """What turned a model's training texts into words, and so must turn every text that it scores."""

    version: int = TEXT_VERSION
    simplemma: str
    languages: dict[str, LanguageRules]

    def rules(self, language: str) -> LanguageRules:
        return self.languages.get(language) or LanguageRules()


class LevelCalibration(BaseModel):
    """Turns one level's raw scores into probabilities.

    A label's log-odds are `bias` plus these multiples of four raw scores. The defaults change nothing.
    """

    own: float = 1.0
    lead: float = 0.0  # over the best other label of the level
    parent: float = 0.0
    best_child: float = 0.0
    bias: float = 0.0
    damping: float = 0.0  # log-odds above 0 are divided by e to this power


class CalibrationShift(BaseModel):
    """An addition to the calibration: for these languages or, if none is named, as texts grow long."""

    languages: list[str] = []
    levels: list[LevelCalibration]


class ReviewPoint(BaseModel):
    """What flagging every decision whose chance of error exceeds `threshold` does to the validation rows."""

    threshold: float
    flagged: float  # their share
    expected_right: float  # of those left, by the estimate
    right: float  # of those left, by their labels


class ReviewEstimate(BaseModel):
    """Turns a document's top-level scores into the chance that its decision is wrong."""

    coefficients: tuple[float, float, float]  # of `review.signals`
    curve: list[ReviewPoint] = Field(min_length=1)  # from flagging none to flagging nearly all
    rows: int = 400  # behind the curve; an older bundle does not say, and is taken to have so many


class Familiarity(BaseModel):
    """The stems that a model knows well. A text is off topic if they are under `floor` of its opening."""

    stems: list[str] = []
    floor: float = 0.0
    glossaries: str = ""  # their folder within the bundle


class ScoreRule(BaseModel):
    """Recognises a kind of act by the model's scores alone, in the languages that editors did not teach."""

    known_languages: list[str]
    weights: dict[int, float]  # by node
    bias: float


class HouseRule(BaseModel):
    """A label that editors add to one kind of act, or remove from it. Versions of an act count once."""

    adds: bool  # or else removes, with the labels below it
    label: str  # its id
    path: LabelPath
    about: str = ""  # words that mark the kind
    bias: float
    in_translation: ScoreRule | None = None
    ancestors: int = 0  # how many go with a removed label
    decisions: int  # that ask for it
    followed: int  # of those, by a rule that was learnt without them
    followed_before: int  # by the base model
    precision: float  # how often held-out decisions bore it out where it applied
    reach: float  # the share of ordinary documents that it changes
    spill: float  # likewise, of those that seem not to be of its kind

    def __str__(self) -> str:
        action = f"adds {self.label} to" if self.adds else f"removes {self.label} from"
        kind = f"acts about {self.about}" if self.about else "acts like those corrected"
        count = f"{self.followed} of {self.decisions} held-out decisions"
        return f"{action} {kind}: {count}, before {self.followed_before}"

    @property
    def sentence(self) -> str:
        return f"It {self}. The label is {' > '.join(self.path)}."


class Learnt(BaseModel):
    """What a version has learnt from editors, on top of the version that was trained."""

    base_version: ModelName
    base_created: datetime
    base_is_built_in: bool = False  # a later release's then takes its place
    rules: list[HouseRule]
    adjusted_labels: int = 0  # whose scores many decisions have shifted
    lessons: list[str]  # the digests of those that it learnt from


class Manifest(BaseModel):
    """What a bundle is, what it was trained on, and how its scores are to be read."""

    format_version: int = BUNDLE_FORMAT
    name: ModelName
    version: ModelName
    family: str
    created: datetime
    recipe: dict[str, JsonValue]
    taxonomy: Taxonomy
    languages: list[str]
    text: TextProcessing
    trained_on: list[str]  # ids of the rows that fitted weights
    trained_texts: list[str] = []  # their `text_digest`s; older bundles have none
    calibration: list[LevelCalibration] = []  # by level; empty if there were no validation rows
    calibration_shifts: list[CalibrationShift] = []
    is_uncalibrated: bool = False  # every result then warns of it
    review: ReviewEstimate | None = None
    familiarity: Familiarity = Familiarity()
    learnt: Learnt | None = Field(None, exclude_if=lambda learnt: learnt is None)
    metrics: dict[str, JsonValue] = {}
    history: list[dict[str, JsonValue]] = []  # one record an epoch, for learning curves
    checksums: dict[str, str]  # SHA-256 of every other file, by relative path

    def listed_labels(self) -> list[ListedLabel]:
        """Those of the taxonomy file that the recipe holds, which may have more than the model."""
        inline = self.recipe.get("topics") or self.recipe.get("taxonomy")
        return list(map(ListedLabel.model_validate, inline)) if isinstance(inline, list) else []

    @model_validator(mode="after")
    def _calibrates_every_level(self) -> Self:
        calibrations = [self.calibration, *(shift.levels for shift in self.calibration_shifts)]
        if any(calibrations) and any(len(each) != len(self.taxonomy.levels) for each in calibrations):
            raise ValueError("the calibration and the taxonomy differ in depth")
        return self
