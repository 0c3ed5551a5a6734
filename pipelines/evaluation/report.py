"""Renders an evaluation and its plots as one HTML page that needs no other file or script."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lexstream.pipelines.evaluation.evaluate import Evaluation
from lexstream.pipelines.metrics.labels import ClassFigures, Confusion
from lexstream.schemas.manifest import Manifest

LABELS_SHOWN = 36  # in the confusion matrix; more would not fit the page
CLASSES_SHOWN = 150  # of a level


class MatrixRow(NamedTuple):
    """One true label's row of the confusion matrix."""

    name: str
    mark: str  # stands for the name above its column
    counts: list[float]


def render_report(evaluation: Evaluation, manifest: Manifest) -> str:
    environment = Environment(
        loader=PackageLoader("lexstream.pipelines.evaluation", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        evaluation=evaluation,
        manifest=manifest,
        classes=[_classes(evaluation, level.level) for level in evaluation.document_level],
        matrix=_matrix(evaluation.confusion),
        review_curves=review_curves(evaluation),
        learning_curves=learning_curves(manifest),
        choice_of_k=choice_of_k(manifest),
    )


def _classes(evaluation: Evaluation, level: int) -> tuple[list[ClassFigures], int]:
    """Those that are most often true or given, in their own order, and how many there are in all."""
    classes = [figures for figures in evaluation.classes if len(figures.path) == level]
    shown = sorted(classes, key=lambda figures: -max(figures.support, figures.predicted))[:CLASSES_SHOWN]
    return sorted(shown, key=lambda figures: figures.path), len(classes)


def _matrix(confusion: Confusion) -> list[MatrixRow]:
    """The commonest labels, then all others as one, then no label."""
    counts = np.array(confusion.counts)
    listed = len(confusion.labels) - bool(confusion.folded)
    by_support = np.argsort(-counts[:listed].sum(axis=1), kind="stable")
    shown, others = sorted(by_support[:LABELS_SHOWN]), by_support[LABELS_SHOWN:].tolist()
    groups = [(confusion.labels[place], str(number), [place]) for number, place in enumerate(shown, 1)]
    if others:
        name = f"{len(others) + confusion.folded} other labels"
        groups.append((name, "…", others + list(range(listed, len(confusion.labels)))))
    groups.append(("no label", "–", [-1]))
    return [
        MatrixRow(name, mark, [float(counts[np.ix_(true, predicted)].sum()) for *_, predicted in groups])
        for name, mark, true in groups
    ]


def review_curves(evaluation: Evaluation) -> dict[str, str]:
    """By caption; empty unless the model estimates its errors and made some."""
    if not (evaluation.review and evaluation.review.wrong):
        return {}
    curve = [
        {"percent flagged": point.flagged, "unflagged_and_right": point.right, "errors_caught": point.caught}
        for point in evaluation.review.curve
    ]
    return {"Flagging the most doubtful": _plot(curve, "percent flagged", list(curve[0])[1:], None)}


def learning_curves(manifest: Manifest) -> dict[str, str]:
    """By caption. Losses share one plot and all other figures another, since their scales differ."""
    keys = [
        key for record in manifest.history[:1] for key, value in record.items() if isinstance(value, float)
    ]
    losses = [key for key in keys if "loss" in key]
    groups = {"Loss": losses, "Accuracy, in percent": [key for key in keys if key not in losses]}
    kept = manifest.metrics.get("best_epoch")
    return {name: _plot(manifest.history, "epoch", group, kept) for name, group in groups.items() if group}


def choice_of_k(manifest: Manifest) -> dict[str, str]:
    """By caption; empty unless the model is clustered."""
    trials: Any = manifest.metrics.get("k_trials")
    captions = {"Silhouette: higher is better": "silhouette", "Elbow": "inertia"}
    return {
        name: _plot(trials, "k", [key], manifest.metrics["k"]) for name, key in captions.items() if trials
    }


def _plot(records: Sequence[Mapping[str, Any]], across: str, keys: Sequence[str], kept: Any) -> str:
    figure = Figure(figsize=(5, 3), layout="constrained")
    axes = figure.subplots()
    for key in keys:
        values = [record[key] for record in records]
        axes.plot([record[across] for record in records], values, marker=".", label=key.replace("_", " "))
    if kept is not None:
        axes.axvline(kept, color="grey", linestyle="--", linewidth=1, label="kept")
    axes.set_xlabel(across)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
