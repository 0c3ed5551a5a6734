"""Joins a file's entries into a tree of topics, and finds the topics that a corpus's labels mean."""

import difflib
import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from lexstream.pipelines.corpora.sheets import UnreadableError
from lexstream.pipelines.errors import CorpusError
from lexstream.pipelines.text.normalise import fold
from lexstream.schemas.corpus import CorpusRow, LabelPath, with_ancestors
from lexstream.schemas.taxonomy import Topic, derived_id

NO_PARENT = ("", "0", "-", "null", "n/a")  # as databases and people write it


@dataclass(eq=False)
class TopicEntry:
    """A topic as its file has it."""

    place: str
    steps: LabelPath  # its name, after those of any ancestors that the row spells out
    id: str = ""
    uri: str = ""
    parent: str = ""  # an id, a URI, a name or a path
    broader: tuple[str, ...] = ()  # the ids of further parents
    description: str = ""
    keywords: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    maps_from: list[str] = field(default_factory=list)


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())


def match_key(steps: Iterable[str]) -> str:
    """The same however a path is typed: in any case, with or without accents and spaces around `>`."""
    return ">".join(tidy(fold(part)) for step in steps for part in step.split(">"))


def build_topics(entries: Sequence[TopicEntry]) -> list[Topic]:
    """An ancestor that has no row of its own becomes a topic too."""
    if not entries:
        raise UnreadableError("it holds no topics")
    _refuse_repeats((entry.id or entry.uri, f"the id {entry.id or entry.uri}", entry) for entry in entries)
    paths = _paths(entries)
    _refuse_repeats(
        (">".join(path).lower(), f"the topic {' > '.join(path)!r}", entry) for entry, path in paths.items()
    )
    spelling = {">".join(path).lower(): path[-1] for path in paths.values()}
    topics: dict[LabelPath, Topic] = {}
    for entry, typed in paths.items():
        lineage = sorted(with_ancestors([typed]), key=len)
        path = tuple(spelling.setdefault(">".join(steps).lower(), steps[-1]) for steps in lineage)
        for depth in range(1, len(path)):
            topics.setdefault(path[:depth], _topic(TopicEntry(entry.place, ()), path[:depth]))
        topics[path] = _topic(entry, path)
    return list(topics.values())


def _topic(entry: TopicEntry, path: LabelPath) -> Topic:
    stated = entry.id or entry.uri
    details = {name: value for name, value in vars(entry).items() if name not in ("steps", "id", "parent")}
    return Topic(id=stated or derived_id(path), path=path, has_stated_id=bool(stated), **details)


def _refuse_repeats(keyed: Iterable[tuple[str, str, TopicEntry]]) -> None:
    first: dict[str, TopicEntry] = {}
    for key, what, entry in keyed:
        if key and first.setdefault(key, entry) is not entry:
            raise UnreadableError(f"{entry.place}: {what} is a duplicate of {first[key].place}")


def _paths(entries: Sequence[TopicEntry]) -> dict[TopicEntry, LabelPath]:
    by_id = {key: entry for entry in entries for key in (entry.uri, entry.id) if key}
    by_name = defaultdict(list)
    for entry in entries:
        by_name[match_key(entry.steps[-1:])].append(entry)
    paths: dict[TopicEntry, LabelPath] = {}

    def parent_of(entry: TopicEntry, below: list[TopicEntry]) -> TopicEntry:
        wanted = match_key([entry.parent])
        named = [other for other in by_name.get(wanted.rpartition(">")[2], []) if other is not entry]
        if ">" in wanted:
            named = [other for other in named if match_key(path_of(other, below)) == wanted]
        if len(named) > 1:  # a name alone is the whole path of a top-level topic
            named = [other for other in named if not other.parent and len(other.steps) == 1] or named
        found = [by_id[entry.parent]] if entry.parent in by_id else named
        if len(found) != 1:
            raise UnreadableError(f"{entry.place}: {_no_parent(entry, found, entries)}")
        return found[0]

    def path_of(entry: TopicEntry, below: list[TopicEntry]) -> LabelPath:
        if entry in below:
            cycle = " > ".join(each.steps[-1] for each in [entry, *reversed(below[below.index(entry) :])])
            raise UnreadableError(f"{entry.place}: the parents form a cycle: {cycle}")
        if entry not in paths:
            chain = [*below, entry]
            is_top = entry.parent.lower() in NO_PARENT and entry.parent not in by_id
            above = entry.steps[:-1] if is_top else path_of(parent_of(entry, chain), chain)
            paths[entry] = (*above, entry.steps[-1])
        return paths[entry]

    return {entry: path_of(entry, []) for entry in entries}


def _no_parent(entry: TopicEntry, found: list[TopicEntry], entries: Sequence[TopicEntry]) -> str:
    if found:
        places = " and ".join(other.place for other in found)
        return f"the parent {entry.parent!r} is the name of {places}. Give its id or its whole path"
    if match_key([entry.parent]) == match_key(entry.steps[-1:]):
        return f"the parents form a cycle: {entry.parent!r} is its own parent"
    known = [name for other in entries if other is not entry for name in (other.steps[-1], other.id)]
    close = difflib.get_close_matches(entry.parent, known, 1)
    hint = f"The closest is {close[0]!r}" if close else "Give it a row of its own"
    return f"the parent {entry.parent!r} is unknown. {hint}"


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
    cut = [label for label, path in meant.items() if path in parents and len(label) > len(path or ())]
    if cut:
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
