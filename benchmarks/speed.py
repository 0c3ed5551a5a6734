"""Seconds for each feature through each interface: python -m benchmarks.speed [--processor] [WORD]...

Words choose the rows that have all of them, such as `diff` or `eurovoc titles`. A command's time includes
its start. The queue, the server and the library are warm. The queue's time runs from the event to a
subscriber's last result, with no wait for a file to settle, as in a bucket. What takes under a second is
repeated, and the best time counts.
"""

import gzip
import os
import shutil
import tempfile
import time
from contextlib import ExitStack, chdir
from itertools import count, groupby
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil
from more_itertools import chunked

import lexstream
from benchmarks.parts import parser_of
from benchmarks.system import new_system, running, texts, write_folder
from lexstream.schemas.work import DocumentHint
from tests.support.environment import OFFLINE_AWS, SHARED
from tests.support.processes import wait_for
from tests.support.serving import as_owner, printed_address

BATCH, REPEATS = 32, 5
STORED = [("eu_acts", 200), ("eu_titles", 2000)]
WARM_UP_PDF = "files/greek/fek_A59_2015_law4330.pdf"
GDPR = "files/eu/akn_32016R0679_en.xml"
AI_ACT = "files/more/oj2024_32024R1689_en.xhtml"
DIRECTIVE = "versions/31982L0891_1982-12-17_en.html.gz", "versions/31982L0891_2007-12-07_en.html.gz"
BATTERIES = "versions/32023R1542_2023-07-28_fr.html.gz", "versions/32023R1542_2025-07-31_fr.html.gz"


class Row(NamedTuple):
    """`given` is a corpus and a count, or files of the shared data, or what the feature asks of the store."""

    feature: str
    input: str
    given: tuple
    model: str = "eu-directory"

    @property
    def uses_store(self):
        return self.feature in ("search", "digest", "decisions", "learning")

    @property
    def title(self):
        return f"{self.feature}, `{self.model}`" if self.feature == "classify" else self.feature


ROWS = [
    Row("classify", "1 title", ("eu_titles", 1)),
    Row("classify", "1,000 titles", ("eu_titles", 1000)),
    Row("classify", "1 act", ("eu_acts", 1)),
    Row("classify", "200 acts", ("eu_acts", 200)),
    Row("classify", "A directive, PDF", ("files/more/oj2011_32011L0083_en.pdf",)),
    Row("classify", "The Polish Labour Code, PDF", ("reported/real/pl_kodeks_pracy.pdf",)),
    Row("classify", "1 act", ("eu_acts", 1), "eurovoc"),
    Row("classify", "1,000 titles", ("eu_titles", 1000), "eurovoc"),
    Row("classify", "200 acts", ("eu_acts", 200), "eurovoc"),
    Row("classify", "1 Greek act", ("greek_acts", 1), "greek-topics"),
    Row("classify", "100 Greek acts", ("greek_acts", 100), "greek-topics"),
    Row("classify", "A Greek law, PDF", ("files/greek/fek_2020_law4706.pdf",), "greek-topics"),
    Row("articles", "The GDPR, XML", (GDPR,)),
    Row("articles", "The AI Act, XHTML", (AI_ACT,)),
    Row("diff", "A directive of 27 articles", DIRECTIVE),
    Row("diff", "The Batteries Regulation", BATTERIES),
    Row("search", "A word, in 2,200 results", ("fisheries",)),
    Row("digest", "One chapter of 2,200 results", ("chapter", "--label=07")),
    Row("digest", "All 2,200 results", ("all",)),
    Row("decisions", "1 correction", (1,)),
    Row("decisions", "100 corrections", (100,)),
    Row("learning", "From 100 corrections", (100,)),
]


