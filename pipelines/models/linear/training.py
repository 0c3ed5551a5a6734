"""From rows to a linear model's files: one SVM for each label, and the search for their C."""

import logging
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track
from safetensors.numpy import load_file, save_file
from scipy.sparse import csc_matrix, csr_matrix, vstack
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold
from sklearn.svm import LinearSVC

from lexstream.pipelines.errors import CorpusError
from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.models.base import Floats, TrainingJob, TrainingSummary
from lexstream.pipelines.models.linear.recipe import LinearRecipe
from lexstream.pipelines.models.linear.serving import WEIGHTS, Occurrences, Vocabulary
from lexstream.pipelines.models.linear.sparse import keep_largest, pack
from lexstream.pipelines.text.glossary import copy_glossaries, languages_read
from lexstream.pipelines.text.stems import Integers, Stemmer
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.taxonomy import Taxonomy

log = logging.getLogger(__name__)

FOLDS = 3
MANY_LABELS = 2_000  # past this, weights are sparse and each SVM sees only the rows that matter to it
SAMPLED_ROWS = 300
HARDEST_ROWS = (300, 600)  # added before each fit
TOLERANCE = 0.1  # liblinear's own default for the dual; scikit-learn's 1e-4 is slower and no better

Mask = NDArray[np.bool_]  # of training rows
IDF_POWER = 1.3
CANDIDATES_PER_TERM = 2  # so many stems, and as many pairs, are tried for each term that keeps weights
LABELS_PER_CHECKPOINT = 32
LEAST_WEIGHT = 0.02  # of a model with many labels; smaller ones are most of them, and mean nothing
LOG_ODDS_PER_MARGIN = 4  # makes scores roughly right before calibration, which starts from them


