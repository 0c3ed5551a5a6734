"""A sample of ordinary documents, which learning from editors must leave alone.

It holds each document's hashed terms, in no order, and its scores. It holds no text.
`train` writes one into every bundle. Those of the built-in models lie in `backgrounds/`, under their
versions, and are rebuilt by `python -m lexstream.pipelines.training.built_in_backgrounds DATA`.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack, vstack

from lexstream.pipelines.errors import NewerBundleError
from lexstream.pipelines.models.base import Scores
from lexstream.pipelines.models.bundle import BUILT_IN, ROWS_AT_ONCE, Bundle, read_manifest
from lexstream.pipelines.models.house_rules import LEAST_SCORE, SCORES
from lexstream.pipelines.models.inputs import WHOLE_FROM
from lexstream.schemas.corpus import CorpusRow

BACKGROUND, FORMAT = "background.npz", 1
SHIPPED = Path(__file__).with_name("backgrounds")
LENDERS = {"en": "eu-directory", "el": "greek-topics"}  # by the language of their terms
MOST_DOCUMENTS = 2_000
WHOLE_SHARE = 0.7  # where a corpus has titles too; what a server gets is mostly whole acts
STEPS = 255  # of a stored score


@dataclass
class Sample:
    """Documents as house rules see them."""

    matrix: csr_array  # (documents, terms): 1 for each term of the wording, and then the scores

    @classmethod
    def of(cls, bundle: Bundle, rows: Sequence[CorpusRow]) -> Self:
        parts = [csr_array((0, SCORES + len(bundle.manifest.taxonomy.nodes)), dtype=np.float32)]
        for batch in chunked(rows, ROWS_AT_ONCE):
            terms = [np.unique(bundle.term_reader.read(row.full_text, row.language).terms) for row in batch]
            starts = np.cumsum([0, *map(len, terms)])
            ones = np.ones(starts[-1], np.float32)
            wording = csr_array((ones, np.concatenate(terms), starts), shape=(len(batch), SCORES))
            scores = bundle.rank(batch)
            parts.append(hstack([wording, csr_array(scores * (scores >= LEAST_SCORE))], format="csr"))
        return cls(vstack(parts, format="csr"))

    @classmethod
    def load(cls, file: Path) -> Self:
        with np.load(file, allow_pickle=False) as stored:
            if stored["format"] > FORMAT:
                raise NewerBundleError(file.parent, f"its {file.name}")
            counts, width = stored["counts"], int(stored["width"])
            cells = np.ascontiguousarray(stored["gaps"].T).view("<u4").ravel().cumsum(dtype=np.int64)
            values = stored["values"].astype(np.float32) / STEPS
        return cls(csr_array((values, cells % width, np.append(0, counts.cumsum())), (len(counts), width)))

    def save(self, file: Path) -> None:
        """The gaps between cells, taken apart into their bytes, compress to half of what the cells do."""
        self.matrix.sort_indices()
        counts, width = np.diff(self.matrix.indptr), self.matrix.shape[1]
        cells = np.repeat(np.arange(len(counts)), counts) * width + self.matrix.indices
        gaps = np.diff(cells, prepend=0).astype("<u4").view(np.uint8).reshape(-1, 4).T.copy()
        values = (self.matrix.data * STEPS).round().astype(np.uint8)
        np.savez_compressed(file, format=FORMAT, width=width, counts=counts, gaps=gaps, values=values)

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def scores(self) -> Scores:
        scores: Scores = self.matrix[:, SCORES:].toarray()
        return scores

    def terms(self) -> list[NDArray[Any]]:
        wording = self.matrix[:, :SCORES]
        return np.split(wording.indices, wording.indptr[1:-1])


def write_background(bundle: Bundle, rows: Sequence[CorpusRow], file: Path) -> None:
    Sample.of(bundle, sampled(bundle, rows, MOST_DOCUMENTS)).save(file)


def sampled(bundle: Bundle, rows: Sequence[CorpusRow], most: int) -> list[CorpusRow]:
    """One row of each document that the model reads. The same rows give the same sample."""
    readable = [row for row in rows if row.language in bundle.manifest.languages]
    by_id = {row.id: row for row in sorted(readable, key=lambda row: len(row.text))}
    shuffled = sorted(by_id.values(), key=lambda row: zlib.crc32(row.id.encode()))
    whole = [row for row in shuffled if len(row.full_text) >= WHOLE_FROM]
    short = [row for row in shuffled if len(row.full_text) < WHOLE_FROM]
    whole = whole[: max(round(WHOLE_SHARE * most), most - len(short))]
    return whole + short[: most - len(whole)]


def background_of(bundle: Bundle) -> Sample:
    """It is empty for a bundle of an earlier release."""
    if BACKGROUND in bundle.manifest.checksums:
        return Sample.load(bundle.folder / BACKGROUND)
    file = shipped_file(bundle.manifest.version)
    return Sample.load(file) if file.exists() else Sample.of(bundle, [])


def borrowed_background(bundle: Bundle, languages: set[str]) -> Sample:
    """The built-in models' samples in these languages, without the scores, which are of other labels."""
    borrowed = Sample.of(bundle, []).matrix
    for language in sorted(set(map(bundle.term_reader.stemmer.read_as, languages)) & LENDERS.keys()):
        folder = BUILT_IN / LENDERS[language]
        wording = background_of(Bundle(folder, read_manifest(folder))).matrix[:, :SCORES]
        wording.resize((wording.shape[0], borrowed.shape[1]))
        borrowed = vstack([borrowed, wording], format="csr")
    return Sample(borrowed)


def shipped_file(version: str) -> Path:
    return SHIPPED / f"{version}.npz"
