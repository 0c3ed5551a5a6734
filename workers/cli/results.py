"""`lexstream results`."""

import math
import sys
import time
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.cli.context import DocumentName, document_id, load_services, with_mounted_store
from lexstream.workers.cli.output import plain, print_table, summary

if TYPE_CHECKING:
    from collections.abc import Iterator

    from lexstream.workers.archive.results import StoredResult

app = typer.Typer()
refused_app = typer.Typer(help="The results that a webhook has set aside.", no_args_is_help=True)

WebhookName = Annotated[str, typer.Argument(metavar="NAME", help="The webhook's subscription.")]
SubscriptionName = Annotated[
    str | None, typer.Option(metavar="NAME", help="The subscription. [default: the first]")
]
ActName = Annotated[
    str | None, typer.Option("--act", metavar="ACT", help="Only this act's results. An id or a citation.")
]


@app.callback(invoke_without_command=True)
def results(
    context: typer.Context,
    subscription: SubscriptionName = None,
    as_json: Annotated[bool, typer.Option("--json", help="One result a line.")] = False,
    count: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after N results.")] = None,
    timeout: Annotated[float | None, typer.Option(min=0, metavar="S", help="Stop after S seconds.")] = None,
    consume: Annotated[
        bool, typer.Option("--consume", help="Acknowledge them, as the subscriber would.")
    ] = False,
    act: ActName = None,
) -> None:
    """Print a subscription's next results without taking them, or show, replay or export stored results.

    It prints those that it has not shown yet, also past the cap. It exits with 1 if the time runs out short
    of --count, or with the queue unreachable. On a stream, --consume reads as the group `lexstream`, which
    other groups wait 3 seconds for. With --act, it prints that act's stored results instead.
    """
    if context.invoked_subcommand:
        if subscription or as_json or count or consume or act or timeout is not None:
            context.fail(f"The options of `{context.invoked_subcommand}` go after it.")
        return
    if act is not None:
        if subscription or consume or timeout is not None:
            context.fail("--act reads the store, so it takes no --subscription, --consume or --timeout.")
        for result in islice(_stored(act), count):
            _show(result.message, as_json)
        return
    from lexstream.workers.errors import OutageError
    from lexstream.workers.subscriptions.looking import Look

    services = load_services()
    announcer, chosen = services.announcer, services.subscriptions.with_queue(subscription)
    queue = announcer.queues.of(chosen) if consume else Look(announcer, services.archive, chosen)
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    left, failure = count or sys.maxsize, None
    while left:
        try:
            services.subscriptions.renewed(chosen)
            for message in queue.receive(min(left, 100), max(0, min(1, deadline - time.monotonic()))):
                _show(message, as_json)
                left -= 1
            failure = None
        except OutageError as outage:
            if not failure:
                print(f"Waiting for the queue. Is lexstream running? {outage}", file=sys.stderr)
            failure = outage
            time.sleep(0.2)
        if time.monotonic() >= deadline:
            raise typer.Exit(int(bool(failure or (count and left))))


@app.command()
def show(
    document: DocumentName,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Only this model's result.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One result a line.")] = False,
) -> None:
    """Show a document's current results, from the store."""
    from lexstream.workers.archive.results import NO_MODEL

    services = with_mounted_store()
    id_, models = document_id(services, document), services.router.names_of(model)
    stored = services.archive.current(id_, models) or services.archive.current(id_, [NO_MODEL])
    found = [result for result in stored.values() if not model or result.is_from(model)]
    if not found:
        raise LexstreamError(f"{id_} has no result{f' from {model}' if model else ''}.")
    for result in found:
        _show(result.message, as_json)


@app.command()
def replay(
    subscription: SubscriptionName = None,
    since: Annotated[datetime | None, typer.Option(metavar="TIME", help="From this time on (UTC).")] = None,
) -> None:
    """Send the current results to a subscription again, unchanged. This also fills a new subscription."""
    from lexstream.workers.subscriptions.catching_up import CatchUp
    from lexstream.workers.subscriptions.looking import Look

    services = with_mounted_store()
    announcer, chosen = services.announcer, services.subscriptions.named(subscription)
    Look(announcer, services.archive, chosen).forget()
    services.subscription_manager.replay(chosen.name, since)
    catch_up = CatchUp(announcer, services.archive)
    while catch_up.step(only=[chosen.name]):
        pass
    if chosen.name in announcer.paused():
        print(f"{chosen.name} is paused. The running system sends them when it is resumed.")
    elif announcer.undelivered.is_behind(chosen.name):
        print(f"{chosen.address} is filling up. The running system sends the rest as it is read.")
    else:
        print(f"Replayed to {chosen.address}.")


@app.command()
def export(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Ends in .xlsx, .csv or .parquet.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME[@VERSION]", help="Only this model's results.")
    ] = None,
    act: ActName = None,
) -> None:
    """Write the current results as a table, one row a label. Only .xlsx keeps 07.40 from becoming 7.4."""
    from lexstream.workers.archive.export import export_results

    count = export_results((result for result in _stored(act) if not model or result.is_from(model)), file)
    print(f"Wrote {count} rows to {file}")


@refused_app.command("list")
def list_refused(
    name: WebhookName, as_json: Annotated[bool, typer.Option("--json", help="One a line.")] = False
) -> None:
    """List the results that its endpoint has refused again and again."""
    services = with_mounted_store()
    keys = services.refused.keys_of(services.subscriptions.named(name))
    records = (record for _, record in services.refused.records.each(keys))
    if as_json:
        for record in records:
            print(record.model_dump_json())
        return
    rows = sorted((f"{each.at:%Y-%m-%d %H:%M}", each.document_id, each.cause) for each in records)
    print_table(["When (UTC)", "Document", "Reason"], rows)


@refused_app.command("retry")
def retry_refused(name: WebhookName) -> None:
    """Send them all again, unchanged."""
    services = with_mounted_store()
    count = services.refused.retry(services.subscriptions.named(name))
    print(f"The running system sends {count} results again." if count else f"{name} has set nothing aside.")


def _stored(act: str | None) -> "Iterator[StoredResult]":
    """The current results, of one act or of all."""
    from lexstream.pipelines.acts.citations import act_id, acts_of, spellings_of

    wanted = set() if act is None else set(spellings_of(act_id(act)))
    stored = (result for _, result in with_mounted_store().archive.scan())
    return (result for result in stored if not wanted or wanted & acts_of(result))


def _show(message: bytes, as_json: bool) -> None:
    if as_json:
        print(message.decode(), flush=True)
        return
    from lexstream.schemas.results import Result

    result = Result.model_validate_json(message)
    heading = f"{result.document.id}  ({', '.join(filter(None, [result.model_name, result.cause]))})"
    why = [f"Matched: {each.text}" for each in result.matched]
    print(plain([heading, *(f"    {line}" for line in [*summary(result), *why])]), flush=True)
