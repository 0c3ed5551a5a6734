"""The labelled data under `training/<model>/`, and whether it could give a worthy successor.

The gate cannot tell: a model that knows two chapters would pass on held-out documents about those two.
"""

import hashlib
import math
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.corpora.reader import CORPUS_ENDINGS
from lexstream.pipelines.errors import CorpusError
from lexstream.pipelines.models import get_family
from lexstream.pipelines.training.gate import FEWEST_DOCUMENTS
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.recipe import Recipe
from lexstream.workers.decisions.training_rows import ROWS_FOLDER, training_folder
from lexstream.workers.errors import LinkLeadsOutError
from lexstream.workers.settings.model import STARTER
from lexstream.workers.storage.sources import is_document
from lexstream.workers.storage.store import Store

CORPUS_FILES, DOCUMENTS, UNLABELLED = "corpus-files", "documents", "unlabelled"
DOCUMENTS_SHARE = 0.5  # of those that the current version was trained on
AMPLE_DOCUMENTS = 1000  # from here on, the gate has enough to go by
TOP_LABELS_SHARE = 0.75  # of the current version's
LABELS_NAMED = 3


class Snapshot:
    """A local copy, so that a run resumes on the data it began with, whatever has arrived since."""

    def __init__(self, store: Store, model: str, folder: Path) -> None:
        self.store, self.prefix, self.folder = store, training_folder(model), folder
        self.location = store.location + self.prefix

    def has_corpus(self) -> bool:
        """Whether the store has more than the rows of decisions."""
        names = (entry.key.removeprefix(self.prefix) for entry in self.store.scan(self.prefix))
        return any(
            _is_data(name) and not name.startswith((f"{ROWS_FOLDER}/", f"{UNLABELLED}/")) for name in names
        )

    def rows(self, recipe: Recipe, train_all_below: int = 0) -> list[CorpusRow]:
        """With those of the files that the recipe itself names."""
        if not self.folder.exists():
            try:
                self._download(has_unlabelled=get_family(recipe.family).retrains_on_unlabelled)
            except LinkLeadsOutError as error:  # waiting would not mend it
                raise CorpusError(str(error)) from error
        files = sorted(path for path in (self.folder / CORPUS_FILES).rglob("*") if path.is_file())
        corrections = {
            file for file in files if file.is_relative_to(self.folder / CORPUS_FILES / ROWS_FOLDER)
        }
        corpus = [*recipe.corpus, *(file for file in files if file not in corrections)]
        corpus += self.folder.glob(DOCUMENTS)
        return with_corrections(self._read(corpus, train_all_below), self._read(sorted(corrections)))

    def unlabelled(self, recipe: Recipe, named: Sequence[Path] = ()) -> list[CorpusRow]:
        """Call it after `rows`, which downloads them."""
        return get_family(recipe.family).read_unlabelled(recipe, named, list(self.folder.glob(UNLABELLED)))

    def _download(self, has_unlabelled: bool) -> None:
        staged = self.folder.with_suffix(".partial")
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir(parents=True)
        names = [entry.key.removeprefix(self.prefix) for entry in self.store.scan(self.prefix)]
        self.store.map(
            lambda name: self.store.download(
                self.prefix + name, staged.joinpath(*_local_path(name, has_unlabelled))
            ),
            list(filter(_is_data, names)),
        )
        staged.rename(self.folder)

    def _read(self, paths: list[Path], train_all_below: int = 0) -> list[CorpusRow]:
        try:
            return read_corpus(paths, train_all_below=train_all_below)
        except CorpusError as error:  # the user knows the files by their place in the store
            message = str(error)
            for kind in (CORPUS_FILES, DOCUMENTS):
                message = message.replace(str(self.folder / kind), self.location.rstrip("/"))
            raise CorpusError(message) from error


