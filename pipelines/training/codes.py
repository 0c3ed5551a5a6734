"""The codes that serve as label ids."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pipelines.errors import RecipeError
from schemas.corpus import LabelPath
from schemas.recipe import Recipe
from schemas.taxonomy import Node, Taxonomy


def with_inline_codes(recipe: Recipe) -> Recipe:
    """The recipe with its taxonomy file read in, so that retraining needs no file."""
    if not isinstance(recipe.taxonomy, Path):
        return recipe
    return recipe.model_copy(update={"taxonomy": _read_codes(recipe.taxonomy)})


def build_taxonomy(recipe: Recipe, paths: Iterable[LabelPath]) -> Taxonomy:
    """Takes a recipe from `with_inline_codes`. A code that two labels would share goes to neither."""
    paths = [node.path for node in Taxonomy.from_paths(paths).nodes]
    listed = {node.path: node.id for node in recipe.taxonomy} if isinstance(recipe.taxonomy, list) else {}
    known = set(listed.values())
    codes = {}
    for path in paths:
        opening = path[-1].partition(" ")[0]
        if code := listed.get(path) or (opening if recipe.coded_names or opening in known else None):
            codes[path] = code
    uses = Counter(codes.values())
    return Taxonomy.from_paths(paths, {path: code for path, code in codes.items() if uses[code] == 1})


def _read_codes(path: Path) -> list[Node]:
    try:
        content = json.loads(path.read_bytes())
        return _from_tree(content["paths"]) if "paths" in content else _from_names(content)
    except OSError as error:
        raise RecipeError(f"Cannot read the taxonomy {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RecipeError(
            f'The taxonomy {path} must be JSON, either {{"07.40": "Air transport", …}} '
            f'or {{"paths": [{{"path": […], "codes": […]}}, …]}}.'
        ) from error


def _from_names(names: dict[str, str]) -> list[Node]:
    return [
        Node(id=code, path=tuple(names[step] for step in _ancestry(code) if step in names)) for code in names
    ]


def _from_tree(leaves: list[dict[str, Any]]) -> list[Node]:
    """A leaf's dotted code gives its ancestors theirs. Where a label has several, the lowest counts."""
    codes: dict[LabelPath, str] = {}
    for leaf in leaves:
        path = tuple(leaf["path"])
        for code in leaf["codes"]:
            steps = [*_ancestry(code)[:-1][: len(path) - 1]]
            for label, step in [*((path[: n + 1], step) for n, step in enumerate(steps)), (path, code)]:
                codes[label] = min(step, codes.get(label, step))
    return [Node(id=code, path=path) for path, code in codes.items()]


def _ancestry(code: str) -> list[str]:
    steps = code.split(".")
    return [".".join(steps[:depth]) for depth in range(1, len(steps) + 1)]
