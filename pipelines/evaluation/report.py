"""An evaluation as one HTML page that needs no other file, no network and no script."""

from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from pipelines.evaluation.figures import Confusion, Evaluation
from pipelines.evaluation.plots import choice_of_k, learning_curves
from schemas.manifest import Manifest

LABELS_SHOWN = 36  # in the confusion matrix; more would not fit the page


class MatrixRow(NamedTuple):
    name: str
    mark: str  # stands for the name above its column
    counts: list[float]


def render_report(evaluation: Evaluation, manifest: Manifest) -> str:
    environment = Environment(
        loader=PackageLoader("pipelines.evaluation", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        evaluation=evaluation,
        manifest=manifest,
        matrix=_matrix(evaluation.confusion),
        learning_curves=learning_curves(manifest),
        choice_of_k=choice_of_k(manifest),
    )


def _matrix(confusion: Confusion) -> list[MatrixRow]:
    """The commonest labels, then all others as one, then no label."""
    counts = np.array(confusion.counts)
    by_support = np.argsort(-counts[:-1].sum(axis=1), kind="stable")
    shown, others = sorted(by_support[:LABELS_SHOWN]), by_support[LABELS_SHOWN:].tolist()
    groups = [(confusion.labels[place], str(number), [place]) for number, place in enumerate(shown, 1)]
    if others:
        groups.append((f"{len(others)} other labels", "…", others))
    groups.append(("no label", "–", [-1]))
    return [
        MatrixRow(name, mark, [float(counts[np.ix_(true, predicted)].sum()) for *_, predicted in groups])
        for name, mark, true in groups
    ]
