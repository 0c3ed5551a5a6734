"""Trains any family into a bundle, and puts the bundle in its place."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from lexstream.pipelines.classification.familiarity import learn_familiarity
from lexstream.pipelines.errors import BundleError
from lexstream.pipelines.models import get_family
from lexstream.pipelines.models.base import TrainingJob, TrainingRequest, TrainingSummary
from lexstream.pipelines.models.bundle import MANIFEST, Bundle, checksum, checksums
from lexstream.pipelines.text.language import current_processing
from lexstream.pipelines.text.stems import Stemmer
from lexstream.pipelines.training.background import BACKGROUND, write_background
from lexstream.pipelines.training.calibrating import calibrate
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.recipe import Recipe

log = logging.getLogger(__name__)


def train_bundle(
    recipe: Recipe,
    rows: list[CorpusRow],
    out: Path,
    checkpoints: Path | None = None,
    unlabelled: Sequence[CorpusRow] = (),
) -> Bundle:
    """Run again after a kill, with the same recipe and rows, it resumes from where it was."""
    out, family = out.resolve(), get_family(recipe.family)
    recipe = family.with_taxonomy_read(recipe, earlier=lambda: None)
    held = ExitStack()

    def folders(recipe: Recipe, rows: list[CorpusRow]) -> tuple[Path, Path]:
        scratch = held.enter_context(scratch_folder(out))  # only now, so that refused inputs leave nothing
        return scratch / "bundle", (checkpoints or scratch) / _fingerprint(recipe, rows)

    with held:
        job = family.plan(recipe, TrainingRequest(rows, unlabelled, folders, _train_once))
        _train(job)
        publish(job.folder, out)
        shutil.rmtree(job.checkpoints, ignore_errors=True)
    return Bundle.open(out)


def _train_once(recipe: Recipe, rows: list[CorpusRow], unlabelled: Sequence[CorpusRow], out: Path) -> None:
    if not out.exists():
        log.info("Training %s.", recipe.name)
        train_bundle(recipe, rows, out, unlabelled=unlabelled)


def _train(job: TrainingJob[Recipe]) -> None:
    shutil.rmtree(job.folder, ignore_errors=True)
    job.folder.mkdir()
    job.checkpoints.mkdir(parents=True, exist_ok=True)
    summary = get_family(job.recipe.family).train(job)
    manifest = _manifest(job, summary)
    if not summary.is_uncalibrated:
        calibrate(Bundle(job.folder, manifest), job.validation, summary.held_out)
    background = job.folder / BACKGROUND
    write_background(Bundle(job.folder, manifest), [*job.train, *job.unlabelled], background)
    manifest.checksums[BACKGROUND] = checksum(background)
    (job.folder / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")


def _fingerprint(recipe: Recipe, rows: Sequence[CorpusRow]) -> str:
    digest = hashlib.sha256(recipe.model_dump_json(exclude={"corpus"}).encode())
    for part in (current_processing(), *rows):
        digest.update(part.model_dump_json().encode())
    return digest.hexdigest()[:16]


def _manifest(job: TrainingJob[Recipe], summary: TrainingSummary) -> Manifest:
    created, files = datetime.now(UTC).replace(microsecond=0), checksums(job.folder)
    content = json.dumps([files, job.checkpoints.name])
    ids, texts = {row.id for row in job.train}, {row.text_digest for row in job.train}
    if summary.built_on:
        ids = {id_ for manifest in summary.built_on for id_ in manifest.trained_on}
        texts = {digest for manifest in summary.built_on for digest in manifest.trained_texts}
    return Manifest(
        name=job.recipe.name,
        version=f"{created:%Y%m%d-%H%M%S}-{hashlib.sha256(content.encode()).hexdigest()[:8]}",
        family=job.recipe.family,
        created=created,
        recipe=job.recipe.model_dump(mode="json", exclude={"corpus"}),
        taxonomy=job.taxonomy,
        languages=summary.languages or sorted({row.language for row in job.train}),
        text=job.text,
        trained_on=sorted(ids),
        trained_texts=sorted(texts),
        is_uncalibrated=summary.is_uncalibrated,
        familiarity=summary.familiarity or learn_familiarity(Stemmer(job.folder, job.text), job.train),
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
