"""Whether the articles that changed are found, and how long comparing takes.

    python -m benchmarks.changes [accuracy|speed]

The truth is what the Publications Office marked as changed. The rules were developed on all of these
pairs. Times are processor time. It exits 1 if a target is missed.
"""

import csv
import random
import re
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache

from lexstream.pipelines.acts.comparison import compare
from lexstream.pipelines.acts.redline import redline_of
from lexstream.pipelines.classification.engine import Reading
from lexstream.schemas.documents import Document, Limits, Outline, Piece
from lexstream.workers.serving.local_files import read_local
from tests.support.environment import SHARED

VERSIONS = SHARED / "data/versions"
LEAST_PRECISION, LEAST_RECALL, LEAST_DATES = 92, 97, 95
MOST_SECONDS = 1
TIMES_LARGER, MOST_GROWTH = 10, 15

Row = dict[str, str]


@cache
def reading(name: str) -> Reading:
    return read_local(VERSIONS / name, Limits())


def document(name: str) -> Document:
    content = reading(name).content
    assert isinstance(content, Document), content
    return content


def by_wording(old: Document, new: Document) -> set[str]:
    segments = [difference.segment for difference in compare(old, new).differences]
    return {_number(segment.number) for segment in segments if segment.kind == "article"}


def by_letters(old: Document, new: Document) -> set[str]:
    """The baseline: an article has changed if its letters have."""
    before, after = _letters(old), _letters(new)
    return {number for number in before | after if before.get(number) != after.get(number)}


def _letters(document: Document) -> dict[str, str]:
    return {
        _number(piece.number): "".join(filter(str.isalpha, document.text[piece.start : piece.end].lower()))
        for piece in document.outline.pieces
        if piece.kind == "article"
    }


def _number(number: str | None) -> str:
    return (number or "").replace(" ", "")


def precision_and_recall(rows: list[Row], changed: Callable[[Document, Document], set[str]]) -> list[float]:
    found, marked = set(), set()
    for row in rows:
        found |= {(row["new"], number) for number in changed(document(row["old"]), document(row["new"]))}
        marked |= {(row["new"], number) for number in row["changed_articles"].split()}
    return [100 * len(found & marked) / len(each) for each in (found, marked)]


def accuracy(rows: list[Row]) -> bool:
    amended = [row for row in rows if row["changed_articles"] != "repealed"]
    precision, recall = precision_and_recall(amended, by_wording)
    baseline = " and ".join(f"{figure:.1f}" for figure in precision_and_recall(amended, by_letters))
    print(f"Precision and recall of changed articles, in {len(amended)} pairs:")
    print(f"  {precision:.1f} and {recall:.1f}; by letters {baseline}")
    repealed = [row for row in rows if row not in amended]
    reported = [row for row in rows if compare(document(row["old"]), document(row["new"])).repealed]
    right = sum(row in repealed for row in reported)
    print(f"Repeals: {right} of {len(repealed)} found, {len(reported) - right} false")
    dates = sum(str(reading(row["new"]).info.version_date) == row["version_date"] for row in rows)
    print(f"The version's date: right for {dates} of {len(rows)}")
    is_accurate = precision >= LEAST_PRECISION and recall >= LEAST_RECALL
    return is_accurate and reported == repealed and 100 * dates >= LEAST_DATES * len(rows)


def _enlarged(source: Document, times: int, reword: Callable[[str], str], as_annex: bool) -> Document:
    """Its articles so many times over, each under a number of its own or all in one annex."""
    articles = [piece for piece in source.outline.pieces if piece.kind != "preamble"] * times
    texts = [
        f"Article {number}\n{reword(source.text[piece.start : piece.end])}\n"
        for number, piece in enumerate(articles, 1)
    ]
    texts = [texts[0], "ANNEX\n" + "".join(texts[1:])] if as_annex else texts
    pieces, start = [], 0
    for number, text in enumerate(texts, 1):
        kind = "annex" if text.startswith("ANNEX") else "article"
        pieces.append(Piece(kind=kind, number=str(number), start=start, end=start + len(text)))
        start += len(text)
    return source.model_copy(update={"text": "".join(texts), "outline": Outline(pieces=pieces)})


def _every_tenth_word(text: str) -> str:
    return re.sub(r"((?:\S+ ){9})\S+", r"\1other", text)


def _shuffled(text: str) -> str:
    words = text.split(" ")
    random.Random(0).shuffle(words)
    return " ".join(words)


def _cases(old: Document, new: Document, times: int) -> Iterator[tuple[str, Document, Document]]:
    for name, reword, as_annex in (
        ("as amended", str, False),
        ("every article differs", _every_tenth_word, False),
        ("one annex differs throughout", _every_tenth_word, True),
        ("one annex is shuffled", _shuffled, True),
    ):
        yield name, _enlarged(old, times, str, as_annex), _enlarged(new, times, reword, as_annex)


def _seconds(old: Document, new: Document) -> float:
    start = time.process_time()
    for difference in compare(old, new).differences:
        redline_of(difference, old.text, new.text)
    return time.process_time() - start


def speed(rows: list[Row]) -> bool:
    pairs = [(document(row["old"]), document(row["new"])) for row in rows]
    slowest = max(_seconds(*pair) for pair in pairs)
    old, new = max(pairs, key=lambda pair: len(pair[0].text) + len(pair[1].text))
    print(f"The slowest pair takes {slowest:.2f} s. The largest has {len(new.text):,} characters:")
    is_fast = slowest < MOST_SECONDS
    for (name, *pair), (_, *larger) in zip(_cases(old, new, 1), _cases(old, new, TIMES_LARGER), strict=True):
        once, enlarged = _seconds(*pair), _seconds(*larger)
        print(f"  {name}: {once:.2f} s, and {enlarged:.2f} s at {TIMES_LARGER} times the size")
        is_fast = is_fast and once < MOST_SECONDS and enlarged < MOST_GROWTH * once
    return is_fast


def main() -> int:
    with (VERSIONS / "expected.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    parts = {"accuracy": accuracy, "speed": speed}
    passed = [parts[name](rows) for name in sys.argv[1:] or parts]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
