"""`lexstream models diff`."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from lexstream.workers.cli.context import load_services
from lexstream.workers.cli.output import plain, print_table, write_report

if TYPE_CHECKING:
    from lexstream.workers.comparing.comparison import Comparison
    from lexstream.workers.comparing.scoring import PairScorer
    from lexstream.workers.services import Services
    from lexstream.workers.subscriptions.roster import Subscriptions

Step = TypeVar("Step")
ROWS_SHOWN = {"Label": 15, "Example": 5}  # by a table's first heading


def diff(
    before: Annotated[str, typer.Argument(metavar="A", help="A name, NAME@VERSION, or a bundle's folder.")],
    after: Annotated[str, typer.Argument(metavar="B", help="The one that might replace it.")],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(exists=True, readable=False, help="Files or folders. [default: the stored documents]"),
    ] = None,
    prefix: Annotated[str, typer.Option(metavar="TEXT", help="Only stored keys that start with this.")] = "",
    sample: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only so many documents.")] = None,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="What B has scored as a route's shadow; nothing is scored now.")
    ] = False,
    report: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="The HTML report.")] = Path(
        "models-diff.html"
    ),
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
) -> None:
    """Show what would change if B served in place of A. Nothing is published."""
    from lexstream.workers.comparing.comparison import render_comparison

    if (paths and prefix) or (shadow and (paths or prefix or sample)):
        raise typer.BadParameter(
            "--prefix is for stored documents, and --shadow takes no choice of documents."
        )
    from lexstream.pipelines.errors import LexstreamError

    services = load_services()
    scorer = _scorer(services, before, after)
    in_shadow = _in_shadow(scorer, services.subscriptions)
    if shadow and not in_shadow.documents:
        raise LexstreamError(
            f'Nothing has been scored in shadow. Give a route of {in_shadow.before} `shadow = "{after}"`, '
            "and run `lexstream up` or `lexstream worker shadow`."
        )
    comparison = in_shadow if shadow else _scored_now(services, scorer, paths or [], prefix, sample)
    notes = [f"{scorer.unreadable} documents cannot be read, and are left out."] if scorer.unreadable else []
    if in_shadow.documents and not shadow:
        notes.append(
            f"In shadow, {in_shadow.changed} of {in_shadow.documents} live results differ: see --shadow."
        )
    if as_json:
        print(json.dumps(comparison.model_dump() | {"unreadable": scorer.unreadable}))
    else:
        print_comparison(comparison, notes)
    write_report(report, render_comparison(comparison, notes))
    print(f"Report: {report}", file=sys.stderr if as_json else sys.stdout)


def print_comparison(comparison: "Comparison", notes: Sequence[str] = ()) -> None:
    from lexstream.workers.comparing.comparison import headline, tables

    print(*map(plain, [headline(comparison), *notes]), sep="\n")
    for table in tables(comparison):
        shown = table.rows[: ROWS_SHOWN.get(table.headings[0])]
        print()
        print_table(table.headings, shown)
        if len(shown) < len(table.rows):
            print(f"  and {len(table.rows) - len(shown)} more")


def with_progress(steps: Sequence[Step]) -> Iterable[Step]:
    from rich.console import Console
    from rich.progress import track

    return track(
        steps, "Classifying", console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    )


def _scored_now(
    services: "Services", scorer: "PairScorer", paths: list[Path], prefix: str, sample: int | None
) -> "Comparison":
    from lexstream.workers.comparing import scoring
    from lexstream.workers.comparing.comparison import compare

    limits, (old, new) = services.settings.limits, (model.info for model in scorer.models)
    listed = (
        scoring.local_documents(paths, limits)
        if paths
        else scoring.stored_documents(services.sources, prefix, limits)
    )
    pairs = scorer.pairs(with_progress(scoring.sample(listed, sample) if sample else list(listed)))
    comparison = compare(pairs, str(old), str(new), scorer.slot or old.name, services.subscriptions)
    if not comparison.documents:
        from lexstream.pipelines.errors import LexstreamError

        where = ", ".join(map(str, paths)) or f"{services.inbox.id_prefix}{prefix} that {old.name} gets"
        raise LexstreamError(f"There are no readable documents in {where}.")
    return comparison


def _in_shadow(scorer: "PairScorer", subscriptions: "Subscriptions") -> "Comparison":
    """Against whichever version served, unless one is named."""
    from lexstream.workers.comparing.comparison import compare

    old, new = scorer.models
    served = old.info.name if old.reference == old.info.name else str(old.info)
    return compare(scorer.shadowed(served), served, str(new.info), old.info.name, subscriptions)


def _scorer(services: "Services", *references: str) -> "PairScorer":
    from lexstream.pipelines.classification.engine import Engine, RoutedModel
    from lexstream.workers.comparing.scoring import PairScorer
    from lexstream.workers.serving.loaded_models import LoadedModels

    opened = LoadedModels(services.registry, capacity=len(references))
    models = [RoutedModel(reference, opened.current(reference).info) for reference in references]
    routed = services.router.names([])
    slot = next((model.info.name for model in models if model.info.name in routed), None)
    return PairScorer(Engine(opened), services.router, services.archive, services.settings.work, models, slot)
