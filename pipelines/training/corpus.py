"""Chooses the rows that a family may see, and checks that they can be learned from."""

import hashlib
import logging
from collections import Counter
from collections.abc import Sequence

from lexstream.pipelines.errors import CorpusError
from lexstream.schemas.corpus import CorpusRow, LabelPath, with_ancestors
from lexstream.schemas.recipe import Recipe

log = logging.getLogger(__name__)

RARE_BELOW = 5  # training documents
RARE_NAMED = 3
HELD_OUT_NAMED = 10
FEWEST_TO_SPARE = 100  # a smaller corpus needs every document for training
HELD_OUT_ONE_IN = 10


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
