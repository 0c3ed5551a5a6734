"""`lexstream eurlex`."""

import json
from datetime import date, datetime
from typing import Annotated

import typer

from lexstream.workers.cli.context import load_services
from lexstream.workers.cli.output import print_table

eurlex_app = typer.Typer(help="Acts from EUR-Lex.", no_args_is_help=True, rich_markup_mode=None)

DAY = ["%Y-%m-%d"]
First = Annotated[datetime | None, typer.Option("--from", formats=DAY, metavar="DATE", help="The first day.")]
Last = Annotated[
    datetime | None, typer.Option("--to", formats=DAY, metavar="DATE", help="The last day. [default: today]")
]


def days(first: datetime | None, last: datetime | None) -> tuple[date, date]:
    start, end = (first or datetime.min).date(), (last or datetime.now()).date()
    if start > end:
        raise typer.BadParameter(f"{start} is after {end}.", param_hint="--from")
    return start, end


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
    found = backfill_fetches(Cellar(settings.eurlex, settings.limits), settings.eurlex, *days(first, last))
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
    set_aside: Annotated[bool, typer.Option("--set-aside", help="Those no longer tried instead.")] = False,
) -> None:
    """List the acts that are still to be fetched, and why."""
    from lexstream.workers.producers.eurlex.fetch_queue import FOLDER, SET_ASIDE, FetchQueue

    services = load_services()
    rows = (
        {
            "celex": queued.fetch.celex,
            "languages": queued.fetch.languages or services.settings.eurlex.languages,
            "kind": queued.fetch.kind,
            "due": max(queued.due, queued.fetch.since).isoformat("T", "seconds"),
            "problem": queued.fetch.problem,
        }
        for queued in FetchQueue(services.store).listed(SET_ASIDE if set_aside else FOLDER)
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
