"""Describes an interface, in the form that `compatibility.py` compares.

As a script it prints that of the version on PYTHONPATH, so it imports nothing of the project until then.
"""

import inspect
import json
import os
import re
import sys
from importlib import import_module
from types import SimpleNamespace
from typing import get_args
from unittest import mock

import typer
from pydantic import TypeAdapter

BOUNDS = ("minimum", "exclusiveMinimum", "minItems", "maximum", "exclusiveMaximum", "maxItems")
RELEASED_MODULES = ("pipelines.recipes", "workers.cli.app", "workers.settings")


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


def variables(settings, load_settings, refusal):
    """Those that have an effect: a stray value changes the settings, or is refused."""
    keys = [key.removeprefix("settings.") for key in settings if "." in key and "[]" not in key]
    defaults = load_settings()
    for variable in ("LEXSTREAM_" + key.upper().replace(".", "__") for key in [*keys, "config"]):
        with mock.patch.dict(os.environ, {variable: "stray"}):
            try:
                is_read = load_settings() != defaults
            except refusal:
                is_read = True
        if is_read:
            yield variable, {}


def recipes(parts):
    """Without their defaults, which may be tuned. A blend also takes the keys of its members."""
    for name in parts.built_in_recipes():
        recipe = parts.load_recipe(name)
        for own in (*map(parts.recipe_from, getattr(recipe, "members", [])[::-1]), recipe):
            for key, entry in fields(type(own), name).items():
                entry.pop("default", None)
                entry["required"] = False  # the preset gives it
                yield key, entry


def library(package):
    for name in package.__all__:
        offered = getattr(package, name)
        yield name, {}
        if inspect.isfunction(offered):
            yield from _arguments(offered, name)
        elif name in ("Model", "Subscriber"):
            yield from _arguments(offered, name)
            for attribute, member in inspect.getmembers(offered):
                if not attribute.startswith("_"):
                    yield f"{name}.{attribute}", {}
                    yield from _arguments(member, f"{name}.{attribute}") if callable(member) else ()


def _arguments(function, name):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        entry = {"required": True} if each.default is each.empty else {"default": each.default}
        kinds = [] if each.kind is each.KEYWORD_ONLY else [f"place={place}"]
        yield f"{name}({each.name})", entry | {"kinds": kinds, "parent": name}


def http_api(openapi):
    """What each route takes, and what it gives when it succeeds."""
    definitions, requests, replies = openapi["components"]["schemas"], {}, {}
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {re.sub(r'{.*?}', '{}', path)}"
            requests[route] = {}
            for each in operation.get("parameters", []):
                if each["in"] != "path":
                    facts = {"parent": route, "required": each.get("required", False)}
                    requests.update(
                        _fields(each["schema"], f"{route} {each['name']}", definitions, (), **facts)
                    )
            requests.update(_content(operation.get("requestBody", {}), route, definitions))
            for status, reply in operation["responses"].items():
                if status.startswith("2"):
                    replies.update(_content(reply, f"{route} {status}", definitions))
    return {"requests": requests, "replies": replies}


def _content(message, name, definitions):
    for media_type, content in message.get("content", {}).items():
        yield from _fields(content.get("schema", {}), f"{name} {media_type}", definitions, ())


def inner_parts(version):
    if version == "today":
        return import_module("tests.support.inner_parts")
    names = {}
    for module in RELEASED_MODULES:
        names |= vars(import_module(module))
    return SimpleNamespace(**names)


def describe(version):
    package, parts = import_module("lexstream"), inner_parts(version)
    settings = fields(parts.Settings, "settings")
    return {
        "commands": dict(commands(typer.main.get_command(parts.app))),
        "settings": settings,
        "variables": dict(variables(settings, parts.load_settings, package.LexstreamError)),
        "recipes": dict(recipes(parts)),
        "results": fields(package.Result, "result", "serialization"),
        "library": dict(library(package)),
    }


if __name__ == "__main__":
    print(json.dumps(describe(sys.argv[1]), default=str))
