"""`lexstream backup` and `restore`."""

import sys
from typing import Annotated

import typer

from lexstream.workers.cli.context import load_services, with_mounted_store
from lexstream.workers.cli.output import plain

Location = Annotated[str, typer.Argument(metavar="PLACE", help="A folder, or s3://bucket/prefix.")]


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


def _exit_on(failures: list[str]) -> None:
    for failure in failures:
        print(plain(f"Not copied: {failure}"), file=sys.stderr)
    if failures:
        raise typer.Exit(1)
