"""The subscriptions that there are, and whether their filters fit the models."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache

from pydantic import SecretStr

from lexstream.pipelines.corpora.hierarchy import LabelHierarchy
from lexstream.pipelines.errors import BundleError
from lexstream.schemas.codes import LANGUAGES
from lexstream.schemas.manifest import Manifest
from lexstream.workers.errors import SettingsError
from lexstream.workers.serving.registry import split_version
from lexstream.workers.serving.routing import Router
from lexstream.workers.settings import Settings
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions.filters import Filters, NamedLabel
from lexstream.workers.subscriptions.stored import RosterEntry, StoredSubscriptions

Roster = Mapping[str, RosterEntry]


class UnknownSubscriptionError(SettingsError):
    """No subscription has this name."""


class Subscriptions:
    """All subscriptions as they are now: those of the settings, and then the stored ones.

    `router` is called only once a filter needs the models, so that reading a queue of the settings needs no
    store.
    """

    def __init__(self, settings: Settings, stored: StoredSubscriptions, router: Callable[[], Router]) -> None:
        self.configured = {each.name: RosterEntry(**dict(each)) for each in settings.subscriptions}
        self.stored, self._tls, self._router = stored, settings.tls, router
        self._roster: tuple[Roster, Roster] = {}, self.configured  # the stored ones, and all
        self._filters: tuple[Roster, list[str], Filters] | None = None  # with the roster and models they fit
        self._hierarchies: dict[str, tuple[str, LabelHierarchy]] = {}  # by model, with its version

    def __iter__(self) -> Iterator[RosterEntry]:
        return iter(self.current().values())

    def current(self) -> Roster:
        """By name. It is the same object for as long as nothing changes."""
        stored, (seen, roster) = self.stored.current(), self._roster
        if stored is not seen:
            roster = self.configured | {name: self.secured(each) for name, each in stored.items()}
            self._roster = stored, roster
        return roster

    def named(self, name: str | None) -> RosterEntry:
        """Without a name, the first."""
        is_configured = name in self.configured or (name is None and self.configured)
        roster = self.configured if is_configured else self.current()
        found = next(iter(roster.values()), None) if name is None else roster.get(name)
        if found is None:
            close = difflib.get_close_matches(name or "", roster, 1)
            advice = f"Did you mean {close[0]}?" if close else "`lexstream subscriptions list` names them."
            raise UnknownSubscriptionError(f"There is no subscription {name or 'at all'}. {advice}")
        return found

    def with_queue(self, name: str | None) -> RosterEntry:
        """As `named`, for a reader, who would otherwise wait for ever."""
        entry = self.named(name)
        if not entry.has_queue:
            raise SettingsError(
                f"{entry.name} has no queue. `lexstream digest {entry.name}` shows what it takes."
            )
        return entry

    def renewed(self, entry: RosterEntry) -> RosterEntry:
        """As it is now. Raises if it was removed, so that its reader never takes a successor's results."""
        present = self.configured.get(entry.name) or self.current().get(entry.name)
        if present is None or present.id != entry.id:
            raise UnknownSubscriptionError(f"The subscription {entry.name} has been removed.")
        return present

    def secured(self, entry: RosterEntry) -> RosterEntry:
        """With the `tls` settings in its broker's address, as those of the settings have them."""
        url = entry.url and SecretStr(self._tls.applied_to(entry.url.get_secret_value()))
        return entry if url == entry.url else entry.model_copy(update={"url": url})

    @property
    def named_models(self) -> list[str]:
        """As the filters spell them."""
        return [model for each in self if each.filter for model in each.filter.models]

    def filters(self) -> Filters:
        """As the models that serve now have the labels."""
        roster, cached = self.current(), self._filters
        serving = self._serving(roster.values())
        versions = [f"{name}@{manifest.version}" for name, manifest in serving.items()]
        if cached is None or cached[0] is not roster or cached[1] != versions:
            cached = self._filters = roster, versions, self._filters_for(roster.values(), serving)
        return cached[2]

    def filters_of(self, subscriptions: Sequence[Subscription]) -> Filters:
        """The same for subscriptions that need not be on the roster."""
        return self._filters_for(subscriptions, self._serving(subscriptions))

    def label_ids(self, model: str) -> set[str]:
        """The labels of a model that a filter names."""
        return {label.id for label in self.filters().labels if model in label.owners}

    def check(self) -> list[str]:
        """Raises for a misspelt model or label in the settings, which would match nothing in silence.

        What a promotion or a new route has done to a filter must not keep a process from starting, so it is
        only a warning.
        """
        warnings = [
            f"The subscription {name} of the settings hides the stored one of that name, and has its queue."
            for name in self.stored.hidden()
        ]
        for subscription in self:
            try:
                self._check_models(subscription)
            except (SettingsError, BundleError) as error:
                if subscription.name in self.configured:
                    raise
                warnings.append(str(error))
        filters = self.filters()
        for label in filter(_is_faulty, filters.labels):
            involved = label.owners + label.rivals or label.sought_in
            if any(label.id in filters.varying_ids(model) for model in involved):
                warnings.append(f"{_fault(label, filters)} Another version of the model has other labels.")
            elif label.subscription in self.configured:
                raise SettingsError(_fault(label, filters))
            else:
                warnings.append(_fault(label, filters))
        return warnings

    def check_new(self, subscription: Subscription) -> None:
        """Raises unless its filter names only what the serving models have."""
        try:
            self._check_models(subscription)
        except BundleError as error:  # a version that does not exist
            raise SettingsError(str(error)) from error
        self._check_languages(subscription)
        filters = self.filters_of([subscription])
        for label in filter(_is_faulty, filters.labels):
            raise SettingsError(_fault(label, filters))

    def harm_from(self, candidate: Manifest) -> list[str]:
        """What promoting this version would do to the filters. Empty if they would mean the same."""
        subscriptions = list(self)
        serving = self._serving(subscriptions)
        if candidate.name not in serving or candidate.name not in self._router().references():
            return []  # no route follows its promotions
        before = self._filters_for(subscriptions, serving)
        after = self._filters_for(subscriptions, serving | {candidate.name: candidate})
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

    def _check_models(self, subscription: Subscription) -> None:
        for reference in subscription.filter.models if subscription.filter else []:
            routed, registry = self._router().models(), self._router().loaded.registry
            name, version = split_version(reference)
            if name not in routed:
                raise SettingsError(
                    f"The subscription {subscription.name} names the model {name}, which no route has."
                )
            if version and version != routed[name].info.version and version not in registry.pruned(name):
                registry.manifest(name, version)

    def _check_languages(self, subscription: Subscription) -> None:
        """Only a rejection can have a language that no model reads."""
        wanted = subscription.filter
        if wanted is None or "rejected" in wanted.types:
            return
        for code in set(wanted.languages).difference(LANGUAGES):
            if not any(code in manifest.languages for manifest in self._routed().values()):
                raise SettingsError(
                    f"The subscription {subscription.name} names the language {code}, which no model reads. "
                    "Give its ISO 639-1 code, such as el for Greek."
                )

    def _serving(self, subscriptions: Iterable[Subscription]) -> dict[str, Manifest]:
        """The routed models, only if a filter names labels."""
        return self._routed() if any(each.filter and each.filter.labels for each in subscriptions) else {}

    def _routed(self) -> dict[str, Manifest]:
        """A model that does not open holds up no other's results."""
        routed = {}
        for reference in self._router().references():
            with suppress(BundleError):
                manifest = self._router().loaded.current(reference).bundle.manifest
                routed[manifest.name] = manifest
        return routed

    def _filters_for(self, subscriptions: Iterable[Subscription], models: Mapping[str, Manifest]) -> Filters:
        oldest_first = sorted(models.values(), key=lambda manifest: manifest.created)
        hierarchies = {manifest.name: self._hierarchy(manifest) for manifest in oldest_first}
        varying_ids = cache(lambda name: self._router().loaded.registry.varying_ids(name))
        return Filters(subscriptions, hierarchies, varying_ids)

    def _hierarchy(self, manifest: Manifest) -> LabelHierarchy:
        """Kept, since the filters are built again for each subscription that is added."""
        known = self._hierarchies.get(manifest.name)
        if known is None or known[0] != manifest.version:
            known = self._hierarchies[manifest.name] = manifest.version, LabelHierarchy(manifest)
        return known[1]


