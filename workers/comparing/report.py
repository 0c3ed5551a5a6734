"""A comparison as tables, for the terminal or as one HTML page that needs no other file."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from lexstream.workers.comparing.comparison import Comparison


class ReportTable(NamedTuple):
    title: str
    headings: list[str]
    rows: Sequence[Sequence[object]]  # a cell may be a list of lines


def headline(comparison: Comparison) -> str:
    share = comparison.changed / max(comparison.documents, 1)
    return (
        f"{comparison.changed} of {comparison.documents} results would change ({share:.1%}), "
        f"{comparison.changed_at_top} of them at the top level."
    )


def tables(comparison: Comparison) -> Iterator[ReportTable]:
    c = comparison
    figures: list[Sequence[object]] = [
        ("Need review", c.review_before, c.review_after),
        ("Rejected", c.rejected_before, c.rejected_after),
    ]
    if c.agreement_before and c.agreement_after:
        both = c.agreement_before, c.agreement_after
        figures.append((f"Same labels as editors, of {c.decided} decided", *(each.same for each in both)))
        figures.append(("F1 against editors, in percent", *(each.f1 for each in both)))
    yield ReportTable("The two models", ["Documents", c.before, c.after], figures)
    if c.labels:
        rows = [(e.label, e.before, e.gained, e.lost, e.before + e.gained - e.lost) for e in c.labels]
        yield ReportTable(
            "Labels that gain and lose documents", ["Label", "Before", "Gains", "Loses", "After"], rows
        )
    if c.subscriptions:
        touched = [(each.name, each.gained, each.lost, each.relabelled) for each in c.subscriptions]
        yield ReportTable(
            "Subscriptions", ["Subscription", "Gains", "Loses", "Keeps, with other labels"], touched
        )
    if c.examples:
        examples = [(list(filter(None, [e.title, e.id])), e.before, e.after) for e in c.examples]
        yield ReportTable("Examples", ["Example", c.before, c.after], examples)


def render_comparison(comparison: Comparison, notes: Sequence[str]) -> str:
    loaders = [
        PackageLoader(package, ".")
        for package in ("lexstream.workers.comparing", "lexstream.pipelines.evaluation")
    ]
    environment = Environment(
        loader=ChoiceLoader(loaders), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template("comparison.html").render(
        comparison=comparison, headline=headline(comparison), notes=notes, tables=tables(comparison)
    )
