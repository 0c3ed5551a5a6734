"""Turns a corpus into training examples: windows of tokens, and their labels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from more_itertools import chunked

from lexstream.pipelines.models import recipe_from
from lexstream.pipelines.models.base import TrainingJob, TrainingRequest
from lexstream.pipelines.models.bundle import ROWS_AT_ONCE, Bundle
from lexstream.pipelines.models.encoder.preparer import EncoderPreparer
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe
from lexstream.pipelines.models.encoder.runtimes import Numbers, Window, from_arrays, shares
from lexstream.pipelines.models.inputs import rows_and_taxonomy
from lexstream.pipelines.text.normalise import fold, normalise
from lexstream.schemas.corpus import CorpusRow, LabelPath
from lexstream.schemas.recipe import Recipe
from lexstream.schemas.taxonomy import Taxonomy

TEACHER = {"name": "linear", "family": "linear"}  # labels the unlabelled documents
LEAST_KEPT = 0.02  # a probability; keeping all would make a matrix of documents by labels
WORD = re.compile(r"[^\W\d_]+")
SPELLING_CHARACTERS = 2_000  # of each document
BATCHES_SORTED_TOGETHER = 16


def plan(recipe: EncoderRecipe, request: TrainingRequest) -> TrainingJob[EncoderRecipe]:
    """Unlabelled documents get soft targets: what a teacher, trained on the same rows, makes of them."""
    train, validation, taxonomy = rows_and_taxonomy(recipe, request.rows)
    taught = _teachable(recipe, request) if request.unlabelled else []
    folder, checkpoints = request.folders(recipe, [*train, *validation, *taught])
    job = TrainingJob(recipe, taxonomy, train, validation, folder, checkpoints, unlabelled=taught)
    if taught:
        request.train_once(recipe_from(TEACHER), [*train, *validation], [], checkpoints / "teacher")
        job.soft_targets = _soft_targets(Bundle.open(checkpoints / "teacher"), taught)
    return job


def _teachable(recipe: Recipe, request: TrainingRequest) -> list[CorpusRow]:
    """Those in a language that the teacher reads. A labelled row stays out, so that no test text gets in."""
    known = {key for row in request.rows for key in (row.id, row.text_digest)}
    languages = recipe.languages or {row.language for row in request.rows if row.split == "train"}
    readable = (row for row in request.unlabelled if row.language in languages)
    return [row for row in readable if known.isdisjoint({row.id, row.text_digest})]


def _soft_targets(teacher: Bundle, rows: Sequence[CorpusRow]) -> list[dict[LabelPath, float]]:
    nodes = teacher.manifest.taxonomy.nodes
    return [
        {nodes[n].path: float(scores[n]) for n in np.flatnonzero(scores >= LEAST_KEPT)}
        for batch in chunked(rows, ROWS_AT_ONCE)
        for scores in teacher.rank(batch)
    ]


@dataclass
class Example:
    """One document or label's name to train on."""

    windows: list[Window]
    labels: list[LabelPath]
    soft_targets: dict[LabelPath, float] = field(default_factory=dict)  # instead of labels

    @classmethod
    def of(cls, row: CorpusRow, preparer: EncoderPreparer) -> Self:
        features = preparer.prepare(row.full_text, row.language)
        return cls(from_arrays(features.arrays), row.labels)

    @property
    def opening(self) -> Numbers:
        return self.windows[0].tokens


TrainingBatch = list[tuple[Numbers, Example]]  # a window's tokens, and whose it is


def name_examples(taxonomy: Taxonomy, rows: Sequence[CorpusRow], preparer: EncoderPreparer) -> list[Example]:
    """Each label's name as a document with that label, in the taxonomy's order."""
    return [
        Example(from_arrays(preparer.prepare(text, rows[0].language).arrays)[:1], [node.path])
        for text, node in zip(spelt_names(taxonomy, rows), taxonomy.nodes, strict=True)
    ]


def spelt_names(taxonomy: Taxonomy, rows: Sequence[CorpusRow]) -> list[str]:
    """Names tend to be in capitals, which in Greek have no accents. Each word is spelt as the rows do."""
    spelling = _spellings(rows)
    names = (normalise(node.path[-1]).lower() for node in taxonomy.nodes)
    return [WORD.sub(lambda word: spelling.get(fold(word[0]), word[0]), name) for name in names]


def _spellings(rows: Sequence[CorpusRow]) -> dict[str, str]:
    texts = (normalise(row.full_text[:SPELLING_CHARACTERS]).lower() for row in rows)
    counts = Counter(word for text in texts for word in WORD.findall(text))
    return {fold(word): word for word, _ in reversed(counts.most_common())}


def draw_epoch(
    examples: Sequence[Example], batch_size: int, token_dropout: float, random: np.random.Generator
) -> list[TrainingBatch]:
    """One window of each example, drawn by its share in the document's score, in batches of like length."""
    shuffled = [examples[n] for n in random.permutation(len(examples))]
    drawn = [(_draw_window(example, token_dropout, random), example) for example in shuffled]
    group = batch_size * BATCHES_SORTED_TOGETHER
    for start in range(0, len(drawn), group):
        drawn[start : start + group] = sorted(drawn[start : start + group], key=lambda item: len(item[0]))
    return [
        drawn[start : start + batch_size] for start in random.permutation(range(0, len(drawn), batch_size))
    ]


def _draw_window(example: Example, token_dropout: float, random: np.random.Generator) -> Numbers:
    tokens = example.windows[random.choice(len(example.windows), p=shares(example.windows))].tokens
    # The share dropped varies about `token_dropout`, so that whole windows are seen too.
    kept = random.random(len(tokens)) >= random.uniform(0, 2 * token_dropout)
    kept[[0, -1]] = True
    return tokens[kept]
