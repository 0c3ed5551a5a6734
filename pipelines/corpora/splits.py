"""Splits that give every class its share of each part (Vala 2019, 4.6)."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from lexstream.schemas.corpus import CorpusRow, LabelPath, Split


def stratify(rows: Sequence[CorpusRow], *, test: float, validation: float, seed: int = 0) -> list[CorpusRow]:
    """The rows with new splits. `validation` is a share of what `test` leaves.

    Rows with one id, such as translations, move together. A document counts for its rarest label, and the
    first document of every such class goes to training.
    """
    shares: dict[Split, float] = {
        "train": (1 - test) * (1 - validation),
        "validation": (1 - test) * validation,
        "test": test,
    }
    strata = defaultdict(list)
    for document, label in sorted(rarest_labels(rows).items()):
        strata[label].append(document)
    chance, splits = random.Random(seed), dict[str, Split]()
    owed = dict.fromkeys(shares, 0.0)  # carried from class to class, so that small classes fill all parts
    for documents in strata.values():
        chance.shuffle(documents)
        splits.update(zip(documents, _deal(len(documents), shares, owed), strict=True))
    return [row.model_copy(update={"split": splits.get(row.id, "train")}) for row in rows]


def _deal(count: int, shares: Mapping[Split, float], owed: dict[Split, float]) -> list[Split]:
    dealt: list[Split] = []
    for split, share in shares.items():
        # A debt that classes of one document ran up must not take a later class's training documents.
        owed[split] = max(-1, min(owed[split], 1)) + share * count
    for _ in range(count):
        dealt.append(max(filter(shares.__getitem__, shares), key=owed.__getitem__) if dealt else "train")
        owed[dealt[-1]] -= 1
    return dealt


def rarest_labels(rows: Sequence[CorpusRow]) -> dict[str, LabelPath]:
    """By id, the document's label that the fewest documents bear. Translations count once."""
    labels = defaultdict(set)
    for row in rows:
        labels[row.id].update(row.labels)
    counts = Counter(path for paths in labels.values() for path in paths)
    return {
        document: min(paths, key=lambda path: (counts[path], path))
        for document, paths in labels.items()
        if paths
    }
