"""Fits the exits of a trained encoder, and chooses on validation rows how readily they are taken."""

import logging
from collections.abc import Sequence
from itertools import repeat
from pathlib import Path
from statistics import fmean

import numpy as np
from more_itertools import chunked
from safetensors.numpy import save_file
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.encoder.decoding import HeadOutput, PathDecoder
from lexstream.pipelines.models.encoder.examples import Example
from lexstream.pipelines.models.encoder.exits import EXITS, Estimator, Exits
from lexstream.pipelines.models.encoder.heads import NUMPY, Rows
from lexstream.pipelines.models.encoder.layout import ExitPlan, Layout, network_folder
from lexstream.pipelines.models.encoder.preparer import EncoderPreparer
from lexstream.pipelines.models.encoder.runtimes import Window, by_window
from lexstream.pipelines.models.encoder.runtimes.quantised import QuantisedRuntime
from lexstream.pipelines.models.encoder.runtimes.weights import (
    BertWeights,
    UnknownEncoderError,
    rewrite_as_int8,
)
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.taxonomy import Taxonomy

log = logging.getLogger(__name__)

LEAST_ROWS = 300  # of validation, in which one document is then a third of a point
MOST_VALIDATION_ROWS, MOST_WINDOWS = 500, 4_000
LAYERS_APART, RANK, PENALTY = 2, 256, 0.2
THRESHOLDS = np.arange(12, 2, -0.25)
ALLOWED_LOSS = 0.5  # points of R-precision, as a mean over the levels


def add_exits(
    folder: Path,
    taxonomy: Taxonomy,
    rows: Sequence[CorpusRow],
    validation: Sequence[CorpusRow],
    preparer: EncoderPreparer,
) -> None:
    """A bundle gets none where their cost in accuracy cannot be measured, or is too high."""
    layout, tower = Layout.read(folder), network_folder(folder, 0)
    spec = layout.towers[0]
    layers = list(range(LAYERS_APART, max(spec.taps), LAYERS_APART))
    if spec.pooler or not layers or len(validation) < LEAST_ROWS:
        return
    try:
        weights = BertWeights(tower)
    except UnknownEncoderError:
        return
    log.info("Finding the layers at which the encoder can stop.")
    every_layer = list(range(1, len(weights.layers) + 1))
    runtime = QuantisedRuntime(weights, spec.model_copy(update={"taps": every_layer}))
    taps = np.array(spec.taps) - 1
    _write_estimators(tower, _pooled(runtime, _sample(rows, preparer)), layers, taps)

    plan = ExitPlan(layers=layers, depth=len(every_layer), least_certainty=np.inf)
    exits = Exits(tower, plan, PathDecoder(taxonomy, layout.loss))
    trial = _Trial(exits, runtime, taps, taxonomy, _spread(validation, MOST_VALIDATION_ROWS), preparer)
    threshold = trial.lowest_harmless_threshold()
    if threshold is None:
        (tower / EXITS).unlink()
        return
    plan.least_certainty = threshold
    layout.model_copy(update={"version": 2, "exits": plan}).write(folder)


def _spread(rows: Sequence[CorpusRow], most: int) -> list[CorpusRow]:
    return [rows[n] for n in np.linspace(0, len(rows) - 1, min(most, len(rows)), dtype=int)]


def _sample(rows: Sequence[CorpusRow], preparer: EncoderPreparer) -> list[Window]:
    """One window of each row, from each place in turn."""
    texts = (Example.of(row, preparer).windows for row in _spread(rows, MOST_WINDOWS))
    return [windows[n % len(windows)] for n, windows in enumerate(texts)]


def _pooled(runtime: QuantisedRuntime, windows: list[Window]) -> Floats:
    """(windows, layers, width), in batches so that the pieces' states need not be kept."""
    batches = (by_window(runtime(batch), batch) for batch in chunked(windows, 64))
    return np.stack([rows[0].copy() for batch in batches for rows in batch])


def _write_estimators(tower: Path, pooled: Floats, layers: list[int], taps: np.ndarray) -> None:
    wanted = pooled[:, taps].reshape(len(pooled), -1)
    axes = PCA(min(RANK, *wanted.shape), random_state=0).fit(wanted)
    arrays = {}
    for layer in layers:
        ridge = Ridge(PENALTY).fit(pooled[:, :layer].reshape(len(pooled), -1), axes.transform(wanted))
        bias = ridge.intercept_ @ axes.components_ + axes.mean_
        estimator = Estimator(ridge.coef_, axes.components_.T, bias)
        for name, array in zip(Estimator.names(layer), estimator, strict=True):
            arrays[name] = np.ascontiguousarray(array, np.float32)
    save_file(arrays, tower / EXITS)
    rewrite_as_int8(tower / EXITS)


class _Trial:
    """Scores the validation rows as each threshold would, from one pass through the encoder."""

    def __init__(
        self,
        exits: Exits,
        runtime: QuantisedRuntime,
        taps: np.ndarray,
        taxonomy: Taxonomy,
        rows: list[CorpusRow],
        preparer: EncoderPreparer,
    ) -> None:
        self.exits, self.taxonomy, self.rows = exits, taxonomy, rows
        # Evidence is not judged, so each window is one piece.
        texts = [[_one_piece(window) for window in Example.of(row, preparer).windows] for row in rows]
        self.owners = Rows.of(texts, NUMPY)
        windows = [window for own in texts for window in own]
        states = runtime(windows)
        lengths = [len(window.tokens) for window in windows for _ in ("pooled", "piece")]
        self.full = states[:, taps]
        self.estimates = [exits.estimators[layer](states[:, :layer]) for layer in exits.layers]
        self.certainties = list(map(exits.certainties, self.estimates, exits.layers, repeat(lengths)))

    def lowest_harmless_threshold(self) -> float | None:
        """It goes down only until the first loss, since a gain further down would be chance."""
        without, chosen = self._r_precision(np.inf), None
        for threshold in THRESHOLDS.tolist():
            if self._r_precision(threshold) < without - ALLOWED_LOSS:
                break
            chosen = threshold
        return chosen

    def _r_precision(self, threshold: float) -> float:
        states = self.full.copy()
        for estimate, certainty in reversed(list(zip(self.estimates, self.certainties, strict=True))):
            states[certainty >= threshold] = estimate[certainty >= threshold]
        logits = self.exits.heads(states, self.owners)[:: len(HeadOutput._fields)]
        return fmean(r_precision(self.taxonomy, self.exits.decode(np.hstack(logits)), self.rows))


def _one_piece(window: Window) -> Window:
    return Window(window.tokens, np.array([len(window.tokens)], np.int32))