class Trial:
    """A warm system for rows with the same route. A method `FEATURE_by_INTERFACE` is one cell's work."""

    def __init__(self, stack, folder, row):
        self.row, self.numbers = row, count()
        self.articles = row.feature == "articles"
        self.system = new_system(folder)
        routes = [{"models": [row.model], "articles": self.articles}]
        self.system.configure(routes=routes, http={"port": 0}, listing={"settle_seconds": 0})
        stack.enter_context(chdir(folder))
        warm_up = texts("greek_acts", 40) if row.model == "greek-topics" else texts("eu_titles", 300)
        self.queue = stack.enter_context(running(self.system, warm_up[:1] if row.uses_store else warm_up))
        address, headers = printed_address(self.queue.up), as_owner(self.system)
        client = httpx.Client(base_url=f"{address}v1", headers=headers, timeout=600, trust_env=False)
        self.client = stack.enter_context(client)
        if row.uses_store:
            self.fill_store()
        else:
            self.model = lexstream.Model(row.model, articles=self.articles)
            list(self.model.classify_texts(warm_up))
            self.ask("POST", "/classify", json={"documents": [{"text": text} for text in warm_up[:BATCH]]})
            self.classify_by_http([WARM_UP_PDF])()  # starts the server's child for slow work

    def fill_store(self):
        for name, *filters in (row.given for row in ROWS if row.feature == "digest"):
            self.system.run("subscriptions", "add", name, "--transport=digest", *filters)
        documents = [text for corpus, number in STORED for text in texts(corpus, number)]
        self.queue.send(write_folder(self.system.folder / "stored", documents))
        self.undecided = (self.system.id_of(f"stored/{number:06}.txt") for number in range(len(documents)))
        self.decided = 0
        wait_for(lambda: self.ask("GET", "/results").json()["is_complete"])

    def ask(self, method, path, **request):
        return self.client.request(method, path, **request).raise_for_status()

    def files(self, given):
        """In a new folder."""
        folder = self.system.folder / f"load-{next(self.numbers)}"
        if isinstance(given[-1], int):
            write_folder(folder, texts(*given))
        else:
            folder.mkdir()
            for path in (SHARED / "data" / name for name in given):
                with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
                    (folder / path.name.removesuffix(".gz")).write_bytes(file.read())
        return sorted(folder.iterdir())

    # Each method prepares its input, and returns the work to be timed.

    def classify_by_command(self, given):
        folder = self.files(given)[0].parent
        options = ["--json", "--articles"] if self.articles else ["--json"]
        return lambda: self.system.run("classify", folder, *options, timeout=600)

    def classify_by_queue(self, given):
        folder = self.files(given)[0].parent
        return lambda: self.queue.send(folder, announce=True)

    def classify_by_http(self, given):
        files = [("file", (file.name, file.read_bytes())) for file in self.files(given)]
        options = {"articles": self.articles}
        return lambda: [
            self.ask("POST", "/classify", params=options, files=some) for some in chunked(files, BATCH)
        ]

    def classify_by_library(self, given):
        files = self.files(given)
        return lambda: list(self.model.classify_files(files))

    articles_by_command, articles_by_queue = classify_by_command, classify_by_queue
    articles_by_http, articles_by_library = classify_by_http, classify_by_library

    def diff_by_command(self, given):
        old, new = self.files(given)
        return lambda: self.system.run("diff", old, new)

    def diff_by_queue(self, given):
        old, new = self.files(given)
        services = self.system.services
        new = new.rename(self.system.folder / new.name)
        key = f"{old.parent.name}/{old.name}"
        self.queue.send(old.parent)

        def replace():
            started = time.monotonic()
            shutil.move(new, services.inbox.store.root / key)
            services.intake.submit([DocumentHint(id=services.inbox.id_of(key))])
            self.queue.waits(1, started)

        return replace

    def diff_by_http(self, given):
        old, new = ((file.name, file.read_bytes()) for file in self.files(given))
        return lambda: self.ask("POST", "/diff", files={"old": old, "new": new})

    def diff_by_library(self, given):
        old, new = self.files(given)
        return lambda: lexstream.diff(old, new)

    def search_by_http(self, given):
        return lambda: self.ask("GET", "/acts", params={"q": given[0]})

    def digest_by_command(self, given):
        return lambda: self.system.run("digest", given[0])

    def digest_by_http(self, given):
        return lambda: self.ask("GET", f"/subscriptions/{given[0]}/digest", params={"format": "markdown"})

    def decisions_by_command(self, given):
        if given[0] > 1:
            return None
        self.decided += 1
        return lambda: self.system.run("correct", next(self.undecided), "--add=12.10.20")

    def decisions_by_http(self, given):
        self.decided += given[0]
        correction = {"action": "correct", "add": ["12.10.20"]}
        decisions = [{"document": next(self.undecided), **correction} for _ in range(given[0])]

        def decide():
            for some in chunked(decisions, BATCH):
                outcomes = self.ask("POST", "/decisions/batch", json={"decisions": some}).json()
                assert all(each["outcome"] == "recorded" for each in outcomes), outcomes

        return decide

    def learning_by_command(self, given):
        self.decisions_by_http([max(given[0] - self.decided, 0)])()
        self.system.settle()
        return lambda: self.system.run("retrain", self.row.model, "--force", "--no-promote", timeout=600)

    def processor_seconds(self):
        """Of this process and all its descendants, ended ones included."""
        own = psutil.Process()
        return sum(sum(each.cpu_times()[:4]) for each in (own, *own.children(recursive=True)))

    def cell(self, row, interface, clock):
        prepare, times = getattr(self, f"{row.feature}_by_{interface.lower()}", None), []
        while prepare and len(times) < REPEATS and sum(times) < 1:
            work = prepare(row.given)
            if not work:
                break
            started = clock()
            work()
            times.append(clock() - started)
        return f"{min(times):.{3 if min(times) < 0.1 else 2}f}" if times else ""


def main():
    parser = parser_of(__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--processor", action="store_true", help="processor time, for a busy machine")
    options, interfaces = parser.parse_args(), ["Command", "Queue", "HTTP", "Library"]
    rows = [row for row in ROWS if all(word in f"{row.title} {row.input}" for word in options.words)]
    if not rows:
        parser.error("no row has all these words")
    os.environ.update(OFFLINE_AWS)
    print(f"| Feature | Input | {' | '.join(interfaces)} |\n|---|---|{'---|' * len(interfaces)}")
    for _, group in groupby(rows, lambda row: (row.model, row.feature == "articles", row.uses_store)):
        with ExitStack() as stack:
            folder, own = (
                stack.enter_context(tempfile.TemporaryDirectory(prefix="lexstream-speed-")),
                [*group],
            )
            trial = Trial(stack, Path(folder), own[0])
            clock = trial.processor_seconds if options.processor else time.perf_counter
            for row in own:
                cells = [trial.cell(row, interface, clock) for interface in interfaces]
                print(f"| {row.title} | {row.input} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
