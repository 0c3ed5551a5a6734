"""From rows to a thesaurus model's files.

The linear model and the index are made of the train split. The ranker learns from the validation split, whose
rows are as new to those two as a published document will be.
"""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression

from lexstream.pipelines.models.base import Floats, TrainingJob, TrainingSummary
from lexstream.pipelines.models.linear import training as linear_training
from lexstream.pipelines.models.linear.recipe import LinearRecipe
from lexstream.pipelines.models.linear.serving import LinearPredictor
from lexstream.pipelines.models.thesaurus.indexing import write_index
from lexstream.pipelines.models.thesaurus.names import ThesaurusPreparer
from lexstream.pipelines.models.thesaurus.predictor import RANKER
from lexstream.pipelines.models.thesaurus.signals import SIGNALS, SignalReader
from lexstream.pipelines.text.windows import spread
from lexstream.schemas.corpus import CorpusRow

log = logging.getLogger(__name__)

LONGEST_ROWS = 600  # all taken, since whole acts matter most and titles may outnumber them by far
OTHER_ROWS = 900
FEWEST_EXAMPLES = 200  # of right candidates, and of wrong ones
UNLEARNT = {"svm": 1.0, "first_mention": 4.0}  # the weights of a ranker that has too little to learn from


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
