"""What training finds out about the topics, for the manifest's `metrics`."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel, JsonValue

from lexstream.pipelines.models.base import Floats, Scores, TrainingJob
from lexstream.pipelines.models.calibration import log_odds_of
from lexstream.pipelines.models.topics.recipe import TopicsRecipe
from lexstream.schemas.taxonomy import Taxonomy

LIKELY = float(log_odds_of(np.array(0.2)))  # a topic attracts the documents that it scores above this
SAME_MEANING = 0.8  # a cosine
SHARED, FEWEST_SHARED = 0.5, 5  # of the documents that either attracts
MOST_OVERLAPS = 50


class Overlap(BaseModel):
    ids: tuple[str, str]
    cause: str


class TopicFindings(BaseModel):
    unlabelled: int  # documents
    examples: dict[str, int]  # by id
    attracts: dict[str, int]  # unlabelled documents, by id
    overlaps: list[Overlap]


def of_training(
    job: TrainingJob[TopicsRecipe], truth: Floats, scores: Scores, meanings: Floats
) -> dict[str, JsonValue]:
    """`truth` and `scores` are (documents, nodes), with the labelled documents first."""
    ids = [node.id for node in job.taxonomy.nodes]
    attracted = (scores[len(job.train) :] > LIKELY).astype(np.float32)
    overlaps = _overlaps(
        job.taxonomy, np.vstack([np.nan_to_num(truth[: len(job.train)]), attracted]), meanings
    )
    found = TopicFindings(
        unlabelled=len(job.unlabelled),
        examples=dict(zip(ids, map(int, np.nansum(truth, axis=0)), strict=True)),
        attracts=dict(zip(ids, map(int, attracted.sum(axis=0)), strict=True)),
        overlaps=[overlap for _, overlap in sorted(overlaps, key=lambda pair: -pair[0])[:MOST_OVERLAPS]],
    )
    return {"topics": found.model_dump(mode="json")}


def _overlaps(taxonomy: Taxonomy, attracted: Floats, meanings: Floats) -> Iterator[tuple[float, Overlap]]:
    """Among siblings, since names such as "General" rightly repeat under other parents."""
    both, cosines = attracted.T @ attracted, meanings @ meanings.T
    either = np.diag(both) + np.diag(both)[:, None] - both
    shares = both / either.clip(min=1) * (both >= FEWEST_SHARED)
    are_siblings = np.triu(np.equal.outer(taxonomy.parents, taxonomy.parents), 1)
    for a, b in zip(
        *np.nonzero(are_siblings & ((shares >= SHARED) | (cosines >= SAME_MEANING))), strict=True
    ):
        cause = (
            f"they share {both[a, b]:.0f} of their {either[a, b]:.0f} documents"
            if shares[a, b] >= SHARED
            else "their wording means nearly the same"
        )
        yield (
            shares[a, b] + cosines[a, b],
            Overlap(ids=(taxonomy.nodes[a].id, taxonomy.nodes[b].id), cause=cause),
        )
