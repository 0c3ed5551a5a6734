"""The commands that steer and safeguard a system: `pause`, `resume`, `backfill`, `backup` and `restore`."""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.cli.context import load_services, with_mounted_store
from lexstream.workers.cli.output import plain

if TYPE_CHECKING:
    from lexstream.workers.queueing.controls import Controls
    from lexstream.workers.storage.sources import DocumentSource


backfill = typer.Typer(help="Mark a bulk upload as backfill.", no_args_is_help=True)

PausedSubscription = Annotated[
    str | None, typer.Option("--subscription", metavar="NAME", help="This subscription, and not the intake.")
]
Location = Annotated[str, typer.Argument(metavar="PLACE", help="A folder, or s3://bucket/prefix.")]
Prefix = Annotated[str, typer.Argument(help="The start of the keys within the inbox. [default: all of it]")]


def pause(subscription: PausedSubscription = None) -> None:
    """Stop taking up documents, or stop delivering to one subscription. Nothing is lost.

    Chunks in flight are finished, and the sources are still watched. New, changed and deleted documents wait,
    and so do decisions and `reclassify`. A paused subscription holds up no other, and its queue can be read.
    """
    from lexstream.workers.queueing.controls import change_controls

    def switch(controls: "Controls") -> None:
        controls.intake_paused = controls.intake_paused or datetime.now(UTC)

    services = with_mounted_store()
    if subscription is None:
        change_controls(services.store, services.redis, switch)
        print("The intake is paused. Work in hand is finished, and the rest waits for `lexstream resume`.")
    else:
        services.subscription_manager.pause(subscription)
        print(
            f"{subscription} is paused. It catches up after `lexstream resume --subscription {subscription}`."
        )


def resume(subscription: PausedSubscription = None) -> None:
    """End a pause. A subscription catches up from the store, with each document's current result.

    A webhook that rests after failures is tried at once.
    """
    from lexstream.workers.queueing.controls import change_controls

    def switch(controls: "Controls") -> bool:
        since, controls.intake_paused = controls.intake_paused, None
        return since is not None

    services = with_mounted_store()
    if subscription is None:
        was_paused, is_woken = change_controls(services.store, services.redis, switch), False
    else:
        was_paused, is_woken = services.subscription_manager.resume(subscription)
    outcome = "goes on" if was_paused else "was not paused"
    woken = " What waits for its endpoint is posted now." if is_woken else ""
    print(plain(f"{subscription or 'The intake'} {outcome}.{woken}"))
    still_paused = change_controls(services.store, services.redis, lambda now: list(now.subscriptions_paused))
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


def backup(
    place: Location,
    with_inbox: Annotated[bool, typer.Option("--inbox/--no-inbox", help="Copy the documents too.")] = True,
) -> None:
    """Copy the store and the inbox, or bring an earlier backup up to date. lexstream may be running."""
    from lexstream.workers.backup.backups import Backup

    services = with_mounted_store()
    copy = Backup(place, services.settings)
    marker, copier = copy.make(services.store, services.inbox, with_inbox=with_inbox)
    print(plain(f"The backup in {copy.location} has {marker.objects} objects, {copier.written} of them new."))
    _exit_on(copier.failures)


def restore(
    place: Location,
    into_inbox: Annotated[
        bool | None,
        typer.Option(
            "--inbox/--no-inbox",
            help="Put missing documents back. [default: if the inbox is the store's own, or empty]",
        ),
    ] = None,
    with_deleted: Annotated[
        bool,
        typer.Option("--with-deleted", help="Also put back documents that were deleted and withdrawn since."),
    ] = False,
    merge: Annotated[bool, typer.Option("--merge", help="Accept another installation's backup.")] = False,
) -> None:
    """Put back what is missing or damaged. All that was made since the backup stays. Stop lexstream first."""
    from lexstream.workers.backup.backups import Backup
    from lexstream.workers.backup.restoring import Restore, stopped

    services = load_services()
    copy = Backup(place, services.settings)
    marker = copy.whole()
    with stopped(services.settings.home, services.ledger):
        done = Restore(copy, marker, services.store, services.sources, with_deleted=with_deleted)
        if not merge:
            done.require_same_installation()
        done.run(into_inbox=into_inbox, is_own_inbox=not services.settings.inbox)
    print(f"Restored {done.copier.written} objects from the backup of {marker.finished:%Y-%m-%d %H:%M} UTC.")
    for document in done.purged:
        print(plain(f"Left out {document}, whose text was purged since."))
    if done.deleted:
        count = len(done.deleted)
        print(f"Left out {count} of the backup's documents, deleted since. --with-deleted puts them back.")
    if done.left_out_of_inbox:
        print(f"The inbox lacks {done.left_out_of_inbox} of the backup's documents. --inbox puts them back.")
    _exit_on(done.copier.failures)


def _within(inbox: "DocumentSource", prefix: str) -> str:
    """A prefix of keys, from that, or from the start of a document's id or local path."""
    local = f"{Path(prefix).resolve()}{'/' if prefix.endswith('/') else ''}"
    for whole in (prefix, local) if prefix else ():
        if f"{whole}/".startswith(inbox.id_prefix):
            return whole[len(inbox.id_prefix) :]
    if prefix.startswith(("/", "../", "s3://")):
        raise LexstreamError(f"{prefix} lies outside the inbox, {inbox.id_prefix}.")
    return prefix.removeprefix("./")


def _exit_on(failures: list[str]) -> None:
    for failure in failures:
        print(plain(f"Not copied: {failure}"), file=sys.stderr)
    if failures:
        raise typer.Exit(1)
