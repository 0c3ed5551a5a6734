"""`lexstream corpus split`."""

from pathlib import Path
from typing import Annotated

import typer


def split(
    corpus: Annotated[list[Path], typer.Argument(metavar="FILE...", help="A labelled corpus.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new JSON Lines file.")],
    test: Annotated[float, typer.Option(min=0, max=0.9, help="The share held out for testing.")] = 0.3,
    validation: Annotated[float, typer.Option(min=0, max=0.9, help="The share of the rest.")] = 0.3,
    seed: Annotated[int, typer.Option(help="Chooses which documents go where.")] = 0,
) -> None:
    """Write a corpus with stratified splits that keep translations together."""
    import gzip
    from collections import Counter

    from pipelines.corpora import read_corpus
    from pipelines.corpora.splits import stratify
    from pipelines.errors import CorpusError

    rows = stratify(read_corpus(corpus), test=test, validation=validation, seed=seed)
    try:
        with (gzip.open if out.suffix == ".gz" else open)(out, "xt", encoding="utf-8") as file:
            file.writelines(f"{row.model_dump_json()}\n" for row in rows)
    except OSError as error:
        raise CorpusError(f"Cannot write {out}: {error.strerror}.") from error
    counts = Counter(row.split for row in rows)
    print(f"Wrote {counts['train']} train, {counts['validation']} validation and {counts['test']} test rows.")
