"""The contract of a model family."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from lexstream.pipelines.text.language import current_processing
from lexstream.schemas.corpus import CorpusRow, LabelPath
from lexstream.schemas.manifest import TextProcessing
from lexstream.schemas.recipe import Recipe
from lexstream.schemas.taxonomy import Taxonomy

RecipeT = TypeVar("RecipeT", bound=Recipe)
Floats = NDArray[np.float32]
Scores = Floats
Arrays = dict[str, NDArray[Any]]
States = list[NDArray[Any]]  # what a device makes of a batch of texts


@dataclass
class Features:
    """One text as a model takes it. Travels between workers as raw arrays, so numbers only."""

    arrays: Arrays
    passages: NDArray[np.int32]  # (n, 2): disjoint [start, end) offsets that may serve as evidence
    coverage: float = 1.0  # the share of the text that the arrays stand for


@dataclass
class Prediction:
    scores: Scores  # (nodes,) in taxonomy order; uncalibrated margins or log-odds
    support: Callable[[int], Scores]  # node -> (n,): how much each passage drove that node's score
    families: tuple[str, ...] = ()  # of the members that scored the text, in a model that has members


class Preparer(Protocol):
    """The half that runs on CPU workers. It must not import torch."""

    def prepare(self, text: str, language: str) -> Features: ...


@runtime_checkable
class BorderedPreparer(Protocol):
    """Optional, for a family whose scores do not depend on where its passages end."""

    def prepare_within(self, text: str, language: str, borders: Sequence[int]) -> Features:
        """As `prepare`, but no passage crosses a border, such as that between two articles."""


@runtime_checkable
class KnowingPreparer(Protocol):
    """Optional, for a family that keeps the rare words of its training texts. The off-topic test asks."""

    def known_stems(self) -> Container[str]: ...


class Predictor(Protocol):
    """The half that runs on the inference worker. It forms its own batches."""

    def predict(self, texts: Sequence[Features]) -> list[Prediction]: ...


@runtime_checkable
class TwoStepPredictor(Protocol):
    """Optional: the inference worker does the device's step alone, and a CPU worker the rest."""

    def states(self, texts: Sequence[Features]) -> States: ...


class Decoder(Protocol):
    """The second step, from the family's `load_decoder(folder, taxonomy)`. It must not import torch."""

    def predictions(self, texts: Sequence[Features], states: States) -> list[Prediction]: ...


@dataclass
class TrainingJob(Generic[RecipeT]):
    recipe: RecipeT
    taxonomy: Taxonomy
    train: list[CorpusRow]
    validation: list[CorpusRow]
    folder: Path  # for the bundle's files
    checkpoints: Path  # outlives a kill; holds only what this same recipe and data left
    text: TextProcessing = field(default_factory=current_processing)
    unlabelled: list[CorpusRow] = field(default_factory=list)
    # For each unlabelled row, the labels that another model finds likely, with their probabilities.
    soft_targets: list[dict[LabelPath, float]] = field(default_factory=list)
    members: list[Path] = field(default_factory=list)  # trained bundles to build on


@dataclass
class TrainingSummary:
    metrics: dict[str, JsonValue] = field(default_factory=dict)
    history: list[dict[str, JsonValue]] = field(default_factory=list)
    languages: list[str] | None = None  # if other than those of the training rows
    # For calibration: training rows, with the raw scores of a model that was fitted without them.
    held_out: list[tuple[CorpusRow, Scores]] = field(default_factory=list)
    is_uncalibrated: bool = False  # there is too little to calibrate with, and results are to say so


class Family(Protocol[RecipeT]):
    """Each family's package has one, named `FAMILY`. Importing it must not import torch."""

    recipe_type: type[RecipeT]

    def train(self, job: TrainingJob[RecipeT]) -> TrainingSummary: ...

    def load_preparer(
        self, folder: Path, recipe: RecipeT, taxonomy: Taxonomy, text: TextProcessing
    ) -> Preparer: ...

    def load_predictor(self, folder: Path, recipe: RecipeT, taxonomy: Taxonomy) -> Predictor:
        """On CUDA where present and of use, else on the CPU."""
