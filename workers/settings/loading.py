"""Reads `lexstream.toml` and lays the `LEXSTREAM_*` variables over it."""

import logging
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pydantic_settings
from pydantic import BaseModel, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from lexstream.pipelines.errors import problems
from lexstream.workers.errors import SettingsError
from lexstream.workers.settings.model import Settings

log = logging.getLogger(__name__)

PREFIX = "LEXSTREAM_"
FILE_VARIABLE = "LEXSTREAM_CONFIG"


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
