"""`lexstream models diff` and `reclassify`, which show and apply what another model changes."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.cli.context import document_id, load_services, with_mounted_store
from lexstream.workers.cli.output import plain, print_table, write_report

if TYPE_CHECKING:
    from lexstream.schemas.work import DocumentHint
    from lexstream.workers.comparing.comparison import Comparison
    from lexstream.workers.comparing.scoring import PairScorer
    from lexstream.workers.services import Services


Step = TypeVar("Step")
REPORT = Path("models-diff.html")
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
    report: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="The HTML report.")] = REPORT,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
) -> None:
    """Show what would change if B served in place of A. Nothing is published."""
    from lexstream.workers.comparing.comparison import render_comparison
    from lexstream.workers.comparing.scoring import PairScorer
    from lexstream.workers.serving.loaded_models import LoadedModels

    if (paths and prefix) or (shadow and (paths or prefix or sample)):
        raise typer.BadParameter(
            "--prefix is for stored documents, and --shadow takes no choice of documents."
        )
    services = load_services()
    opened = LoadedModels(services.registry, capacity=2)
    work = services.settings.work
    scorer = PairScorer.between([before, after], opened, services.router, services.archive, work)
    in_shadow = scorer.compared_in_shadow(services.subscriptions)
    if shadow and not in_shadow.documents:
        raise LexstreamError(
            f'Nothing has been scored in shadow. Give a route of {in_shadow.before} `shadow = "{after}"`, '
            "and run `lexstream up` or `lexstream worker shadow`."
        )
    comparison = in_shadow if shadow else _scored_now(services, scorer, paths or [], prefix, sample)
    notes = [f"{scorer.unreadable} documents cannot be read, and are left out."] if scorer.unreadable else []
    if comparison.sampled_from:
        notes.append(f"This is a sample of {sample} among {comparison.sampled_from} documents.")
    if in_shadow.documents and not shadow:
        notes.append(
            f"In shadow, {in_shadow.changed} of {in_shadow.documents} live results differ: see --shadow."
        )
    if as_json:
        print(json.dumps(comparison.model_dump() | {"unreadable": scorer.unreadable}))
    else:
        _print_comparison(comparison, notes)
    write_report(report, render_comparison(comparison, notes), as_json)


def reclassify(
    documents: Annotated[
        list[str] | None, typer.Argument(help="Ids, or keys within the inbox. [default: all documents]")
    ] = None,
    models: Annotated[
        list[str] | None, typer.Option("--model", metavar="NAME", help="Only this model. May be repeated.")
    ] = None,
    prefix: Annotated[str, typer.Option(metavar="TEXT", help="Only keys that start with this.")] = "",
    only_changed: Annotated[
        bool, typer.Option("--only-changed", help="Publish only results whose labels change.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Classify here, and only show what would be published.")
    ] = False,
) -> None:
    """Redo stored documents with the current models, behind live traffic. Rejected ones are included."""
    from lexstream.workers.review import reclassifying

    if documents and prefix:
        raise typer.BadParameter("Name the documents or give --prefix, not both.")
    services = with_mounted_store()
    ids = [document_id(services, document) for document in documents or []]
    if dry_run:
        redo = reclassifying.models_to_redo(services.router, models or [])
        _dry_run(services, reclassifying.selected(services.sources, ids, prefix), redo, only_changed)
        return
    count = reclassifying.reclassify(
        services.intake, services.router, ids, models or [], prefix, only_changed=only_changed
    )
    spared = "whose labels stay the same" if only_changed else "that the current version has classified"
    print(f"Queued {count} documents. Those {spared} get no new result.")


def _print_comparison(comparison: "Comparison", notes: Sequence[str] = ()) -> None:
    from lexstream.workers.comparing.comparison import headline, tables

    print(*map(plain, [headline(comparison), *notes]), sep="\n")
    for table in tables(comparison):
        shown = table.rows[: ROWS_SHOWN.get(table.headings[0])]
        print()
        print_table(table.headings, shown)
        if len(shown) < len(table.rows):
            print(f"  and {len(table.rows) - len(shown)} more")


def _with_progress(steps: Sequence[Step]) -> Iterable[Step]:
    from rich.console import Console
    from rich.progress import track

    return track(
        steps, "Classifying", console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    )


def _scored_now(
    services: "Services", scorer: "PairScorer", paths: list[Path], prefix: str, sample: int | None
) -> "Comparison":
    from lexstream.workers.comparing import scoring

    limits = services.settings.limits
    listed = (
        scoring.local_documents(paths, limits)
        if paths
        else scoring.stored_documents(services.sources, prefix, limits)
    )
    chosen, among = scoring.sample(listed, sample) if sample else (list(listed), None)
    comparison = scorer.compared(_with_progress(chosen), services.subscriptions, among)
    if not comparison.documents:
        old = scorer.models[0].info
        where = ", ".join(map(str, paths)) or f"{services.inbox.id_prefix}{prefix} that {old.name} gets"
        raise LexstreamError(f"There are no readable documents in {where}.")
    return comparison


def _dry_run(
    services: "Services", hints: Iterable["DocumentHint"], redo: list[str], only_changed: bool
) -> None:
    from lexstream.workers.archive.results import same_labels
    from lexstream.workers.comparing.comparison import ChangeTally, ResultPair
    from lexstream.workers.runtime.worker import ocr_stage
    from lexstream.workers.stages.preview import preview

    tallies: dict[str, ChangeTally] = {}
    count = 0
    for old, new in preview(ocr_stage(services), _with_progress(list(hints)), redo):
        name = new.model_name or "no model"
        if name not in tallies:
            tallies[name] = ChangeTally("Stored", str(new.model or name), name, services.subscriptions)
        tallies[name].add(ResultPair(old, new))
        is_same = same_labels(old, new) and old.document.sha256 == new.document.sha256
        if not (only_changed and is_same):
            count += 1
    for tally in tallies.values():
        _print_comparison(tally.comparison())
        print()
    print(f"Would publish {count} result{'' if count == 1 else 's'}. Nothing was queued.")
