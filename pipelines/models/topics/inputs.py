"""Reads and checks what a topics model is made from: the topics, their codes, and the documents."""

import logging
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from lexstream.pipelines.corpora.hierarchy import LabelHierarchy
from lexstream.pipelines.corpora.taxonomies import read_topics
from lexstream.pipelines.corpora.taxonomies.renames import with_ids_kept
from lexstream.pipelines.corpora.taxonomies.tree import with_topics_as_labels
from lexstream.pipelines.errors import CorpusError, RecipeError
from lexstream.pipelines.models.base import TrainingJob, TrainingRequest
from lexstream.pipelines.models.bundle import BUILT_IN, MANIFEST, read_manifest
from lexstream.pipelines.models.topics.recipe import TopicsRecipe
from lexstream.pipelines.models.topics.sources import mapped_ids, own_shares
from lexstream.schemas.corpus import CorpusRow, LabelPath
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.taxonomy import Taxonomy, Topic

MOST_TOPICS = 2_000

log = logging.getLogger(__name__)
DIRECTORY, EUROVOC = SOURCE_MODELS = "eu-directory", "eurovoc"
_EXCLUSION = r"[-−–!]|(?<![^\W\d])(?:not|except|without)\b"
_CODE = re.compile(
    rf"\s*(?:(?:and|or)\s+)?(?P<excluded>{_EXCLUSION})?\s*(?:(?P<model>[a-z-]+)\s*[: ]\s*(?!/)|(?P<uri>https?://eurovoc\.europa\.eu/))?"
    r"(?P<id>(?:domain-|mt-)?\d+(?:\.\d+)*|c_\w+)\.?(?:\.?\*)?(?![\w-])",
    re.IGNORECASE,
)


def with_topics_read(recipe: TopicsRecipe, earlier: Manifest | None = None) -> TopicsRecipe:
    """With its taxonomy file read in and checked. `earlier` is of the model whose ids are to be kept."""
    file = recipe.taxonomy
    if not isinstance(file, Path):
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
    if manifest is None or manifest.family != "topics":
        return []
    return TopicsRecipe.model_validate(manifest.recipe).topics


def taxonomy_of(topics: Sequence[Topic]) -> Taxonomy:
    return Taxonomy.from_paths((topic.path for topic in topics), {topic.path: topic.id for topic in topics})


def plan(recipe: TopicsRecipe, request: TrainingRequest) -> TrainingJob[TopicsRecipe]:
    """Sorts the rows into examples to train on, those to validate with, and unlabelled documents."""

    def is_read(row: CorpusRow) -> bool:
        return not recipe.languages or row.language in recipe.languages

    labelled = list(filter(is_read, with_topics_as_labels(request.rows, recipe.topics)))
    ids, texts = {row.id for row in labelled}, {row.text_digest for row in labelled}
    offered = filter(is_read, request.unlabelled)
    others = [row for row in offered if row.id not in ids and row.text_digest not in texts]
    train = [row for row in labelled if row.split == "train"]
    is_only_mapped = not own_shares(recipe.ordered, np.zeros(len(recipe.topics), np.float32)).any()
    if recipe.speed == "fast" and not (train or others or is_only_mapped):
        raise CorpusError(
            "A fast model learns its words from your documents: name some with --unlabelled DIR."
        )
    validation = [row for row in labelled if row.split == "validation"]
    folder, checkpoints = request.folders(recipe, [*train, *validation, *others])
    taxonomy = taxonomy_of(recipe.topics)
    return TrainingJob(recipe, taxonomy, train, validation, folder, checkpoints, unlabelled=others)


def with_checked_codes(topic: Topic) -> Topic:
    """Raises RecipeError, which names the topic's row."""
    try:
        codes = list(dict.fromkeys(code for item in topic.maps_from for code in _codes_in(item)))
        _check_exclusions(codes)
    except ValueError as error:
        raise RecipeError(f"{topic.place or topic.path[-1]}: in `maps_from`, {error}.") from error
    return topic.model_copy(update={"maps_from": codes})


def with_name(code: str) -> str:
    """A checked code with its label's name, so that a mistaken one shows."""
    model, _, id_ = code.lstrip("-").partition(":")
    return f"{code} {_paths(model).get(id_, ('',))[-1].partition(' ')[2]}".strip()


