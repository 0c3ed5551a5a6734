"""`lexstream pause`, `resume` and `backfill`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lexstream.workers.cli.context import with_mounted_store
from lexstream.workers.cli.output import plain

if TYPE_CHECKING:
    from lexstream.workers.queueing.controls import Controls
    from lexstream.workers.storage.sources import DocumentSource


backfill = typer.Typer(help="Mark a bulk upload as backfill.", no_args_is_help=True)

PausedSubscription = Annotated[
    str | None, typer.Option("--subscription", metavar="NAME", help="This subscription, and not the intake.")
]
Prefix = Annotated[str, typer.Argument(help="The start of the keys within the inbox. [default: all of it]")]


def pause(subscription: PausedSubscription = None) -> None:
    """Stop taking up documents, or stop delivering to one subscription. Nothing is lost.

    Chunks in flight are finished, and the sources are still watched. New, changed and deleted documents wait,
    and so do decisions and `reclassify`. A paused subscription holds up no other, and its queue can be read.
    """
    from lexstream.workers.queueing.controls import change_controls

    def switch(controls: "Controls") -> None:
        if subscription is None:
            controls.intake_paused = controls.intake_paused or datetime.now(UTC)
        else:
            controls.subscriptions_paused.setdefault(subscription, datetime.now(UTC))

    services = with_mounted_store()
    if subscription is not None:
        services.subscriptions.named(subscription)
    change_controls(services.store, services.redis, switch)
    if subscription is None:
        print("The intake is paused. Work in hand is finished, and the rest waits for `lexstream resume`.")
    else:
        print(
            f"{subscription} is paused. It catches up after `lexstream resume --subscription {subscription}`."
        )


def resume(subscription: PausedSubscription = None) -> None:
    """End a pause. A subscription catches up from the store, with each document's current result."""
    from lexstream.workers.queueing.controls import change_controls

    def switch(controls: "Controls") -> tuple[datetime | None, list[str]]:
        if subscription is None:
            since, controls.intake_paused = controls.intake_paused, None
        else:
            since = controls.subscriptions_paused.pop(subscription, None)
        return since, list(controls.subscriptions_paused)

    services = with_mounted_store()
    since, still_paused = change_controls(services.store, services.redis, switch)
    if not since and subscription is not None:
        services.subscriptions.named(subscription)
    print(plain(f"{subscription or 'The intake'} {'goes on' if since else 'was not paused'}."))
    for name in still_paused:
        print(f"{name} stays paused until `lexstream resume --subscription {name}`.")


@backfill.command()
def start(prefix: Prefix = "") -> None:
    """From now on, what arrives here waits behind live documents and has the cause `backfill`."""
    from lexstream.workers.queueing.controls import change_controls

    def mark(controls: "Controls") -> None:
        old = datetime.now(UTC) - timedelta(hours=services.settings.listing.backfill_after_hours)
        needed = {each: ended for each, ended in controls.backfills.items() if ended is None or ended > old}
        controls.backfills = needed | {key: None}

    services = with_mounted_store()
    key = _within(services.inbox, prefix)
    change_controls(services.store, services.redis, mark)
    print(plain(f"Uploads to {services.inbox.id_of(key)}* are backfill until `lexstream backfill end`."))


@backfill.command()
def end(
    prefix: Annotated[str | None, typer.Argument(help="As given to `start`. [default: all]")] = None,
) -> None:
    """The upload is complete. What it brought stays backfill, and what comes later is news again."""
    from lexstream.pipelines.errors import LexstreamError
    from lexstream.workers.queueing.controls import change_controls

    def unmark(controls: "Controls") -> list[str]:
        marked = controls.open_backfills
        ending = marked if prefix is None else [_within(services.inbox, prefix)]
        if not set(ending) <= set(marked):
            raise LexstreamError(f"{prefix!r} is not marked as backfill. These are: {marked}.")
        controls.backfills |= dict.fromkeys(ending, datetime.now(UTC))
        return ending

    services = with_mounted_store()
    ended = change_controls(services.store, services.redis, unmark)
    lines = [f"Uploads to {services.inbox.id_of(key)}* are news again." for key in ended]
    print(plain(lines or "No upload is marked as backfill."))


def _within(inbox: "DocumentSource", prefix: str) -> str:
    """A prefix of keys, from that, or from the start of a document's id or local path."""
    from lexstream.pipelines.errors import LexstreamError

    local = f"{Path(prefix).resolve()}{'/' if prefix.endswith('/') else ''}"
    for whole in (prefix, local) if prefix else ():
        if f"{whole}/".startswith(inbox.id_prefix):
            return whole[len(inbox.id_prefix) :]
    if prefix.startswith(("/", "../", "s3://")):
        raise LexstreamError(f"{prefix} lies outside the inbox, {inbox.id_prefix}.")
    return prefix.removeprefix("./")
