"""The contract of a model family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from lexstream.pipelines.text.language import current_processing
from lexstream.pipelines.text.stems import StemNumbering
from lexstream.schemas.corpus import CorpusRow, LabelPath
from lexstream.schemas.manifest import Familiarity, Manifest, TextProcessing
from lexstream.schemas.recipe import Recipe
from lexstream.schemas.taxonomy import Taxonomy

RecipeT = TypeVar("RecipeT", bound=Recipe)
RecipeT_co = TypeVar("RecipeT_co", bound=Recipe, covariant=True)
Floats = NDArray[np.float32]
Scores = Floats
Arrays = dict[str, NDArray[Any]]
States = list[NDArray[Any]]  # what a device makes of a batch of texts
Table = tuple[list[str], Sequence[Sequence[str]]]  # in a report: the headings, and the rows
# Loads a recipe that another's file names or holds, with overrides: its keys, or a bundle's folder.
NestedLoader = Callable[[str | dict[str, Any], Path, Mapping[str, str]], dict[str, Any] | Path]

MOST_UNLABELLED = 5_000  # documents


@dataclass
class Features:
    """One text as a model takes it. Travels between workers as raw arrays, so numbers only."""

    arrays: Arrays
    passages: NDArray[np.int32]  # (n, 2): disjoint [start, end) offsets that may serve as evidence
    coverage: float = 1.0  # the share of the text that the arrays stand for
    draft: Any = field(default=None, repr=False)  # what `Preparer.begin` keeps for later; it never travels


@dataclass
class Prediction:
    """What a model makes of one text."""

    scores: Scores  # (nodes,) in taxonomy order; uncalibrated margins or log-odds
    support: Callable[[int], Scores]  # node -> (n,): how much each passage drove that node's score
    families: tuple[str, ...] = ()  # of the members that scored the text, in a model that has members


class Preparer(ABC):
    """The half of a model that turns text into arrays, on CPU workers. It must not import torch."""

    @abstractmethod
    def prepare(self, text: str, language: str, borders: Sequence[int] = ()) -> Features:
        """No passage crosses a border, as between two articles, unless heeding it would change the scores."""

    def begin(
        self, text: str, language: str, borders: Sequence[int] = (), *, is_stretch: bool = False
    ) -> Features:
        """As `prepare`, but it may leave a `draft` in place of arrays that may prove needless.

        A stretch of a longer text may get less care: its scores only add to those of the whole.
        """
        return self.prepare(text, language, borders)

    def complete(self, texts: Sequence[Features]) -> None:  # noqa: B027
        """Adds the arrays that these drafts do need, for a chunk at once. A second call does nothing."""

    def known_stems(self) -> Mapping[str, float] | None:
        """In a family that keeps the rare words of its training texts: each with its weight for rarity."""
        return None

    def stem_numbering(self) -> StemNumbering | None:
        """What numbers the `known_stems` in their order. It has just read the text that was prepared."""
        return None


class Predictor(Protocol):
    """The half that runs on the inference worker. It forms its own batches."""

    def predict(self, texts: Sequence[Features]) -> list[Prediction]: ...


class TwoStepPredictor(Protocol):
    """A predictor that can do the device's step alone, and leave the rest to a CPU worker."""

    def states(self, texts: Sequence[Features]) -> States: ...


class Decoder(Protocol):
    """Turns a `TwoStepPredictor`'s states into predictions. It must not import torch."""

    def predictions(self, texts: Sequence[Features], states: States) -> list[Prediction]: ...


@dataclass
class TrainingJob(Generic[RecipeT]):
    """All that a family trains from, and where it writes."""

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
    """What a family tells of its training, for the manifest and the calibration."""

    metrics: dict[str, JsonValue] = field(default_factory=dict)
    history: list[dict[str, JsonValue]] = field(default_factory=list)
    languages: list[str] | None = None  # if other than those of the training rows
    # For calibration: training rows, with the raw scores of a model that was fitted without them.
    held_out: list[tuple[CorpusRow, Scores]] = field(default_factory=list)
    is_uncalibrated: bool = False  # there is too little to calibrate with, and results are to say so
    familiarity: Familiarity | None = None  # if the off-topic test is not to be learnt from the training rows
    built_on: list[Manifest] = field(default_factory=list)  # if their training rows count, and not the job's


@dataclass
class TrainingRequest:
    """The user's documents, and what the trainer does for the family that plans a job on them."""

    rows: list[CorpusRow]
    unlabelled: Sequence[CorpusRow]
    # The `folder` and `checkpoints` of a job on these rows. Ask once, after every check.
    folders: Callable[[Recipe, list[CorpusRow]], tuple[Path, Path]]
    # Trains a bundle to build on, from rows and unlabelled ones, in a folder. A resumed run finds it there.
    train_once: Callable[[Recipe, list[CorpusRow], Sequence[CorpusRow], Path], None]


