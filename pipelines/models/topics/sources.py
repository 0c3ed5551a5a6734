"""The models that topics map from. A bundle holds a copy of each, so that it never changes with them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lexstream.pipelines.corpora.hierarchy import LabelHierarchy, split_label
from lexstream.pipelines.models.base import Features, Floats, Prediction, Scores
from lexstream.pipelines.models.bundle import Member
from lexstream.pipelines.models.calibration import log_odds_of
from lexstream.schemas.corpus import LabelPath
from lexstream.schemas.taxonomy import Taxonomy, Topic

SOURCES = "sources"  # the folder
DESCRIBED_SHARE = 0.25  # of a mapped topic's score that is its own, if it has keywords or a description
EVEN_AT = 20  # examples, which then count as much as the source model


def source_names(topics: Sequence[Topic]) -> list[str]:
    return sorted({code.lstrip("-").partition(":")[0] for topic in topics for code in topic.maps_from})


def mapped_parts(topics: Sequence[Topic]) -> list[list[Topic]]:
    """For each topic, those whose codes count for it, or none. The topics are in the taxonomy's order.

    A topic without codes is mapped if all right below it are.
    """
    children: dict[LabelPath, list[list[Topic]]] = {topic.path: [] for topic in topics}
    parts = []
    for topic in reversed(topics):
        below = children[topic.path]
        is_mapped = bool(topic.maps_from or (below and all(below)))
        parts.append([topic] * bool(topic.maps_from) + [t for own in below for t in own] if is_mapped else [])
        children.get(topic.path[:-1], []).append(parts[-1])
    return parts[::-1]


def own_shares(topics: Sequence[Topic], examples: Floats) -> Floats:
    """How far each topic goes by its own strength, and not by the source models."""
    described = np.array([bool(topic.description or topic.keywords) for topic in topics])
    shares = np.maximum(examples / (examples + EVEN_AT), DESCRIBED_SHARE * described)
    return np.where(list(map(bool, mapped_parts(topics))), shares, 1).astype(np.float32)


def mapped_ids(codes: Sequence[str], model: str, hierarchy: LabelHierarchy) -> tuple[set[str], set[str]]:
    """The ids that a topic's codes take of one model, and those that its exclusions leave out."""
    named = [split_label(code) for code in codes]
    exclusions = [hierarchy.stands_for(id_) for owner, id_ in named if owner == f"-{model}"]
    taken, reached = set[str](), set[str]()
    for label_id in (id_ for owner, id_ in named if owner == model):
        below = hierarchy.stands_for(label_id)
        reached |= below
        # A code below an exclusion takes its own branch back.
        taken |= below.difference(*(excluded for excluded in exclusions if label_id not in excluded))
    return taken, reached - taken


class CodeSet:
    """One topic's codes of one model: whole branches, and labels that have an exclusion below them."""

    def __init__(
        self, topics: Sequence[Topic], model: str, taxonomy: Taxonomy, hierarchy: LabelHierarchy
    ) -> None:
        taken, excluded = set[int](), set[int]()
        for topic in topics:
            found = mapped_ids(topic.maps_from, model, hierarchy)
            for ids, nodes in zip(found, (taken, excluded), strict=True):
                paths = (hierarchy.nodes[id_].path for id_ in ids & hierarchy.nodes.keys())
                nodes.update(taxonomy.index[path] for path in paths)
        # The model scores a label together with all that its own tree has below it.
        gaps: dict[int, list[int]] = defaultdict(list)
        for node in sorted(excluded - taken):
            above = taxonomy.parents[node]
            while above in taken:
                gaps[above].append(node)
                above = taxonomy.parents[above]
        whole = taken - gaps.keys()
        self.whole = sorted(node for node in whole if taxonomy.parents[node] not in whole)
        self.partial = sorted(gaps.items())
        self.nodes = self.whole + [node for node, _ in self.partial]

    def chances(self, scores: Scores) -> Floats:
        """(texts, `nodes`). A label's chance less that of its exclusion is the chance of the rest of it."""
        rests = [scores[:, node] - scores[:, inside].max(axis=1) for node, inside in self.partial]
        return np.column_stack([scores[:, self.whole], *rests])


def source_models(folder: Path, topics: Sequence[Topic]) -> list[Member]:
    return [Member(folder / SOURCES / name) for name in source_names(topics)]


class MappedScores:
    """What the source models say of some texts."""

    def __init__(self, mapping: "TopicMapping", texts: Sequence[Features]) -> None:
        self._texts = texts
        self._found: list[list[tuple[Features, Prediction, Scores, dict[int, CodeSet]]]] = [[] for _ in texts]
        chances = np.full((len(texts), mapping.width), np.nan, np.float32)
        for source, code_sets in mapping.sources:
            read = source.read_among(texts, range(len(texts)))
            if not read:
                continue
            predictions, scores = source.predict(list(read.values()))
            for node, codes in code_sets.items():
                chances[[*read], node] = np.fmax(chances[[*read], node], codes.chances(scores).max(axis=1))
            for number, prediction, own_scores in zip(read, predictions, scores, strict=True):
                self._found[number].append((read[number], prediction, own_scores, code_sets))
        self.log_odds = log_odds_of(chances)  # (texts, nodes); NaN where no source has a say

    def support(self, number: int, node: int) -> Floats:
        """That of the source label that gave the topic its score."""
        spans, best, support = self._texts[number].passages, -np.inf, np.zeros(0, np.float32)
        owners = np.zeros(0, np.intp)
        for features, prediction, scores, code_sets in self._found[number]:
            if node not in code_sets:
                continue
            chances = code_sets[node].chances(scores[None])[0]
            if chances.max() > best:
                best, support = chances.max(), prediction.support(code_sets[node].nodes[chances.argmax()])
                owners = np.searchsorted(spans[:, 1], features.passages[:, 0], side="right")
        return np.bincount(owners, support, len(spans))[: len(spans)].astype(np.float32)


class TopicMapping:
    """Which labels of the source models count for each topic."""

    def __init__(self, folder: Path, topics: Sequence[Topic]) -> None:
        self.width, self.sources = len(topics), []
        parts = mapped_parts(topics)
        for source in source_models(folder, topics):
            taxonomy, hierarchy = source.bundle.manifest.taxonomy, LabelHierarchy(source.bundle.manifest)
            sets = {
                node: CodeSet(own, source.name, taxonomy, hierarchy) for node, own in enumerate(parts) if own
            }
            self.sources.append((source, {node: codes for node, codes in sets.items() if codes.nodes}))