@dataclass
class SvmProblem:
    """The training rows, from which each label's SVM is fitted."""

    job: TrainingJob[LinearRecipe]
    vectors: csr_matrix  # (training rows, terms)

    def __post_init__(self) -> None:
        taxonomy, rows = self.job.taxonomy, self.job.train
        self.row_weights = np.array([row.weight for row in rows])
        self.has_many_labels = len(taxonomy.nodes) > MANY_LABELS
        self.truth = self._table([taxonomy.implied(row.labels) for row in rows])
        self.ends = self._table([[taxonomy.index[path] for path in row.labels] for row in rows])

    def fit(self, node: int, c: float, rows: Mask | None = None) -> Floats:
        """The terms' weights, then the bias."""
        rows = np.ones(len(self.job.train), bool) if rows is None else rows
        truth = _rows_with(self.truth, [node]) & rows
        against = rows & ~truth & ~self._undecided(node)
        if not truth.any() or not against.any():
            return np.append(np.zeros(self.vectors.shape[1]), 1 if truth.any() else -1).astype(np.float32)
        weights = np.where(truth, (against.sum() / truth.sum()) ** self.job.recipe.balance, against)
        weights = weights * self.row_weights
        if self.has_many_labels:
            return self._fit_on_hardest(truth, against, weights, c)
        return self._fit_on(rows, truth, weights, c)

    def cross_validate(self, c: float) -> float:
        """R-precision at the top level. Rows that share an id stay in one fold."""
        taxonomy, rows = self.job.taxonomy, self.job.train
        top_level = Taxonomy(nodes=taxonomy.nodes[taxonomy.levels[0]])
        ids = [row.id for row in rows]
        shares = []
        for fitted, held_out in GroupKFold(min(FOLDS, len(set(ids)))).split(ids, groups=ids):
            chosen = np.isin(np.arange(len(rows)), fitted)
            weights = vstack(
                [csr_matrix(self.fit(node, c, chosen)) for node in range(taxonomy.levels[0].stop)]
            )
            terms, bias = weights[:, :-1].T.tocsr(), weights[:, -1].toarray().ravel()
            scores = (terms[vector.indices].T @ vector.data + bias for vector in self.vectors[held_out])
            shares.append(len(held_out) * r_precision(top_level, scores, [rows[n] for n in held_out])[0])
        figure = sum(shares) / len(rows)
        log.info("C = %g: R-precision %.1f in cross-validation", c, figure)
        return figure

    def _fit_on(self, rows: Mask, truth: Mask, weights: NDArray[Any], c: float) -> Floats:
        svm = LinearSVC(C=c, dual=True, tol=TOLERANCE, random_state=self.job.recipe.seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(self.vectors if rows.all() else self.vectors[rows], truth[rows], weights[rows])
        return np.append(svm.coef_, svm.intercept_).astype(np.float32)

    def _fit_on_hardest(self, truth: Mask, against: Mask, weights: NDArray[Any], c: float) -> Floats:
        """Nearly the SVM of all rows, ten times as fast: rows far from its margin would not move it."""
        others, rows = np.flatnonzero(against), truth.copy()
        rows[others[:: max(len(others) // SAMPLED_ROWS, 1)]] = True
        fitted = np.append(np.asarray(self.vectors[truth].sum(axis=0)), 0)  # the examples' centre, to start
        for count in HARDEST_ROWS:
            left, count = np.flatnonzero(against & ~rows), max(count, int(truth.sum()))
            scores = (self.vectors @ fitted[:-1])[left]
            rows[left[np.argpartition(scores, -count)[-count:]] if len(left) > count else left] = True
            fitted = self._fit_on(rows, truth, weights, c)
        return fitted

    def _undecided(self, node: int) -> Mask:
        """A row whose path ends above the node says nothing about it, and so is no counter-example."""
        taxonomy = self.job.taxonomy
        return _rows_with(self.ends, taxonomy.implied([taxonomy.nodes[node].path[:-1]]))

    def _table(self, nodes: list[list[int]]) -> csc_matrix:
        """(rows, nodes), from each row's nodes."""
        columns, shape = np.concatenate(nodes), (len(nodes), len(self.job.taxonomy.nodes))
        starts = np.cumsum([0, *map(len, nodes)])
        return csr_matrix((np.ones(len(columns), bool), columns, starts), shape).tocsc()


def _rows_with(table: csc_matrix, nodes: Sequence[int]) -> Mask:
    rows = np.zeros(table.shape[0], bool)
    for node in nodes:
        rows[table.indices[table.indptr[node] : table.indptr[node + 1]]] = True
    return rows


def train(job: TrainingJob[LinearRecipe]) -> TrainingSummary:
    recipe = job.recipe
    copy_glossaries(recipe.glossaries, job.folder)
    if recipe.zero_shot:
        job = replace(job, train=[*job.train, *_name_rows(job)])
    problem = SvmProblem(job, vectorise(job))
    c = max(recipe.c, key=problem.cross_validate) if len(recipe.c) > 1 else recipe.c[0]
    if problem.has_many_labels:
        _save_sparse(_fit_blocks(problem, c), recipe.max_weights, job.folder)
    else:
        save_dense(_fit_all(problem, c), recipe.max_terms, job.folder)
    languages = languages_read({row.language for row in job.train}, recipe.glossaries)
    return TrainingSummary(metrics={"c": c}, languages=languages)


def vectorise(job: TrainingJob[LinearRecipe]) -> csr_matrix:
    """(training rows, terms). Writes the vocabulary."""
    stems, found = _occurrences(job)
    vocabulary = _vocabulary(stems, found, CANDIDATES_PER_TERM * job.recipe.max_terms)
    vocabulary.save(job.folder)
    return _matrix(vocabulary, found)


def _name_rows(job: TrainingJob[LinearRecipe]) -> list[CorpusRow]:
    """Each label's name, then its ancestors', as a document with that label: all that an unseen one has."""
    language = mode(row.language for row in job.train)
    return [
        CorpusRow(
            id=node.id, language=language, split="train", text="\n".join(node.path[::-1]), labels=[node.path]
        )
        for node in job.taxonomy.nodes
    ]


def _occurrences(job: TrainingJob[LinearRecipe]) -> tuple[list[str], list[Occurrences]]:
    stemmer, recipe = Stemmer(job.folder, job.text), job.recipe
    texts = [list(stemmer.stems(row.full_text[: recipe.max_characters], row.language)) for row in job.train]
    counts = Counter(stem for text in texts for stem in dict.fromkeys(text))
    common = counts.most_common(CANDIDATES_PER_TERM * recipe.max_terms)
    stems = sorted(stem for stem, count in common if count >= _fewest_rows(len(texts)))
    if not stems:
        raise CorpusError("The training texts have no words to learn from.")
    numbers = {stem: number for number, stem in enumerate(stems)}
    known = (np.array([numbers[stem] for stem in text if stem in numbers], np.int64) for text in texts)
    return stems, [Occurrences.of(text, recipe.opening_words) for text in known]


def _fewest_rows(rows: int) -> int:
    """A term of a single row is noise, unless the corpus is too small to repeat itself."""
    return 2 if rows >= 100 else 1


def _vocabulary(stems: list[str], found: list[Occurrences], max_pairs: int) -> Vocabulary:
    terms, counts = np.unique(np.concatenate([np.unique(text.terms) for text in found]), return_counts=True)
    pairs = len(stems) + _largest(counts[len(stems) :], max_pairs)
    kept = np.concatenate([np.arange(len(stems)), pairs[counts[pairs] >= _fewest_rows(len(found))]])
    idf = (1 + np.log(len(found) / counts[kept])) ** IDF_POWER
    return Vocabulary(stems, terms[kept], idf.astype(np.float32))


def _matrix(vocabulary: Vocabulary, found: list[Occurrences]) -> csr_matrix:
    columns, values = zip(*((v.columns, v.values) for v in map(vocabulary.vector, found)), strict=True)
    bounds = np.cumsum([0, *map(len, columns)])
    shape = len(found), len(vocabulary.terms)
    return csr_matrix((np.concatenate(values), np.concatenate(columns), bounds), shape, np.float64)


def _fit_all(problem: SvmProblem, c: float) -> Floats:
    """(terms + 1, nodes), with the bias last."""
    weights = np.empty((problem.vectors.shape[1] + 1, len(problem.job.taxonomy.nodes)), np.float32)
    for number, block in enumerate(_fit_blocks(problem, c)):
        weights[:, number * LABELS_PER_CHECKPOINT :][:, : block.shape[0]] = block.toarray().T
    return weights


def _fit_blocks(problem: SvmProblem, c: float) -> Iterator[csr_matrix]:
    """(some nodes, terms + 1), with the bias last. A block that an earlier run finished is reused."""
    nodes = range(len(problem.job.taxonomy.nodes))
    console = Console(stderr=True)
    starts = nodes[::LABELS_PER_CHECKPOINT]
    for start in track(starts, "Fitting labels", console=console, disable=not console.is_terminal):
        path = problem.job.checkpoints / f"block-{start}.safetensors"
        if not path.exists():
            fitted = np.stack([problem.fit(node, c) for node in nodes[start:][:LABELS_PER_CHECKPOINT]])
            if problem.has_many_labels:
                fitted[:, :-1] *= np.abs(fitted[:, :-1]) >= LEAST_WEIGHT
            block = csr_matrix(fitted)
            parts = {"data": block.data, "indices": block.indices, "indptr": block.indptr}
            save_file(parts, path.with_suffix(".partial"))
            path.with_suffix(".partial").rename(path)
        parts = load_file(path)
        shape = len(parts["indptr"]) - 1, problem.vectors.shape[1] + 1
        yield LOG_ODDS_PER_MARGIN * csr_matrix((parts["data"], parts["indices"], parts["indptr"]), shape)


def _save_sparse(blocks: Iterator[csr_matrix], max_weights: int, folder: Path) -> None:
    biases, kept = [], []
    for block in blocks:
        biases.append(block[:, -1].toarray().ravel())
        kept.append(block[:, :-1])
        if sum(part.nnz for part in kept) > 2 * max_weights:
            kept = [keep_largest(vstack(kept, "csr"), max_weights)]
    weights = keep_largest(vstack(kept, "csr"), max_weights).T.tocsr()
    weighted = np.diff(weights.indptr) > 0
    tensors = {"weighted": weighted, "bias": np.concatenate(biases), **pack("weights", weights[weighted])}
    save_file(tensors, folder / WEIGHTS)


def save_dense(fitted: Floats, max_terms: int, folder: Path) -> None:
    """From (terms + 1, nodes), with the bias last."""
    weights, bias = fitted[:-1], fitted[-1]
    weighted = np.zeros(len(weights), bool)
    weighted[_largest(np.einsum("tn,tn->t", weights, weights), max_terms)] = True
    weights = weights[weighted]
    scales = np.abs(weights).max(axis=1).clip(min=1e-9) / 127
    quantised = np.round(weights / scales[:, None]).astype(np.int8)
    save_file({"weighted": weighted, "weights": quantised, "scales": scales, "bias": bias}, folder / WEIGHTS)


def _largest(values: Integers | Floats, count: int) -> Integers:
    """Where the largest values lie, in ascending order of place."""
    return np.sort(np.argsort(-values, kind="stable")[:count])