def without_names(harm: str) -> str:
    """What `harm_from` has said, for those who may not know who subscribes."""
    return re.sub(r"^The subscription \S+ names", "A subscription names", harm)


def _is_faulty(label: NamedLabel) -> bool:
    return bool(label.rivals) or not label.owners


def _loses_meaning(old: NamedLabel, new: NamedLabel) -> bool:
    if old.rivals:  # it was ambiguous before
        return False
    return bool(new.rivals) or not set(old.owners) <= set(new.owners)


def _fault(label: NamedLabel, filters: Filters) -> str:
    opening = f"The subscription {label.subscription} names the label {label.typed!r}"
    if label.rivals:
        choices = " or ".join(f"{model}:{label.id}" for model in sorted(label.owners + label.rivals))
        return f"{opening}, an id that several models use for different labels. Write {choices}."
    advice = _suggestion(label, filters) or "`lexstream models show NAME --labels` lists them."
    return f"{opening}, which is not an id in {' or '.join(sorted(label.sought_in))}. {advice}"


def _suggestion(label: NamedLabel, filters: Filters) -> str:
    """For a name that was typed in place of the id, or an id that has lost its zeros."""
    offers: dict[str, str] = {}
    for model in label.sought_in:
        for node in filters.models[model].nodes.values():
            offer = f"Did you mean {model}:{node.id} ({node.name})?"
            offers |= dict.fromkeys([node.name.casefold(), node.id.strip("0")], offer)
    close = difflib.get_close_matches(label.id.casefold().strip("0"), offers, 1, cutoff=0.85)
    return offers[close[0]] if close else ""