@cache
def _paths(model: str) -> dict[str, LabelPath]:
    if not (BUILT_IN / model / MANIFEST).exists():
        return {}
    return {node.id: node.path for node in read_manifest(BUILT_IN / model).taxonomy.nodes}


def _codes_in(item: str) -> list[str]:
    """Several may stand between spaces, as in "07 not 07.40", and a label's name may follow its code."""
    codes: list[str] = []
    at, in_words = 0, False
    while found := _CODE.match(item, at):
        model, id_ = _known(EUROVOC if found["uri"] else (found["model"] or "").lower(), found["id"])
        in_words = in_words or (found["excluded"] or "").isalpha()  # "except" holds for all that follow
        codes.append(f"{'-' * bool(found['excluded'] or in_words)}{model}:{id_}")
        at = found.end()
        if item[at:].strip(" :-()").casefold() == _paths(model)[id_][-1].partition(" ")[2].casefold():
            return codes
    if item[at:].strip():
        raise ValueError(f"{item[at:].strip()!r} is not a code such as 07.40, -07.40.10 or eurovoc:4585")
    return codes


def _known(model: str, id_: str) -> tuple[str, str]:
    """A spreadsheet turns 07.40 into 7.4. A longer number is no chapter, so it is EuroVoc's."""
    model = model or (DIRECTORY if re.fullmatch(r"\d\d?(\..*)?", id_) else EUROVOC)
    if model not in SOURCE_MODELS:
        raise ValueError(f"the model {model!r} is unknown. Codes are those of {' or '.join(SOURCE_MODELS)}")
    if model == DIRECTORY:
        first, *rest = id_.split(".")
        id_ = re.sub(r"(\.00)+$", "", ".".join([first.zfill(2), *(step.ljust(2, "0") for step in rest)]))
    namesakes = [known for known in (f"domain-{id_}", f"mt-{id_}") if known in _paths(model)]
    if namesakes and id_ not in _paths(model):
        raise ValueError(f"the code {id_} is no concept of {model}. Write {namesakes[0]}")
    if namesakes:
        concept, other = (_paths(model)[each][-1] for each in (id_, namesakes[0]))
        log.warning("%s:%s is the concept %r. For %r, write %s.", model, id_, concept, other, namesakes[0])
    if id_ not in _paths(model):
        above = [known for known in _paths(model) if id_.startswith(f"{known}.")]
        hint = (
            f"The nearest above it is {max(above)}"
            if above
            else f"See `lexstream models show {model} --labels`"
        )
        raise ValueError(f"the code {id_} is unknown to {model}. {hint}")
    return model, id_


def _check_exclusions(codes: list[str]) -> None:
    lineages = {}
    for code in codes:
        model, _, id_ = code.lstrip("-").partition(":")
        lineages[code] = (model, *_paths(model)[id_])
    included = [lineage for code, lineage in lineages.items() if not code.startswith("-")]
    for code in codes:
        if code.startswith("-") and not _excludes_any(code, codes):
            raise ValueError(f"the exclusion {code.partition(':')[2]} lies below none of the topic's codes")
    excluded = [lineage for lineage in lineages.values() if lineage not in included]
    for code, lineage in lineages.items():
        if (
            excluded
            and lineage in included
            and _is_below(lineage, included)
            and not _is_excluded(code, codes)
        ):
            id_ = code.partition(":")[2]
            raise ValueError(f"{id_} is included already. To exclude it, write -{id_}")


def _excludes_any(exclusion: str, codes: list[str]) -> bool:
    model = exclusion[1:].partition(":")[0]
    included = [code for code in codes if not code.startswith("-")]
    return bool(mapped_ids([*included, exclusion], model, _hierarchy(model))[1])


def _is_excluded(code: str, codes: list[str]) -> bool:
    """Whether the topic would lack this label without its code."""
    model, _, id_ = code.partition(":")
    others = [other for other in codes if other != code]
    return id_ in mapped_ids(others, model, _hierarchy(model))[1]


@cache
def _hierarchy(model: str) -> LabelHierarchy:
    return LabelHierarchy(read_manifest(BUILT_IN / model))


def _is_below(lineage: LabelPath, others: list[LabelPath]) -> bool:
    return any(lineage[:-1][: len(other)] == other for other in others)
