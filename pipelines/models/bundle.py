"""A trained model on disk: a manifest and the files it lists."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from pipelines.errors import BundleError
from pipelines.models import FAMILIES, get_family
from pipelines.models.base import Predictor, Preparer
from schemas.manifest import BUNDLE_FORMAT, Manifest
from schemas.recipe import Recipe

MANIFEST = "manifest.json"
# The bundles that ship in the package, one folder each.
BUILT_IN = Path(__file__).parents[1] / "starter"


@dataclass
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Check the format and every checksum. The weights load on first use."""
        try:
            manifest = parse_manifest((folder / MANIFEST).read_bytes(), str(folder))
        except OSError as error:
            raise BundleError(f"{folder} is not a bundle: cannot read its {MANIFEST}.") from error
        for name, expected in manifest.checksums.items():
            if not (folder / name).is_file() or checksum(folder / name) != expected:
                raise BundleError(f"The bundle {folder} is corrupt: {name} is missing or altered.")
        return cls(folder, manifest)

    @cached_property
    def recipe(self) -> Recipe:
        recipe: Recipe = get_family(self.manifest.family).recipe_type.model_validate(self.manifest.recipe)
        return recipe

    @cached_property
    def preparer(self) -> Preparer:
        return get_family(self.manifest.family).load_preparer(
            self.folder, self.recipe, self.manifest.taxonomy
        )

    @cached_property
    def predictor(self) -> Predictor:
        return get_family(self.manifest.family).load_predictor(
            self.folder, self.recipe, self.manifest.taxonomy
        )


def parse_manifest(data: bytes, origin: str) -> Manifest:
    try:
        fields = json.loads(data)
        if fields["format_version"] > BUNDLE_FORMAT or fields["family"] not in FAMILIES:
            raise BundleError(f"The bundle {origin} has a newer format. Upgrade lexstream to use it.")
        manifest = Manifest.model_validate(fields)
        get_family(manifest.family).recipe_type.model_validate(manifest.recipe)
    except (ValueError, KeyError, TypeError) as error:
        raise BundleError(f"The bundle {origin} is corrupt: its manifest is invalid ({error}).") from error
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in manifest.checksums):
        raise BundleError(f"The bundle {origin} is corrupt: it lists a file outside its folder.")
    return manifest


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums(folder: Path) -> dict[str, str]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path != folder / MANIFEST)
    return {path.relative_to(folder).as_posix(): checksum(path) for path in files}
