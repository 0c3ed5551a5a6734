"""`lexstream status`, `doctor`, `dead-letters` and `confirm-withdrawals`: what needs attention."""

import json
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.cli.context import DocumentName, document_id, load_services, with_mounted_store
from lexstream.workers.cli.output import plain, print_table

if TYPE_CHECKING:
    from lexstream.workers.archive.dead_letters import DeadLetter
    from lexstream.workers.services import Services

ATTENTION = {"unread": "nobody reads it", "slow": "it falls behind"}

dead_letters_app = typer.Typer(help="What no model could classify, and why.", no_args_is_help=True)

Code = Annotated[str | None, typer.Option("--code", metavar="CODE", help="Only those with this error code.")]


def status(as_json: Annotated[bool, typer.Option("--json", help="One JSON object.")] = False) -> None:
    """Show which roles are running, the backlog, the rate and how far behind each subscriber is."""
    from lexstream.workers.exporter.system import status_report

    report = status_report(with_mounted_store(is_impatient=True))
    if as_json:
        print(json.dumps(report))
        return
    stages = ", ".join(f"{count} {stage}" for stage, count in report["by_stage"].items())
    results = ", ".join(f"{count} {kind}" for kind, count in report["results"].items())
    documents = "{total} ({classified} classified, {rejected} rejected, {unfinished} unfinished)"
    uncounted = "" if report["roles"]["producer"]["running"] else ", without the new documents"
    rows = [
        *((notice["subject"], notice["message"]) for notice in report["notices"]),
        *_paused_subscriptions(report),
        ("Roles running", ", ".join(f"{state['running']} {role}" for role, state in report["roles"].items())),
        ("Documents", documents.format(**report["documents"])),
        ("Unfinished", f"{report['unfinished']} ({stages}){uncounted}"),
        ("Oldest unfinished", f"{report['oldest_seconds']:.0f} s"),
        ("Rate", f"{report['documents_per_second']:.2f} documents a second"),
        ("Results published", results or "none"),
        ("Dead letters", report["dead_letters"]),
        *((f"Model {name}", version) for name, version in report["models"].items()),
        *((f"Subscription {name}", _describe(state)) for name, state in report["subscriptions"].items()),
    ]
    print_table(["Status", "Now"], rows)


def confirm_withdrawals() -> None:
    """Let the withdrawals go ahead that are on hold because so many documents vanished at once."""
    from lexstream.workers.producers.withdrawals import Withdrawals

    services = with_mounted_store()
    rules = services.settings.listing
    count = sum(Withdrawals(services.intake, source, rules).confirm() for source in services.sources)
    print(f"The next listing withdraws {count} documents." if count else "No withdrawals are on hold.")


def doctor(as_json: Annotated[bool, typer.Option("--json", help="One finding a line.")] = False) -> None:
    """Check the servers, roles, rights, models and programs, and say how to fix what is wrong."""
    from lexstream.workers.diagnosis import diagnose

    has_failed = False
    for check, finding in diagnose(load_services(is_impatient=True)):
        has_failed |= finding.verdict == "failed"
        if as_json:
            print(json.dumps({"check": check} | finding._asdict()), flush=True)
        else:
            fix = f"\n{'':<23}Fix: {plain(finding.fix.splitlines())}" if finding.fix else ""
            print(f"{finding.verdict:<9}{check:<14}{plain(finding.message)}{fix}", flush=True)
    raise typer.Exit(1 if has_failed else 0)


@dead_letters_app.command("list")
def list_letters(
    code: Code = None, as_json: Annotated[bool, typer.Option("--json", help="One a line.")] = False
) -> None:
    """List the rejected and quarantined documents."""
    letters = (letter for letter in with_mounted_store().dead_letters if code in (None, letter.error.code))
    if as_json:
        for letter in letters:
            print(letter.model_dump_json())
        return
    newest_last = sorted(letters, key=lambda letter: letter.at)
    rows = [
        (f"{each.at:%Y-%m-%d %H:%M}", each.document.id, each.error.code, each.error.message)
        for each in newest_last
    ]
    print_table(["When (UTC)", "Document", "Code", "Reason"], rows)


@dead_letters_app.command()
def show(document: DocumentName) -> None:
    """Show one dead letter in full."""
    print(_find(with_mounted_store(), document).model_dump_json(indent=2))


@dead_letters_app.command()
def retry(
    documents: Annotated[list[str] | None, typer.Argument(help="Ids, or keys within the inbox.")] = None,
    code: Code = None,
    everything: Annotated[bool, typer.Option("--all", help="Every dead letter.")] = False,
) -> None:
    """Try documents again. One that fails in the same way gives no new result."""
    from lexstream.schemas.work import ALL_MODELS, DocumentHint

    if bool(documents) == bool(code or everything):
        raise typer.BadParameter("Name the documents, or give --code or --all.")
    services = with_mounted_store()
    letters = [_find(services, document) for document in documents] if documents else services.dead_letters
    hints = (DocumentHint(id=letter.document.id) for letter in letters if code in (None, letter.error.code))
    count = services.intake.submit_all(hints, "live" if documents else "backfill", redo=[ALL_MODELS])
    print(f"Queued {count} documents.")


def _paused_subscriptions(report: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, since in report["paused"]["subscriptions"].items():
        yield "Paused", f"{name}, since {since[:16]} UTC, until `lexstream resume --subscription {name}`"


def _describe(state: dict[str, Any]) -> str:
    if state["transport"] == "digest":
        return "digests only"
    unread = "unreachable" if state["unread"] is None else f"{state['unread']} unread"
    waiting = f"{unread}, and more waiting in the store" if state["behind"] else unread
    if state["attention"]:
        age = timedelta(seconds=state["oldest_unread_seconds"])
        waiting += f", the oldest for {age}: {ATTENTION[state['attention']]}"
    if state.get("set_aside"):
        waiting += f", {state['set_aside']} set aside (see `lexstream refused`)"
    return f"{waiting}. {state['failure']}" if state.get("failure") else waiting


def _find(services: "Services", document: str) -> "DeadLetter":
    letter = services.dead_letters.get(document_id(services, document))
    if letter is None:
        raise LexstreamError(f"{document} is not a dead letter. See `lexstream dead-letters list`.")
    return letter
