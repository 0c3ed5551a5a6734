"""Classifying in the caller's process."""

import errno
import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from lexstream.pipelines.classification.engine import Reading
from lexstream.pipelines.errors import LexstreamError, RejectedError, problems
from lexstream.pipelines.models.bundle import MANIFEST
from lexstream.schemas.documents import JsonDocument, Limits, Notice
from lexstream.schemas.options import ResultOptions
from lexstream.schemas.redlines import Diff
from lexstream.schemas.results import Result
from lexstream.workers.services import Services
from lexstream.workers.serving.diffing import diff_readings
from lexstream.workers.serving.local_files import (
    classify_paths,
    classify_readings,
    read_data,
    read_local,
    read_text,
)
from lexstream.workers.serving.routing import Router
from lexstream.workers.settings import load_settings
from lexstream.workers.settings.work import Route

AnyPath = str | os.PathLike[str]


class Model:
    """A model that stays loaded. Threads may share it.

    `model` is a name, `name@version` or a bundle's folder. By default it is the first routed one.
    Where routes go by jurisdiction, each document then gets the first one for its own.
    A name follows promotions, as it does in the workers. With `articles`, results have `segments`.
    `label_language` gives labels `names` in that language, or in the "document"'s.
    """

    def __init__(
        self, model: AnyPath | None = None, *, articles: bool = False, label_language: str | None = None
    ) -> None:
        settings = load_settings()
        reference = _reference(model)
        choices = [Route(models=[reference])] if reference else settings.routes
        self._reference = choices[0].models[0]
        try:
            routes = [
                Route(
                    models=choice.models[:1],
                    jurisdictions=choice.jurisdictions,
                    except_jurisdictions=choice.except_jurisdictions,
                    articles=articles,
                    label_language=label_language,
                )
                for choice in choices
            ]
        except ValidationError as error:
            raise LexstreamError(f"Invalid {problems(error.errors())[0]}") from None
        self._services = Services(settings.model_copy(update={"routes": routes}))
        self._services.router = Router(routes, self._services.models, first_only=True)
        self._services.models.current(self._reference)  # so that a wrong name fails here

    @property
    def name(self) -> str:
        return self._services.models.current(self._reference).info.name

    @property
    def version(self) -> str:
        return self._services.models.current(self._reference).info.version

    def classify(
        self, file: AnyPath | bytes | None = None, *, text: str | None = None, language: str | None = None
    ) -> Result:
        """The result for a file's path or bytes, or for a text. See `lexstream.classify`."""
        return _classify(self._services, file, text, language)

    def classify_files(self, paths: Iterable[AnyPath]) -> Iterator[Result]:
        """One result for each file, in order. A folder stands for the documents in it."""
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        settings = self._services.settings
        return classify_paths(map(Path, paths), self._services.router, settings.limits, settings.work)

    def classify_texts(self, texts: Iterable[str], *, language: str | None = None) -> Iterator[Result]:
        """One result for each text, in order. They are scored in batches."""
        settings, texts = self._services.settings, [texts] if isinstance(texts, str) else texts
        readings = (_read(None, text, language, settings.limits) for text in texts)
        return classify_readings(readings, self._services.router, settings.limits, settings.work)

    def __repr__(self) -> str:
        return f"<lexstream.Model {self.name}@{self.version}>"


def classify(
    file: AnyPath | bytes | None = None,
    *,
    text: str | None = None,
    model: AnyPath | None = None,
    language: str | None = None,
    articles: bool = False,
) -> Result:
    """The result for a file's path or bytes, or for a text, whose `language` is detected unless given.

    `model` is a name, `name@version` or a bundle's folder. Without one, the settings' routes apply, and the
    first routed model answers. A document that cannot be classified gives a result of the type "rejected".
    """
    return _classify(_services(model, articles), file, text, language)


def diff(old: AnyPath | bytes, new: AnyPath | bytes, *, model: AnyPath | None = None) -> Diff:
    """What changed between two versions of an act, each a file's path or bytes. Raises RejectedError.

    `model` labels the changed passages, and is chosen as for `classify`.
    """
    services = _services(model, articles=False)
    _, before = _read(old, None, None, services.settings.limits)
    key, after = _read(new, None, None, services.settings.limits)
    return diff_readings(before, after, key, services.router, services.settings)


def extract(file: AnyPath | bytes) -> str:
    """The text that a model would be given, in which a result's offsets count. Raises RejectedError."""
    content = _read(file, None, None, load_settings().limits)[1].content
    if isinstance(content, Notice):
        raise RejectedError(content.code, content.message)
    return content.text


class _SameServices(Services):
    """Equal to any with the same settings, so that a cache finds the one whose models are loaded."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Services) and self.settings == other.settings

    def __hash__(self) -> int:
        return hash(self.settings.store_location)


@lru_cache(4)
def _kept(services: Services, *_also_depends_on: object) -> Services:
    return services


def _services(model: AnyPath | None, articles: bool) -> Services:
    settings = load_settings()
    routes = settings.routes_for(_reference(model), articles, ResultOptions())
    manifests = (Path(each, MANIFEST) for route in routes for each in route.models)
    bundles = tuple((path.resolve(), path.stat().st_mtime_ns) for path in manifests if path.is_file())
    services = _SameServices(settings.model_copy(update={"routes": routes}))
    return _kept(services, Path.cwd(), bundles)


def _classify(
    services: Services, file: AnyPath | bytes | None, text: str | None, language: str | None
) -> Result:
    limits, work = services.settings.limits, services.settings.work
    return next(classify_readings([_read(file, text, language, limits)], services.router, limits, work))


def _read(
    file: AnyPath | bytes | None, text: str | None, language: str | None, limits: Limits
) -> tuple[str, Reading]:
    """With the key that routes see."""
    if text is not None and file is None:
        return "", read_text(JsonDocument(text=text, language=language), limits)
    if file is None or text is not None:
        raise TypeError("Give either a file or text=.")
    if language:
        raise TypeError("language= goes with text=. A file's language is detected.")
    if isinstance(file, bytes):
        return "", read_data("bytes", file, limits)
    path = Path(file).expanduser()
    if os.path.isdir(path):  # noqa: PTH112  (pathlib raises on a name that is too long)
        raise IsADirectoryError(errno.EISDIR, "For a folder, use Model().classify_files", str(path))
    if not os.path.exists(path):  # noqa: PTH110
        raise FileNotFoundError(errno.ENOENT, "No such file. For a text, use text=", str(file)[:200])
    return path.name, read_local(path.absolute(), limits)


def _reference(model: AnyPath | None) -> str | None:
    """A Path is always a folder, even if a model has its name."""
    return str(Path(model).expanduser().absolute()) if isinstance(model, os.PathLike) else model
