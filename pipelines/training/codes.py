"""Builds a model's taxonomy, with the codes that serve as label ids."""

import gzip
import json
import logging
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lexstream.pipelines.corpora.taxonomies import read_topics
from lexstream.pipelines.corpora.thesaurus import eurovoc_labels
from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.training.corpus import label_support, spelled
from lexstream.schemas.corpus import CorpusRow, LabelPath
from lexstream.schemas.recipe import Recipe
from lexstream.schemas.taxonomy import ListedLabel, Node, Taxonomy, derived_id

log = logging.getLogger(__name__)

TOPIC_FILES = (".csv", ".tsv", ".xlsx", ".ttl", ".nt", ".rdf", ".xml")
CODE = re.compile(r"\S*\d\S*")


def with_inline_codes(recipe: Recipe) -> Recipe:
    """The recipe with its taxonomy file read in, so that retraining needs no file."""
    if not isinstance(recipe.taxonomy, Path):
        return recipe
    return recipe.model_copy(update={"taxonomy": read_codes(recipe.taxonomy)})


def build_taxonomy(recipe: Recipe, rows: Sequence[CorpusRow]) -> Taxonomy:
    """Takes a recipe from `with_inline_codes`. Of labels that share a code, the commonest gets it."""
    listed = {node.path: node.id for node in recipe.taxonomy} if isinstance(recipe.taxonomy, list) else {}
    known, support = set(listed.values()), label_support(rows)
    owners: dict[str, LabelPath] = {}
    for path in sorted(support, key=lambda path: (-support[path], path)):
        opening = path[-1].partition(" ")[0]
        coded = opening in known or (recipe.coded_names and CODE.fullmatch(opening))
        code = listed.get(path) or (opening if coded else None)
        if code and owners.setdefault(code, path) != path:
            log.warning("%s gets no code: %s has %s.", spelled(path), spelled(owners[code]), code)
    if listed and not owners:
        log.warning("The taxonomy file names none of the corpus's labels, so none has a code.")
    return Taxonomy.from_paths(support, {path: code for code, path in owners.items()})


def with_unseen_labels(recipe: Recipe, rows: Sequence[CorpusRow], depth: int) -> Taxonomy:
    """The labels of the rows and of the recipe's taxonomy file, down to `depth`."""
    known = build_taxonomy(recipe, rows).nodes
    paths = {node.id: node.path for node in known}
    listed = recipe.taxonomy if isinstance(recipe.taxonomy, list) else []
    # A corpus may spell a label otherwise than the file does, so a label is known by its code.
    spelt = {node.path: paths[node.id] for node in listed if node.id in paths}
    coded_names = _opens_with_code(known[0])
    for node in sorted(listed, key=lambda node: len(node.path)):
        parent = spelt.get(node.path[:-1], node.path[:-1])
        name = node.path[-1]
        if coded_names and not _opens_with_code(node) and node.id != derived_id(node.path):
            name = f"{node.id} {name}"
        paths[node.id] = spelt.setdefault(node.path, (*parent, name))
    return Taxonomy.from_paths(
        (path[:depth] for path in paths.values()), {path: code for code, path in paths.items()}
    )


def _opens_with_code(node: Node) -> bool:
    return node.path[-1].startswith(f"{node.id} ")


def read_codes(path: Path) -> list[ListedLabel]:
    try:
        data = path.read_bytes()
        if path.name.lower().removesuffix(".gz").endswith(TOPIC_FILES):
            return [
                ListedLabel(id=each.id, path=each.path, synonyms=tuple(each.keywords), broader=each.broader)
                for each in read_topics(path)
            ]
        content = json.loads(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
        if "concepts" in content:
            return eurovoc_labels(content)
        if "recipe" in content:  # a bundle's manifest
            labels = content["recipe"].get("taxonomy") or content["taxonomy"]["nodes"]
            return [ListedLabel(**label) for label in labels]
        return _from_tree(content["paths"]) if "paths" in content else _from_names(content)
    except OSError as error:
        raise RecipeError(f"Cannot read the taxonomy {path}: {error.strerror or error}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, zlib.error) as error:
        raise RecipeError(
            f'The taxonomy {path} must be JSON, either {{"07.40": "Air transport", …}} '
            f'or {{"paths": [{{"path": […], "codes": […]}}, …]}}, or EuroVoc, or a bundle\'s manifest.'
        ) from error


def _from_names(names: dict[str, str]) -> list[ListedLabel]:
    return [
        ListedLabel(id=code, path=tuple(names[step] for step in _lineage(code) if step in names))
        for code in names
    ]


def _from_tree(leaves: list[dict[str, Any]]) -> list[ListedLabel]:
    """A leaf's dotted code gives its ancestors theirs: the one that most of their leaves agree on.

    A code that the file gives to two labels goes to neither, so that no id depends on the corpus.
    """
    votes: dict[LabelPath, Counter[str]] = defaultdict(Counter)
    for leaf in leaves:
        path = tuple(leaf["path"])
        for code in leaf["codes"]:
            votes[path][code] += 1
            for depth, step in zip(range(1, len(path)), _lineage(code)[:-1], strict=False):
                votes[path[:depth]][step] += 1
    codes = {path: counts.most_common(1)[0][0] for path, counts in votes.items()}
    uses = Counter(codes.values())
    return [ListedLabel(id=code, path=path) for path, code in codes.items() if uses[code] == 1]


def _lineage(code: str) -> list[str]:
    steps = code.split(".")
    return [".".join(steps[:depth]) for depth in range(1, len(steps) + 1)]
