"""Readies the topics and the rows that the `topics` family trains on, and tells what came of them."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from lexstream.pipelines.corpora.taxonomies import read_topics
from lexstream.pipelines.corpora.taxonomies.renames import with_ids_kept
from lexstream.pipelines.corpora.taxonomies.tree import with_topics_as_labels
from lexstream.pipelines.errors import CorpusError, RecipeError
from lexstream.pipelines.models.topics.findings import TopicFindings
from lexstream.pipelines.models.topics.recipe import TopicsRecipe
from lexstream.pipelines.models.topics.sources import own_shares
from lexstream.pipelines.training.corpus import spelled
from lexstream.pipelines.training.topic_codes import with_checked_codes, with_name
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.taxonomy import Taxonomy, Topic

MOST_TOPICS = 2_000
FEW_EXAMPLES = 20  # a topic; of fewer, none is held out unless it says so
TELLING_DOCUMENTS = 100  # fewer cannot show that a topic attracts nothing

log = logging.getLogger(__name__)


def with_topics_read(recipe: TopicsRecipe, earlier: Manifest | None = None) -> TopicsRecipe:
    """With its taxonomy file read in and checked. `earlier` is of the model whose ids are to be kept."""
    if not isinstance(file := recipe.taxonomy, Path):
        if not recipe.topics:
            raise RecipeError(f"The recipe {recipe.name} needs your topics: name them with --taxonomy FILE.")
        return recipe
    topics = read_topics(file, recipe.name_language)
    if len(topics) > MOST_TOPICS:
        raise RecipeError(f"{file}: it has {len(topics):,} topics, and {MOST_TOPICS:,} are the most.")
    try:
        topics = list(map(with_checked_codes, topics))
    except RecipeError as error:
        raise RecipeError(f"{file}: {error}") from error
    return recipe.model_copy(update={"taxonomy": None, "topics": with_ids_kept(topics, topics_of(earlier))})


def topics_of(manifest: Manifest | None) -> list[Topic]:
    """Empty for a model of another family."""
    return (
        TopicsRecipe.model_validate(manifest.recipe).topics
        if manifest and manifest.family == "topics"
        else []
    )


def taxonomy_of(topics: Sequence[Topic]) -> Taxonomy:
    return Taxonomy.from_paths((topic.path for topic in topics), {topic.path: topic.id for topic in topics})


def sorted_rows(
    recipe: TopicsRecipe, rows: Sequence[CorpusRow], unlabelled: Sequence[CorpusRow]
) -> tuple[list[CorpusRow], list[CorpusRow], list[CorpusRow]]:
    """Examples to train on, those to validate with, and the unlabelled documents that are neither."""

    def is_read(row: CorpusRow) -> bool:
        return not recipe.languages or row.language in recipe.languages

    labelled = list(filter(is_read, with_topics_as_labels(rows, recipe.topics)))
    ids, texts = {row.id for row in labelled}, {row.text_digest for row in labelled}
    others = [
        row for row in unlabelled if is_read(row) and row.id not in ids and row.text_digest not in texts
    ]
    train = [row for row in labelled if row.split == "train"]
    is_only_mapped = not own_shares(recipe.ordered, np.zeros(len(recipe.topics), np.float32)).any()
    if recipe.speed == "fast" and not (train or others or is_only_mapped):
        raise CorpusError(
            "A fast model learns its words from your documents: name some with --unlabelled DIR."
        )
    return train, [row for row in labelled if row.split == "validation"], others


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
        yield "Scores are not calibrated: they rank topics, but are no probabilities. That takes 30 examples."
    elif figures := manifest.metrics.get("validation_r_precision"):
        assert isinstance(figures, list)
        yield f"Scores are calibrated on held-out examples, whose top-level R-precision is {figures[0]}."
    else:
        yield "Scores are those of the source models, with their calibration."
