"""The models that topics map from. A bundle holds a copy of each, so that it never changes with them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pipelines.models.base import Features, Floats, Prediction, Scores
from pipelines.models.calibration import log_odds_of
from pipelines.models.members import Member
from schemas.corpus import LabelPath
from schemas.taxonomy import Taxonomy
from schemas.topics import Topic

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


class CodeSet:
    """One topic's codes of one model: whole branches, and labels that have an exclusion below them."""

    def __init__(self, topics: Sequence[Topic], model: str, taxonomy: Taxonomy) -> None:
        paths = {f"{model}:{node.id}": node.path for node in taxonomy.nodes}
        self.whole: list[int] = []
        self.partial: list[tuple[int, list[int]]] = []
        for topic in topics:
            excluded = [paths[code[1:]] for code in topic.maps_from if code[1:] in paths]
            for path in (paths[code] for code in topic.maps_from if code in paths):
                self._add(path, excluded, taxonomy)
        self.nodes = self.whole + [node for node, _ in self.partial]

    def _add(self, path: LabelPath, excluded: list[LabelPath], taxonomy: Taxonomy) -> None:
        node = taxonomy.index[path]
        if not (inside := [taxonomy.index[other] for other in excluded if other[: len(path)] == path]):
            self.whole.append(node)
        elif node not in inside:
            self.partial.append((node, inside))
            for child in np.flatnonzero(np.equal(taxonomy.parents, node)):
                self._add(taxonomy.nodes[child].path, excluded, taxonomy)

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
            read = {n: own for n, text in enumerate(texts) if (own := source.features(text.arrays))}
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
            if node in code_sets and (chances := code_sets[node].chances(scores[None])[0]).max() > best:
                best, support = chances.max(), prediction.support(code_sets[node].nodes[chances.argmax()])
                owners = np.searchsorted(spans[:, 1], features.passages[:, 0], side="right")
        return np.bincount(owners, support, len(spans))[: len(spans)].astype(np.float32)


class TopicMapping:
    def __init__(self, folder: Path, topics: Sequence[Topic]) -> None:
        self.width, self.sources = len(topics), []
        parts = mapped_parts(topics)
        for source in source_models(folder, topics):
            taxonomy = source.bundle.manifest.taxonomy
            sets = {node: CodeSet(own, source.name, taxonomy) for node, own in enumerate(parts) if own}
            self.sources.append((source, {node: codes for node, codes in sets.items() if codes.nodes}))
