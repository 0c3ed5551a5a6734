"""From probabilities to a verdict: labels, rankings and evidence, in node numbers and offsets."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from lexstream.pipelines.classification.locations import Zone
from lexstream.pipelines.metrics.ranking import best_places
from lexstream.pipelines.models.base import Scores
from lexstream.schemas.taxonomy import Taxonomy

RANKING_LENGTH = 10
EVIDENCE_PASSAGES = 3
WEAKEST_EVIDENCE = 0.1  # of the strongest passage's support
DECIMALS = 4
SORTED_UP_TO = 500  # labels of a level; of more, picking the best is faster
Ranking = list[list[tuple[int, float]]]


class Choice(BaseModel):
    """One label that a text is given."""

    node: int
    score: float
    evidence: list[tuple[int, int]] = []


class Verdict(BaseModel):
    """What a model decided on one text, small enough for the inference worker to hand on."""

    choices: list[Choice]
    ranking: Ranking  # per level: (node, score), best first
    coverage: float
    needs_review: bool
    off_topic: bool = False
    no_sign_of_law: bool = False  # though it is not off topic
    error_chance: float | None = None
    families: tuple[str, ...] = Field((), exclude=True)  # the prediction's; counted where it is made


def chosen_nodes(
    taxonomy: Taxonomy, scores: Scores, threshold: float, least: float = 0
) -> list[list[tuple[int, float]]]:
    """For each document the ends of its confident paths, best first.

    Failing any, its best top label, unless that scores below `least`.
    """
    chosen, top = scores >= threshold, scores[:, taxonomy.levels[0]]
    chosen[np.arange(len(scores)), top.argmax(axis=1)] |= top.max(axis=1) >= least
    documents, nodes = np.nonzero(chosen)
    parents = np.array(taxonomy.parents)[nodes]
    chosen[documents[parents >= 0], parents[parents >= 0]] = False
    documents, nodes = np.nonzero(chosen)
    order = np.argsort(-scores[documents, nodes], kind="stable")
    documents, nodes = documents[order], nodes[order]
    choices: list[list[tuple[int, float]]] = [[] for _ in scores]
    for document, node, score in zip(
        documents, nodes.tolist(), _rounded(scores[documents, nodes]), strict=True
    ):
        choices[document].append((node, score))
    return choices


def are_confident(taxonomy: Taxonomy, scores: Scores, threshold: float) -> NDArray[np.bool_]:
    """For each document. Of a few broad labels one passes the threshold by chance, so they must do more."""
    top, *lower = taxonomy.levels
    if not lower:
        return np.asarray(scores.max(axis=1) >= threshold)
    is_sure = scores[:, top].max(axis=1) >= (1 + threshold) / 2
    return np.asarray(is_sure | (scores[:, lower[0]].max(axis=1) >= threshold))


def rankings(taxonomy: Taxonomy, scores: Scores) -> list[Ranking]:
    levels = []
    for level in taxonomy.levels:
        nodes = level.start + _best_of_each(scores[:, level])
        best = np.take_along_axis(scores, nodes, axis=1)
        levels.append(
            [list(zip(*pair, strict=True)) for pair in zip(nodes.tolist(), _rounded(best), strict=True)]
        )
    return [list(ranking) for ranking in zip(*levels, strict=True)]


def evidence(
    support: Scores, passages: NDArray[np.int32], zones: NDArray[np.uint8] | None = None
) -> list[tuple[int, int]]:
    """The passages that spoke most for a label, strongest first.

    A title outweighs any one passage, so the body's best is among them if it speaks for the label at all.
    """
    best = np.argsort(-support, kind="stable")[:EVIDENCE_PASSAGES]
    best = best[support[best] > WEAKEST_EVIDENCE * support.max(initial=0)]
    from_body = _best_of_body(support, zones) if zones is not None and len(zones) > 1 else None
    if from_body is not None and from_body not in best:
        best = np.append(best[: EVIDENCE_PASSAGES - 1], from_body)
    return [(start, end) for start, end in passages[best].tolist()]


def _best_of_body(support: Scores, zones: NDArray[np.uint8]) -> int | None:
    for zone in (Zone.BODY, Zone.PREAMBLE):
        within = np.where(zones == zone, support, 0)
        if within.max() > 0:
            return int(within.argmax())
    return None


def _best_of_each(scores: Scores) -> NDArray[np.intp]:
    if scores.shape[1] <= SORTED_UP_TO:
        return np.argsort(-scores, axis=1, kind="stable")[:, :RANKING_LENGTH]
    places = [best_places(row, RANKING_LENGTH) for row in scores]
    return np.array(places, np.intp).reshape(-1, RANKING_LENGTH)  # a batch of segments has no row to rank


def _rounded(scores: Scores) -> Any:
    return scores.astype(np.float64).round(DECIMALS).tolist()
