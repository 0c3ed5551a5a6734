"""From labelled rows to the files of a bundle: clean, embed, resample, cluster, fit."""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file

from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.corpora.splits import rarest_labels
from lexstream.pipelines.embeddings.sources import (
    SkipGram,
    Translations,
    align,
    induce_dictionary,
    learn_by_substitution,
    read_dictionary,
    read_vectors,
)
from lexstream.pipelines.embeddings.vectors import (
    Matrix,
    Texts,
    WordVectors,
    load_vectors,
    save_vectors,
    stack,
    unstack,
)
from lexstream.pipelines.errors import CorpusError, LexstreamError, RecipeError
from lexstream.pipelines.models.base import TrainingJob, TrainingSummary
from lexstream.pipelines.models.bilstm import files
from lexstream.pipelines.models.bilstm.clustering import Clustering, cluster_classes
from lexstream.pipelines.models.bilstm.files import Classes
from lexstream.pipelines.models.bilstm.fitting import EmbeddedNetwork, Examples, Fitting
from lexstream.pipelines.models.bilstm.graphs import build_graphs
from lexstream.pipelines.models.bilstm.preparer import (
    SHARED_SPACE,
    BilstmPreparer,
    WindowBatch,
    window_shares,
)
from lexstream.pipelines.models.bilstm.recipe import BilstmRecipe
from lexstream.pipelines.models.checkpoint import Checkpoint
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.text.glossary import copy_glossaries, languages_read
from lexstream.pipelines.text.lemmas import lemmas
from lexstream.pipelines.text.stems import Stemmer
from lexstream.schemas.corpus import CorpusRow

log = logging.getLogger(__name__)

BilstmJob = TrainingJob[BilstmRecipe]
NEW_WORD_COUNT = 2  # a word that the vectors lack joins them once the training rows use it this often
MOST_STEMS = 20_000
RANDOM_SPREAD = 0.1


def train(job: BilstmJob) -> TrainingSummary:
    copy_glossaries(job.recipe.glossaries, job.folder)
    cleaned = _words(job)
    if not any(cleaned):
        raise CorpusError("The train split has no words to learn from, only numbers, symbols and stop words.")
    spaces = _embeddings(job, cleaned)
    rows = _resampled(job)
    clustering = _cluster(job, rows, cleaned)
    classes = Classes(clustering.clusters, job.taxonomy)
    log.info("Training on %d classes, in clusters of %s.", len(classes.paths), classes.sizes)

    table = stack(spaces)
    batch, examples = _examples(job, [rows, job.validation], spaces, table, classes)
    torch.manual_seed(job.recipe.seed)
    untrained = EmbeddedNetwork(batch, classes.sizes, job.recipe)
    fitting = Fitting(untrained, classes, job.recipe, Checkpoint(job.checkpoints))
    model = fitting.run(*examples)

    table[batch.table_rows] = model.vectors[: model.known_words].detach().numpy()
    save_vectors(unstack(table, spaces), job.folder / files.VECTORS)
    save_file(model.network.state_dict(), job.folder / files.NETWORK)
    for name, graph in build_graphs(job.folder, job.recipe).items():
        (job.folder / f"{name}{files.GRAPH_SUFFIX}").write_bytes(graph)
    (job.folder / files.CLUSTERS).write_text(json.dumps(classes.clusters), encoding="utf-8")
    metrics: dict[str, Any] = {
        "best_epoch": fitting.best_epoch,
        "k": len(classes.sizes),
        "k_trials": clustering.trials,
    }
    return TrainingSummary(metrics=metrics, history=fitting.history, languages=_languages(job))


def _languages(job: BilstmJob) -> list[str]:
    return languages_read({row.language for row in job.train}, job.recipe.glossaries)


def _words(job: BilstmJob) -> Texts:
    read = Stemmer(job.folder, job.text).stems if job.recipe.glossaries else lemmas
    return [list(read(row.full_text[: job.recipe.opening_characters], row.language)) for row in job.train]


def _embeddings(job: BilstmJob, cleaned: Texts) -> dict[str, WordVectors]:
    if job.recipe.glossaries:
        return random_embeddings(job.recipe, cleaned)
    checkpoint = job.checkpoints / files.VECTORS
    if not checkpoint.exists():
        log.info("Building word vectors for %d words of labelled text.", sum(map(len, cleaned)))
        held_out = {row.id for row in job.validation}
        save_vectors(build_embeddings(job.recipe, job.train, cleaned, held_out), checkpoint)
    return load_vectors(checkpoint)


def _resampled(job: BilstmJob) -> list[CorpusRow]:
    if job.recipe.resample == "none":
        return job.train
    rarest = rarest_labels(job.train)
    return [row.model_copy(update={"labels": [rarest[row.id]]}) for row in job.train]


def _cluster(job: BilstmJob, rows: Sequence[CorpusRow], cleaned: Texts) -> Clustering:
    """Translations make one document, or the clusters would follow the languages."""
    documents: dict[tuple[str, int], list[str]] = {}
    for row, words in zip(rows, cleaned, strict=True):
        for path in dict.fromkeys(row.labels):
            documents.setdefault((row.id, job.taxonomy.index[path]), []).extend(words)
    nodes = [node for _, node in documents]
    return cluster_classes(
        list(documents.values()), nodes, job.recipe.clusters, job.recipe.seed, job.recipe.even_clusters
    )


