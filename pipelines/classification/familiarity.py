"""Tells off-topic text by its words. A model's scores cannot: to one trained on law, soup is agriculture."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence

import numpy as np

from pipelines.text.stems import CITATION_MARK, Stemmer
from schemas.corpus import CorpusRow
from schemas.manifest import Familiarity

OPENING_CHARACTERS = 3_000
COMMON_IN = 0.005  # of a language's training rows; translated ones count as English
FLOOR = 0.5  # of the median training row's share


def opening_stems(stemmer: Stemmer, text: str, language: str) -> list[str]:
    return [stem for stem in stemmer.stems(text[:OPENING_CHARACTERS], language) if CITATION_MARK not in stem]


def familiar_share(stems: Sequence[str], familiar: Container[str]) -> float:
    return sum(map(familiar.__contains__, stems)) / max(len(stems), 1)


def learn_familiarity(stemmer: Stemmer, rows: Sequence[CorpusRow]) -> Familiarity:
    by_language = defaultdict(list)
    for row in rows:
        stems = opening_stems(stemmer, row.full_text, row.language)
        by_language[stemmer.read_as(row.language)].append(stems)
    common: set[str] = set()
    medians = []
    for texts in by_language.values():
        counts = Counter(stem for text in texts for stem in set(text))
        fewest = max(COMMON_IN * len(texts), 1)
        common |= {stem for stem, count in counts.items() if count >= fewest}
        # A row is measured as if it were new: against what the other rows alone make common.
        without_it = {stem for stem, count in counts.items() if count - 1 >= fewest}
        medians.append(np.median([familiar_share(text, without_it) for text in texts]))
    return Familiarity(stems=sorted(common), floor=round(FLOOR * float(min(medians)), 3))
