"""Finds a model's labels as an editor types, and those that a listing's `label` stands for."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from pydantic import BaseModel, Field

from lexstream.pipelines.corpora.hierarchy import LabelHierarchy
from lexstream.pipelines.errors import LexstreamError
from lexstream.pipelines.text.glossary import FOLDER, Glossary, glossary_file
from lexstream.pipelines.text.language import FILES
from lexstream.pipelines.text.names import translated_name
from lexstream.pipelines.text.normalise import folded_code
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.options import is_none
from lexstream.workers.search.index import ResultFilter
from lexstream.workers.search.words import stem, words_of
from lexstream.workers.settings.model import STARTER
from lexstream.workers.settings.subscriptions import Filter, Subscription
from lexstream.workers.subscriptions.filters import DIRECTORY_CHAPTERS, Filters

Ranks = dict[int, tuple[tuple[int, ...], str | None]]  # by node, with the synonym that was found
INFLECTED = 40  # the closeness of a name that has the words in another form
TRANSLATED = 50  # added to the closeness of a word-for-word translation, which comes after all else


class LabelMatch(BaseModel):
    """A label that fits what was typed."""

    model: str = Field(description="Whose label it is. A filter names it as `MODEL:ID`.")
    id: str
    path: list[str]
    path_ids: list[str]
    names: list[str] | None = Field(None, exclude_if=is_none, description="Each step in `label_language`")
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
        self.model, self.taxonomy, self.language = manifest.name, manifest.taxonomy, language
        self._languages = [each for each in dict.fromkeys([language, "en", "el"]) if each in FILES]
        synonyms = {each.path: [*each.synonyms, *each.names.values()] for each in manifest.listed_labels()}
        self._codes = [(folded_code(node.id), folded_code(node.path[-1])) for node in self.taxonomy.nodes]
        self._spellings: list[Spelling] = []
        for number, node in enumerate(self.taxonomy.nodes):
            above, own = _spaced(" ".join(node.path[:-1])), node.path[-1]
            translated = [translated_name(own, language)] if language else []
            self._spellings.append(Spelling(number, _spaced(node.name), above, None))
            for name in (*synonyms.get(node.path, []), *translated):
                self._spellings.append(Spelling(number, _spaced(name), above, name))

    def find(self, typed: str) -> list[LabelMatch]:
        """Best first. Without a text, all labels in the order of their paths."""
        nodes, code = self.taxonomy.nodes, folded_code(typed)
        if not code:
            return [self._match(n, None) for n in sorted(range(len(nodes)), key=lambda n: nodes[n].path)]
        ranks: Ranks = {}
        for number, (node, codes) in enumerate(zip(nodes, self._codes, strict=True)):
            is_coded = node.name != node.path[-1]
            if code in codes or (is_coded and any(each.startswith(code) for each in codes)):
                ranks[number] = (0 if code in codes else 2, 0, len(node.id)), None
        self._rank_by_name(_spaced(typed), ranks)
        self._rank_by_stems(words_of(typed), ranks)
        # A glossary knows words that no name has. Other languages are tried only when nothing else is found.
        for phrase in _in_english(typed, self.language or "en"):
            self._rank_by_name(phrase, ranks, typed.strip())
        others = [] if ranks else [phrase for each in FILES for phrase in _in_english(typed, each)]
        for phrase in dict.fromkeys(others):
            self._rank_by_name(phrase, ranks, typed.strip())
        best_first = sorted(ranks, key=lambda number: (ranks[number][0], number))
        return [self._match(number, ranks[number][1]) for number in best_first]

    def _rank_by_name(self, phrase: str, ranks: Ranks, translated_from: str | None = None) -> None:
        starts = [f" {word}" for word in phrase.split()]
        for each in self._spellings if starts else []:
            closeness = _closeness(each, phrase, starts)
            if closeness is None:
                continue
            closeness += TRANSLATED if translated_from else 0
            depth = len(self.taxonomy.nodes[each.node].path)
            rank = closeness, each.synonym is not None, depth, len(each.words)
            if each.node not in ranks or rank < ranks[each.node][0]:
                ranks[each.node] = rank, translated_from or each.synonym

    def _rank_by_stems(self, words: list[str], ranks: Ranks) -> None:
        """Adds the names that have all the words in another inflection."""
        for language in self._languages if words else []:
            stems = {stem(word, language) for word in words}
            starts = [f" {each.removesuffix('y')}" for each in stems]  # `fishery` is the stem of `fisheries`
            for each in self._spellings:
                if each.node in ranks or not all(start in each.words for start in starts):
                    continue
                if stems <= {stem(word, language) for word in each.words.split()}:
                    depth = len(self.taxonomy.nodes[each.node].path)
                    ranks[each.node] = (
                        (INFLECTED, each.synonym is not None, depth, len(each.words)),
                        each.synonym,
                    )

    def _match(self, number: int, synonym: str | None) -> LabelMatch:
        nodes = self.taxonomy.nodes
        steps = [nodes[step].id for step in self.taxonomy.implied([nodes[number].path])]
        node = nodes[number]
        return LabelMatch(model=self.model, id=node.id, path=list(node.path), path_ids=steps, synonym=synonym)


def labels_meant(
    wanted: ResultFilter, models: Mapping[str, LabelHierarchy], unopened: Collection[str] = ()
) -> list[str]:
    """Its labels and all below them, each as `MODEL:ID`. They mean the same in a subscription.

    The results of an `unopened` model are still found, by the ids in their labels' paths.
    """
    labels = wanted.label
    if STARTER in unopened and not wanted.model:  # or another model's `04` would pass for the Directory's
        labels = [f"{STARTER}:{each}" if each in DIRECTORY_CHAPTERS else each for each in labels]
    asked = Filter(labels=labels, models=[wanted.model] if wanted.model else [])
    filters = Filters([Subscription(name="search", filter=asked)], models, varying_ids=lambda _: ())
    # As they were typed too, since stored results may be from a model that is gone.
    meant = {*labels, *(f"{model}:{typed}" for model in asked.model_names for typed in wanted.label)}
    for label in filters.labels:
        if label.rivals:
            choices = " or ".join(f"{model}:{label.id}" for model in label.owners + label.rivals)
            raise LexstreamError(f"Several models have a label {label.id!r}. Write {choices}.")
        for model in label.owners or label.sought_in:
            meant.update(f"{model}:{each}" for each in models[model].stands_for(label.id))
        if not label.owners:
            meant.update(f"{model}:{label.typed}" for model in unopened)
    return sorted(meant)


def _in_english(typed: str, language: str) -> Iterator[str]:
    """Its stems, if the glossary has all its words. Also their initials: the label says VAT."""
    entries = _glossary(language)
    found = [entries.get(word) or entries.get(stem(word, language)) for word in words_of(typed)]
    if found and all(found):
        words = " ".join(filter(None, found)).split()
        yield "".join(f" {stem(word, 'en').removesuffix('y')}" for word in words)
        if len(words) > 2:
            yield " " + "".join(word[0] for word in words)


@cache
def _glossary(language: str) -> dict[str, str]:
    file = glossary_file(FOLDER, language)
    return Glossary(file, FILES[language].rules).entries if file.exists() else {}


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
