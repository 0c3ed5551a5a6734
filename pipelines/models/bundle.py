"""A trained model on disk: a manifest and the files it lists, among which may be other bundles."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

import numpy as np
from pydantic import BaseModel, ValidationError

from lexstream.pipelines.errors import BundleError, DamagedBundleError, NewerBundleError
from lexstream.pipelines.models import FAMILIES, get_family
from lexstream.pipelines.models.base import (
    Arrays,
    Decoder,
    Family,
    Features,
    Prediction,
    Predictor,
    Preparer,
    Scores,
    States,
)
from lexstream.pipelines.models.calibration import Calibrator
from lexstream.pipelines.models.house_rules import WEIGHTS, HouseRules, TermReader, TermWeights
from lexstream.pipelines.text.language import format_1_processing
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import BUNDLE_FORMAT, LEARNT_FORMAT, TEXT_VERSION, Manifest
from lexstream.schemas.recipe import Recipe

MANIFEST = "manifest.json"
# The bundles that ship in the package, one folder each.
BUILT_IN = Path(__file__).parents[1] / "starter"
ROWS_AT_ONCE = 256

# By their bytes' digest, while in use: both halves of a model open its members, and parsing is slow.
_member_manifests: WeakValueDictionary[str, Manifest] = WeakValueDictionary()


@dataclass
class Bundle:
    """A trained model's folder, whose halves load on first use."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Check the format and every checksum."""
        return cls.checked(folder, read_manifest(folder))

    @classmethod
    def checked(cls, folder: Path, manifest: Manifest) -> Self:
        """As `open`, where the manifest has been read already."""
        for name, expected in manifest.checksums.items():
            if not (folder / name).is_file() or checksum(folder / name) != expected:
                raise DamagedBundleError(folder, f"{name} is missing or altered")
        return cls(folder, manifest)

    @cached_property
    def recipe(self) -> Recipe:
        return recipe_of(self.manifest)

    @cached_property
    def family(self) -> Family[Any]:
        return get_family(self.manifest.family)

    @cached_property
    def preparer(self) -> Preparer:
        return self.family.load_preparer(self)

    @cached_property
    def predictor(self) -> Predictor:
        return self.family.load_predictor(self)

    @cached_property
    def decoder(self) -> Decoder:
        return self.family.load_decoder(self)

    @cached_property
    def calibrator(self) -> Calibrator:
        manifest = self.manifest
        return Calibrator(manifest.taxonomy, manifest.calibration, manifest.calibration_shifts)

    @cached_property
    def term_reader(self) -> TermReader:
        return TermReader(self.folder, self.manifest)

    @cached_property
    def house_rules(self) -> HouseRules | None:
        if self.manifest.learnt is None:
            return None
        taxonomy, rules = self.manifest.taxonomy, self.manifest.learnt.rules
        return HouseRules(taxonomy, self.recipe.label_threshold, rules, TermWeights.load(self.folder))

    @property
    def base(self) -> "Bundle":
        """The version that was trained, without what it has since learnt from editors. Only for scoring."""
        learnt = self.manifest.learnt
        if learnt is None:
            return self
        own = {
            "format_version": BUNDLE_FORMAT,
            "version": learnt.base_version,
            "created": learnt.base_created,
            "learnt": None,
            "checksums": {
                name: digest for name, digest in self.manifest.checksums.items() if name != WEIGHTS
            },
        }
        return Bundle(self.folder, self.manifest.model_copy(update=own))

    def predictions(self, texts: Sequence[Features], states: States | None = None) -> list[Prediction]:
        """Given the device's `states`, which are [] if no text needs it, this loads no network."""
        if states is None or not self.family.may_use_gpu:
            return self.predictor.predict(texts)
        return self.decoder.predictions(texts, states)

    def raw_scores(self, rows: Sequence[CorpusRow]) -> Scores:
        """The family's own scores, (rows, nodes)."""
        scores = np.empty((len(rows), len(self.manifest.taxonomy.nodes)), np.float32)
        for start in range(0, len(rows), ROWS_AT_ONCE):
            batch = slice(start, start + ROWS_AT_ONCE)
            texts = [self.preparer.prepare(row.full_text, row.language) for row in rows[batch]]
            scores[batch] = [prediction.scores for prediction in self.predictor.predict(texts)]
        return scores

    def rank(self, rows: Sequence[CorpusRow]) -> Scores:
        """Calibrated scores, (rows, nodes), of each row read as a whole."""
        contexts = [self.calibrator.context(len(row.full_text), row.language) for row in rows]
        scores = self.calibrator.probabilities(self.raw_scores(rows), contexts)
        if not (self.house_rules and rows):
            return scores
        terms = [self.term_reader.read(row.full_text, row.language).terms for row in rows]
        return self.house_rules.laid_over(scores, terms, [row.language for row in rows])


