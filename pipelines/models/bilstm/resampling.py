"""Which of its labels a document is trained on."""

from collections import Counter
from collections.abc import Sequence

from schemas.corpus import CorpusRow


def keep_rarest_labels(rows: Sequence[CorpusRow]) -> list[CorpusRow]:
    """Each row with only the label that the fewest documents bear. Translations count once."""
    counts = Counter(path for _, path in {(row.id, path) for row in rows for path in row.labels})
    return [
        row.model_copy(update={"labels": [min(row.labels, key=lambda path: (counts[path], path))]})
        for row in rows
    ]
