"""`lexstream history` and `purge`."""

from typing import TYPE_CHECKING, Annotated

import typer

from lexstream.workers.cli.context import document_id, with_mounted_store
from lexstream.workers.cli.decisions import DocumentName, Reason, Signer, signer
from lexstream.workers.cli.output import plain, print_table

if TYPE_CHECKING:
    from lexstream.schemas.decisions import HistoryEntry


def history(
    document: DocumentName,
    as_json: Annotated[bool, typer.Option("--json", help="One entry a line.")] = False,
) -> None:
    """Show every result and decision of a document, oldest first."""
    from lexstream.pipelines.errors import LexstreamError

    services = with_mounted_store()
    id_, models = document_id(services.decisions.places, document), services.router.names([])
    if not (entries := services.history.of(id_, models)):
        raise LexstreamError(f"Nothing is known of {id_}.")
    if as_json:
        print(*(entry.model_dump_json() for entry in entries), sep="\n")
    else:
        print_table(["Time (UTC)", "What", "By", "Model", "Content", "Labels", "Reason"], map(_row, entries))


def purge(
    document: DocumentName,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    by: Signer = None,
    reason: Reason = None,
) -> None:
    """Erase a deleted document's text from the store and from Redis. This cannot be undone."""
    from lexstream.workers.queueing.redis_access import rewrite_files
    from lexstream.workers.review.purging import Purger

    services = with_mounted_store()
    id_, models = document_id(services.decisions.places, document), services.router.names([])
    purger = Purger(services.intake, services.history, services.announcer)
    traces = purger.find(id_, models)
    if traces.former_ids:
        print(
            plain(["Its text also stood under these names:", *(f"  - {each}" for each in traces.former_ids)])
        )
    if not yes:
        typer.confirm(plain(f"Erase the text of {id_} for good, and end its decisions?"), abort=True)
    unreached = purger.purge(traces, signer(by), reason)
    if services.settings.redis_url is None:
        rewrite_files(services.redis)
    print(plain(f"Purged {id_}. Its history says so. This did not reach:"))
    print(plain([f"  - {place}" for place in unreached]))


def _row(entry: "HistoryEntry") -> list[object]:
    labels = [label.path[-1] for label in entry.labels] or entry.error_code
    shown = [entry.by, entry.model, (entry.sha256 or "")[:12], labels, entry.reason]
    return [f"{entry.at:%Y-%m-%d %H:%M:%S}", _what(entry), *(cell or "" for cell in shown)]


def _what(entry: "HistoryEntry") -> str:
    if entry.kind == "purge":
        return "purged"
    if entry.kind == "result":
        return f"{entry.type} ({entry.cause})"
    what = f"decision {entry.decision}: {entry.action} {entry.undoes or ''}".strip()
    return f"{what}, refused since another came first" if entry.refused else what
