"""Trains any family into a bundle, and puts the bundle in its place."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from lexstream.pipelines.classification.familiarity import learn_familiarity
from lexstream.pipelines.corpora.thesaurus import with_listed_labels
from lexstream.pipelines.errors import BundleError
from lexstream.pipelines.models import get_family
from lexstream.pipelines.models.base import TrainingJob, TrainingSummary
from lexstream.pipelines.models.blend.recipe import BlendRecipe
from lexstream.pipelines.models.bundle import MANIFEST, Bundle, checksums
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe
from lexstream.pipelines.models.inputs import (
    build_taxonomy,
    train_and_validation,
    with_inline_codes,
    with_unseen_labels,
)
from lexstream.pipelines.models.topics import inputs as topics
from lexstream.pipelines.models.topics.recipe import TopicsRecipe
from lexstream.pipelines.text.language import current_processing
from lexstream.pipelines.text.stems import Stemmer
from lexstream.pipelines.training import blending, teaching
from lexstream.pipelines.training.calibrating import calibrate
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Familiarity, Manifest
from lexstream.schemas.recipe import Recipe
from lexstream.schemas.taxonomy import Taxonomy

log = logging.getLogger(__name__)


def train_bundle(
    recipe: Recipe,
    rows: list[CorpusRow],
    out: Path,
    checkpoints: Path | None = None,
    unlabelled: Sequence[CorpusRow] = (),
) -> Bundle:
    """Run again after a kill, with the same recipe and rows, it resumes from where it was."""
    out = out.resolve()
    if isinstance(recipe, TopicsRecipe):
        recipe = topics.with_topics_read(recipe)
        train, validation, unlabelled = topics.sorted_rows(recipe, rows, unlabelled)
        taxonomy = topics.taxonomy_of(recipe.topics)
    elif isinstance(recipe := with_inline_codes(recipe), BlendRecipe):
        return _train_blend(recipe, rows, out, checkpoints, unlabelled)
    else:
        train, validation, taxonomy = _rows_and_taxonomy(recipe, rows)
        unlabelled = teaching.usable(recipe, unlabelled, rows)
    with _building(out, checkpoints, recipe, [*train, *validation, *unlabelled]) as (folder, resumable):
        job = TrainingJob(recipe, taxonomy, train, validation, folder, resumable)
        job.unlabelled += unlabelled
        if unlabelled and isinstance(recipe, EncoderRecipe):
            teacher = _once(teaching.TEACHER, [*train, *validation], resumable / "teacher")
            job.soft_targets = teaching.soft_targets(teacher, unlabelled)
        _train(job)
    return Bundle.open(out)


def _train_blend(
    recipe: BlendRecipe,
    rows: list[CorpusRow],
    out: Path,
    checkpoints: Path | None,
    unlabelled: Sequence[CorpusRow],
) -> Bundle:
    given = {member: Bundle.open(member) for member in recipe.members if isinstance(member, Path)}
    blending.check_members(recipe, list(given.values()), rows)
    with _building(out, checkpoints, recipe, [*rows, *unlabelled]) as (folder, resumable):
        members = [
            given[member]
            if isinstance(member, Path)
            else _once(blending.member_recipe(recipe, member), rows, resumable / str(number), unlabelled)
            for number, member in enumerate(recipe.members)
        ]
        _train(blending.blend_job(recipe, members, rows, folder, resumable))
    return Bundle.open(out)


@contextmanager
def _building(
    out: Path, checkpoints: Path | None, recipe: Recipe, rows: list[CorpusRow]
) -> Iterator[tuple[Path, Path]]:
    """A folder for the bundle, which becomes `out` on success, and one for what outlives a kill."""
    with scratch_folder(out) as scratch:
        folder, resumable = scratch / "bundle", (checkpoints or scratch) / _fingerprint(recipe, rows)
        yield folder, resumable
        publish(folder, out)
        shutil.rmtree(resumable, ignore_errors=True)


def _once(recipe: Recipe, rows: list[CorpusRow], out: Path, unlabelled: Sequence[CorpusRow] = ()) -> Bundle:
    """A bundle that another is made with. A resumed run finds it finished."""
    if out.exists():
        return Bundle.open(out)
    log.info("Training %s.", recipe.name)
    return train_bundle(recipe, rows, out, unlabelled=unlabelled)


def _rows_and_taxonomy(
    recipe: Recipe, rows: list[CorpusRow]
) -> tuple[list[CorpusRow], list[CorpusRow], Taxonomy]:
    if recipe.takes_labels_from_taxonomy and isinstance(listed := recipe.taxonomy, list):
        return *train_and_validation(recipe, with_listed_labels(rows, listed)), Taxonomy.of_nodes(listed)
    train, validation = train_and_validation(recipe, rows)
    taxonomy = build_taxonomy(recipe, train)
    if recipe.keeps_unseen_labels:
        taxonomy = with_unseen_labels(recipe, train + validation, len(taxonomy.levels))
    return train, validation, taxonomy


def _train(job: TrainingJob[Recipe]) -> None:
    shutil.rmtree(job.folder, ignore_errors=True)
    job.folder.mkdir()
    job.checkpoints.mkdir(parents=True, exist_ok=True)
    summary = get_family(job.recipe.family).train(job)
    manifest = _manifest(job, summary).model_copy(update=blending.of_members(job) if job.members else {})
    if not summary.is_uncalibrated:
        calibrate(Bundle(job.folder, manifest), job.validation, summary.held_out)
    (job.folder / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")


def _familiarity(job: TrainingJob[Recipe]) -> Familiarity:
    """A topics model answers "none of these" instead. Of languages without rows, no words are known."""
    if isinstance(job.recipe, TopicsRecipe) or job.members or getattr(job.recipe, "further_languages", None):
        return Familiarity()
    return learn_familiarity(Stemmer(job.folder, job.text), job.train)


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
        is_uncalibrated=summary.is_uncalibrated,
        familiarity=_familiarity(job),
        metrics=summary.metrics,
        history=summary.history,
        checksums=files,
    )


@contextmanager
def scratch_folder(out: Path) -> Iterator[Path]:
    """A hidden folder beside `out` for one run at a time. A run that fails leaves it for the next."""
    _check_replaceable(out)
    folder = out.with_name(f".{out.name}.training")
    lock = FileLock(folder / "lock", blocking=False)
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)  # checkpoints hold what was learnt from the texts
        lock.acquire()
    except Timeout as error:
        raise BundleError(f"Another training is writing {out}.") from error
    except OSError as error:
        raise BundleError(f"Cannot write beside {out}: {error.strerror}.") from error
    try:
        yield folder
        shutil.rmtree(folder)
    finally:
        lock.release()


def publish(finished: Path, out: Path) -> None:
    _check_replaceable(out)  # again, since training takes long
    for path in finished.rglob("*"):
        if path.is_file():
            shutil.copymode(finished / MANIFEST, path)  # safetensors makes files that only their owner reads
    if out.exists():
        replaced = finished.with_name("replaced")
        shutil.rmtree(replaced, ignore_errors=True)
        out.rename(replaced)
    finished.rename(out)


def _check_replaceable(out: Path) -> None:
    if out.is_mount() or out == Path.cwd():
        raise BundleError(f"A bundle cannot take the place of {out}. Name a new folder inside it.")
    if out.exists() and not (out.is_dir() and _holds_only_a_bundle(out)):
        raise BundleError(f"{out} exists and is not a bundle, or holds other files too. Name a new folder.")


def _holds_only_a_bundle(folder: Path) -> bool:
    if not any(folder.iterdir()):
        return True
    try:
        listed = {MANIFEST, *Bundle.open(folder).manifest.checksums}
    except BundleError:
        return False
    return all(path.is_dir() or path.relative_to(folder).as_posix() in listed for path in folder.rglob("*"))
