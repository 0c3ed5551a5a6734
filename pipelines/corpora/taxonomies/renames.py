"""Keeps the ids of topics whose file states none, when they are renamed or moved."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import product

from lexstream.pipelines.corpora.taxonomies.tree import match_key
from lexstream.schemas.corpus import LabelPath
from lexstream.schemas.taxonomy import Topic, derived_id

SIMILAR = 0.7  # of two names, by difflib
CANDIDATES = 10  # earlier topics that difflib compares a name with

log = logging.getLogger(__name__)


def with_ids_kept(topics: Sequence[Topic], earlier: Sequence[Topic]) -> list[Topic]:
    """`earlier` are the topics of the model that the new one follows. Each rename is told."""
    were = _Matches(topics, earlier).find()
    taken = {topic.id for topic in topics if topic.has_stated_id}
    kept = {
        topic.path: was.id
        for topic in topics
        if not topic.has_stated_id and (was := were.get(topic.path)) and was.id not in taken
    }
    taken |= {*kept.values(), *(topic.id for topic in earlier)}
    result = []
    for topic in topics:
        id_, was = kept.get(topic.path, topic.id), were.get(topic.path)
        while not topic.has_stated_id and topic.path not in kept and id_ in taken:
            id_ = derived_id((*topic.path, id_))  # a new topic under a renamed one's old name
        former = dict.fromkeys(
            [*topic.former_paths, *was.former_paths, was.path] if was else topic.former_paths
        )
        former.pop(topic.path, None)
        result.append(topic.model_copy(update={"id": id_, "former_paths": list(former)}))
        if was and was.id == id_ and was.path[-1] != topic.path[-1]:
            log.warning("%r was %r, and keeps the id %s.", topic.path[-1], was.path[-1], id_)
        elif was and was.id != id_:
            log.warning("The id of %r changes from %s to %s.", topic.path[-1], was.id, id_)
    return result


class _Matches:
    """Pairs topics with earlier ones, by the surest sign first."""

    def __init__(self, topics: Sequence[Topic], earlier: Sequence[Topic]) -> None:
        self.topics, self.earlier = topics, earlier
        self.were: dict[LabelPath, Topic] = {}

    def find(self) -> dict[LabelPath, Topic]:
        signs: list[Callable[[Topic], Hashable]] = [
            lambda topic: topic.has_stated_id and topic.id,
            lambda topic: match_key(topic.path),
            lambda topic: match_key(topic.path[-2:]),
            lambda topic: match_key(topic.path[-1:]),
            lambda topic: topic.description,
            lambda topic: frozenset(topic.keywords),
            lambda topic: frozenset(topic.names.values()),
        ]
        for sign in signs:
            self._pair(self._sharing(sign))
        for _ in range(max((len(topic.path) for topic in self.topics), default=1) - 1):
            self._pair(self._parents_of_known())
        if 2 * len(self.were) >= min(len(self.topics), len(self.earlier)):  # else it is another list
            self._pair(self._alike())
            self._pair(self._renamed_in_their_rows())
        return self.were

    def _left(self) -> tuple[list[Topic], list[Topic]]:
        used = {topic.id for topic in self.were.values()}
        new = [topic for topic in self.topics if topic.path not in self.were]
        old = [topic for topic in self.earlier if topic.id not in used]
        return new, old

    def _pair(self, pairs: Iterable[tuple[Topic, Topic]]) -> None:
        used = {topic.id for topic in self.were.values()}
        for topic, was in pairs:
            if topic.path not in self.were and was.id not in used:
                self.were[topic.path] = was
                used.add(was.id)

    def _sharing(self, sign: Callable[[Topic], Hashable]) -> list[tuple[Topic, Topic]]:
        groups: dict[Hashable, tuple[list[Topic], list[Topic]]] = defaultdict(lambda: ([], []))
        for side, topics in enumerate(self._left()):
            for topic in topics:
                groups[sign(topic)][side].append(topic)
        return [(new[0], old[0]) for key, (new, old) in groups.items() if key and len(new) == len(old) == 1]

    def _parents_of_known(self) -> list[tuple[Topic, Topic]]:
        """Where most of a topic's children have gone to a new one, that is the same topic."""
        new, old = ({topic.path: topic for topic in side} for side in self._left())
        moves = Counter((path[:-1], was.path[:-1]) for path, was in self.were.items())
        children = Counter(topic.path[:-1] for topic in self.earlier)
        return [
            (new[now], old[before])
            for (now, before), count in moves.items()
            if now in new and before in old and not new[now].has_stated_id and 2 * count > children[before]
        ]

    def _alike(self) -> list[tuple[Topic, Topic]]:
        new, old = self._left()
        new = [topic for topic in new if not topic.has_stated_id]
        pairs = [(_likeness(topic, was), topic, was) for topic, was in _nearest(new, old)]
        return [(topic, was) for ratio, topic, was in sorted(pairs, key=lambda p: -p[0]) if ratio >= SIMILAR]

    def _renamed_in_their_rows(self) -> Iterator[tuple[Topic, Topic]]:
        """The row alone is no sign: a topic that replaces another would reach that one's subscribers."""
        for topic, was in self._in_the_same_rows():
            if _shares_a_detail(topic, was):
                yield topic, was
            else:
                message = (
                    "%r stands where %r stood, and is a new topic. If it is the same, give it the id %s."
                )
                log.warning(message, topic.path[-1], was.path[-1], was.id)

    def _in_the_same_rows(self) -> Iterator[tuple[Topic, Topic]]:
        """As many unknown rows as before, between the same known ones."""
        now = [self.were[topic.path].id if topic.path in self.were else "" for topic in self.topics]
        rows = SequenceMatcher(None, now, [topic.id for topic in self.earlier], autojunk=False)
        for change, start, end, old_start, old_end in rows.get_opcodes():
            if change == "replace" and end - start == old_end - old_start:
                pairs = zip(self.topics[start:end], self.earlier[old_start:old_end], strict=True)
                yield from (pair for pair in pairs if not pair[0].has_stated_id)


def _shares_a_detail(topic: Topic, was: Topic) -> bool:
    details = [[each.description, each.keywords, each.maps_from] for each in (topic, was)]
    return any(new and new == old for new, old in zip(*details, strict=True))


def _nearest(new: list[Topic], old: list[Topic]) -> list[tuple[Topic, Topic]]:
    """The pairs whose names share the most pieces, since difflib is too slow to compare all."""
    if len(old) <= CANDIDATES or not new:
        return list(product(new, old))
    from sklearn.feature_extraction.text import TfidfVectorizer

    names = [topic.path[-1] for topic in new + old]
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3)).fit_transform(names)
    likeness = (vectors[: len(new)] @ vectors[len(new) :].T).toarray()
    nearest = (-likeness).argsort(kind="stable")[:, :CANDIDATES]
    return [(topic, old[place]) for topic, places in zip(new, nearest, strict=True) for place in places]


def _likeness(topic: Topic, was: Topic) -> float:
    """A name that was only lengthened or shortened is alike too."""
    names = [match_key(each.path[-1:]) for each in (topic, was)]
    shorter, longer = sorted((set(name.split()) for name in names), key=len)
    return max(SequenceMatcher(a=names[0], b=names[1]).ratio(), SIMILAR * (shorter <= longer))
