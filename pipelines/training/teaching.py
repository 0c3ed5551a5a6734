"""Soft targets: what a `linear` model makes of unlabelled documents, for an encoder to learn from."""

from collections.abc import Sequence

import numpy as np
from more_itertools import chunked

from lexstream.pipelines.classification.classifier import ROWS_AT_ONCE, Classifier
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe
from lexstream.pipelines.models.linear.recipe import LinearRecipe
from lexstream.schemas.corpus import CorpusRow, LabelPath
from lexstream.schemas.recipe import Recipe

TEACHER = LinearRecipe(name="linear", family="linear")
LEAST_KEPT = 0.02  # a probability; keeping all would make a matrix of documents by labels


def usable(recipe: Recipe, unlabelled: Sequence[CorpusRow], labelled: Sequence[CorpusRow]) -> list[CorpusRow]:
    """Those in a language that the teacher reads. A labelled row stays out, so that no test text gets in."""
    if not (unlabelled and isinstance(recipe, EncoderRecipe)):
        return []
    known = {key for row in labelled for key in (row.id, row.text_digest)}
    languages = recipe.languages or {row.language for row in labelled if row.split == "train"}
    return [
        row for row in unlabelled if row.language in languages and known.isdisjoint({row.id, row.text_digest})
    ]


def soft_targets(teacher: Bundle, rows: Sequence[CorpusRow]) -> list[dict[LabelPath, float]]:
    classifier = Classifier(teacher)
    return [
        {classifier.taxonomy.nodes[n].path: float(scores[n]) for n in np.flatnonzero(scores >= LEAST_KEPT)}
        for batch in chunked(rows, ROWS_AT_ONCE)
        for scores in classifier.rank(batch)
    ]
