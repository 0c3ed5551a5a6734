"""The subscriptions that there are, what their filters mean, and which of them a result matches."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from lexstream.pipelines.corpora.hierarchy import LabelHierarchy, split_label
from lexstream.pipelines.errors import BundleError
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.results import Label, Result
from lexstream.schemas.taxonomy import Node
from lexstream.workers.archive.results import LATER_CAUSES, NEWS_CAUSES, StoredResult, is_decided
from lexstream.workers.errors import SettingsError
from lexstream.workers.serving.registry import split_version
from lexstream.workers.serving.routing import Router
from lexstream.workers.settings.model import STARTER
from lexstream.workers.settings.subscriptions import Filter, Subscription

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
    """

    def __init__(
        self,
        subscriptions: Iterable[Subscription],
        models: Mapping[str, LabelHierarchy],
        varying_ids: Callable[[str], Collection[str]],
    ) -> None:
        self.subscriptions, self.models, self.varying_ids = list(subscriptions), models, varying_ids
        self.unfiltered = {each.name for each in self.subscriptions if not each.filter and not each.unmatched}
        self._unmatched = {each.name for each in self.subscriptions if each.unmatched}
        self._filters = {each.name: each.filter for each in self.subscriptions if each.filter}
        self._on_content = {name: wanted.on_content for name, wanted in self._filters.items()}
        self.labels = [
            self._resolve(name, typed) for name, wanted in self._filters.items() for typed in wanted.labels
        ]
        self._ids: dict[tuple[str, str | None], set[str]] = {}  # by subscription and model
        for label in self.labels:
            for model in label.owners or label.sought_in:  # stored results may have a label that is gone
                ids = self._ids.setdefault((label.subscription, model), set())
                ids |= models[model].stands_for(label.id)

    def takers(self, result: Result) -> set[str]:
        """The filtered subscriptions that take a result, or else the `unmatched` ones."""
        return self._matching(self._filters, result) or set(self._unmatched)

    def takers_of_content(self, result: Result) -> set[str]:
        """The same, whichever cause or version has brought these labels."""
        return self._matching(self._on_content, result) or set(self._unmatched)

    def concerned(self, result: Result) -> set[str]:
        """The subscriptions within whose scope the document lies while this result is current."""
        unmatched = self._unmatched & self.takers(result)
        return self.unfiltered | unmatched | self._matching(self._on_content, result)

    def news_for(self, replaced: StoredResult, result: Result) -> set[str]:
        """The filters on `new` or `changed` to which a decision or a reclassification is news all the same.

        It is when an editor's hand brings a label that the filter takes. It is also when a document that came
        as news enters the filter. A backfilled one was never news, and no model makes it so.
        """
        if result.cause not in LATER_CAUSES:
            return set()
        is_editors = result.cause == "corrected" or is_decided(replaced)
        found = set()
        for name, wanted in self._filters.items():
            if NEWS_CAUSES.isdisjoint(wanted.causes):
                continue
            if not self._matches(name, wanted.model_copy(update={"causes": []}), result):
                continue
            gains_label = bool(self._ids_taken(name, result) - self._ids_taken(name, replaced))
            enters = not self._matches(name, self._on_content[name], replaced)
            if (is_editors and gains_label) or (replaced.came_as_news and enters):
                found.add(name)
        return found

    def _matching(self, filters: Mapping[str, Filter], result: Result) -> set[str]:
        return {name for name, wanted in filters.items() if self._matches(name, wanted, result)}

    def _matches(self, name: str, wanted: Filter, result: Result) -> bool:
        return (
            (not wanted.models or any(map(result.is_from, wanted.models)))
            and (not wanted.types or result.type in wanted.types)
            and (not wanted.causes or result.cause in wanted.causes)
            and (not wanted.languages or result.document.language in wanted.languages)
            and (not wanted.labels or bool(self._ids_taken(name, result)))
            and (
                wanted.needs_review is None
                or (result.type == "classified" and result.needs_review == wanted.needs_review)
            )
        )

    def _ids_taken(self, name: str, result: Result) -> set[str]:
        """The ids in a result that the filter's labels stand for. Without labels it takes all."""
        labels = result.labels + result.piece_labels
        ids = {step for label in labels for step in label.path_ids}
        if not self._filters[name].labels:
            return ids
        if result.model_name in self.models:
            return ids & self._ids.get((name, result.model_name), set())
        # The model has lost its route. Subscribers who got this result must still hear of its withdrawal.
        named = [label for label in self.labels if label.subscription == name]
        steps = [step for label in labels for step in _steps(label)]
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


