"""What an evaluation finds, as `lexstream evaluate --json` prints it. Every score is in percent."""

from pydantic import BaseModel

from lexstream.pipelines.metrics.hierarchy import GroupScore, HierarchicalScore
from lexstream.pipelines.metrics.ranking import RankingScore
from lexstream.schemas.corpus import LabelPath
from lexstream.schemas.options import ResultOptions
from lexstream.schemas.results import ModelInfo

EVALUATION_VERSION = 1


class Accuracy(BaseModel):
    precision: float
    recall: float
    f1: float


class Averages(BaseModel):
    """Of one level of the taxonomy."""

    level: int  # from 1
    micro: Accuracy
    macro: Accuracy


class ClassFigures(Accuracy):
    path: LabelPath
    support: int  # documents that bear the label
    predicted: int  # documents that were given it


class Confusion(BaseModel):
    """Top-level labels. Rows are true and columns predicted; the last of each stands for no label."""

    labels: list[str]
    counts: list[list[float]]
    folded: int = 0  # so many rare labels share the last of `labels`, where there are too many to list


class RoutingFigures(BaseModel):
    """R-precision over a clustered model's classes."""

    true: float  # P(cluster) × P(class | cluster), as served
    perfect: float  # the mean of the specialists, each on the documents of its own cluster


class ReviewOutcome(BaseModel):
    flagged: float  # of the documents
    caught: float | None  # of the wrong decisions, if there are any
    right: float | None  # of the unflagged decisions, if there are any


class GoalOutcome(ReviewOutcome):
    goal: ResultOptions


class ReviewFigures(BaseModel):
    wrong: int  # decisions with a top-level label too many or too few
    curve: list[ReviewOutcome]  # as more and more of the most doubtful are flagged
    goals: list[GoalOutcome]


class Evaluation(BaseModel):
    schema_version: int = EVALUATION_VERSION
    model: ModelInfo
    split: str
    documents: int
    warnings: list[str]
    r_precision: list[float]  # by level
    r_precision_by_language: dict[str, list[float]]
    ranking: list[RankingScore]  # by level
    document_level: list[Averages]
    calibration_error: list[float | None]  # by level, from 0 to 1, over every label given
    review: ReviewFigures | None = None
    window_level: list[Averages] = []
    routing: RoutingFigures | None = None
    hierarchical: HierarchicalScore
    by_frequency: list[GroupScore]
    classes: list[ClassFigures]
    confusion: Confusion