def with_corrections(corpus: list[CorpusRow], corrections: list[CorpusRow]) -> list[CorpusRow]:
    """A correction replaces the corpus's row for its document, and relabels that row's translations.

    All are trained on. Held out, they would judge the current model by a collection of its own mistakes.
    """
    labels = {row.id: row.labels for row in corrections}
    replaced = {(row.id, row.language) for row in corrections}
    by_text = {row.text_digest: row.labels for row in corrections}
    for row in corpus if by_text else ():
        if row.text_digest in by_text:  # the corpus has it under an id of its own
            labels.setdefault(row.id, by_text[row.text_digest])
            replaced.add((row.id, row.language))
    kept = [
        row.model_copy(update={"labels": labels[row.id], "split": "train"}) if row.id in labels else row
        for row in corpus
        if (row.id, row.language) not in replaced
    ]
    return kept + [row.model_copy(update={"split": "train"}) for row in corrections]


def digest(rows: list[CorpusRow], recipe: Recipe | None) -> str:
    """The same for the same rows, however they are ordered, filed or packed."""
    parts = sorted(hashlib.sha256(row.model_dump_json().encode()).digest() for row in rows)
    parts += [recipe.model_dump_json(exclude={"corpus"}).encode()] if recipe else []
    return hashlib.sha256(b"".join(parts)).hexdigest()


def _is_data(name: str) -> bool:
    """Leaving out hidden folders also keeps a key with `..` in it from leading out of the copy."""
    return is_document(name) and not any(step.startswith((".", "__MACOSX")) for step in name.split("/"))


def _local_path(name: str, has_unlabelled: bool) -> list[str]:
    if has_unlabelled and name.startswith(f"{UNLABELLED}/"):
        return name.split("/")
    # Below the top, any other file is a document, labelled by the folders it lies in.
    is_corpus_file = "/" not in name or name.lower().removesuffix(".gz").endswith(CORPUS_ENDINGS)
    return [CORPUS_FILES if is_corpus_file else DOCUMENTS, *name.split("/")]


def shortcomings(current: Manifest, rows: list[CorpusRow], location: str, unlabelled: int = 0) -> list[str]:
    """Each says what to add. Empty if the data will do."""
    train = [row for row in rows if row.split == "train" and row.labels]
    gaps = [*_too_few_documents(current, train), *_too_few_labels(current, train)]
    if gaps:
        return [*gaps, _advice(current, location)]
    needed = _unlabelled_needed(current)
    if unlabelled < needed:
        return [f"Retraining needs {needed} unlabelled documents; {location}unlabelled/ has {unlabelled}."]
    seen = set(current.trained_on)
    held_out = len({row.id for row in rows if row.split == "test" and row.labels} - seen)
    if held_out >= FEWEST_DOCUMENTS:
        return []
    return [
        f"The test split has {held_out} documents that {current.name} was not trained on, and comparing two "
        f'models needs {FEWEST_DOCUMENTS}. Add labelled documents with "split": "test" to {location}.'
    ]


def _unlabelled_needed(current: Manifest) -> int:
    before = get_family(current.family).unlabelled_count(current)
    return min(math.ceil(DOCUMENTS_SHARE * before), AMPLE_DOCUMENTS)


def _too_few_documents(current: Manifest, train: list[CorpusRow]) -> Iterator[str]:
    count, before = len({row.id for row in train}), len(current.trained_on)
    needed = min(math.ceil(DOCUMENTS_SHARE * before), AMPLE_DOCUMENTS)
    if count < needed:
        yield f"Retraining needs {needed} training documents, and the data has {count}."


def _too_few_labels(current: Manifest, train: list[CorpusRow]) -> Iterator[str]:
    if not get_family(current.family).needs_examples:
        return
    known = {node.path[0] for node in current.taxonomy.nodes}
    absent = sorted(known - {path[0] for row in train for path in row.labels})
    if len(known) - len(absent) < TOP_LABELS_SHARE * len(known):
        named, more = "; ".join(absent[:LABELS_NAMED]), "; and more" if absent[LABELS_NAMED:] else ""
        yield f"The data has no example of {len(absent)} of the {len(known)} top-level labels: {named}{more}."


def _advice(current: Manifest, location: str) -> str:
    source = " `lexstream corpus fetch eurlex-acts` gives one." if current.name == STARTER else ""
    return (
        f"To train from nothing, add a full corpus to {location}, such as the one that "
        f"{current.name} was trained on.{source} Corrections are kept, and will join it."
    )
