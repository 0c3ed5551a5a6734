"""`lexstream bucket`, `eurlex` and `corpus`: where documents and corpora come from."""

import gzip
import json
from collections import Counter
from datetime import date, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lexstream.pipelines.errors import CorpusError
from lexstream.workers.cli.context import load_services
from lexstream.workers.cli.output import print_logs, print_table

bucket_app = typer.Typer(help="The bucket that holds the inbox.", no_args_is_help=True)
eurlex_app = typer.Typer(help="Acts from EUR-Lex.", no_args_is_help=True)
corpus_app = typer.Typer(help="Training data.", no_args_is_help=True)

DAY = ["%Y-%m-%d"]
First = Annotated[datetime | None, typer.Option("--from", formats=DAY, metavar="DATE", help="The first day.")]
Last = Annotated[
    datetime | None, typer.Option("--to", formats=DAY, metavar="DATE", help="The last day. [default: today]")
]


class FetchableCorpus(StrEnum):
    """A labelled corpus that can be built from EUR-Lex."""

    SUMMARIES = "eurlex-summaries"
    ACTS = "eurlex-acts"


# Those of the presets.
DEFAULT_LANGUAGES = {FetchableCorpus.SUMMARIES: ["en", "de"], FetchableCorpus.ACTS: ["en"]}


@bucket_app.command()
def wire(
    only_print: Annotated[
        bool, typer.Option("--print", help="Print what to apply, and change nothing.")
    ] = False,
    eventbridge: Annotated[
        bool, typer.Option("--eventbridge", help="Go through EventBridge, beside rules that would overlap.")
    ] = False,
) -> None:
    """Have the bucket send the inbox's events to the queue in the settings."""
    from lexstream.workers.producers.events.notifications import BucketNotifications
    from lexstream.workers.producers.events.queues import open_queue

    services = load_services()
    queue = open_queue(services.settings.events, services.redis_url)
    notifications = BucketNotifications(queue, services.inbox.store)
    if only_print:
        print(notifications.eventbridge_instructions() if eventbridge else notifications.instructions())
        return
    if eventbridge:
        notifications.apply_through_eventbridge()
    else:
        notifications.apply()
    print(f"Changes under {notifications.inbox.location} now send events.")


@eurlex_app.command()
def backfill(
    numbers: Annotated[list[str] | None, typer.Argument(metavar="[CELEX]...", help="Single acts.")] = None,
    first: First = None,
    last: Last = None,
) -> None:
    """Queue the acts of a range of dates, or those named. The producer fetches them behind the news."""
    from lexstream.schemas.eurlex import celex_number
    from lexstream.workers.producers.eurlex.backfill import backfill_fetch, backfill_fetches
    from lexstream.workers.producers.eurlex.cellar import Cellar
    from lexstream.workers.producers.eurlex.fetch_queue import FetchQueue

    if bool(numbers) == bool(first) or (numbers and last):
        raise typer.BadParameter("Name CELEX numbers, or give --from.")
    try:
        named = [backfill_fetch(celex) for celex in dict.fromkeys(map(celex_number, numbers or []))]
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    services, count = load_services(), 0
    settings = services.settings
    found = backfill_fetches(Cellar(settings.eurlex, settings.limits), settings.eurlex, *_days(first, last))
    for fetches in [named] if named else found:
        FetchQueue(services.store).add(fetches)
        count += len(fetches)
    print(f"Queued {count} acts. `lexstream eurlex pending` shows what is left.")


@eurlex_app.command()
def retry() -> None:
    """Queue the texts again that were set aside because they kept failing."""
    from lexstream.workers.producers.eurlex.fetch_queue import FetchQueue

    print(f"Queued {FetchQueue(load_services().store).retry_set_aside()} texts again.")


@eurlex_app.command()
def pending(
    as_json: Annotated[bool, typer.Option("--json", help="One a line.")] = False,
    set_aside: Annotated[bool, typer.Option("--set-aside", help="List those that were set aside.")] = False,
) -> None:
    """List the acts that are still to be fetched, and why."""
    from lexstream.workers.producers.eurlex.fetch_queue import SET_ASIDE, WAITING, FetchQueue

    services = load_services()
    rows = (
        {
            "celex": queued.fetch.celex,
            "languages": queued.fetch.languages or services.settings.eurlex.languages,
            "kind": queued.fetch.kind,
            "due": max(queued.due, queued.fetch.since).isoformat("T", "seconds"),
            "problem": queued.fetch.problem,
        }
        for queued in FetchQueue(services.store).listed(SET_ASIDE if set_aside else WAITING)
    )
    if as_json:
        for row in rows:
            print(json.dumps(row))
        return
    table = [
        (row["celex"], " ".join(row["languages"] or []), row["kind"], row["due"], row["problem"] or "")
        for row in rows
    ]
    print_table(["Act", "Languages", "Kind", "Due", "Problem"], table)