class Subscriptions:
    """All subscriptions. Whatever needs them asks this, and not the settings.

    `router` is called only once a filter needs the models, so that reading a queue needs no store.
    """

    def __init__(self, configured: Sequence[Subscription], router: Callable[[], Router]) -> None:
        self._all, self._router = list(configured), router
        self._filters: tuple[dict[str, str], Filters] | None = None  # with the versions that they fit

    def __iter__(self) -> Iterator[Subscription]:
        return iter(self._all)

    def named(self, name: str | None) -> Subscription:
        """Without a name, the first."""
        for subscription in self:
            if name in (None, subscription.name):
                return subscription
        known = [subscription.name for subscription in self]
        raise SettingsError(f"There is no subscription {name or ''}. The settings have: {known}.")

    @property
    def named_models(self) -> list[str]:
        """As the filters spell them."""
        return [model for each in self if each.filter for model in each.filter.models]

    def filters(self) -> Filters:
        """As the models that serve now have the labels."""
        serving = self._serving()
        versions = {name: manifest.version for name, manifest in serving.items()}
        if self._filters is None or self._filters[0] != versions:
            self._filters = versions, self._filters_for(serving)
        return self._filters[1]

    def label_ids(self, model: str) -> set[str]:
        """The labels of a model that a filter names."""
        return {label.id for label in self.filters().labels if model in label.owners}

    def check(self) -> list[str]:
        """Raises for a misspelt model or label, which would match nothing in silence.

        What a promotion has done to a filter must not keep a process from starting, so it is only a warning.
        """
        self._check_models()
        filters, warnings = self.filters(), []
        for label in filters.labels:
            if label.owners and not label.rivals:
                continue
            involved = label.owners + label.rivals or label.sought_in
            if not any(label.id in filters.varying_ids(model) for model in involved):
                raise SettingsError(_fault(label))
            warnings.append(f"{_fault(label)} Another version of the model has other labels.")
        return warnings

    def harm_from(self, candidate: Manifest) -> list[str]:
        """What promoting this version would do to the filters. Empty if they would mean the same."""
        serving = self._serving()
        if candidate.name not in serving or candidate.name not in self._router().references():
            return []  # no route follows its promotions
        before, after = self.filters(), self._filters_for(serving | {candidate.name: candidate})
        harm = []
        for old, new in zip(before.labels, after.labels, strict=True):
            opening = f"The subscription {old.subscription} names the label {old.typed!r}"
            if candidate.name in old.owners and old.id not in after.models[candidate.name].nodes:
                harm.append(f"{opening}, which {candidate.name} {candidate.version} lacks.")
            elif _loses_meaning(old, new):
                harm.append(
                    f"{opening}, which would mean different labels in several models. Write MODEL:ID."
                )
        return harm

    def _check_models(self) -> None:
        routed, registry = self._router().models(), self._router().loaded.registry
        for subscription in self:
            for reference in subscription.filter.models if subscription.filter else []:
                name, version = split_version(reference)
                if name not in routed:
                    raise SettingsError(
                        f"The subscription {subscription.name} names the model {name}, which no route has."
                    )
                if version and version != routed[name].info.version and version not in registry.pruned(name):
                    registry.manifest(name, version)

    def _serving(self) -> dict[str, Manifest]:
        """Only if a filter names labels. A model that does not open holds up no other's results."""
        serving = {}
        if any(each.filter and each.filter.labels for each in self):
            for reference in self._router().references():
                with suppress(BundleError):
                    manifest = self._router().loaded.current(reference).bundle.manifest
                    serving[manifest.name] = manifest
        return serving

    def _filters_for(self, models: Mapping[str, Manifest]) -> Filters:
        oldest_first = sorted(models.values(), key=lambda manifest: manifest.created)
        hierarchies = {manifest.name: LabelHierarchy(manifest) for manifest in oldest_first}
        varying_ids = cache(lambda name: self._router().loaded.registry.varying_ids(name))
        return Filters(self, hierarchies, varying_ids)


def _loses_meaning(old: NamedLabel, new: NamedLabel) -> bool:
    if old.rivals:  # it was ambiguous before
        return False
    return bool(new.rivals) or not set(old.owners) <= set(new.owners)


def _fault(label: NamedLabel) -> str:
    opening = f"The subscription {label.subscription} names the label {label.typed!r}"
    if label.rivals:
        choices = " or ".join(f"{model}:{label.id}" for model in sorted(label.owners + label.rivals))
        return f"{opening}, an id that several models use for different labels. Write {choices}."
    return (
        f"{opening}, which is not an id in {' or '.join(sorted(label.sought_in))}. "
        "`lexstream models show NAME --labels` lists them."
    )
