"""From labelled rows to the files of a bundle: clean, embed, resample, cluster, fit."""

import json
import logging
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from safetensors.torch import save_file

from lexstream.pipelines.corpora.splits import rarest_labels
from lexstream.pipelines.embeddings.vectors import (
    Matrix,
    Texts,
    WordVectors,
    load_vectors,
    save_vectors,
    stack,
    unstack,
)
from lexstream.pipelines.errors import CorpusError
from lexstream.pipelines.models.base import TrainingJob, TrainingSummary
from lexstream.pipelines.models.bilstm import files
from lexstream.pipelines.models.bilstm.clustering import Clustering, cluster_classes
from lexstream.pipelines.models.bilstm.embedding import build_embeddings, random_embeddings
from lexstream.pipelines.models.bilstm.files import Classes
from lexstream.pipelines.models.bilstm.fitting import EmbeddedNetwork, Examples, Fitting
from lexstream.pipelines.models.bilstm.graphs import save_graphs
from lexstream.pipelines.models.bilstm.preparer import BilstmPreparer, WindowBatch, window_shares
from lexstream.pipelines.models.bilstm.recipe import BilstmRecipe
from lexstream.pipelines.models.checkpoint import Checkpoint
from lexstream.pipelines.text.glossary import copy_glossaries, languages_read
from lexstream.pipelines.text.lemmas import lemmas
from lexstream.pipelines.text.stems import Stemmer
from lexstream.schemas.corpus import CorpusRow

log = logging.getLogger(__name__)

BilstmJob = TrainingJob[BilstmRecipe]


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
    fitting = Fitting(
        EmbeddedNetwork(batch, classes.sizes, job.recipe), classes, job.recipe, Checkpoint(job.checkpoints)
    )
    model = fitting.run(*examples)

    table[batch.table_rows] = model.vectors[: model.known_words].detach().numpy()
    save_vectors(unstack(table, spaces), job.folder / files.VECTORS)
    save_file(model.network.state_dict(), job.folder / files.NETWORK)
    save_graphs(job.folder, job.recipe)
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
    usable = [
        (split, row, known)
        for split, rows in enumerate(splits)
        for row in rows
        if row.language in languages and (known := [numbers[path] for path in row.labels if path in numbers])
    ]
    preparer = BilstmPreparer(job.folder, spaces, job.recipe, job.text)
    texts = [preparer.prepare(row.full_text, row.language) for _, row, _ in usable]
    batch, examples = WindowBatch(texts, table), [Examples() for _ in splits]
    for (split, row, known), text, (start, end) in zip(usable, texts, pairwise(batch.starts), strict=True):
        examples[split].windows.append(batch.windows[start:end])
        examples[split].shares.append(window_shares(text, job.recipe.place_decay))
        examples[split].classes.append(known)
        examples[split].weights.append(row.weight)
    return batch, examples
