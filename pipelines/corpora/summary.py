"""Says what was understood of a corpus, so that a misreading shows before any time goes into training."""

from collections import Counter
from collections.abc import Iterator, Sequence

from lexstream.schemas.corpus import CorpusRow, with_ancestors

LABELS_NAMED = 5


def summarise(rows: Sequence[CorpusRow], languages: Sequence[str] = ()) -> str:
    """`languages` are those to train on; all if empty."""
    labelled = [row for row in rows if row.labels]
    usable = [row for row in labelled if not languages or row.language in languages]
    reasons = {
        "without a label": len(rows) - len(labelled),
        "in other languages": len(labelled) - len(usable),
    }
    left_out = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
    splits = Counter(row.split for row in usable)
    lines = [
        f"Documents: {len(usable):,} ({splits['train']:,} train, {splits['validation']:,} validation, "
        f"{splits['test']:,} test)",
        *_labels(usable),
        f"Languages: {_listed(Counter(row.language for row in usable).most_common()) or 'none'}",
        f"Left out:  {left_out or 'none'}",
    ]
    trained = {row.text_digest for row in usable if row.split == "train"}
    repeated = sum(row.text_digest in trained for row in usable if row.split != "train")
    if repeated:
        lines.append(
            f"Warning: {repeated:,} held-out documents repeat a training text, which flatters a model."
        )
    return "\n".join(lines)


def _labels(rows: Sequence[CorpusRow]) -> Iterator[str]:
    support = Counter(path for row in rows for path in sorted(with_ancestors(row.labels)))
    levels = " / ".join(f"{count:,}" for _, count in sorted(Counter(map(len, support)).items())) or "0"
    each = sum(len(row.labels) for row in rows) / max(len(rows), 1)
    yield f"Labels:    {levels}{' by level' if '/' in levels else ''}, {each:.1f} a document"
    top = [(path[0], count) for path, count in support.most_common() if len(path) == 1]
    if top:
        yield f"           {_listed(top[:LABELS_NAMED])}{'; …' if top[LABELS_NAMED:] else ''}"


def _listed(counts: Sequence[tuple[str, int]]) -> str:
    return "; ".join(f"{name} ({count:,})" for name, count in counts)
