"""What training finds out about the topics, as the manifest keeps it and as the user is told."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel, JsonValue

from lexstream.pipelines.models.base import Floats, Scores, TrainingJob
from lexstream.pipelines.models.calibration import log_odds_of
from lexstream.pipelines.models.inputs import spelled
from lexstream.pipelines.models.topics.inputs import topics_of, with_name
from lexstream.pipelines.models.topics.recipe import TopicsRecipe
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.taxonomy import Taxonomy

LIKELY = float(log_odds_of(np.array(0.2)))  # a topic attracts the documents that it scores above this
SAME_MEANING = 0.8  # a cosine
SHARED, FEWEST_SHARED = 0.5, 5  # of the documents that either attracts
MOST_OVERLAPS = 50
TELLING_DOCUMENTS = 100  # fewer cannot show that a topic attracts nothing


class Overlap(BaseModel):
    """Two topics that are hard to tell apart."""

    ids: tuple[str, str]
    cause: str


class TopicFindings(BaseModel):
    """What each topic rests on, in the manifest's `metrics`."""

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
    overlapping = are_siblings & ((shares >= SHARED) | (cosines >= SAME_MEANING))
    for a, b in np.argwhere(overlapping):
        cause = "their wording means nearly the same"
        if shares[a, b] >= SHARED:
            cause = f"they share {both[a, b]:.0f} of their {either[a, b]:.0f} documents"
        ids = taxonomy.nodes[a].id, taxonomy.nodes[b].id
        yield shares[a, b] + cosines[a, b], Overlap(ids=ids, cause=cause)


def grounds(manifest: Manifest) -> Iterator[tuple[str, str, str]]:
    """For each topic its id, its path and what it rests on."""
    found = TopicFindings.model_validate(manifest.metrics["topics"])
    for topic in topics_of(manifest):
        examples = found.examples[topic.id]
        is_only_mapped = topic.maps_from and not (examples or topic.description or topic.keywords)
        counts = {
            "name": 0 if is_only_mapped else len({topic.path[-1], *topic.names.values()}),
            "description": int(bool(topic.description)),
            "keyword": len(topic.keywords),
            "example": examples,
            "unlabelled document": 0 if is_only_mapped else found.attracts[topic.id],
        }
        parts = [f"{count:,} {kind}{'s' * (count > 1)}" for kind, count in counts.items() if count]
        yield topic.id, spelled(topic.path), ", ".join([*map(with_name, topic.maps_from), *parts])


def remarks(manifest: Manifest) -> Iterator[str]:
    """What the user may want to change."""
    found = TopicFindings.model_validate(manifest.metrics["topics"])
    names = {node.id: repr(spelled(node.path)) for node in manifest.taxonomy.nodes}
    for overlap in found.overlaps:
        yield f"{' and '.join(names[id_] for id_ in overlap.ids)} overlap: {overlap.cause}."
    empty = [name for id_, name in names.items() if not (found.attracts[id_] or found.examples[id_])]
    if empty and found.unlabelled >= TELLING_DOCUMENTS:
        yield f"These attract none of the {found.unlabelled:,} unlabelled documents: {', '.join(empty)}."
    if manifest.is_uncalibrated:
        yield (
            "Scores are not calibrated: they rank topics, but are no probabilities. That takes 30 examples, "
            "which must not nearly all have one topic."
        )
    elif figures := manifest.metrics.get("validation_r_precision"):
        assert isinstance(figures, list)
        yield f"Scores are calibrated on held-out examples, whose top-level R-precision is {figures[0]}."
    else:
        yield "Scores are those of the source models, with their calibration."
