"""Reads `lexstream.toml` and lays the `LEXSTREAM_*` variables over it."""

import json
import logging
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from workers.errors import SettingsError
from workers.settings.model import Settings

log = logging.getLogger(__name__)

PREFIX = "LEXSTREAM_"
FILE_VARIABLE = "LEXSTREAM_CONFIG"


def load_settings() -> Settings:
    path = Path(os.environ.get(FILE_VARIABLE) or "lexstream.toml")
    fields = _read_file(path) if path.exists() or os.environ.get(FILE_VARIABLE) else {}
    _apply_variables(fields)
    try:
        return Settings.model_validate(fields)
    except ValidationError as error:
        problems = "".join(f"\n  {_describe(problem)}" for problem in error.errors())
        raise SettingsError(f"Invalid settings in {path} or the {PREFIX}* variables:{problems}") from None


def _describe(problem: ErrorDetails) -> str:
    key = ".".join(map(str, problem["loc"]))
    cause = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
    return ": ".join(filter(None, [key, cause.removeprefix("Value error, ")]))


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path} must be saved as UTF-8.") from error
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise SettingsError(f"Cannot read {path}: {error}") from error


def _apply_variables(fields: dict[str, Any]) -> None:
    known = {PREFIX + "__".join(keys).upper(): (keys, is_list) for keys, is_list in _leaves(Settings)}
    for variable, value in os.environ.items():
        if variable in known and value:
            (*sections, key), is_list = known[variable]
            table = fields.setdefault(sections[0], {}) if sections else fields
            if isinstance(table, dict):  # anything else fails validation with its own message
                table[key] = _parse_list(variable, value) if is_list else value
        elif variable.startswith(PREFIX) and variable not in known and variable != FILE_VARIABLE:
            log.warning("Ignoring the unknown variable %s", variable)


def _leaves(model: type[BaseModel], *sections: str) -> Iterator[tuple[tuple[str, ...], bool]]:
    """The keys that lead to each setting, and whether it is a list."""
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from _leaves(type(field.default), name)
        else:
            yield (*sections, name), get_origin(field.annotation) is list


def _parse_list(variable: str, value: str) -> Any:
    try:
        return json.loads(value)
    except ValueError as error:
        raise SettingsError(f'{variable} must be a JSON list, such as ["a", "b"]: {error}') from error
