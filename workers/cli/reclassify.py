"""`lexstream reclassify`."""

from typing import Annotated

import typer

from workers.cli.context import document_id, load_services


def reclassify(
    documents: Annotated[
        list[str] | None, typer.Argument(help="Ids, or keys within the inbox. [default: all documents]")
    ] = None,
    models: Annotated[
        list[str] | None, typer.Option("--model", metavar="NAME", help="Only this model. May be repeated.")
    ] = None,
    prefix: Annotated[str, typer.Option(metavar="TEXT", help="Only keys that start with this.")] = "",
) -> None:
    """Redo stored documents with the current models, behind live traffic."""
    from workers.review import reclassifying

    if documents and prefix:
        raise typer.BadParameter("Name the documents or give --prefix, not both.")
    services = load_services()
    ids = [document_id(services.sources, document) for document in documents or []]
    count = reclassifying.reclassify(services.intake, services.router, ids, models or [], prefix)
    print(f"Queued {count} documents. Those that the current version has classified get no new result.")
