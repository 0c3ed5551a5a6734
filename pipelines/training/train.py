"""Trains any family into a bundle."""

import hashlib
import json
import logging
import shutil
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from pipelines.errors import BundleError, CorpusError
from pipelines.models import get_family
from pipelines.models.base import TrainingJob, TrainingSummary
from pipelines.models.bundle import MANIFEST, Bundle, checksums
from pipelines.training.codes import build_taxonomy, with_inline_codes
from schemas.corpus import CorpusRow
from schemas.manifest import Manifest
from schemas.recipe import Recipe

log = logging.getLogger(__name__)

RARE_BELOW = 5  # training documents


def train_bundle(recipe: Recipe, rows: list[CorpusRow], out: Path, checkpoints: Path | None = None) -> Bundle:
    """Run again after a kill, with the same recipe and rows, it resumes from `checkpoints`."""
    out = out.resolve()
    _check_replaceable(out)
    recipe = with_inline_codes(recipe)
    train, validation = _rows_of("train", rows, recipe), _rows_of("validation", rows, recipe)
    _check_labels(train)
    taxonomy = build_taxonomy(recipe, (path for row in train for path in row.labels))
    root = checkpoints or out.with_name(f".{out.name}.training")
    work = root / _fingerprint(recipe, train + validation)
    folder = out.with_name(f".{out.name}.partial")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    work.mkdir(parents=True, exist_ok=True)
    job = TrainingJob(recipe, taxonomy, train, validation, folder, work)
    manifest = _manifest(job, get_family(recipe.family).train(job))
    (folder / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")
    shutil.rmtree(out, ignore_errors=True)
    folder.rename(out)
    shutil.rmtree(work if checkpoints else root)
    return Bundle.open(out)


def _check_replaceable(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        try:
            Bundle.open(out)
        except BundleError as error:
            raise BundleError(f"{out} exists and is not a bundle. Choose another place.") from error


def _rows_of(split: str, rows: list[CorpusRow], recipe: Recipe) -> list[CorpusRow]:
    return [
        row
        for row in rows
        if row.split == split and row.labels and (not recipe.languages or row.language in recipe.languages)
    ]


def _check_labels(train: list[CorpusRow]) -> None:
    counts = Counter(path for row in train for path in set(row.labels))
    if not counts:
        raise CorpusError("The corpus has no labelled row in its train split, in the recipe's languages.")
    if len(counts) == 1:
        raise CorpusError(
            f"The train split has only one class, {' > '.join(*counts)}. A classifier needs two."
        )
    if rare := [path for path, count in counts.items() if count < RARE_BELOW]:
        log.warning("%d classes have very few examples, such as %s.", len(rare), " > ".join(rare[0]))


def _fingerprint(recipe: Recipe, rows: list[CorpusRow]) -> str:
    digest = hashlib.sha256(recipe.model_dump_json(exclude={"corpus"}).encode())
    for row in rows:
        digest.update(row.model_dump_json().encode())
    return digest.hexdigest()[:16]


def _manifest(job: TrainingJob[Recipe], summary: TrainingSummary) -> Manifest:
    created, files = datetime.now(UTC).replace(microsecond=0), checksums(job.folder)
    return Manifest(
        name=job.recipe.name,
        version=f"{created:%Y%m%d-%H%M%S}-{hashlib.sha256(json.dumps(files).encode()).hexdigest()[:8]}",
        family=job.recipe.family,
        created=created,
        recipe=job.recipe.model_dump(mode="json", exclude={"corpus"}),
        taxonomy=job.taxonomy,
        languages=summary.languages or sorted({row.language for row in job.train}),
        trained_on=sorted({row.id for row in job.train}),
        metrics=summary.metrics,
        history=summary.history,
        checksums=files,
    )
