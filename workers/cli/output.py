"""Tables and lines for people. What a document brought along is printed as plain text."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from lexstream.pipelines.errors import LexstreamError

if TYPE_CHECKING:
    from datetime import date

    from lexstream.schemas.results import Change, DocumentInfo, Label, Part, Relation, Result, Review, Segment
    from lexstream.workers.retraining.runs import RetrainingRun


Item = TypeVar("Item")
SEGMENTS_NAMED = 8  # of each kind of change
NO_NEWS = {
    "copy": "a copy of a known version",
    "translation": "a translation of a known act",
    "older": "older than a known version",
}
# Control characters, line separators, marks that reorder a line, and a name's bytes that are not UTF-8.
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """One line, without what would drive a terminal. A list gives a line for each of its items."""
    if isinstance(text, list):
        return "\n".join(map(plain, text))
    return CONTROL.sub("\ufffd", str(text))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        *(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD, show_edge=False
    )
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=400)).print(table)  # a pipe gets unbroken lines


def print_report(report: Iterable[str | tuple[Sequence[str], Iterable[Sequence[object]]]]) -> None:
    """Lines, and tables as their headings and rows."""
    for item in report:
        if isinstance(item, str):
            print(plain(item))
        else:
            print_table(*item)


def progress(items: Iterable[Item], unit: str) -> Iterator[Item]:
    """Counts them on a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), f"{{task.completed:,.0f}} {unit}", TimeElapsedColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as shown:
        yield from shown.track(items)


def print_logs(package: str) -> None:
    """For a long command, whose log lines tell how far it is."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger(package).setLevel(logging.INFO)


def write_report(path: Path, page: str, as_json: bool) -> None:
    """And says where it is, apart from any JSON."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise LexstreamError(
            f"Cannot write the report {path}: {error.strerror}. Try --report FILE."
        ) from error
    print(f"Report: {path}", file=sys.stderr if as_json else sys.stdout)


def summary(result: "Result") -> list[str]:
    """One line for each thing that a result says."""
    if result.type != "classified":
        return [f"rejected ({result.error.code}): {result.error.message}" if result.error else result.type]
    lines = [_label(label) for label in result.labels] or ["none of these"]
    lines += _act(result.document, [] if result.parts else result.relations, result.document.version_date)
    if result.arrival and result.arrival.kind in NO_NEWS:
        lines.append(NO_NEWS[result.arrival.kind])
    lines += change_lines(result.change)
    for number, part in enumerate(result.parts, 1):
        of_part = [*map(_label, part.labels), *_act(part, part.relations), *_signature(part.review)]
        lines += [f"part {number}: {part.title}", *(f"  {line}" for line in of_part)]
    for segment in result.segments or []:
        lines += [_segment(segment), *(f"  {_label(label)}" for label in segment.labels)]
    if result.segments == []:
        lines.append("no articles found")
    lines += _signature(result.review)
    earlier = result.earlier_review
    if earlier:
        ids = ", ".join(label.id for label in earlier.labels) or "no label"
        lines.append(f"an earlier text was {earlier.state} by {earlier.by}: {ids}")
    if result.needs_review:
        lines.append("needs review")
    return lines + [f"warning: {warning.message}" for warning in result.warnings]


def change_lines(change: "Change | None") -> Iterator[str]:
    from lexstream.pipelines.acts.citations import citation_of
    from lexstream.schemas.documents import name_of

    if change is None:
        return
    if change.repealed:
        yield "repealed"
    for kind in ("added", "amended", "deleted"):
        names = [name_of(each.kind, each.number) for each in change.segments if each.change == kind]
        more = f" and {len(names) - SEGMENTS_NAMED} more" if len(names) > SEGMENTS_NAMED else ""
        if names:
            yield f"{kind}: {', '.join(names[:SEGMENTS_NAMED])}{more}"
    if change.by:
        yield f"by {', '.join(map(citation_of, change.by))}"


def _signature(review: "Review | None") -> list[str]:
    if review is None:
        return []
    return [f"{review}: {review.reason}" if review.reason else str(review)]


def _act(named: "DocumentInfo | Part", relations: "list[Relation]", day: "date | None" = None) -> list[str]:
    from lexstream.pipelines.acts.citations import citation_of

    version = f", text of {day}" if day else ""
    lines = [f"act: {named.citation} ({named.act}){version}"] if named.act else []
    for relation in relations:
        place = f" ({relation.location})" if relation.location else ""
        lines.append(f"{relation.type} {citation_of(relation.act)}{place}")
    return lines


def _segment(segment: "Segment") -> str:
    from lexstream.schemas.documents import name_of

    return ": ".join(filter(None, [name_of(segment.kind, segment.number), segment.heading]))


def _label(label: "Label") -> str:
    steps = f"{label.id} {' > '.join(label.names)}" if label.names else " > ".join(label.path)
    return f"{label.score:.2f}  {steps}"


def describe_run(run: "RetrainingRun") -> list[str]:
    lines = [f"{run.outcome} at {run.finished:%Y-%m-%d %H:%M} UTC", *run.reasons]
    if run.learning:
        lines[1:1] = run.learning.findings
    if run.learning and run.candidate:
        lines.append(f"Version {run.candidate}, from the decisions on {run.learning.decisions} acts")
    gate = run.gate
    if gate:
        lines.append(
            f"Mean R-precision on {gate.held_out} held-out documents: {gate.candidate.overall} for "
            f"{gate.candidate.version}, against {gate.current.overall} for {gate.current.version}"
        )
        gain = gate.gain
        if gain:
            lines.append(
                f"Gain a document: {gain.points:+g} points ({gain.at_least:+g} to {gain.at_most:+g}). "
                f"Better on {gain.better} documents, and worse on {gain.worse}."
            )
    return [*lines, f"Report: {run.report}"] if run.report else lines
