"""From rows to a thesaurus model's files.

The linear model and the index are made of the train split. The ranker learns from the validation split, whose
rows are as new to those two as a published document will be.
"""

import json
import logging
from collections.abc import Iterator
from dataclasses import asdict
from statistics import mode
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file
from scipy.sparse import csr_matrix, vstack
from sklearn.linear_model import LogisticRegression

from lexstream.pipelines.models.base import Features, Floats, TrainingJob, TrainingSummary
from lexstream.pipelines.models.linear import training as linear_training
from lexstream.pipelines.models.linear.recipe import LinearRecipe
from lexstream.pipelines.models.linear.serving import LinearPredictor
from lexstream.pipelines.models.linear.sparse import keep_largest, pack
from lexstream.pipelines.models.thesaurus.names import (
    LONGEST_NAME,
    NAME_WORDS,
    OTHER_WORD,
    NameIndex,
    ThesaurusPreparer,
    singular,
)
from lexstream.pipelines.models.thesaurus.predictor import INDEX, OPENING_WORDS, RANKER, SIGNALS, SignalReader
from lexstream.pipelines.text.stems import Stemmer
from lexstream.pipelines.text.windows import spread
from lexstream.schemas.corpus import CorpusRow

log = logging.getLogger(__name__)

LONGEST_ROWS = 600  # all taken, since whole acts matter most and titles may outnumber them by far
OTHER_ROWS = 900
FEWEST_EXAMPLES = 200  # of right candidates, and of wrong ones
UNLEARNT = {"svm": 1.0, "first_mention": 4.0}  # the weights of a ranker that has too little to learn from
MOST_DOCUMENTS = 50_000
TERMS_PER_DOCUMENT = 100
Name = tuple[int, frozenset[str], bool]  # a concept, the words of one of its names, whether it is preferred
Tensors = dict[str, NDArray[Any]]


def train(job: TrainingJob[LinearRecipe]) -> TrainingSummary:
    summary = linear_training.train(job)
    log.info("Indexing the concepts' names and the training documents")
    write_index(job)
    signals, truth = _examples(
        job, [row for row in job.validation if row.language in (summary.languages or ())]
    )
    if min(truth.sum(), (~truth).sum()) < FEWEST_EXAMPLES:
        log.warning("The validation rows are too few to learn how to weigh names, so fixed weights serve.")
        weights, bias = np.array([UNLEARNT.get(name, 0) for name in SIGNALS]), np.zeros(1)
    else:
        weights, bias = fit_ranker(signals, truth)
    save_file({"weights": weights.astype(np.float32), "bias": bias.astype(np.float32)}, job.folder / RANKER)
    return summary


