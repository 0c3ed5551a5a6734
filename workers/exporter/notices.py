"""What in a status report needs attention, in the words that both the command and the page show."""

from collections.abc import Iterator
from typing import Any

from lexstream.workers.exporter.roles import RoleState, role_problem
from lexstream.workers.producers.eurlex.fetch_queue import EurlexProgress

BAD_RECORDS = {"damaged_records": "Damaged records", "unreadable_records": "Unreadable records"}


def notices_of(report: dict[str, Any]) -> list[dict[str, str]]:
    found = (*_roles(report), *_switched(report), *_held_up(report))
    return [{"subject": subject, "message": message} for subject, message in found]


def _roles(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for role, state in report["roles"].items():
        problem = role_problem(role, RoleState(**state))
        if problem:
            yield "Missing" if state["is_missing"] else "Not ready", problem


def _switched(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    since = report["paused"]["intake"]
    if since:
        yield "Paused", f"the intake, since {since[:16]} UTC, until `lexstream resume`"
    for prefix in report["backfills"]:
        yield "Marked as backfill", f"{prefix}*, until `lexstream backfill end`"


def _held_up(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    eurlex = EurlexProgress(**report["eurlex"])
    if any(eurlex.fetches.values()) or eurlex.gap_seconds:
        yield "EUR-Lex fetches", eurlex.describe()
    if report["held_withdrawals"]:
        yield "Withdrawals on hold", f"{report['held_withdrawals']}; see `lexstream confirm-withdrawals`"
    if report["stuck"]:
        yield "Stuck documents", str(report["stuck"])
    for document, cause in report["stuck_causes"].items():
        yield "Stuck", f"{document}: {cause}"
    for key, subject in BAD_RECORDS.items():
        if report[key]:
            yield subject, f"{report[key]}; see `lexstream doctor`"
    for name, problem in report["model_problems"].items():
        yield f"Model {name}", problem
