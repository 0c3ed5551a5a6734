"""What editors' decisions say, set beside what the base model says of the same and of other documents."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.sparse import dok_array, vstack

from lexstream.pipelines.models.base import Scores
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.house_rules import SCORES
from lexstream.pipelines.text.stems import Integers
from lexstream.pipelines.training.background import Sample, background_of, borrowed_background, sampled
from lexstream.schemas.corpus import CorpusRow, LabelPath

Mask = NDArray[np.bool_]

MOST_LESSONS, MOST_CORRECTIONS = 6_000, 5_000  # so that approvals cannot crowd an old rule out
MOST_OTHERS = 500
BORROW_BELOW = 300  # ordinary documents about as long as the decided ones


class Lesson(BaseModel):
    """What one decision says of one act. In an approval, `signed` is `shown`."""

    text: str
    title: str | None = None  # is read before the text, unless the text opens with it
    language: str
    shown: list[LabelPath]
    signed: list[LabelPath]
    group: str  # the same for the copies, versions and translations of an act

    @property
    def is_correction(self) -> bool:
        return set(self.shown) != set(self.signed)

    @property
    def digest(self) -> str:
        content = json.dumps([self.row.text_digest, sorted(self.signed)])
        return hashlib.sha256(content.encode()).hexdigest()[:12]

    @property
    def row(self) -> CorpusRow:
        title = None if self.text.lstrip().startswith(self.title or "") else self.title
        return CorpusRow(
            id=self.group,
            language=self.language,
            split="train",
            title=title,
            text=self.text,
            labels=self.signed,
        )


def usable(lessons: Sequence[Lesson], base: Bundle) -> list[Lesson]:
    """The latest of those that the model can read, corrections first."""
    read = [
        lesson for lesson in lessons if lesson.language in base.manifest.languages and lesson.text.strip()
    ]
    corrections = [lesson for lesson in read if lesson.is_correction][-MOST_CORRECTIONS:]
    approvals = [lesson for lesson in read if not lesson.is_correction]
    return corrections + approvals[len(corrections) - MOST_LESSONS :]


def _as_if_unseen(sample: Sample, lessons: list[Lesson], base: Bundle) -> Sample:
    """A model that was trained on a correction agrees with it, and yet not with new acts of its kind.

    So on the labels that its editor changed, it is taken to say what she was shown.
    """
    trained, taxonomy = set(base.manifest.trained_texts), base.manifest.taxonomy
    changes = dok_array(sample.matrix.shape, dtype=np.float32)
    for row, lesson in enumerate(lessons):
        if lesson.is_correction and lesson.row.text_digest in trained:
            shown, signed = taxonomy.truth([lesson.shown, lesson.signed])
            for node in np.flatnonzero(shown != signed):
                changes[row, SCORES + node] = float(shown[node]) - sample.matrix[row, SCORES + node]
    return Sample(sample.matrix + changes.tocsr())


@dataclass
class Lessons:
    """All that learning rests on. The sample's rows are the lessons, and then ordinary documents."""

    base: Bundle
    each: list[Lesson]
    sample: Sample
    own: slice  # the rows of the bundle's background sample and of the store's other documents
    borrowed: slice  # those that have no scores

    @classmethod
    def gather(cls, base: Bundle, lessons: list[Lesson], others: Sequence[CorpusRow]) -> Self:
        decided = {lesson.group for lesson in lessons}
        stored = sampled(base, [row for row in others if row.id not in decided], MOST_OTHERS)
        read = Sample.of(base, [lesson.row for lesson in lessons] + stored)
        parts = [_as_if_unseen(read, lessons, base), background_of(base)]
        own = slice(len(lessons), sum(map(len, parts)))
        sizes = np.concatenate([np.diff(part.matrix.indptr) for part in parts])
        # Beside titles alone, the stock phrases of any whole act would pass for the marks of a kind.
        if lessons and np.sum(sizes[own] >= np.median(sizes[: len(lessons)]) / 2) < BORROW_BELOW:
            parts.append(borrowed_background(base, {lesson.language for lesson in lessons}))
        sample = Sample(vstack([part.matrix for part in parts], format="csr"))
        return cls(base, lessons, sample, own, slice(own.stop, len(sample)))

    def __len__(self) -> int:
        return len(self.each)

    @cached_property
    def groups(self) -> Integers:
        return np.unique([lesson.group for lesson in self.each], return_inverse=True)[1]

    @cached_property
    def shown(self) -> Mask:
        """(lessons, nodes)"""
        return self.base.manifest.taxonomy.truth([lesson.shown for lesson in self.each])

    @cached_property
    def signed(self) -> Mask:
        """(lessons, nodes)"""
        return self.base.manifest.taxonomy.truth([lesson.signed for lesson in self.each])

    @cached_property
    def scores(self) -> Scores:
        """(rows, nodes), by the base model."""
        return self.sample.scores()

    @cached_property
    def given(self) -> Mask:
        """(rows, nodes), by the base model."""
        return self.labels(self.scores)

    def labels(self, scores: Scores) -> Mask:
        """Those that a result would have, with their ancestors."""
        recipe, top = self.base.recipe, scores[:, self.base.manifest.taxonomy.levels[0]]
        given = scores >= recipe.label_threshold
        given[np.arange(len(scores)), top.argmax(axis=1)] |= top.max(axis=1) > recipe.least_score
        return given

    def acts_among(self, chosen: Mask) -> int:
        return len(np.unique(self.groups[chosen]))

    def agreement(self, scores: Scores) -> NDArray[np.float64]:
        """For each act, the F1 in percent between the labels of these scores and those signed."""
        given = self.labels(scores)
        both, either = (given & self.signed).sum(axis=1), given.sum(axis=1) + self.signed.sum(axis=1)
        points = np.where(either, 200 * both / either.clip(min=1), 100)
        return np.bincount(self.groups, points) / np.bincount(self.groups)
