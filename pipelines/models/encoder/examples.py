"""Turns a corpus into training examples: windows of tokens, and their labels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from lexstream.pipelines.models.encoder.preparer import EncoderPreparer
from lexstream.pipelines.models.encoder.runtimes import Numbers, Window, from_arrays, shares
from lexstream.pipelines.text.normalise import fold, normalise
from lexstream.schemas.corpus import CorpusRow, LabelPath
from lexstream.schemas.taxonomy import Taxonomy

WORD = re.compile(r"[^\W\d_]+")
SPELLING_CHARACTERS = 2_000  # of each document
BATCHES_SORTED_TOGETHER = 16


@dataclass
class Example:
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
