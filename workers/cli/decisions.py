"""The editors' commands: `lexstream correct`, `approve`, `undo`, `review`, `history` and `purge`."""

import getpass
import os
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.cli.context import DocumentName, document_id, with_mounted_store
from lexstream.workers.cli.output import plain, print_table, progress
from lexstream.workers.cli.timeline import print_timeline

if TYPE_CHECKING:
    from lexstream.schemas.decisions import Action, HistoryEntry


app = typer.Typer(help="Review results in a spreadsheet.", no_args_is_help=True)

ModelName = Annotated[
    str | None, typer.Option(metavar="NAME", help="Needed if several models classified it.")
]
Signer = Annotated[str | None, typer.Option(metavar="NAME", help="Who signs. [default: the login name]")]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the record.")]
PartNumber = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Only this act of a file that holds several, from 1.")
]
SegmentNumber = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Only this one of the result's segments, from 1.")
]
Labels = list[str] | None
PUBLISHED_LATER = "The system is not running. The workers publish this when it is back."


def correct(
    document: DocumentName,
    labels: Annotated[
        Labels, typer.Argument(help='All its right labels: ids, names, or paths as "A > B".')
    ] = None,
    add: Annotated[Labels, typer.Option(metavar="LABEL", help="Add one. May be repeated.")] = None,
    remove: Annotated[Labels, typer.Option(metavar="LABEL", help="Remove one. May be repeated.")] = None,
    none: Annotated[bool, typer.Option("--none", help="No label is right.")] = False,
    part: PartNumber = None,
    segment: SegmentNumber = None,
    model: ModelName = None,
    by: Signer = None,
    reason: Reason = None,
) -> None:
    """Replace, add or remove labels. This is published, holds while the text does, and is trained on."""
    if [bool(labels), bool(add or remove), none].count(True) != 1:
        raise typer.BadParameter("Give all the right labels, or --add and --remove, or --none.")
    edits = {"labels": [] if none else labels or None, "add": add or (), "remove": remove or ()}
    _decide("correct", document, (part, segment), model, by, reason, **edits)


def approve(
    document: DocumentName,
    part: PartNumber = None,
    model: ModelName = None,
    by: Signer = None,
    reason: Reason = None,
) -> None:
    """Sign a result's labels as they are. This is published, holds while the text does, and is trained on."""
    _decide("approve", document, (part, None), model, by, reason)


def undo(
    document: DocumentName,
    part: PartNumber = None,
    segment: SegmentNumber = None,
    model: ModelName = None,
    by: Signer = None,
    reason: Reason = None,
) -> None:
    """Take back the latest decision. The one before it holds again, or else the model's labels."""
    _decide("undo", document, (part, segment), model, by, reason)


@app.command()
def export(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Ends in .xlsx or .csv.")],
    everything: Annotated[bool, typer.Option("--all", help="Also results that need no review.")] = False,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Only this model's results.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the N most doubtful.")] = None,
) -> None:
    """Write the results that need review, the most doubtful first."""
    from lexstream.workers.review.sheet import write_review_sheet

    services = with_mounted_store()
    models = services.router.names_of(model)
    results = (
        result
        for _, result in services.archive.scan()
        if result.type != "withdrawn" and (everything or result.needs_review)
        if result.model_name in models and result.is_from(model or str(result.model_name))
        if services.sources.of(result.document.id)
    )
    count = write_review_sheet(results, file, limit, most_doubtful_first=True)
    print(f"Wrote {count} results to {plain(file)}. Edit `labels` or `decision`, then import it.")


@app.command("import")
def import_sheet(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An edited export.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen, and record nothing.")
    ] = False,
    by: Signer = None,
    reason: Reason = None,
) -> None:
    """Record the decisions in a spreadsheet. Exits with 1 if a row was stale or invalid; the others go in."""
    from lexstream.workers.review.sheet import import_review_sheet

    counts, is_forwarded = Counter[str](), True
    rows = import_review_sheet(with_mounted_store().decider, file, _signer(by), reason, dry_run=dry_run)
    for row in progress(rows, "rows"):
        counts[row.outcome] += 1
        is_forwarded &= row.is_forwarded
        if row.outcome in ("stale", "invalid"):
            print(plain(f"{row.place} is {row.outcome}: {row.remark}".split("\n")))
        elif dry_run and row.outcome == "recorded":
            print(plain(f"{row.place}, {row.document}: {row.remark}"))
        for note in row.notes:
            print(plain(f"{row.place}: {note}"))
    print(
        f"{'Would record' if dry_run else 'Recorded'} {counts['recorded']} decisions. "
        f"{counts['unchanged']} rows are unchanged, {counts['stale']} stale and {counts['invalid']} invalid."
    )
    if not is_forwarded:
        print(PUBLISHED_LATER)
    raise typer.Exit(int(bool(counts["stale"] or counts["invalid"])))


