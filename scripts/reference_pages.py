"""Writes docs/commands.md and docs/settings.md from the code. `make docs` runs it.

A command is described by its docstring and its `help`. A table of settings is described by its class's
docstring, and a key by the comment above or beside its field.
"""

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from enum import EnumType
from itertools import takewhile
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer.main import get_command

from lexstream.workers.cli.app import app
from lexstream.workers.settings import Settings

DOCS = Path(__file__).parents[1] / "docs"
GENERATED = "<!-- Generated from the code by `make docs`. -->"

COMMANDS_OPENING = """# Commands

`lexstream COMMAND --help` prints the same as this page, and `lexstream --version` the version.
Commands read the [settings](settings.md). One that meets an error prints it and exits with 2."""

SETTINGS_OPENING = """# Settings

Settings come from `lexstream.toml` in the current folder, or from the file that `LEXSTREAM_CONFIG` names.
No file is needed, and an unknown key is an error. Relative paths start at the current folder.
Processes read the settings once, at start.

Variables override the file. An empty one is ignored. An unknown one only warns, because Kubernetes
injects its own.

| For | The variable is | Example |
|---|---|---|
| a key at the top level | `LEXSTREAM_KEY` | `LEXSTREAM_STORE=s3://laws` |
| a key in a `[table]` | `LEXSTREAM_TABLE__KEY` | `LEXSTREAM_WORK__LEASE_SECONDS=30` |
| a list, or all `[[tables]]` of a name | the same, as JSON | `LEXSTREAM_ROUTES='[{"models": ["tax"]}]'` |"""

TYPE_NAMES = {"str": "text", "SecretStr": "secret text", "int": "integer", "float": "number"}
TYPE_NAMES |= {"bool": "boolean", "Path": "path", "ZoneInfo": "time zone", "IPvAnyNetwork": "network"}
BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
DEFAULT_IN_HELP = re.compile(r"\s*\[default: (.*)\]")


class UndescribedError(Exception):
    """A command, option or setting has no description."""


def pages() -> dict[Path, str]:
    commands = [GENERATED, COMMANDS_OPENING, *subcommand_sections("lexstream", get_command(app))]
    settings = [GENERATED, SETTINGS_OPENING, *settings_sections(Settings)]
    return {
        DOCS / "commands.md": "\n\n".join(commands) + "\n",
        DOCS / "settings.md": "\n\n".join(settings) + "\n",
    }


def subcommand_sections(name: str, group: Any) -> Iterator[str]:
    for word, command in sorted(getattr(group, "commands", {}).items()):
        yield from _command_section(f"{name} {word}", command)
        yield from subcommand_sections(f"{name} {word}", command)


def _command_section(name: str, command: Any) -> Iterator[str]:
    yield f"## {name}"
    yield _described(name, command.help)
    parameters = [parameter for parameter in command.params if not parameter.hidden]
    if parameters:
        needed = [each for each in parameters if each.required or each.param_type_name == "argument"]
        options = ["[OPTIONS]"] if len(needed) < len(parameters) else []
        yield "    " + " ".join([name, *map(_in_usage, needed), *options])
        types = get_type_hints(command.callback)
        rows = [_parameter_row(name, each, types[each.name]) for each in parameters]
        yield _table(["Argument", "Default", "Meaning"], rows)


def _in_usage(parameter: Any) -> str:
    return _spelling(parameter) if parameter.required else f"[{_spelling(parameter)}]"


def _spelling(parameter: Any) -> str:
    value = parameter.metavar or parameter.name.upper()
    if parameter.param_type_name == "argument":
        value = value.strip("[].")
        return f"{value}..." if parameter.nargs == -1 else value
    flags = "/".join([*parameter.opts, *parameter.secondary_opts])
    return flags if parameter.is_flag else f"{flags} {value}"


def _parameter_row(command: str, parameter: Any, kind: Any) -> list[str]:
    spelling, help_text = _spelling(parameter), parameter.help or ""
    meaning = _described(f"{command} {spelling}", DEFAULT_IN_HELP.sub("", help_text))
    if isinstance(kind, EnumType):
        meaning += f" One of {_listed(kind)}."
    stated = DEFAULT_IN_HELP.search(help_text)
    return [f"`{spelling}`", stated[1] if stated else _parameter_default(parameter), meaning]


def _parameter_default(parameter: Any) -> str:
    if parameter.required:
        return "required"
    if parameter.default is True:
        return f"`{parameter.opts[0]}`"
    if parameter.default is False or parameter.default in (None, ""):
        return ""
    return f"`{parameter.default}`"


def settings_sections(model: type[BaseModel], path: str = "", is_list: bool = False) -> Iterator[str]:
    """That of this table, and then those of the tables within it."""
    heading = f"[[{path}]]" if is_list else f"[{path}]"
    yield f"## {heading if path else 'Top level'}"
    yield _described(heading, model.__doc__)
    rows, inner_sections = [], []
    for key, field in model.model_fields.items():
        name, inner = f"{path}.{key}".lstrip("."), _table_in(field.annotation)
        meaning = _comment(model, key) or field.description
        if inner:
            sections = list(settings_sections(inner, name, get_origin(field.annotation) is list))
            sections[1] += f"\n\n{meaning}" if meaning else ""
            inner_sections += sections
        else:
            meaning = _described(name, meaning).removesuffix(".") + "."
            rows.append([f"`{key}`", _type(field.annotation, field.metadata), _default(field), meaning])
    rows.sort(key=lambda row: row[2] != "required")
    yield _table(["Key", "Type", "Default", "Meaning"], rows)
    yield from inner_sections


def _table_in(annotation: Any) -> type[BaseModel] | None:
    for kind in (annotation, *get_args(annotation)):
        if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel):
            return kind
    return None


def _comment(model: type[BaseModel], key: str) -> str:
    """The comment above a field, or else the one beside it."""
    owner = next(each for each in model.__mro__ if key in inspect.get_annotations(each))
    lines, _ = inspect.getsourcelines(owner)
    place = next(number for number, line in enumerate(lines) if line.startswith(f"    {key}: "))
    above = list(takewhile(lambda line: line.startswith("    # "), reversed(lines[:place])))
    if above:
        return " ".join(line.strip().removeprefix("# ") for line in reversed(above))
    return lines[place].partition("  # ")[2].strip()


def _type(annotation: Any, constraints: Sequence[Any] = ()) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type(arguments[0], [*constraints, *arguments[1:]])
    if origin in (Union, UnionType):
        return " or ".join(_type(each, constraints) for each in arguments if each is not NoneType)
    if origin is Literal:
        return _listed(arguments)
    if origin is list:
        return f"list of {_type(arguments[0])}"
    bounds = [
        f"{sign} {getattr(constraint, name):,}"
        for name, sign in BOUNDS.items()
        for constraint in constraints
        if hasattr(constraint, name)
    ]
    return f"{TYPE_NAMES[annotation.__name__]} {', '.join(bounds)}".strip()


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    if default in (None, "", []):
        return ""
    spelt = f"{default:_}" if type(default) is int and default >= 10_000 else json.dumps(default, default=str)
    return f"`{spelt}`"


def _described(subject: str, description: str | None) -> str:
    if not description:
        raise UndescribedError(f"{subject} has no description.")
    return inspect.cleandoc(description)


def _listed(choices: Iterable[Any]) -> str:
    return ", ".join(f"`{choice}`" for choice in choices)


def _table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (headings, *rows)]
    lines.insert(1, "|---" * len(headings) + "|")
    return "\n".join(lines)


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
