"""Whether articles are found, what labelling them costs and gives, and what is flagged as not EU law.

    python -m benchmarks.articles [count]

Times are processor time on one core. It exits 1 if `--articles` costs more than twice a plain run,
or if a text has an article that is not found. `count` only counts articles.
"""

import csv
import gzip
import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import Any

from benchmarks.reading import FILES, seconds_for
from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.jurisdiction import jurisdiction_of
from lexstream.schemas.results import Classification
from tests.support.environment import SHARED

MOST_COST = 2
SAMPLES = {
    "Official Journal XHTML": "eu/oj-*",
    "The AI Act": "more/oj2024*.xhtml",
    "Akoma Ntoso": "eu/akn*",
    "PDF": "eu/pdf*",
}
EU_CORPORA = ("eu_acts", "eu_acts_fr", "eu_titles", "eu_summaries", "eu_parallel_domains")
OTHER_CORPORA = ("swiss_acts", "greek_decrees", "greek_articles", "norwegian_acts")
VERSIONS = SHARED / "data/versions"
_ARTICLE_TITLE = re.compile(r'class="(?:title-article-norm|(?:oj-)?ti-art)"')
DASH = "—————"  # stands for a deleted passage
LONGEST_NOTICE = 1_000


def listed_articles() -> dict[str, int]:
    """By the name of a consolidated text, how many articles the Publications Office marked in it."""
    with (VERSIONS / "expected.tsv").open(encoding="utf-8") as table:
        return {row["new"]: int(row["articles"]) for row in csv.DictReader(table, delimiter="\t")}


def numbers_in(page: bytes) -> list[str]:
    return [piece.number or "" for piece in read_document(page).outline.pieces if piece.kind == "article"]


def deleted_articles(name: str, numbers: list[str]) -> dict[str, int]:
    """Those that its count skips or an earlier text had, each with how many of `numbers` stand before it."""
    highest = max(int(number) for number in numbers if number.isdecimal())
    earlier = [path for path in sorted(VERSIONS.glob(f"{name[:10]}*")) if path.name < name]
    counts = [
        list(map(str, range(1, highest))),
        *(numbers_in(gzip.decompress(p.read_bytes())) for p in earlier),
    ]
    deleted = {}
    for count in counts:
        place = 0
        for number in count:
            if number in numbers:
                place = numbers.index(number) + 1
            else:
                deleted[number] = place
    return deleted


def verdict_on(name: str, listed: int) -> str:
    """Where the count differs, each missing article must have a dash in its place in the page's markup."""
    page = gzip.decompress((VERSIONS / name).read_bytes())
    numbers = numbers_in(page)
    if len(numbers) == listed:
        return "as listed"
    if not numbers:
        return "only a notice of repeal" if len(read_document(page).text) < LONGEST_NOTICE else "wrong"
    stretches = _ARTICLE_TITLE.split(page.decode())
    deleted = deleted_articles(name, numbers)
    if len(stretches) != len(numbers) + 1 or len(numbers) + len(deleted) != listed:
        return "wrong"
    for place in deleted.values():
        inserted = takewhile(lambda number: not number.isdecimal(), numbers[place:])  # 163a before 164
        if DASH not in "".join(stretches[place : place + 1 + len(list(inserted))]):
            return "wrong"
    return "the rest are dashes"


def articles_found() -> bool:
    verdicts = Counter(verdict_on(name, listed) for name, listed in listed_articles().items())
    for verdict, count in verdicts.most_common():
        print(f"{verdict:26}{count:6}")
    return not verdicts["wrong"]


def rows_of(corpus: str, *splits: str) -> list[dict[str, Any]]:
    with gzip.open(SHARED / f"data/corpora/{corpus}.jsonl.gz") as lines:
        return [row for row in map(json.loads, lines) if row["split"] in splits]


def text_of(row: dict[str, Any]) -> str:
    return f"{row.get('title') or ''}\n{row['text']}".strip()


def classify(classifier: Classifier, articles: bool, files: Sequence[bytes]) -> list[Classification]:
    return classifier.classify([read_document(data) for data in files], articles)


def command_seconds(*options: str) -> float:
    files = [str(file) for pattern in SAMPLES.values() for file in FILES.glob(pattern)]
    before = os.times()
    command = [sys.executable, "-m", "lexstream", "classify", "--json", *options, *files]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def command_cost() -> bool:
    runs = [(command_seconds(), command_seconds("--articles")) for _ in range(3)]
    plain, split = map(min, zip(*runs, strict=True))
    print(f"The command: {plain:.2f} s, with --articles {split:.2f} s, ratio {split / plain:.2f}\n")
    return split <= MOST_COST * plain


def warm_cost(classifier: Classifier, acts: list[bytes]) -> None:
    """From bytes to results in a process that has started already, as a worker has."""
    print(f"{'':26}{'files':>6}{'plain ms':>10}{'articles ms':>13}{'ratio':>7}")
    samples = {name: [file.read_bytes() for file in FILES.glob(pattern)] for name, pattern in SAMPLES.items()}
    for name, files in {"Plain text": acts, **samples}.items():
        work = [partial(classify, classifier, articles) for articles in (False, True)]
        runs = [
            [1000 * seconds_for(each, [files], at_least=0) / len(files) for each in work] for _ in range(5)
        ]
        plain, split = map(min, zip(*runs, strict=True))
        print(f"{name:26}{len(files):6}{plain:10.1f}{split:13.1f}{split / plain:7.2f}")


def labels(rows: list[dict[str, Any]], results: list[Classification]) -> None:
    """No corpus labels articles, so agreement with the act's own chapters stands in for precision."""
    agreements, n_articles = [], 0
    for row, result in zip(rows, results, strict=True):
        articles = [segment for segment in result.segments or [] if segment.kind == "article"]
        chapters = {path[0] for path in row["labels"]}
        n_articles += len(articles)
        agreements += [article.labels[0].path[0] in chapters for article in articles if article.labels]
    print(
        f"\nOf {n_articles} articles {len(agreements)} are labelled, {sum(agreements)} in the act's chapter"
    )
    places = [{passage.location or "" for passage in label.evidence} for r in results for label in r.labels]
    beyond_title = sum(bool(names - {"title"}) for names in places)
    in_body = sum(any(name.startswith(("Article", "Sole", "Annex")) for name in names) for names in places)
    print(f"Of {len(places)} labels {beyond_title} have evidence past the title, {in_body} in the body")


def flagged() -> None:
    print(f"\n{'Flagged as not EU law':26}{'rows':>6}{'share':>10}")
    for corpus in (*EU_CORPORA, *OTHER_CORPORA):
        rows = rows_of(corpus, "test")  # the rule was adjusted with the other splits in view
        share = sum(jurisdiction_of(text_of(row), row["language"]) is not None for row in rows) / len(rows)
        print(f"{corpus:26}{len(rows):6}{share:10.1%}")


def main() -> int:
    are_found = articles_found()
    if sys.argv[1:] == ["count"]:
        return int(not are_found)
    classifier = Classifier(Bundle.open(BUILT_IN / "eu-directory"))
    rows = rows_of("eu_acts", "test")
    acts = [text_of(row).encode() for row in rows]
    is_met = command_cost()
    warm_cost(classifier, acts[::8])
    labels(rows, classify(classifier, True, acts))
    flagged()
    return int(not (is_met and are_found))


if __name__ == "__main__":
    sys.exit(main())
