"""A family's own JSON file in a bundle, which has a version apart from the manifest's."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ValidationError

from lexstream.pipelines.errors import NewerBundleError


class VersionedFile(BaseModel):
    FILE: ClassVar[str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Its checksum has passed, so what is invalid comes from a later version."""
        try:
            return cls.model_validate_json((folder / cls.FILE).read_bytes())
        except ValidationError as error:
            raise NewerBundleError(folder, f"its {cls.FILE}") from error
