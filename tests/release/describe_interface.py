"""Prints the interface of the version on PYTHONPATH, in the form that `compatibility.py` compares.

It runs under the released code and under today's, so its imports must exist in both.
"""

import json
import multiprocessing
import os
import sys
from pathlib import Path
from typing import get_args
from unittest import mock

import typer
from celery import signals
from pydantic import TypeAdapter

from pipelines.errors import LexstreamError
from pipelines.recipes import built_in_recipes, load_recipe, recipe_from
from schemas.results import Result
from workers.cli.app import app
from workers.settings import Settings, load_settings

BOUNDS = ("minimum", "exclusiveMinimum", "minItems", "maximum", "exclusiveMaximum", "maxItems")


def commands(command, name="lexstream"):
    is_group = hasattr(command, "commands")
    yield name, {"kinds": ["alone"] if not is_group or command.invoke_without_command else []}
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        spellings = [f"<{arguments.index(each) + 1}>"] if each in arguments else each.opts
        for spelling in (*spellings, *each.secondary_opts):
            yield f"{name} {spelling}", parameter(each) | {"parent": name}
    for word, subcommand in command.commands.items() if is_group else ():
        yield from commands(subcommand, f"{name} {word}")


def parameter(each):
    """Its kinds are named as in a JSON schema."""
    annotation, declared = each.type_descriptor.annotation, each.type_descriptor.parameter_info
    repeats = each.multiple or each.nargs == -1
    kinds = _kinds(TypeAdapter(get_args(annotation)[0] if repeats else annotation).json_schema())
    kinds += [f"date={form}" for form in declared.formats or []] + ["repeated"] * repeats
    bounds = {"minimum": declared.min, "maximum": declared.max}
    entry = {name: bound for name, bound in bounds.items() if bound is not None} | {"kinds": kinds}
    return entry | ({"required": True} if each.required else {"default": each.default})


def fields(model, name, mode="validation"):
    schema = model.model_json_schema(mode=mode)
    return dict(_fields(schema, name, schema.get("$defs", {}), within=()))


def _fields(node, name, definitions, within, **facts):
    references = [choice.get("$ref", "") for choice in node.get("anyOf", [node])]
    choices = [
        definitions.get(reference.rpartition("/")[2], choice)
        for reference, choice in zip(references, node.get("anyOf", [node]), strict=True)
    ]
    entry = facts | {"kinds": [kind for choice in choices for kind in _kinds(choice)]}
    entry |= {bound: choice[bound] for choice in choices for bound in BOUNDS if bound in choice}
    if "default" in node and not any("properties" in choice for choice in choices):
        entry["default"] = node["default"]
    yield name, entry
    for reference, choice in zip(references, choices, strict=True):
        if reference and reference in within:  # a type that contains itself
            continue
        inside = (*within, reference)
        if "items" in choice:
            yield from _fields(choice["items"], f"{name}[]", definitions, inside)
        for key, child in choice.get("properties", {}).items():
            required = key in choice.get("required", [])
            yield from _fields(child, f"{name}.{key}", definitions, inside, parent=name, required=required)


def _kinds(choice):
    kind, values = (
        choice.get("type", "any"),
        choice.get("enum", [choice["const"]] if "const" in choice else []),
    )
    return [f"{kind}={value}" for value in values] or [kind]


def variables(settings):
    """Those that have an effect: a stray value changes the settings, or is refused."""
    keys = [key.removeprefix("settings.") for key in settings if "." in key and "[]" not in key]
    defaults = load_settings()
    for variable in ("LEXSTREAM_" + key.upper().replace(".", "__") for key in [*keys, "config"]):
        with mock.patch.dict(os.environ, {variable: "stray"}):
            try:
                is_read = load_settings() != defaults
            except LexstreamError:
                is_read = True
        if is_read:
            yield variable, {}


def recipes():
    """Without their defaults, which may be tuned. A blend also takes the keys of its members."""
    for name in built_in_recipes():
        recipe = load_recipe(name)
        for own in (*map(recipe_from, getattr(recipe, "members", [])[::-1]), recipe):
            for key, entry in fields(type(own), name).items():
                entry.pop("default", None)
                entry["required"] = False  # the preset gives it
                yield key, entry


def tasks_and_queues(role):
    """Starts the role's worker in a child, which reports once Celery has set it up."""
    reading, writing = multiprocessing.Pipe(duplex=False)

    def report(sender, **_):
        tasks = [f"task {name}" for name in sender.app.tasks if not name.startswith("celery.")]
        writing.send([*tasks, *(f"{role} queue {name}" for name in sender.app.amqp.queues.consume_from)])
        os._exit(0)

    def work():
        signals.worker_init.connect(report)
        app(["worker", role])

    multiprocessing.get_context("fork").Process(target=work).start()
    writing.close()
    return reading.recv()


def describe():
    offered, settings = dict(commands(typer.main.get_command(app))), fields(Settings, "settings")
    roles = [kind.partition("=")[2] for kind in offered["lexstream worker <1>"]["kinds"]]
    roles = [role for role in roles if role != "shadow"]  # it is no Celery worker, and would never report
    return {
        "commands": offered,
        "settings": settings,
        "variables": dict(variables(settings)),
        "recipes": dict(recipes()),
        "results": fields(Result, "result", "serialization"),
        "tasks": {name: {} for role in roles for name in tasks_and_queues(role)},
    }


if __name__ == "__main__":
    os.chdir(sys.argv[1])  # an empty folder, for the home that a worker makes
    os.environ["LEXSTREAM_MONITORING__PORT"] = "0"
    Path(".lexstream").mkdir()
    Path("interface.json").write_text(json.dumps(describe(), default=str))
