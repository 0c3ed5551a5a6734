"""What the subscriptions' filters mean, which of them take a result, and why."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from lexstream.pipelines.acts.citations import spellings_of
from lexstream.pipelines.corpora.hierarchy import LabelHierarchy, split_label
from lexstream.schemas.results import Label, Match, Result
from lexstream.schemas.taxonomy import Node
from lexstream.workers.archive.results import LATER_CAUSES, NEWS_CAUSES, StoredResult, is_decided
from lexstream.workers.settings.model import STARTER
from lexstream.workers.settings.subscriptions import Filter, Subscription
from lexstream.workers.subscriptions.clues import Clues

Reasons = dict[str, list[Match]]  # why each subscription takes a result, by its name

CONDITIONS = Match(kind="conditions", text="It meets the filter's conditions.")
UNMATCHED = Match(kind="unmatched", text="No filter takes it.")
DIRECTORY_CHAPTERS = {f"{number:02}" for number in range(1, 21)}  # other built-in models have such ids too


class NamedLabel(NamedTuple):
    """A label in a filter, and whose it is."""

    subscription: str
    typed: str  # `ID` or `MODEL:ID`
    id: str
    sought_in: list[str]  # the models that it could belong to
    owners: list[str]  # those that it does belong to
    rivals: list[str]  # those that have another label with this id, where nothing says which is meant


class Filters:
    """The subscriptions' filters, read against one version of each routed model.

    `models` come oldest first. `varying_ids` gives the ids on which the versions of a model differ.
    Filters are indexed by their labels and acts, so that a result is tried only on those that may take it.
    """

    def __init__(
        self,
        subscriptions: Iterable[Subscription],
        models: Mapping[str, LabelHierarchy],
        varying_ids: Callable[[str], Collection[str]],
    ) -> None:
        self.subscriptions = {each.name: each for each in subscriptions}
        self.models, self.varying_ids = models, varying_ids
        self._filters = {name: each.filter for name, each in self.subscriptions.items() if each.filter}
        self._on_content = {name: wanted.on_content for name, wanted in self._filters.items()}
        self._unmatched = {name for name, each in self.subscriptions.items() if each.unmatched}
        self.unfiltered = self.subscriptions.keys() - self._filters.keys() - self._unmatched
        self._named = {
            name: [self._resolve(name, typed) for typed in wanted.labels]
            for name, wanted in self._filters.items()
        }
        self._acts = {
            name: [spelling for act in wanted.acts for spelling in spellings_of(act)]
            for name, wanted in self._filters.items()
        }
        self.labels = [label for labels in self._named.values() for label in labels]
        self._ids: dict[tuple[str, str | None], set[str]] = defaultdict(set)  # by subscription and model
        self._index: dict[str, set[str]] = defaultdict(set)  # a label's or an act's id -> who may want it
        self._unindexed = {name for name, each in self._filters.items() if not each.labels and not each.acts}
        self._build_index()

    def why(self, name: str, result: Result) -> list[Match]:
        """Why a subscription takes a result. Empty if it does not."""
        return [CONDITIONS] if name in self.unfiltered else self.takers(result).get(name, [])

    def takers(self, result: Result) -> Reasons:
        """The filtered subscriptions that take a result, or else the `unmatched` ones."""
        return self._matching(self._filters, result) or {name: [UNMATCHED] for name in self._unmatched}

    def takers_of_content(self, result: Result) -> Reasons:
        """The same, whichever cause, change or version has brought these labels."""
        return self._matching(self._on_content, result) or {name: [UNMATCHED] for name in self._unmatched}

    def concerned(self, result: Result) -> set[str]:
        """The subscriptions within whose scope the document lies while this result is current."""
        unmatched = self._unmatched and self._unmatched.intersection(self.takers(result))
        return self.unfiltered.union(unmatched, self._matching(self._on_content, result))

    def news_for(self, replaced: StoredResult, result: Result) -> set[str]:
        """The filters on `new` or `changed` to which a decision or a reclassification is news all the same.

        It is when an editor's hand brings a label that the filter takes. It is also when a document that came
        as news enters the filter. A backfilled one was never news, and no model makes it so.
        """
        if result.cause not in LATER_CAUSES:
            return set()
        is_editors = result.cause == "corrected" or is_decided(replaced)
        before, after, found = Clues(replaced), Clues(result), set()
        for name in self._candidates(after):
            wanted = self._filters[name]
            if NEWS_CAUSES.isdisjoint(wanted.causes):
                continue
            if not self._reasons(name, wanted.model_copy(update={"causes": []}), after):
                continue
            gains_label = bool(self._ids_taken(name, after) - self._ids_taken(name, before))
            enters = not self._reasons(name, self._on_content[name], before)
            if (is_editors and gains_label) or (replaced.came_as_news and enters):
                found.add(name)
        return found

    def marks(self, names: Iterable[str]) -> set[str]:
        """How a stored result's `followers` spell these subscriptions."""
        return {self.subscriptions[name].mark for name in names}

    def following(self, result: StoredResult) -> set[str]:
        """The names of its followers, without those that were removed since."""
        named = ((mark, self.subscriptions.get(mark.partition("#")[0])) for mark in result.followers)
        return {each.name for mark, each in named if each and each.mark == mark}

    def _build_index(self) -> None:
        for label in self.labels:
            ids = {label.id, label.typed, split_label(label.typed)[1]}  # for a model that has lost its route
            for model in label.owners or label.sought_in:  # stored results may have a label that is gone
                below = self.models[model].stands_for(label.id)
                self._ids[label.subscription, model] |= below
                ids |= below
            for id_ in ids:
                self._index[id_].add(label.subscription)
        for name, acts in self._acts.items():
            for act in acts:
                self._index[act].add(name)

    def _candidates(self, clues: Clues) -> set[str]:
        return self._unindexed.union(*(self._index.get(id_, ()) for id_ in (*clues.labels, *clues.acts)))

    def _matching(self, filters: Mapping[str, Filter], result: Result) -> Reasons:
        if not filters:
            return {}
        clues = Clues(result)
        tried = ((name, self._reasons(name, filters[name], clues)) for name in self._candidates(clues))
        return {name: reasons for name, reasons in tried if reasons}

    def _reasons(self, name: str, wanted: Filter, clues: Clues) -> list[Match]:
        if not _meets_conditions(wanted, clues.result):
            return []
        reasons = clues.of_acts(self._acts[name])
        if wanted.labels:
            reasons += clues.of_labels(self._ids_taken(name, clues), wanted.min_score)
        elif wanted.min_score and not clues.of_labels(clues.labels, wanted.min_score):
            return []
        elif not wanted.acts:
            reasons = [CONDITIONS]
        if wanted.changes:
            return [each for each in reasons if not clues.kinds_of_change(each).isdisjoint(wanted.changes)]
        return reasons

    def _ids_taken(self, name: str, clues: Clues) -> set[str]:
        """The ids in a result that the filter's labels stand for. Without labels it takes all."""
        result, named = clues.result, self._named[name]
        if not named:
            return set(clues.labels)
        if result.model_name in self.models:
            return self._ids.get((name, result.model_name), set()).intersection(clues.labels)
        # The model has lost its route. Subscribers who got this result must still hear of its withdrawal.
        steps = [step for clue in clues.given for step in _steps(clue.label)]
        return {step.id for step in steps if any(self._names(each, result, step) for each in named)}

    def _names(self, label: NamedLabel, result: Result, step: Node) -> bool:
        if label.typed == step.id:
            return all(self._name(owner, step.id) == step.name.casefold() for owner in label.owners)
        return label.typed == f"{result.model_name}:{step.id}"

    def _resolve(self, subscription: str, typed: str) -> NamedLabel:
        """A bare id belongs to every model that gives it the same name, and never to two different labels."""
        wanted = self._filters[subscription].model_names
        sought_in = [model for model in self.models if not wanted or model in wanted]
        prefix, label_id = split_label(typed)
        if prefix in sought_in:
            sought_in = [prefix]
        else:
            label_id = typed
        holders = [model for model in sought_in if label_id in self.models[model].nodes]
        if STARTER in sought_in and label_id in DIRECTORY_CHAPTERS and STARTER not in holders:
            sought_in, holders = [STARTER], []
        owners, rivals = self._owners(holders, label_id)
        return NamedLabel(subscription, typed, label_id, sought_in, owners, rivals)

    def _owners(self, holders: list[str], label_id: str) -> tuple[list[str], list[str]]:
        """Of the models that have an id: those whose label it names, and their rivals."""
        if STARTER in holders:  # a code of the Directory needs no prefix
            return self._alike(STARTER, holders, label_id), []
        if not holders or self._alike(holders[0], holders, label_id) == holders:
            return holders, []
        # A promotion may have brought the rival. The id stays with a model that has always had it, or else
        # with the one that has served longest.
        first = min(holders, key=lambda model: label_id in self.varying_ids(model))
        owners = self._alike(first, holders, label_id)
        return owners, [model for model in holders if model not in owners]

    def _alike(self, model: str, holders: list[str], label_id: str) -> list[str]:
        return [other for other in holders if self._name(other, label_id) == self._name(model, label_id)]

    def _name(self, model: str, label_id: str) -> str:
        return self.models[model].nodes[label_id].name.casefold()


def _steps(label: Label) -> Iterator[Node]:
    for depth, step in enumerate(label.path_ids, 1):
        yield Node(id=step, path=tuple(label.path[:depth]))


def _meets_conditions(wanted: Filter, result: Result) -> bool:
    """All but those on labels, acts and changes."""
    return (
        (not wanted.models or any(map(result.is_from, wanted.models)))
        and (not wanted.types or result.type in wanted.types)
        and (not wanted.causes or result.cause in wanted.causes)
        and (not wanted.languages or result.document.language in wanted.languages)
        and (not wanted.jurisdictions or result.document.jurisdiction in wanted.jurisdictions)
        and (
            wanted.needs_review is None
            or (result.type == "classified" and result.needs_review == wanted.needs_review)
        )
    )