def history(
    document: Annotated[
        str, typer.Argument(help="A document's id or key within the inbox, or an act's id or citation.")
    ],
    as_json: Annotated[
        bool, typer.Option("--json", help="One entry a line, or an act as one object.")
    ] = False,
) -> None:
    """Show every result and decision of a document, or the timeline of an act, oldest first."""
    from lexstream.pipelines.acts.citations import find_act_id

    services = with_mounted_store()
    id_, models = document_id(services, document), services.router.names_of()
    entries, act = services.history.of(id_, models), find_act_id(document)
    if act and not entries:
        print_timeline(services.timelines.of(act, models), services.inbox, as_json)
    elif not entries:
        raise LexstreamError(f"Nothing is known of {id_}.")
    elif as_json:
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
    id_, models = document_id(services, document), services.router.names_of()
    purger = Purger(services.intake, services.history, services.announcer)
    traces = purger.find(id_, models)
    if traces.former_ids:
        print("Its text also stood under these names:")
        print(plain([f"  - {each}" for each in traces.former_ids]))
    if not yes:
        typer.confirm(plain(f"Erase the text of {id_} for good, and end its decisions?"), abort=True)
    unreached = purger.purge(traces, _signer(by), reason)
    if services.settings.redis_url is None:
        rewrite_files(services.redis)
    print(plain(f"Purged {id_}. Its history says so. This did not reach:"))
    print(plain([f"  - {place}" for place in unreached]))


def _signer(by: str | None) -> str:
    try:
        return getpass.getuser() if by is None else by
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"


def _decide(
    action: "Action",
    document: str,
    scope: tuple[int | None, int | None],
    model: str | None,
    by: str | None,
    reason: str | None,
    **edits: Any,
) -> None:
    from lexstream.schemas.decisions import WHOLE, Scope
    from lexstream.workers.decisions.deciding import ConflictError, DecisionRequest, signature

    services = with_mounted_store()
    request = DecisionRequest(action, _signer(by), reason, scope=Scope(*scope), **edits)
    try:
        done = services.decider.decide(document_id(services, document), model, request)
    except ConflictError as conflict:
        advice = "That stands, and yours is kept in the history. To overrule it, run this again."
        print(plain(f"{conflict} {advice}"), file=sys.stderr)
        raise typer.Exit(1) from conflict
    verb = {"correct": "Corrected", "approve": "Approved", "undo": "Undid a decision on"}[action]
    piece = "" if done.after.scope == WHOLE else f"{done.after.scope} of "
    lines = [f"{verb} {piece}{done.decision.document_id} ({done.decision.model.name})"]
    lines += [f"    {' > '.join(label.path)}" for label in done.after.labels]
    lines += done.notes
    if not done.is_new:
        lines.append("You had already decided so, and nothing changes.")
    elif done.before.ruling:
        lines.append(f"Before this, {signature(done.before.ruling.decision)}.")
    if not done.is_forwarded:
        lines.append(PUBLISHED_LATER)
    print(plain(lines))


def _row(entry: "HistoryEntry") -> list[object]:
    labels = [label.path[-1] for label in entry.labels] or entry.error_code
    shown = [entry.by, entry.model, (entry.sha256 or "")[:12], labels, entry.reason]
    return [f"{entry.at:%Y-%m-%d %H:%M:%S}", _what(entry), *(cell or "" for cell in shown)]


def _what(entry: "HistoryEntry") -> str:
    from lexstream.schemas.decisions import WHOLE, Scope

    if entry.kind in ("purge", "file"):
        return entry.file or "purged"
    if entry.kind == "result":
        what = f"{entry.type} ({entry.cause})"
        if entry.review == "carried_over":
            return f"{what}, with decision {entry.decision} carried over"
        if entry.decision:
            return f"{what}, with the labels of decision {entry.decision}"
        return f"{what}, with decisions on its parts" if entry.review else what
    scope = Scope(entry.part, entry.segment)
    what = f"decision {entry.decision}: {entry.action} {entry.undoes or ''}".strip()
    what += "" if scope == WHOLE else f" ({scope})"
    return f"{what}, refused since another came first" if entry.refused else what
