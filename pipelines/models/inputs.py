"""What a family is given to learn from: the rows that it may see, and the taxonomy of their labels."""

import gzip
import hashlib
import json
import logging
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from lexstream.pipelines.corpora.taxonomies import read_topics
from lexstream.pipelines.corpora.thesaurus import eurovoc_labels, with_listed_labels
from lexstream.pipelines.errors import CorpusError, RecipeError
from lexstream.pipelines.text.windows import spread
from lexstream.schemas.corpus import CorpusRow, LabelPath, with_ancestors
from lexstream.schemas.recipe import Recipe
from lexstream.schemas.taxonomy import ListedLabel, Node, Taxonomy, derived_id

log = logging.getLogger(__name__)
RecipeT = TypeVar("RecipeT", bound=Recipe)

RARE_BELOW = 5  # training documents
RARE_NAMED = 3
HELD_OUT_NAMED = 10
FEWEST_TO_SPARE = 100  # a smaller corpus needs every document for training
HELD_OUT_ONE_IN = 10

# For calibration.
MOST_ROWS = 2_000  # ample for some fifteen numbers a level
MOST_SCORES = 8_000_000  # rows times labels, which are held at once
WHOLE_FROM = 1_500  # characters; a shorter text is a title or an excerpt
FEWEST_ROWS = 30  # for a shift, or for the review estimate
TOPIC_FILES = (".csv", ".tsv", ".xlsx", ".ttl", ".nt", ".rdf", ".xml")
CODE = re.compile(r"\S*\d\S*")


def rows_and_taxonomy(
    recipe: Recipe, rows: list[CorpusRow]
) -> tuple[list[CorpusRow], list[CorpusRow], Taxonomy]:
    """The rows to train on, those to validate with, and the model's labels."""
    listed = recipe.taxonomy
    if recipe.takes_labels_from_taxonomy and isinstance(listed, list):
        return *train_and_validation(recipe, with_listed_labels(rows, listed)), Taxonomy.of_nodes(listed)
    train, validation = train_and_validation(recipe, rows)
    taxonomy = build_taxonomy(recipe, train)
    if recipe.keeps_unseen_labels:
        taxonomy = with_unseen_labels(recipe, train + validation, len(taxonomy.levels))
    return train, validation, taxonomy


def train_and_validation(
    recipe: Recipe, rows: Sequence[CorpusRow]
) -> tuple[list[CorpusRow], list[CorpusRow]]:
    usable = [
        row for row in rows if row.labels and (not recipe.languages or row.language in recipe.languages)
    ]
    train = [row for row in usable if row.split == "train"]
    _check_classes(recipe, train)
    validation = [row for row in usable if row.split == "validation"]
    if not validation:
        train, validation = _hold_out(train)
    _warn_of_held_out_classes(usable, train)
    return train, validation


def calibration_rows(taxonomy: Taxonomy, rows: list[CorpusRow]) -> list[CorpusRow]:
    """Each language and length gets an equal part of the budget, so that titles cannot crowd out acts."""
    budget, groups = min(MOST_ROWS, MOST_SCORES // len(taxonomy.nodes)), defaultdict(list)
    for row in rows:
        groups[row.language, len(row.full_text) >= WHOLE_FROM].append(row)
    sample: list[CorpusRow] = []
    for done, group in enumerate(sorted(groups.values(), key=len)):
        sample += [group[n] for n in spread(len(group), (budget - len(sample)) // (len(groups) - done))]
    return sample


def label_support(rows: Sequence[CorpusRow]) -> Counter[LabelPath]:
    """How many documents have each label or one below it. Translations count once."""
    labelled = {(row.id, path) for row in rows for path in with_ancestors(row.labels)}
    return Counter(path for _, path in labelled)


def spelled(path: LabelPath) -> str:
    return " > ".join(path)


def _check_classes(recipe: Recipe, train: list[CorpusRow]) -> None:
    if not train:
        languages = f" in {', '.join(recipe.languages)}" if recipe.languages else ""
        raise CorpusError(f"The corpus has no labelled row{languages} in its train split.")
    if len({frozenset(row.labels) for row in train}) == 1:
        only = " and ".join(map(spelled, train[0].labels))
        raise CorpusError(f"The train split has only one class, {only}. A classifier needs at least two.")
    if rare := sorted((count, path) for path, count in label_support(train).items() if count < RARE_BELOW):
        named = "; ".join(f"{spelled(path)} ({count})" for count, path in rare[:RARE_NAMED])
        more = f"; and {len(rare) - RARE_NAMED} more" if len(rare) > RARE_NAMED else ""
        log.warning("Classes with very few examples will be learned poorly: %s%s.", named, more)


def _warn_of_held_out_classes(rows: list[CorpusRow], train: list[CorpusRow]) -> None:
    if unseen := sorted(label_support(rows).keys() - label_support(train).keys()):
        more = f"; and {len(unseen) - HELD_OUT_NAMED} more" if len(unseen) > HELD_OUT_NAMED else ""
        log.warning(
            "No training row has these classes, since all their rows are in validation or test: %s%s. "
            'Add examples, or give a row of each the split "train".',
            "; ".join(map(spelled, unseen[:HELD_OUT_NAMED])),
            more,
        )


def _hold_out(train: list[CorpusRow]) -> tuple[list[CorpusRow], list[CorpusRow]]:
    """Spares no document of a rare class."""
    ids = {row.id for row in train}
    if len(ids) < FEWEST_TO_SPARE:
        log.warning(
            "The corpus has no validation split and is too small to spare one: scores stay uncalibrated."
        )
        return train, []
    support = label_support(train)
    needed = {row.id for row in train if any(support[path] < RARE_BELOW for path in row.labels)}
    held = {id_ for id_ in ids - needed if hashlib.sha256(id_.encode()).digest()[-1] % HELD_OUT_ONE_IN == 0}
    log.warning("The corpus has no validation split, so %d training documents serve as one.", len(held))
    return [row for row in train if row.id not in held], [row for row in train if row.id in held]


def with_inline_codes(recipe: RecipeT) -> RecipeT:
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
                ListedLabel(**each.model_dump(), synonyms=tuple(each.keywords)) for each in read_topics(path)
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