def fit_ranker(signals: Floats, truth: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The weights and the bias of a logistic regression, for the signals as they come."""
    mean, deviation = signals.mean(axis=0, dtype=float), signals.std(axis=0, dtype=float)
    deviation[deviation < 1e-4] = np.inf  # a signal that never varied says nothing
    fitted = LogisticRegression(max_iter=500).fit((signals - mean) / deviation, truth)
    weights = fitted.coef_[0] / deviation
    return weights, fitted.intercept_ - mean @ weights


def _examples(job: TrainingJob[LinearRecipe], rows: list[CorpusRow]) -> tuple[Floats, NDArray[np.bool_]]:
    """The signals of the rows' candidates, and which of those are right."""
    preparer = ThesaurusPreparer(job.folder, job.recipe, job.text)
    linear, reader = LinearPredictor(job.folder), SignalReader(job.folder, job.taxonomy)
    rows = sorted(rows, key=lambda row: -len(row.text))
    others = rows[LONGEST_ROWS:]
    signals: list[NDArray[Any]] = [np.empty((0, len(SIGNALS)), np.float32)]
    truth = [np.empty(0, bool)]
    for row in rows[:LONGEST_ROWS] + [others[number] for number in spread(len(others), OTHER_ROWS)]:
        text = preparer.prepare(row.full_text, row.language)
        found = reader.candidates(text, linear.predict([text])[0].scores)
        signals.append(found.signals)
        truth.append(np.isin(found.nodes, job.taxonomy.implied(row.labels)))
    return np.concatenate(signals), np.concatenate(truth)


def write_index(job: TrainingJob[LinearRecipe]) -> None:
    """After the linear model's files, whose terms it uses."""
    names = list(_names(job))
    words = ["", *sorted({word for _, name, _ in names for word in name})]  # OTHER_WORD comes first
    (job.folder / NAME_WORDS).write_text(json.dumps(words, ensure_ascii=False), encoding="utf-8")
    preparer = ThesaurusPreparer(job.folder, job.recipe, job.text)
    rows = [job.train[number] for number in spread(len(job.train), MOST_DOCUMENTS)]
    texts = [preparer.prepare(row.full_text, row.language) for row in rows]
    leaves = set(range(len(job.taxonomy.nodes))).difference(job.taxonomy.parents)
    labels = [[node for node in job.taxonomy.implied(row.labels) if node in leaves] for row in rows]
    index = _name_index(names, words, texts)
    implied = [node for row in job.train for node in job.taxonomy.implied(row.labels)]
    tensors = {
        **{f"names.{key}": value for key, value in asdict(index).items()},
        **_documents(texts, labels, int(preparer.weighted.sum()), len(job.taxonomy.nodes)),
        "examples": np.bincount(implied, minlength=len(job.taxonomy.nodes)).astype(np.int32),
        "reliability": _reliability(index, texts, labels, len(job.taxonomy.nodes)),
    }
    save_file({key: np.ascontiguousarray(value) for key, value in tensors.items()}, job.folder / INDEX)


def _names(job: TrainingJob[LinearRecipe]) -> Iterator[Name]:
    stemmer, parents = Stemmer(job.folder, job.text), set(job.taxonomy.parents)
    listed = job.recipe.taxonomy if isinstance(job.recipe.taxonomy, list) else []
    synonyms = {label.id: label.synonyms for label in listed}
    language = "en" if job.recipe.glossaries else mode(row.language for row in job.train)
    for number, node in enumerate(job.taxonomy.nodes):
        if number not in parents:
            spellings = node.name, *synonyms.get(node.id, ())
            names = [frozenset(map(singular, stemmer.stems(name, language))) for name in spellings]
            yield from ((number, name, name == names[0]) for name in dict.fromkeys(names) if name)


def _name_index(names: list[Name], words: list[str], texts: list[Features]) -> NameIndex:
    once_a_text = np.concatenate([np.unique(text.arrays["words"]) for text in texts])
    counts = np.bincount(once_a_text, minlength=len(words))
    rarity = 1 + np.log((len(texts) + 1) / (counts + 1))
    rarity[OTHER_WORD] = 0
    numbers = {word: number for number, word in enumerate(words)}
    table = np.full((len(names), LONGEST_NAME), OTHER_WORD, np.int32)
    for row, (_, name, _) in zip(table, names, strict=True):
        rarest = sorted((numbers[word] for word in name), key=lambda n: (-rarity[n], n))[:LONGEST_NAME]
        row[: len(rarest)] = rarest
    return NameIndex(
        nodes=np.array([node for node, _, _ in names], np.int32),
        words=table,
        preferred=np.array([preferred for _, _, preferred in names], bool),
        rarity=rarity.astype(np.float32),
    )


def _documents(texts: list[Features], labels: list[list[int]], term_count: int, node_count: int) -> Tensors:
    """Each document's weightiest terms, and its labels. Routine acts repeat, and would fill every vote."""
    distinct = {
        (text.arrays["words"].tobytes(), *own): (text, own) for text, own in zip(texts, labels, strict=True)
    }
    vectors = []
    for text, _ in distinct.values():
        values, rows = text.arrays["values"].copy(), text.arrays["rows"].copy()
        vector = csr_matrix((values, rows, [0, len(rows)]), (1, term_count))
        vectors.append(keep_largest(vector, TERMS_PER_DOCUMENT))
    return {
        **pack("documents", vstack(vectors).T.tocsr()),
        "label_starts": np.cumsum([0, *(len(own) for _, own in distinct.values())], dtype=np.int32),
        "labels": np.array(
            [node for _, own in distinct.values() for node in own], np.min_scalar_type(node_count)
        ),
    }


def _reliability(
    index: NameIndex, texts: list[Features], labels: list[list[int]], count: int
) -> NDArray[Any]:
    """(2, nodes): how often a concept applied where it was named anywhere, and in the opening."""
    named, right = np.zeros((2, 2, count), np.float32)
    for text, own in zip(texts, labels, strict=True):
        mentions = index.mentions(text.arrays["words"])
        nodes = index.nodes[mentions.names]
        for kind, found in enumerate((nodes, nodes[mentions.positions < OPENING_WORDS])):
            named[kind, found] += 1
            right[kind, list(set(own).intersection(found.tolist()))] += 1
    return (right + np.array([[0.1], [0.5]], np.float32)) / (named + 2)  # a prior worth two documents
