"""Which models get which documents."""

from collections.abc import Iterable

from pipelines.classification.classifier import Classifier
from schemas.documents import Document, Notice
from workers.errors import SettingsError
from workers.settings.work import Route
from workers.state.catalogue import Catalogue


class Router:
    def __init__(self, routes: list[Route], catalogue: Catalogue) -> None:
        self.routes = routes
        self.catalogue = catalogue

    def route(self, source: str, key: str, language: str | None) -> dict[str, str]:
        """The reference of each routed model, by its name. An unreadable document has no language."""
        return self._named(
            route
            for route in self.routes
            if key.startswith(route.prefix)
            and (not route.sources or source in route.sources)
            and (not route.languages or language in route.languages)
        )

    def models(self) -> dict[str, Classifier]:
        """The current version of every model that any route names."""
        return {
            name: self.catalogue.current(reference) for name, reference in self._named(self.routes).items()
        }

    def _named(self, routes: Iterable[Route]) -> dict[str, str]:
        named: dict[str, str] = {}
        for reference in (reference for route in routes for reference in route.models):
            name = self.catalogue.current(reference).info.name
            if named.setdefault(name, reference) != reference:
                raise SettingsError(f"The routed models {named[name]} and {reference} are both named {name}.")
        return named


def unrouted(document: Document) -> Notice:
    message = f"No route sends this document to a model. Its language is {document.language}."
    return Notice(code="not_routed", message=message)
