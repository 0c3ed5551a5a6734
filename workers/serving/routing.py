"""Which models get which documents."""

from collections.abc import Iterable, Sequence

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.classification.engine import RoutedModel
from lexstream.pipelines.errors import BundleError, LexstreamError
from lexstream.schemas.results import DocumentInfo
from lexstream.workers.errors import NewerFormatError, SettingsError
from lexstream.workers.serving.loaded_models import LoadedModels
from lexstream.workers.serving.registry import is_name, split_version
from lexstream.workers.settings.work import Route


class Router:
    """Says which models a document gets, by the routes in the settings."""

    def __init__(self, routes: list[Route], models: LoadedModels, *, first_only: bool = False) -> None:
        """With `first_only`, a document goes along the first route that takes it, and no other."""
        self.routes = routes
        self.loaded = models
        self._first_only = first_only

    def route(self, source: str, key: str, document: DocumentInfo) -> dict[str, RoutedModel]:
        """Each routed model, by its name. No other model is opened."""
        taking = [route for route in self.routes if route.takes(source, key, document)]
        return self._named(taking[:1] if self._first_only else taking)

    @property
    def goes_by_jurisdiction(self) -> bool:
        return any(route.goes_by_jurisdiction for route in self.routes)

    def references(self) -> list[str]:
        return list(dict.fromkeys(reference for route in self.routes for reference in route.models))

    def models(self) -> dict[str, Classifier]:
        """The current version of every model that any route names."""
        return {
            name: self.loaded.current(model.reference) for name, model in self._named(self.routes).items()
        }

    def each_model(self) -> tuple[dict[str, Classifier], dict[str, str]]:
        """By reference: the routed models that open, and why each of the others does not."""
        opened, problems = {}, {}
        for reference in self.references():
            try:
                opened[reference] = self.loaded.current(reference)
            except (BundleError, NewerFormatError) as error:
                problems[reference] = str(error)
        return opened, problems

    def names(self, wanted: Sequence[str]) -> list[str]:
        """These names, checked, or all that the routes have. A `name@version` must be what serves."""
        routed, names = self._named(self.routes), []
        for name, version in map(split_version, wanted):
            if name not in routed:
                raise LexstreamError(f"No route has the model {name}. The routes have {', '.join(routed)}.")
            if version not in (None, routed[name].info.version):
                raise LexstreamError(
                    f"{routed[name].info} serves. Promote {name}@{version} first, or name it in a route."
                )
            names.append(name)
        return names or list(routed)

    def names_of(self, model: str | None = None) -> list[str]:
        """For stored results, which may come from a version that no longer serves, or does not open."""
        opened, _ = self.each_model()
        each = (
            opened[ref].info.name if ref in opened else split_version(ref)[0] for ref in self.references()
        )
        routed = list(dict.fromkeys(filter(is_name, each)))  # a folder's name is known only once it opens
        if not model:
            return routed
        name = split_version(model)[0]
        return [name] if name in routed else self.names([name])  # which says why not

    def model(self, name: str) -> Classifier | None:
        """The routed model of that name, whether or not the others open."""
        opened, _ = self.each_model()
        found = next((each for each in opened.values() if each.info.name == name), None)
        return found or self.models().get(name)  # which raises if it may be one that does not open

    def _named(self, routes: Iterable[Route]) -> dict[str, RoutedModel]:
        named: dict[str, RoutedModel] = {}
        for route in routes:
            for reference in route.models:
                info = self.loaded.current(reference).info
                first = named.setdefault(info.name, RoutedModel(reference, info))
                if first.reference != reference:
                    raise SettingsError(
                        f"The routed models {first.reference} and {reference} are both named {info.name}."
                    )
                if route.articles:  # one route that asks for them is enough
                    named[info.name] = first = first._replace(articles=True)
                if route.label_language or route.has_review_goal:
                    options = (
                        first.options.with_defaults(route) if first.options else route.with_defaults(None)
                    )
                    named[info.name] = first._replace(options=options)
        return named
