"""Finds the topics that a corpus's labels mean."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from lexstream.pipelines.corpora.taxonomies.tree import match_key
from lexstream.pipelines.errors import CorpusError
from lexstream.schemas.corpus import CorpusRow, LabelPath
from lexstream.schemas.taxonomy import Topic

NONE = ("none", "none of these")
UNKNOWN_NAMED = 5

log = logging.getLogger(__name__)


class TopicFinder:
    """By path, else by id or URI, else by a former path, else by a name that only one topic has."""

    def __init__(self, topics: Sequence[Topic]) -> None:
        self._paths = {topic.path for topic in topics}
        owners: dict[str, dict[int, set[LabelPath]]] = defaultdict(lambda: defaultdict(set))
        for topic in topics:
            for rank, spelling in _spellings(topic):
                owners[match_key(spelling)][rank].add(topic.path)
        best = {key: by_rank[min(by_rank)] for key, by_rank in owners.items()}
        self._known = {key: paths.pop() for key, paths in best.items() if len(paths) == 1}

    def find(self, label: LabelPath) -> LabelPath | None:
        """A label that goes deeper than the topics do is the topic above it."""
        if label in self._paths:
            return label
        keys = (match_key(label[:depth]) for depth in range(len(label), 0, -1))
        found = next(filter(None, map(self._known.get, keys)), None)
        named = self._known.get(match_key(label[-1:]))
        return named if named and (not found or named[: len(found)] == found) else found


def _spellings(topic: Topic) -> Iterator[tuple[int, LabelPath]]:
    yield 0, topic.path
    yield from ((1, (key,)) for key in (topic.id, topic.uri) if key)
    yield from ((2, path) for path in topic.former_paths)
    names = (topic.path[-1], f"{topic.id} {topic.path[-1]}", *topic.names.values())
    yield from ((3, (name,)) for name in names)
    yield from ((4, path[-1:]) for path in topic.former_paths)


def with_topics_as_labels(rows: Sequence[CorpusRow], topics: Sequence[Topic]) -> list[CorpusRow]:
    """A row labelled "none" comes out with no label. One whose labels are all unknown is left out."""
    finder, unknown, kept = TopicFinder(topics), Counter[LabelPath](), []
    meant = {label: finder.find(label) for label in {label for row in rows for label in row.labels}}
    parents = {topic.path[:-1] for topic in topics}
    if cut := [label for label, path in meant.items() if path in parents and len(label) > len(path or ())]:
        log.warning(
            "%d labels, such as %s, end in no topic and count for the one above.",
            len(cut),
            " > ".join(min(cut)),
        )
    for row in rows:
        paths = list(dict.fromkeys(filter(None, map(meant.get, row.labels))))
        strange = [label for label in row.labels if not meant[label] and match_key(label) not in NONE]
        unknown.update(strange)
        if paths or not strange:
            kept.append(row.model_copy(update={"labels": paths}))
    named = "; ".join(" > ".join(label) for label, _ in unknown.most_common(UNKNOWN_NAMED))
    if unknown and not kept:
        raise CorpusError(f"None of the corpus's labels is a topic of the taxonomy: {named}.")
    if unknown:
        log.warning(
            "Left out %d labels that are no topic or name several, and %d rows that have no other: %s.",
            len(unknown),
            len(rows) - len(kept),
            named,
        )
    return kept
