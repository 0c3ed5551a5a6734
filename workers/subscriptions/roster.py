"""The subscriptions that there are, and whether their filters fit the routed models."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache

from lexstream.pipelines.corpora.hierarchy import LabelHierarchy
from lexstream.pipelines.errors import BundleError
from lexstream.schemas.manifest import Manifest
from lexstream.workers.errors import SettingsError
from lexstream.workers.serving.registry import split_version
from lexstream.workers.serving.routing import Router
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions.filters import Filters, NamedLabel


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
        return Filters(
            self, hierarchies, cache(lambda name: self._router().loaded.registry.varying_ids(name))
        )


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