class Trained(Protocol[RecipeT_co]):
    """A `Bundle`, as its own family sees it."""

    folder: Path
    manifest: Manifest

    @property
    def recipe(self) -> RecipeT_co: ...

    @property
    def decoder(self) -> Decoder: ...

    def rank(self, rows: Sequence[CorpusRow]) -> Scores: ...


class Family(ABC, Generic[RecipeT]):
    """A kind of model. Each family's package has one, named `FAMILY`. Importing it must not import torch.

    A family supplies `recipe_type`, the two loaders, and `train(job)` in its module `training`. The rest has
    defaults that suit a model which learns from labelled rows alone.
    """

    recipe_type: type[RecipeT]
    may_use_gpu = True
    needs_examples = True  # without them it does not know its labels
    takes_unlabelled = False  # `train --unlabelled`
    takes_corrections = False  # `train --corrections`
    retrains_on_unlabelled = False  # those in the folder `unlabelled` of its training data
    upper_levels_only_group = False  # so only the deepest labels are subjects

    def train(self, job: TrainingJob[RecipeT]) -> TrainingSummary:
        """By the family's module `training`, which may import torch."""
        summary: TrainingSummary = import_module(f"{self.__module__}.training").train(job)
        return summary

    @abstractmethod
    def load_preparer(self, bundle: Trained[RecipeT]) -> Preparer: ...

    @abstractmethod
    def load_predictor(self, bundle: Trained[RecipeT]) -> Predictor:
        """On CUDA where present and of use, else on the CPU."""

    def load_decoder(self, bundle: Trained[RecipeT]) -> Decoder:
        """For a model that `has_two_steps`, or that has texts for which it needs no device."""
        raise NotImplementedError

    # Where a text is scored

    def needs_device(self, bundle: Trained[RecipeT], text: Features) -> bool:
        """If not, the CPU worker that prepared the text can score it."""
        return self.may_use_gpu

    def has_two_steps(self, bundle: Trained[RecipeT]) -> bool:
        """Whether its predictor is a `TwoStepPredictor`, told without loading that."""
        return False

    def for_device(self, bundle: Trained[RecipeT], text: Features) -> Features:
        """As much of a text as `states` reads."""
        return text

    # Inputs

    def nested_recipes(
        self, written: Mapping[str, Any], file: Path, overrides: Mapping[str, str], load: NestedLoader
    ) -> tuple[dict[str, Any], Mapping[str, str]]:
        """The keys of a recipe file that name other recipes, loaded, and the overrides that are left."""
        return {}, overrides

    def lacks_taxonomy(self, recipe: RecipeT) -> bool:
        """Whether the recipe cannot be trained until it is given a taxonomy file."""
        return False

    def with_taxonomy_read(self, recipe: RecipeT, earlier: Callable[[], Manifest | None]) -> RecipeT:
        """The recipe with its taxonomy file inline. `earlier` finds the model that this one succeeds."""
        from lexstream.pipelines.models.inputs import with_inline_codes

        return with_inline_codes(recipe)

    def fetch_corpus(self, recipe: RecipeT) -> list[Path]:
        """The corpus of a recipe that knows where to download its own."""
        return []

    def train_all_below(self, recipe: RecipeT) -> int:
        """Of a corpus with fewer rows, none is held out unless it says so."""
        return 0

    def read_unlabelled(
        self, recipe: RecipeT, named: Sequence[Path], stored: Sequence[Path] = ()
    ) -> list[CorpusRow]:
        """The unlabelled documents that the user `named`, and those `stored` with the training data."""
        from lexstream.pipelines.corpora.reader import read_unlabelled

        return read_unlabelled([*named, *stored], MOST_UNLABELLED)

    def relabelled(self, recipe: RecipeT, rows: Sequence[CorpusRow]) -> list[CorpusRow]:
        """The rows, with their labels as the model names them."""
        return list(rows)

    def plan(self, recipe: RecipeT, request: TrainingRequest) -> TrainingJob[RecipeT]:
        """Checks the rows, and chooses those that `train` gets."""
        from lexstream.pipelines.models.inputs import rows_and_taxonomy

        train, validation, taxonomy = rows_and_taxonomy(recipe, request.rows)
        folder, checkpoints = request.folders(recipe, [*train, *validation])
        return TrainingJob(recipe, taxonomy, train, validation, folder, checkpoints)

    # Reports

    def report_inputs(self, recipe: RecipeT) -> list[str]:
        """Lines for the user, before training."""
        return []

    def report(self, bundle: Trained[RecipeT], rows: list[CorpusRow]) -> list[str | Table]:
        """Lines and tables for the user, after training on these rows."""
        return []

    def unlabelled_count(self, manifest: Manifest) -> int:
        """How many unlabelled documents a model rests on, of which a successor needs a share."""
        return 0

    def own_figures(
        self, preparer: Preparer, predictor: Predictor, rows: Sequence[CorpusRow]
    ) -> dict[str, Any]:
        """Fields of an `Evaluation` that only this family can fill."""
        return {}