def recipe_of(manifest: Manifest) -> Recipe:
    recipe: Recipe = get_family(manifest.family).recipe_type.model_validate(manifest.recipe)
    return recipe


def read_manifest(folder: Path) -> Manifest:
    try:
        return parse_manifest((folder / MANIFEST).read_bytes(), str(folder))
    except OSError as error:
        raise BundleError(f"{folder} is not a bundle: cannot read its {MANIFEST}.") from error


def parse_manifest(data: bytes, origin: str) -> Manifest:
    try:
        fields = json.loads(data)
        if fields["format_version"] > LEARNT_FORMAT:
            raise NewerBundleError(origin, f"version {fields['format_version']}")
        if fields["format_version"] == 1:
            fields.setdefault("text", format_1_processing())
        manifest = Manifest.model_validate(fields)
        if unknown := _unknown_feature(manifest):
            raise NewerBundleError(origin, unknown)
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedBundleError(origin, f"its manifest is invalid ({error})") from error
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in manifest.checksums):
        raise DamagedBundleError(origin, "it lists a file outside its folder")
    return manifest


def _unknown_feature(manifest: Manifest) -> str | None:
    """What only a later version would write. A recipe that no version would write raises ValueError."""
    if manifest.family not in FAMILIES:
        return f"the family {manifest.family}"
    if manifest.text.version > TEXT_VERSION:
        return f"text processing {manifest.text.version}"
    try:
        recipe_of(manifest)
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] in ("extra_forbidden", "literal_error"):  # a new key, or a new choice
                return f"the recipe key `{problem['loc'][0]}`"
        raise
    return None


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums(folder: Path) -> dict[str, str]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path != folder / MANIFEST)
    return {path.relative_to(folder).as_posix(): checksum(path) for path in files}


class Member:
    """A bundle that lies within another's folder and scores for it.

    Its arrays travel among the outer model's own, with its folder's name before theirs.
    """

    def __init__(self, folder: Path) -> None:
        digest = checksum(folder / MANIFEST)
        manifest = _member_manifests.get(digest) or read_manifest(folder)
        _member_manifests[digest] = manifest
        self.name = folder.name
        self.bundle = Bundle(folder, manifest)  # the outer bundle's checksums cover its files

    def prepare(self, text: str, language: str, borders: Sequence[int]) -> Arrays:
        """Nothing, for a language that the model does not read."""
        if language not in self.bundle.manifest.languages:
            return {}
        own = self.bundle.preparer.prepare(text, language, borders)
        added = {
            "spans": own.passages,
            "context": self.bundle.calibrator.context(len(text), language),
            "coverage": np.array([own.coverage]),
        }
        return {f"{self.name}/{key}": array for key, array in (own.arrays | added).items()}

    def features(self, arrays: Arrays) -> Features | None:
        prefix = f"{self.name}/"
        own = {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}
        return Features(own, own["spans"], float(own["coverage"][0])) if own else None

    def has_read(self, text: Features) -> bool:
        return f"{self.name}/spans" in text.arrays

    def read_among(self, texts: Sequence[Features], numbers: Iterable[int]) -> dict[int, Features]:
        """Its own features of those texts that are in a language which it reads."""
        found = {n: self.features(texts[n].arrays) for n in numbers if self.has_read(texts[n])}
        return {number: own for number, own in found.items() if own}

    def predict(
        self, texts: Sequence[Features], states: States | None = None
    ) -> tuple[list[Prediction], Scores]:
        """With the calibrated scores."""
        predictions = self.bundle.predictions(texts, states)
        raw = np.array([prediction.scores for prediction in predictions], np.float32)
        return predictions, self.bundle.calibrator.probabilities(
            raw, [text.arrays["context"] for text in texts]
        )


class VersionedFile(BaseModel):
    """A family's own JSON file in a bundle, which has a version apart from the manifest's."""

    FILE: ClassVar[str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Its checksum has passed, so what is invalid comes from a later version."""
        try:
            return cls.model_validate_json((folder / cls.FILE).read_bytes())
        except ValidationError as error:
            raise NewerBundleError(folder, f"its {cls.FILE}") from error

    def write(self, folder: Path) -> None:
        (folder / self.FILE).write_text(self.model_dump_json(), encoding="utf-8")
