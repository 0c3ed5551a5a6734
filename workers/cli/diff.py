"""`lexstream diff`, which compares two local files and needs no server."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lexstream.workers.cli.output import plain

if TYPE_CHECKING:
    from lexstream.schemas.redlines import Diff, RedlineRun
    from lexstream.schemas.results import ChangedSegment

MARKS = {"deleted": "[-{}-]", "inserted": "{{+{}+}}"}
STYLES = {"deleted": "red strike", "inserted": "green underline", "gap": "dim"}


def diff(
    old: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The earlier version.")],
    new: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The later one, in any format.")],
    as_json: Annotated[bool, typer.Option("--json", help="One `change` object.")] = False,
    model: Annotated[
        str | None, typer.Option(metavar="NAME_OR_DIR", help="Labels the changes. [default: the routed one]")
    ] = None,
) -> None:
    """Show what changed between two versions of an act, article by article, with no server."""
    from lexstream.schemas.options import ResultOptions
    from lexstream.workers.services import Services
    from lexstream.workers.serving.diffing import diff_readings
    from lexstream.workers.serving.local_files import read_local
    from lexstream.workers.settings import load_settings

    settings = load_settings()
    routes = settings.routes_for(model, False, ResultOptions())
    router = Services(settings.model_copy(update={"routes": routes})).router
    readings = read_local(old, settings.limits), read_local(new, settings.limits)
    found = diff_readings(*readings, new.name, router, settings)
    for warning in found.warnings:
        print(plain(f"Warning ({warning.code}): {warning.message}"), file=sys.stderr)
    if as_json:
        print(found.model_dump_json(exclude={"redline", "warnings"}))
    else:
        _print_redline(found)


def _print_redline(found: "Diff") -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True, highlight=False)
    has_colours = console.color_system is not None and not console.no_color
    console.print(Text(" ".join(_summary(found))))
    for segment, runs in zip(found.segments, found.redline, strict=True):
        console.print(Text(f"\n{plain(_heading(segment))}", "bold"))
        for label in segment.labels:
            console.print(Text(plain(f"Label: {' > '.join(label.names or label.path)}"), "cyan"))
        if has_colours:
            console.print(Text.assemble(*((_words(run), STYLES.get(run.kind, "")) for run in runs)))
        else:
            print("".join(MARKS.get(run.kind, "{}").format(_words(run)) for run in runs).strip())


def _words(run: "RedlineRun") -> str:
    return plain(run.text.replace("\t", " ").split("\n"))


def _summary(found: "Diff") -> Iterator[str]:
    from lexstream.pipelines.acts.citations import citation_of

    by = ", ".join(map(citation_of, found.by))
    if found.previous_version_date and found.version_date not in (None, found.previous_version_date):
        yield f"From {found.previous_version_date} to {found.version_date}."
    if found.repealed:
        yield f"Repealed by {by}." if by else "Repealed."
        return
    changes = [segment.change for segment in found.segments]
    counts = [f"{changes.count(change)} {change}" for change in sorted(set(changes))]
    yield f"Changes: {', '.join(counts)}." if counts else "No change in the wording."
    if by:
        yield f"Amended by {by}."


def _heading(segment: "ChangedSegment") -> str:
    from lexstream.schemas.documents import name_of

    name = ": ".join(filter(None, [name_of(segment.kind, segment.number), segment.heading]))
    return f"== {name} ({segment.change})"
