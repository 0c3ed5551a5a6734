"""`lexstream status` and `confirm-withdrawals`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from lexstream.workers.cli.context import with_mounted_store
from lexstream.workers.cli.output import print_table

TROUBLES = {"damaged_records": "Damaged records", "unreadable_records": "Unreadable records"}


def status(as_json: Annotated[bool, typer.Option("--json", help="One JSON object.")] = False) -> None:
    """Show the backlog, the rate and how far behind each subscriber is."""
    from lexstream.workers.exporter.system import status_report
    from lexstream.workers.producers.eurlex.progress import EurlexProgress

    report = status_report(with_mounted_store())
    if as_json:
        print(json.dumps(report))
        return
    stages = ", ".join(f"{count} {stage}" for stage, count in report["by_stage"].items())
    results = ", ".join(f"{count} {kind}" for kind, count in report["results"].items())
    documents = "{total} ({classified} classified, {rejected} rejected, {unfinished} unfinished)"
    rows = [
        *_switched(report),
        ("Documents", documents.format(**report["documents"])),
        ("Unfinished", f"{report['unfinished']} ({stages})"),
        ("Oldest unfinished", f"{report['oldest_seconds']:.0f} s"),
        ("Rate", f"{report['documents_per_second']:.2f} documents a second"),
        ("Results published", results or "none"),
        ("Dead letters", report["dead_letters"]),
        *((f"Model {name}", version) for name, version in report["models"].items()),
        *((f"Subscription {name}", _describe(state)) for name, state in report["subscriptions"].items()),
    ]
    eurlex = EurlexProgress(**report["eurlex"])
    if any(eurlex.fetches.values()) or eurlex.gap_seconds:
        rows.append(("EUR-Lex fetches", eurlex.describe()))
    if report["held_withdrawals"]:
        rows.append(
            ("Withdrawals on hold", f"{report['held_withdrawals']}; see `lexstream confirm-withdrawals`")
        )
    if report["stuck"]:
        causes = [f"{document}: {cause}" for document, cause in report["stuck_causes"].items()]
        rows.append(("Stuck documents", [report["stuck"], *causes]))
    rows += [
        (name, f"{report[key]}; see `lexstream doctor`") for key, name in TROUBLES.items() if report[key]
    ]
    rows += [(f"Model {name}", problem) for name, problem in report["model_problems"].items()]
    print_table(["Status", "Now"], rows)


def confirm_withdrawals() -> None:
    """Let the withdrawals go ahead that are on hold because so many documents vanished at once."""
    from lexstream.workers.producers.withdrawals import Withdrawals

    services = with_mounted_store()
    rules = services.settings.listing
    count = sum(Withdrawals(services.intake, source, rules).confirm() for source in services.sources)
    print(f"The next listing withdraws {count} documents." if count else "No withdrawals are on hold.")


def _switched(report: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    if since := report["paused"]["intake"]:
        yield "Paused", f"the intake, since {since[:16]} UTC, until `lexstream resume`"
    for name, since in report["paused"]["subscriptions"].items():
        yield "Paused", f"{name}, since {since[:16]} UTC, until `lexstream resume --subscription {name}`"
    for prefix in report["backfills"]:
        yield "Marked as backfill", f"{prefix}*, until `lexstream backfill end`"


def _describe(state: dict[str, Any]) -> str:
    unread = "unreachable" if state["unread"] is None else f"{state['unread']} unread"
    waiting = f"{unread}, and more waiting in the store" if state["behind"] else unread
    return f"{waiting}. {state['failure']}" if state.get("failure") else waiting
