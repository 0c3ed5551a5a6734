"""A BiLSTM's figures beneath the document: for single windows, and with its routing taken as perfect."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from lexstream.pipelines.metrics.labels import RoutingFigures, tallies
from lexstream.pipelines.models.base import Predictor, Preparer, Scores
from lexstream.pipelines.models.bilstm.files import Classes
from lexstream.pipelines.models.bilstm.predictor import BilstmPredictor
from lexstream.schemas.corpus import CorpusRow, LabelPath


def window_figures(preparer: Preparer, predictor: Predictor, rows: Sequence[CorpusRow]) -> dict[str, Any]:
    """Each window chooses its likeliest class and is judged by its document's labels."""
    assert isinstance(predictor, BilstmPredictor)
    classes, levels = predictor.classes, tallies(rows)
    routed, unrouted = [], []
    texts = [preparer.prepare(row.full_text, row.language) for row in rows]
    by_text = predictor.window_probabilities(texts, least_routed=0)
    for row, text, windows in zip(rows, texts, by_text, strict=True):
        for best in windows.argmax(axis=1):
            for tally in levels:
                tally.add(row, [classes.paths[best]])
        routed.append(predictor.votes(text, windows).sum(axis=0))
        unrouted.append(predictor.votes(text, _within_clusters(windows, classes)).sum(axis=0))
    routing = _routing(classes, rows, np.array(routed), np.array(unrouted))
    return {"window_level": [tally.averages() for tally in levels], "routing": routing}


def _within_clusters(windows: Scores, classes: Classes) -> Scores:
    """P(class | cluster)."""
    parts = [windows[:, span] for span in classes.spans]
    return np.hstack([part / part.sum(axis=1, keepdims=True).clip(min=1e-30) for part in parts])


def _routing(
    classes: Classes, rows: Sequence[CorpusRow], routed: Scores, unrouted: Scores
) -> RoutingFigures | None:
    specialists = [
        fmean(shares)
        for span in classes.spans
        if (shares := _shares(classes.paths[span], unrouted[:, span], rows))
    ]
    if len(classes.spans) == 1 or not specialists:
        return None
    return RoutingFigures(
        true=round(fmean(_shares(classes.paths, routed, rows)), 1), perfect=round(fmean(specialists), 1)
    )


def _shares(paths: list[LabelPath], scores: Scores, rows: Sequence[CorpusRow]) -> list[float]:
    """R-precision among these classes alone, for each row that bears one of them."""
    shares = []
    for row, ranking in zip(rows, np.argsort(-scores, axis=1), strict=True):
        if true := set(row.labels).intersection(paths):
            shares.append(100 * sum(paths[best] in true for best in ranking[: len(true)]) / len(true))
    return shares