def _examples(
    job: BilstmJob,
    splits: list[list[CorpusRow]],
    spaces: Mapping[str, WordVectors],
    table: Matrix,
    classes: Classes,
) -> tuple[WindowBatch, list[Examples]]:
    """Each split's windows, over one batch. A row with no class or language of the model's is left out."""
    numbers = {path: number for number, path in enumerate(classes.paths)}
    languages = _languages(job)
    usable = []
    for split, rows in enumerate(splits):
        for row in rows:
            known = [numbers[path] for path in row.labels if path in numbers]
            if known and row.language in languages:
                usable.append((split, row, known))
    preparer = BilstmPreparer(job.folder, spaces, job.recipe, job.text)
    texts = [preparer.prepare(row.full_text, row.language) for _, row, _ in usable]
    batch, examples = WindowBatch(texts, table), [Examples() for _ in splits]
    for (split, row, known), text, (start, end) in zip(usable, texts, pairwise(batch.starts), strict=True):
        examples[split].windows.append(batch.windows[start:end])
        examples[split].shares.append(window_shares(text, job.recipe.place_decay))
        examples[split].classes.append(known)
        examples[split].weights.append(row.weight)
    return batch, examples


def build_embeddings(
    recipe: BilstmRecipe, rows: Sequence[CorpusRow], cleaned: Texts, held_out: set[str]
) -> dict[str, WordVectors]:
    """By language. `cleaned` holds each row's lemmas; unlabelled text with a held-out id is not read."""
    texts: dict[str, Texts] = {row.language: [] for row in rows}
    by_id: dict[str, dict[str, list[str]]] = {language: {} for language in texts}
    for row, words in zip(rows, cleaned, strict=True):
        texts[row.language].append(words)
        by_id[row.language][row.id] = words
    counts = {language: Counter(word for text in own for word in text) for language, own in texts.items()}
    pivot = max(sorted(texts), key=lambda language: len(texts[language]))
    for text, language in _unlabelled(recipe.unlabelled, held_out):
        if language in texts:
            texts[language].append(lemmas(text, language))
    skipgram = SkipGram(recipe.dimension, recipe.embedding_epochs, recipe.seed, recipe.embedding_threads)
    if recipe.embeddings == "monolingual" or len(texts) == 1:
        spaces = _separate_spaces(recipe, texts, skipgram)
    elif recipe.embeddings == "aligned":
        dictionary = _dictionary(recipe, by_id, pivot)
        spaces = align(_separate_spaces(recipe, texts, skipgram), dictionary, pivot)
    else:
        spaces = learn_by_substitution(texts, _dictionary(recipe, by_id, pivot), skipgram)
    return {language: _with_new_words(spaces[language], counts[language]) for language in texts}


def random_embeddings(recipe: BilstmRecipe, cleaned: Texts) -> dict[str, WordVectors]:
    """For stems, in the one space that all languages share. Training gives them their meaning."""
    counts = Counter(stem for text in cleaned for stem in dict.fromkeys(text))
    stems = [stem for stem, count in counts.most_common(MOST_STEMS) if count >= NEW_WORD_COUNT]
    matrix = np.random.default_rng(recipe.seed).normal(0, RANDOM_SPREAD, (len(stems), recipe.dimension))
    return {SHARED_SPACE: WordVectors(stems, matrix.astype(np.float32))}


def _unlabelled(paths: Sequence[Path], held_out: set[str]) -> Iterator[tuple[str, str]]:
    """Text and language: of a corpus's train split, of a document, or of every document in a folder."""
    for path in paths:
        if ".jsonl" in path.suffixes:
            rows = (row for row in read_corpus([path]) if row.split == "train" and row.id not in held_out)
            yield from ((row.full_text, row.language) for row in rows)
        elif path.exists():
            yield from _documents(sorted(path.rglob("*")) if path.is_dir() else [path])
        else:
            raise RecipeError(f"The unlabelled text {path} does not exist.")


def _documents(paths: Sequence[Path]) -> Iterator[tuple[str, str]]:
    for path in filter(Path.is_file, paths):
        try:
            document = read_document(path.read_bytes())
        except (LexstreamError, OSError) as error:
            log.warning("Left %s out of the unlabelled text: %s", path, error)
        else:
            yield document.text, document.language


def _separate_spaces(
    recipe: BilstmRecipe, texts: Mapping[str, Texts], skipgram: SkipGram
) -> dict[str, WordVectors]:
    if not recipe.vectors:
        return {language: skipgram.learn(own) for language, own in texts.items()}
    spaces = {language: read_vectors(_file_for(language, recipe.vectors), language) for language in texts}
    dimensions = {language: space.matrix.shape[1] for language, space in spaces.items()}
    if len(set(dimensions.values())) > 1:
        raise RecipeError(f"The `vectors` of all languages need the same dimension, not {dimensions}.")
    return spaces


def _file_for(language: str, files: Sequence[Path]) -> Path:
    """A lone file serves every language. Several are told apart as fastText names them: cc.de.300.vec."""
    named = files if len(files) == 1 else [file for file in files if language in file.name.split(".")]
    if len(named) != 1:
        raise RecipeError(f"Exactly one of the `vectors` needs a name such as cc.{language}.300.vec.")
    return named[0]


def _dictionary(
    recipe: BilstmRecipe, by_id: Mapping[str, Mapping[str, list[str]]], pivot: str
) -> list[Translations]:
    if recipe.dictionary:
        return [entry for path in recipe.dictionary for entry in read_dictionary(path)]
    induced = [entry for other in by_id if other != pivot for entry in induce_dictionary(by_id, other, pivot)]
    log.info("Induced a dictionary of %d pairs from the corpus's translations.", len(induced))
    return induced


def _with_new_words(space: WordVectors, counts: Counter[str]) -> WordVectors:
    return space.select([*space.words, *(word for word, count in counts.items() if count >= NEW_WORD_COUNT)])
