"""How often an act is identified, its version dated and its relations found, and what that costs.

    python -m benchmarks.identity --split validation  # and every other act of relations.jsonl
    python -m benchmarks.identity                     # the test acts, and all of relations.jsonl

Each act is read as plain text. `--show` lists the misses.
"""

import argparse
import csv
import gzip
import json
import re
import time
from collections import Counter
from collections.abc import Iterator
from functools import cache

from lexstream.pipelines.acts.identity import identify
from lexstream.pipelines.acts.relations import relations_of
from lexstream.pipelines.reading import read_document
from lexstream.schemas.documents import Document
from tests.support.environment import SHARED

CORPORA = SHARED / "data/corpora"
VERSIONS = SHARED / "data/versions"
GREEK_VALIDATION_ACTS = 1_000  # `greek_acts` has test rows only


@cache
def rows_of(corpus: str) -> list[dict[str, str]]:
    with gzip.open(CORPORA / f"{corpus}.jsonl.gz", "rt") as lines:
        return list(map(json.loads, lines))


def acts_of(corpus: str, split: str) -> Iterator[tuple[str, Document]]:
    """Each act's id, and its text as read. The Greek corpora keep the title apart."""
    if corpus != "greek_acts":
        rows = (row for row in rows_of(corpus) if row["split"] == split)
        yield from ((row["id"], read_document(row["text"].encode())) for row in rows)
        return
    for row in (
        rows_of(corpus) if split == "test" else rows_of(f"{corpus}_unlabelled")[:GREEK_VALIDATION_ACTS]
    ):
        kind = "pd" if "ΔΙΑΤ" in row["title"][:20] else "law"
        number = re.findall(r"\d+", row["title"])[0]
        act = f"gr:{kind}/{row['id'].split('-')[3]}/{int(number)}"
        yield act, read_document(f"{row['title']}\n{row['text']}".encode())


def identities(split: str, show: bool) -> None:
    pooled: Counter[str] = Counter()
    for corpus in ("eu_acts", "eu_acts_fr", "greek_acts"):
        counts: Counter[str] = Counter()
        seconds = 0.0
        for expected, document in acts_of(corpus, split):
            started = time.process_time()
            act = identify(document).act
            relations_of(document, act)
            seconds += time.process_time() - started
            counts["right" if act == expected else "wrong" if act else "null"] += 1
            if show and act != expected:
                print(f"  {expected} as {act}: {(document.title or '')[:150]}")
        print(f"{corpus}: {shares(counts)}; {1000 * seconds / counts.total():.2f} ms an act")
        pooled += counts
    print(f"together: {shares(pooled)}")


def shares(counts: Counter[str]) -> str:
    listed = ", ".join(f"{name} {counts[name] / counts.total():.1%}" for name in ("right", "wrong", "null"))
    return f"{listed} of {counts.total()}"


def version_dates() -> None:
    with (VERSIONS / "expected.tsv").open() as lines:
        rows = list(csv.DictReader(lines, delimiter="\t"))
    dates = acts = 0
    for row in rows:
        identity = identify(read_document((VERSIONS / row["new"]).read_bytes()))
        dates += str(identity.version_date) == row["version_date"]
        acts += identity.act == row["new"].partition("_")[0]
    print(f"versions: the date of {dates} and the act of {acts} of {len(rows)}")


def relations(step: int, show: bool) -> None:
    """From the act's text where a corpus has it, else its title. Only some acts' lists are complete."""
    complete_until = json.loads((VERSIONS / "relations_targets.json").read_text())
    counts: Counter[str] = Counter()
    for row in map(json.loads, (VERSIONS / "relations.jsonl").read_text().splitlines()[::step]):
        texts = (
            each["text"] for corpus in row["text_in"] for each in rows_of(corpus) if each["id"] == row["id"]
        )
        text = max(texts, key=len, default=row["title"])
        if not text:
            continue
        document = read_document(text.encode())
        identity = identify(document)
        day = str(identity.version_date or row["id"][1:5])
        expected = {(kind, act) for kind in ("amends", "repeals") for act in row[kind]}
        found = {(each.type, each.act) for each in relations_of(document, identity.act)}
        judged = {(kind, act) for kind, act in found if day <= complete_until.get(act, "")}
        false = {(kind, act) for kind, act in judged - expected if kind in ("amends", "repeals")}
        counts.update(right=len(found & expected), false=len(false), missed=len(expected - found))
        if show and (false or expected - found):
            print(f"  {row['id']} {len(text)} false {false} missed {expected - found}: {document.title}")
    precision, recall = (counts["right"] / (counts["right"] + counts[other]) for other in ("false", "missed"))
    print(f"relations: precision {precision:.1%}, recall {recall:.1%} ({dict(counts)})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="test", choices=["train", "validation", "test"])
    parser.add_argument("--show", action="store_true")
    arguments = parser.parse_args()
    identities(arguments.split, arguments.show)
    relations(1 if arguments.split == "test" else 2, arguments.show)
    if arguments.split == "test":
        version_dates()


if __name__ == "__main__":
    main()
