"""Which subscriptions a result matches."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from pipelines.classification.classifier import Classifier
from schemas.results import Result
from workers.errors import SettingsError
from workers.settings.subscriptions import Filter, Subscription


def matches(wanted: Filter, result: Result) -> bool:
    return (
        (not wanted.models or any(map(result.is_from, wanted.models)))
        and (not wanted.types or result.type in wanted.types)
        and (not wanted.causes or result.cause in wanted.causes)
        and (not wanted.languages or result.document.language in wanted.languages)
        and (not wanted.labels or not _label_ids(result).isdisjoint(wanted.labels))
        and (
            wanted.needs_review is None
            or (result.type == "classified" and result.needs_review == wanted.needs_review)
        )
    )


def selective_matches(subscriptions: Sequence[Subscription], result: Result) -> set[str]:
    """The filtered subscriptions that take a result, or else the `unmatched` ones."""
    taken = {s.name for s in subscriptions if s.filter and matches(s.filter, result)}
    return taken or {s.name for s in subscriptions if s.unmatched}


def check_filters(subscriptions: Sequence[Subscription], models: Mapping[str, Classifier]) -> None:
    """A misspelt model or label would match nothing, in silence."""
    for name, wanted in ((s.name, s.filter) for s in subscriptions if s.filter):
        if unknown := set(wanted.model_names) - set(models):
            raise SettingsError(
                f"The subscription {name} names the model {min(unknown)}, which no route has."
            )
        candidates = wanted.model_names or list(models)
        known: set[str] = set()
        for model in candidates:
            known |= spellings(model, (node.id for node in models[model].taxonomy.nodes))
        if unknown := set(wanted.labels) - known:
            raise SettingsError(
                f"The subscription {name} names the label {min(unknown)!r}, which is not an id in "
                f"{' or '.join(candidates)}. `lexstream models show NAME --labels` lists them."
            )


def spellings(model: str | None, label_ids: Iterable[str]) -> set[str]:
    """The ways in which a filter may name these labels of a model."""
    return {spelling for id_ in label_ids for spelling in (id_, f"{model}:{id_}")}


def _label_ids(result: Result) -> set[str]:
    of_pieces = [piece.labels for piece in result.parts] + [piece.labels for piece in result.segments or []]
    labels = chain(result.labels, *of_pieces)
    return spellings(result.model_name, (step for label in labels for step in label.path_ids))
