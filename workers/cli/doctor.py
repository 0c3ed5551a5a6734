"""`lexstream doctor`."""

import json
from typing import Annotated

import typer

from lexstream.workers.cli.context import load_services
from lexstream.workers.cli.output import plain


def doctor(as_json: Annotated[bool, typer.Option("--json", help="One finding a line.")] = False) -> None:
    """Check the servers, rights, models and programs, and say how to fix what is wrong."""
    from lexstream.workers.diagnosis import diagnose
    from lexstream.workers.diagnosis.finding import Severity

    has_failed = False
    for check, finding in diagnose(load_services()):
        has_failed |= finding.verdict is Severity.FAILED
        if as_json:
            print(json.dumps({"check": check} | finding._asdict()), flush=True)
        else:
            fix = f"\n{'':<23}Fix: {plain(finding.fix.splitlines())}" if finding.fix else ""
            print(f"{finding.verdict:<9}{check:<14}{plain(finding.message)}{fix}", flush=True)
    raise typer.Exit(1 if has_failed else 0)
