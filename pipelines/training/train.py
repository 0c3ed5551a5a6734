"""Trains any family into a bundle."""

import hashlib
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

from pipelines.classification.familiarity import learn_familiarity
from pipelines.corpora.thesaurus import with_listed_labels
from pipelines.models import get_family
from pipelines.models.base import TrainingJob, TrainingSummary
from pipelines.models.bundle import MANIFEST, Bundle, checksums
from pipelines.text.language import current_processing
from pipelines.text.stems import Stemmer
from pipelines.training.calibrating import calibrate
from pipelines.training.codes import build_taxonomy, with_inline_codes, with_unseen_labels
from pipelines.training.corpus import train_and_validation
from pipelines.training.destination import publish, scratch_folder
from schemas.corpus import CorpusRow
from schemas.manifest import Manifest
from schemas.recipe import Recipe
from schemas.taxonomy import Taxonomy


def train_bundle(recipe: Recipe, rows: list[CorpusRow], out: Path, checkpoints: Path | None = None) -> Bundle:
    """Run again after a kill, with the same recipe and rows, it resumes from where it was."""
    out = out.resolve()
    recipe = with_inline_codes(recipe)
    listed = (
        recipe.taxonomy if recipe.takes_labels_from_taxonomy and isinstance(recipe.taxonomy, list) else []
    )
    train, validation = train_and_validation(recipe, with_listed_labels(rows, listed) if listed else rows)
    taxonomy = Taxonomy.of_nodes(listed) if listed else build_taxonomy(recipe, train)
    if recipe.keeps_unseen_labels:
        taxonomy = with_unseen_labels(recipe, train + validation, len(taxonomy.levels))
    with scratch_folder(out) as scratch:
        resumable = (checkpoints or scratch) / _fingerprint(recipe, train + validation)
        job = TrainingJob(recipe, taxonomy, train, validation, scratch / "bundle", resumable)
        _train(job)
        publish(job.folder, out)
        shutil.rmtree(resumable, ignore_errors=True)
    return Bundle.open(out)


def _train(job: TrainingJob[Recipe]) -> None:
    shutil.rmtree(job.folder, ignore_errors=True)
    job.folder.mkdir()
    job.checkpoints.mkdir(parents=True, exist_ok=True)
    manifest = _manifest(job, get_family(job.recipe.family).train(job))
    calibrate(Bundle(job.folder, manifest), job.validation)
    (job.folder / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")


def _fingerprint(recipe: Recipe, rows: list[CorpusRow]) -> str:
    digest = hashlib.sha256(recipe.model_dump_json(exclude={"corpus"}).encode())
    for part in (current_processing(), *rows):
        digest.update(part.model_dump_json().encode())
    return digest.hexdigest()[:16]


def _manifest(job: TrainingJob[Recipe], summary: TrainingSummary) -> Manifest:
    created, files = datetime.now(UTC).replace(microsecond=0), checksums(job.folder)
    content = json.dumps([files, job.checkpoints.name])
    return Manifest(
        name=job.recipe.name,
        version=f"{created:%Y%m%d-%H%M%S}-{hashlib.sha256(content.encode()).hexdigest()[:8]}",
        family=job.recipe.family,
        created=created,
        recipe=job.recipe.model_dump(mode="json", exclude={"corpus"}),
        taxonomy=job.taxonomy,
        languages=summary.languages or sorted({row.language for row in job.train}),
        text=job.text,
        trained_on=sorted({row.id for row in job.train}),
        trained_texts=sorted({row.text_digest for row in job.train}),
        familiarity=learn_familiarity(Stemmer(job.folder, job.text), job.train),
        metrics=summary.metrics,
        history=summary.history,
        checksums=files,
    )
