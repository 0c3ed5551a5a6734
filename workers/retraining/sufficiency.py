"""Whether the data could give a worthy successor, decided before any time goes into training.

The gate cannot tell: its held-out documents come from the same data, so a model that knows two chapters
would pass on documents about those two chapters.
"""

import math
from collections.abc import Iterator

from lexstream.pipelines.models.topics.findings import TopicFindings
from lexstream.pipelines.training.gate import FEWEST_DOCUMENTS
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Manifest
from lexstream.workers.settings.model import STARTER

DOCUMENTS_SHARE = 0.5  # of those that the current version was trained on
AMPLE_DOCUMENTS = 1000  # from here on, the gate has enough to go by
TOP_LABELS_SHARE = 0.75  # of the current version's
LABELS_NAMED = 3


def shortcomings(current: Manifest, rows: list[CorpusRow], location: str, unlabelled: int = 0) -> list[str]:
    """Each says what to add. Empty if the data will do."""
    train = [row for row in rows if row.split == "train" and row.labels]
    if gaps := [*_too_few_documents(current, train), *_too_few_labels(current, train)]:
        return [*gaps, _advice(current, location)]
    if unlabelled < (needed := _unlabelled_needed(current)):
        return [f"Retraining needs {needed} unlabelled documents; {location}unlabelled/ has {unlabelled}."]
    seen = set(current.trained_on)
    held_out = len({row.id for row in rows if row.split == "test" and row.labels} - seen)
    if held_out >= FEWEST_DOCUMENTS:
        return []
    return [
        f"The test split has {held_out} documents that {current.name} was not trained on, and comparing two "
        f'models needs {FEWEST_DOCUMENTS}. Add labelled documents with "split": "test" to {location}.'
    ]


def _unlabelled_needed(current: Manifest) -> int:
    before = (
        TopicFindings.model_validate(current.metrics["topics"]).unlabelled
        if current.family == "topics"
        else 0
    )
    return min(math.ceil(DOCUMENTS_SHARE * before), AMPLE_DOCUMENTS)


def _too_few_documents(current: Manifest, train: list[CorpusRow]) -> Iterator[str]:
    count, before = len({row.id for row in train}), len(current.trained_on)
    needed = min(math.ceil(DOCUMENTS_SHARE * before), AMPLE_DOCUMENTS)
    if count < needed:
        yield f"Retraining needs {needed} training documents, and the data has {count}."


def _too_few_labels(current: Manifest, train: list[CorpusRow]) -> Iterator[str]:
    if current.family == "topics":  # it knows a topic by its name
        return
    known = {node.path[0] for node in current.taxonomy.nodes}
    absent = sorted(known - {path[0] for row in train for path in row.labels})
    if len(known) - len(absent) < TOP_LABELS_SHARE * len(known):
        named, more = "; ".join(absent[:LABELS_NAMED]), "; and more" if absent[LABELS_NAMED:] else ""
        yield f"The data has no example of {len(absent)} of the {len(known)} top-level labels: {named}{more}."


def _advice(current: Manifest, location: str) -> str:
    source = " `lexstream corpus fetch eurlex-acts` gives one." if current.name == STARTER else ""
    return (
        f"A retraining starts from nothing, so add a full corpus to {location}, such as the one that "
        f"{current.name} was trained on.{source} Corrections are kept, and will join it."
    )
