"""Finds a model's labels as an editor types, and those that a listing's `label` stands for."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from lexstream.pipelines.corpora.hierarchy import LabelHierarchy
from lexstream.pipelines.errors import LexstreamError
from lexstream.pipelines.text.names import translated_name
from lexstream.schemas.manifest import Manifest
from lexstream.workers.search.index import ResultFilter, words_of
from lexstream.workers.settings.subscriptions import Filter, Subscription
from lexstream.workers.subscriptions.filters import Filters


class LabelMatch(BaseModel):
    """A label that fits what was typed."""

    model: str = Field(description="Whose label it is. A filter names it as `MODEL:ID`.")
    id: str
    path: list[str]
    path_ids: list[str]
    synonym: str | None = Field(None, description="The other name by which it was found")


class Spelling(NamedTuple):
    """One name or synonym of a label, as it is searched."""

    node: int
    words: str  # each after a space
    above: str  # the same of the label's ancestors
    synonym: str | None


class LabelSearch:
    """Searches one model's labels by code, name, synonym or the names above them."""

    def __init__(self, manifest: Manifest, language: str | None = None) -> None:
        """With `language`, the labels' names in it count as synonyms."""
        self.model = manifest.name
        self.taxonomy, listed = manifest.taxonomy, manifest.recipe.get("taxonomy")
        inline: list[Any] = listed if isinstance(listed, list) else []
        synonyms = {tuple(label["path"]): label.get("synonyms", []) for label in inline}
        self._spellings: list[Spelling] = []
        for number, node in enumerate(self.taxonomy.nodes):
            above, own = _spaced(" ".join(node.path[:-1])), node.path[-1]
            translated = [translated_name(own, language)] if language else []
            self._spellings.append(Spelling(number, _spaced(node.name), above, None))
            for name in (*synonyms.get(node.path, []), *translated):
                self._spellings.append(Spelling(number, _spaced(name), above, name))

    def find(self, typed: str) -> list[LabelMatch]:
        """Best first. Without a text, all labels in the order of their paths."""
        nodes, code = self.taxonomy.nodes, typed.strip().casefold()
        if not code:
            return [self._match(n, None) for n in sorted(range(len(nodes)), key=lambda n: nodes[n].path)]
        ranks: dict[int, tuple[tuple[int, ...], str | None]] = {}
        for number, node in enumerate(nodes):
            codes = node.id.casefold(), node.path[-1].casefold()
            is_coded = node.name != node.path[-1]
            if code in codes or (is_coded and any(each.startswith(code) for each in codes)):
                ranks[number] = (0 if code in codes else 2, 0, len(node.id)), None
        phrase = _spaced(typed)
        starts = [f" {word}" for word in phrase.split()]
        for each in self._spellings if starts else []:
            closeness = _closeness(each, phrase, starts)
            if closeness is not None:
                rank = closeness, each.synonym is not None, len(nodes[each.node].path), len(each.words)
                if each.node not in ranks or rank < ranks[each.node][0]:
                    ranks[each.node] = rank, each.synonym
        best_first = sorted(ranks, key=lambda number: (ranks[number][0], number))
        return [self._match(number, ranks[number][1]) for number in best_first]

    def _match(self, number: int, synonym: str | None) -> LabelMatch:
        nodes = self.taxonomy.nodes
        steps = [nodes[step].id for step in self.taxonomy.implied([nodes[number].path])]
        node = nodes[number]
        return LabelMatch(model=self.model, id=node.id, path=list(node.path), path_ids=steps, synonym=synonym)


def labels_meant(wanted: ResultFilter, models: Mapping[str, LabelHierarchy]) -> list[str]:
    """Its labels and all below them, each as `MODEL:ID`. They mean the same in a subscription."""
    asked = Filter(labels=wanted.label, models=[wanted.model] if wanted.model else [])
    filters = Filters([Subscription(name="search", filter=asked)], models, varying_ids=lambda _: ())
    # As they were typed too, since stored results may be from a model that is gone.
    meant = {*wanted.label, *(f"{model}:{typed}" for model in asked.model_names for typed in wanted.label)}
    for label in filters.labels:
        if label.rivals:
            choices = " or ".join(f"{model}:{label.id}" for model in label.owners + label.rivals)
            raise LexstreamError(f"Several models have a label {label.id!r}. Write {choices}.")
        for model in label.owners or label.sought_in:
            meant.update(f"{model}:{each}" for each in models[model].stands_for(label.id))
    return sorted(meant)


def _closeness(spelling: Spelling, phrase: str, starts: list[str]) -> int | None:
    """Lower is closer."""
    if spelling.words.startswith(phrase):
        return 1 if spelling.words == phrase else 3
    found = sum(start in spelling.words for start in starts)
    if not found:
        return None
    is_whole = all(start in spelling.words or start in spelling.above for start in starts)
    return 4 + len(starts) - found if is_whole else None


def _spaced(text: str) -> str:
    return "".join(f" {word}" for word in words_of(text))