@corpus_app.command()
def fetch(
    name: Annotated[FetchableCorpus, typer.Argument(help="The corpus.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .jsonl file. [default: ./NAME.jsonl]")
    ] = None,
    languages: Annotated[
        list[str] | None,
        typer.Option(
            "--language",
            metavar="CODE",
            help="Of the texts. May be repeated. [default: en; summaries also de]",
        ),
    ] = None,
    first: First = None,
    last: Last = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first N works.")] = None,
) -> None:
    """Download a labelled corpus from EUR-Lex. Run it again to carry on, or to add what is new.

    `eurlex-acts` has the acts with a directory code, newest first, and only it takes --from and --to.
    """
    from lexstream.workers.producers.eurlex.cellar import Cellar
    from lexstream.workers.producers.eurlex.corpus import (
        download,
        labelled_acts,
        labelled_summaries,
        open_corpus,
    )
    from lexstream.workers.settings import load_settings

    path, period = out or Path(f"{name}.jsonl"), _days(first, last)
    codes = _codes(languages or DEFAULT_LANGUAGES[name])
    if path.suffix != ".jsonl":
        raise typer.BadParameter("The file's name must end in .jsonl.", param_hint="--out")
    if name is FetchableCorpus.SUMMARIES and (first or last):
        raise typer.BadParameter("Only acts can be chosen by date.")
    print_logs("lexstream.workers")
    settings = load_settings()
    cellar = Cellar(settings.eurlex, settings.limits)
    with open_corpus(path) as corpus:
        if name is FetchableCorpus.ACTS:
            works = labelled_acts(cellar, settings.eurlex, *period, limit)
        else:
            works = labelled_summaries(cellar)
        topics = {label[0] for work in works for label in work.labels}
        is_cut_short = name is FetchableCorpus.ACTS and len(works) == limit
        rest = " Older ones were not asked for." if is_cut_short else ""
        print(f"Cellar lists {len(works)} works under {len(topics)} top-level labels.{rest}", flush=True)
        tally = download(cellar, works[:limit], codes, corpus)
    skipped = ", ".join(f"{tally[outcome]} {outcome}" for outcome in ("absent", "unreadable", "failed"))
    new = tally["fetched"]
    print(f"{path} has {len(corpus.rows) + new} rows, {new} of them new ({skipped}).")
    raise typer.Exit(1 if tally["failed"] or not works else 0)


@corpus_app.command()
def split(
    corpus: Annotated[list[Path], typer.Argument(metavar="FILE...", help="A labelled corpus.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new JSON Lines file.")],
    test: Annotated[float, typer.Option(min=0, max=0.9, help="The share held out for testing.")] = 0.3,
    validation: Annotated[float, typer.Option(min=0, max=0.9, help="The share of the rest.")] = 0.3,
    seed: Annotated[int, typer.Option(help="Chooses which documents go where.")] = 0,
) -> None:
    """Write a corpus with stratified splits that keep translations together."""
    from lexstream.pipelines.corpora import read_corpus
    from lexstream.pipelines.corpora.splits import stratify

    rows = stratify(read_corpus(corpus), test=test, validation=validation, seed=seed)
    try:
        with (gzip.open if out.suffix == ".gz" else open)(out, "xt", encoding="utf-8") as file:
            file.writelines(f"{row.model_dump_json()}\n" for row in rows)
    except OSError as error:
        raise CorpusError(f"Cannot write {out}: {error.strerror}.") from error
    counts = Counter(row.split for row in rows)
    print(f"Wrote {counts['train']} train, {counts['validation']} validation and {counts['test']} test rows.")


def _days(first: datetime | None, last: datetime | None) -> tuple[date, date]:
    start, end = (first or datetime.min).date(), (last or datetime.now()).date()
    if start > end:
        raise typer.BadParameter(f"{start} is after {end}.", param_hint="--from")
    return start, end


def _codes(languages: list[str]) -> list[str]:
    from lexstream.schemas.codes import official_language

    try:
        return list(dict.fromkeys(official_language(code) for each in languages for code in each.split(",")))
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--language") from None
