"""All settings, and how they are read: `lexstream.toml`, with the `LEXSTREAM_*` variables laid over it.

In this package, the comment above or beside a field is its entry in docs/settings.md. See `make docs`.
"""

import logging
import os
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

import pydantic_settings
from pydantic import (
    BaseModel,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from lexstream.pipelines.errors import problems
from lexstream.schemas.codes import GREECE
from lexstream.schemas.documents import Limits
from lexstream.schemas.options import ResultOptions
from lexstream.workers.errors import SettingsError
from lexstream.workers.settings.addresses import BrokerUrl, RedisUrl, Tls
from lexstream.workers.settings.http import Http
from lexstream.workers.settings.section import Section
from lexstream.workers.settings.sources import Eurlex, Events
from lexstream.workers.settings.subscriptions import Subscription, Webhooks
from lexstream.workers.settings.work import (
    DecisionSettings,
    HistorySettings,
    LearningSettings,
    Listing,
    Monitoring,
    Retraining,
    Route,
    Work,
)

STARTER = "eu-directory"
GREEK_STARTER = "greek-topics"
DEFAULT_ROUTES = [
    Route(models=[STARTER], except_jurisdictions=[GREECE]),
    Route(models=[GREEK_STARTER], jurisdictions=[GREECE]),
]

log = logging.getLogger(__name__)

PREFIX = "LEXSTREAM_"
FILE_VARIABLE = "LEXSTREAM_CONFIG"


class Settings(Section):
    """All settings. These keys stand before the first table."""

    # Local state: the private Redis, the API's token, the cache of models and the search index. Only you can
    # read it.
    home: Path = Field(Path(".lexstream"), validate_default=True)
    # A folder or `s3://bucket/prefix`, for all that lasts. By default the home folder.
    store: str | None = None
    # The folder or bucket where documents arrive. By default `inbox/` in the store. Another one is only read,
    # unless `http.write_inbox` is set, and must not contain the store or the home folder.
    inbox: str | None = None
    # They hold for `redis_url`, `broker_url`, `events.minio_redis_url` and a subscription's `url`.
    tls: Tls = Tls()
    # `redis://`, `rediss://` or `unix://`. Holds the ledger and the streams. By default the private Redis
    # that `lexstream up` starts.
    redis_url: RedisUrl | None = None
    # The same schemes, `amqp://` or `amqps://`. Carries the tasks. By default the Redis URL.
    broker_url: BrokerUrl | None = None

    # By default Greek law goes to `greek-topics`, and all the rest to `eu-directory`. Your own routes take
    # the place of both.
    routes: list[Route] = Field(DEFAULT_ROUTES, min_length=1)
    # By default there is one stream, `results`, which gets everything.
    subscriptions: list[Subscription] = [Subscription(name="results")]
    webhooks: Webhooks = Webhooks()
    learning: LearningSettings = LearningSettings()
    retraining: list[Retraining] = []

    # With `auto`, the CPU stands in for a GPU that is missing or cannot load a model. With `required`, that
    # is an outage, and documents wait. `off` uses no GPU.
    gpu: Literal["auto", "required", "off"] = "auto"
    limits: Limits = Limits()
    listing: Listing = Listing()
    events: Events = Events()
    eurlex: Eurlex = Eurlex()
    work: Work = Work()
    decisions: DecisionSettings = DecisionSettings()
    history: HistorySettings = HistorySettings()
    monitoring: Monitoring = Monitoring()
    http: Http = Http()

    @property
    def store_location(self) -> str:
        return self.store or str(self.home)

    @property
    def inbox_location(self) -> str:
        return self.inbox or f"{self.store_location.rstrip('/')}/inbox"

    @property
    def secret_urls(self) -> list[str]:
        return list(_secrets_in(self.model_dump()))

    @property
    def routed_models(self) -> list[str]:
        """As the routes spell them."""
        return [model for route in self.routes for model in route.models]

    @property
    def shadows(self) -> list[str]:
        return list(dict.fromkeys(route.shadow for route in self.routes if route.shadow))

    def routes_for(self, model: str | None, articles: bool, options: ResultOptions) -> list[Route]:
        """The routes as one caller wants them. A `model` takes the place of all of them."""
        routes = [Route(models=[model])] if model else self.routes
        return [route.asking_for(articles, options) for route in routes]

    @property
    def schedules(self) -> list[Retraining]:
        """The `[[retraining]]` tables, and `[learning]` for each other model that is routed by its name."""
        if not self.learning.enabled:
            return self.retraining
        with_table = {plan.model for plan in self.retraining}
        own = self.learning.model_dump(include={"cron", "promote"})
        schedules = list(self.retraining)
        for model in sorted(set(self.routed_models) - with_table):
            with suppress(ValidationError):  # a folder or a pinned version, which no promotion would change
                schedules.append(Retraining(model=model, decisions_only=True, **own))
        return schedules

    def retraining_of(self, model: str) -> Retraining:
        return next((plan for plan in self.retraining if plan.model == model), Retraining(model=model))

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("store", "inbox")
    @classmethod
    def _bucket_or_folder(cls, location: str | None) -> str | None:
        if location and "://" in location and not location.removeprefix("s3://")[:1].isalnum():
            raise ValueError("the bucket's name is missing")
        if location and "://" in location and not location.startswith("s3://"):
            raise ValueError("must be a folder or s3://bucket/prefix; set AWS_ENDPOINT_URL for another host")
        return location

    # These see `tls` only because its field stands before theirs.
    @field_validator("redis_url", "broker_url")
    @classmethod
    def _secure_url(cls, url: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        return _secured(url, info)

    @field_validator("events")
    @classmethod
    def _secure_events(cls, events: Events, info: ValidationInfo) -> Events:
        return events.model_copy(update={"minio_redis_url": _secured(events.minio_redis_url, info)})

    @field_validator("subscriptions")
    @classmethod
    def _secure_subscriptions(cls, given: list[Subscription], info: ValidationInfo) -> list[Subscription]:
        return [each.model_copy(update={"url": _secured(each.url, info)}) for each in given]

    @field_validator("subscriptions")
    @classmethod
    def _distinct_names(cls, subscriptions: list[Subscription]) -> list[Subscription]:
        for name, count in Counter(subscription.name for subscription in subscriptions).items():
            if count > 1:
                raise ValueError(f"two subscriptions are named {name!r}")
        return subscriptions

    @model_validator(mode="after")
    def _output_outside_the_inbox(self) -> Self:
        for name, location in (("store", self.store_location), ("home", str(self.home))):
            if _is_listed_with(self.inbox_location, location):
                raise ValueError(
                    f"the {name}, {location}, lies within the inbox, so results would be classified"
                )
        return self


def _secrets_in(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _secrets_in(item)


def _secured(url: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
    return url and SecretStr(info.data.get("tls", Tls()).applied_to(url.get_secret_value()))


def _is_listed_with(inbox: str, location: str) -> bool:
    if inbox.startswith("s3://") or location.startswith("s3://"):
        return f"{location.rstrip('/')}/".startswith(f"{inbox.rstrip('/')}/")
    outer, inner = (Path(folder).expanduser().resolve() for folder in (inbox, location))
    return inner.is_relative_to(outer) and not any(step[0] == "." for step in inner.relative_to(outer).parts)


def load_settings() -> Settings:
    named = os.environ.get(FILE_VARIABLE)
    path = Path(named or "lexstream.toml")
    fields = _read_file(path) if named or path.exists() else {}
    for key, value in _read_variables().items():
        is_table = isinstance(value, dict) and isinstance(fields.get(key), dict)
        fields[key] = fields[key] | value if is_table else value
    try:
        return Settings.model_validate(fields)
    except ValidationError as error:
        listed = "".join(f"\n  {problem}" for problem in problems(error.errors()))
        raise SettingsError(f"Invalid settings in {path} or the {PREFIX}* variables:{listed}") from None


def variable_names(model: type[BaseModel] = Settings, prefix: str = PREFIX) -> Iterator[str]:
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from variable_names(type(field.default), f"{prefix}{name.upper()}__")
        else:
            yield prefix + name.upper()


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path} must be saved as UTF-8.") from error
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise SettingsError(f"Cannot read {path}: {error}") from error


class _Variables(BaseSettings, Settings):
    """Never built: it tells pydantic-settings which variables hold which types."""

    model_config = SettingsConfigDict(frozen=True)


def _read_variables() -> dict[str, Any]:
    source = EnvSettingsSource(
        _Variables, env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True
    )
    known = set(variable_names())
    for name in os.environ:
        if name.startswith(PREFIX) and name not in known and name != FILE_VARIABLE:
            log.warning("Ignoring the unknown variable %s", name)  # Kubernetes injects its own
    source.env_vars = {name: value for name, value in source.env_vars.items() if name.upper() in known}
    try:
        return source()
    except pydantic_settings.SettingsError as error:
        raise SettingsError(f'A list in a variable must be JSON, such as ["a", "b"]: {error}') from None
