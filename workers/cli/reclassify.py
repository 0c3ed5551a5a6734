"""`lexstream reclassify`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from lexstream.workers.cli.context import document_id, with_mounted_store
from lexstream.workers.cli.diff import print_comparison, with_progress

if TYPE_CHECKING:
    from lexstream.schemas.work import DocumentHint
    from lexstream.workers.services import Services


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
    ids = [document_id(services.decisions.places, document) for document in documents or []]
    if dry_run:
        redo = reclassifying.models_to_redo(services.router, models or [])
        _dry_run(services, reclassifying.selected(services.sources, ids, prefix), redo, only_changed)
        return
    count = reclassifying.reclassify(
        services.intake, services.router, ids, models or [], prefix, only_changed=only_changed
    )
    spared = "whose labels stay the same" if only_changed else "that the current version has classified"
    print(f"Queued {count} documents. Those {spared} get no new result.")


def _dry_run(
    services: "Services", hints: Iterable["DocumentHint"], redo: list[str], only_changed: bool
) -> None:
    from lexstream.workers.archive.results import same_labels
    from lexstream.workers.comparing.comparison import ChangeTally, ResultPair
    from lexstream.workers.runtime.worker import ocr_stage
    from lexstream.workers.stages.preview import preview

    tallies: dict[str, ChangeTally] = {}
    count = 0
    for old, new in preview(ocr_stage(services), with_progress(list(hints)), redo):
        name = new.model_name or "no model"
        if name not in tallies:
            tallies[name] = ChangeTally("Stored", str(new.model or name), name, services.subscriptions)
        tallies[name].add(ResultPair(old, new))
        count += not (only_changed and same_labels(old, new) and old.document.sha256 == new.document.sha256)
    for tally in tallies.values():
        print_comparison(tally.comparison())
        print()
    print(f"Would publish {count} result{'' if count == 1 else 's'}. Nothing was queued.")
