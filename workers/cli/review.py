"""`lexstream correct` and `reclassify`."""

from typing import Annotated

import typer

from workers.cli.context import document_id, load_services
from workers.cli.output import plain


def correct(
    document: Annotated[str, typer.Argument(help="Its id, or its key within the inbox.")],
    labels: Annotated[
        list[str], typer.Argument(help='All its right labels: ids, names, or paths as "A > B".')
    ],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Needed if several models classified it.")
    ] = None,
) -> None:
    """Replace a result's labels. This is published, holds until the document changes, and is trained on."""
    from workers.review.correcting import Corrector

    services = load_services()
    corrector = Corrector(
        services.intake, services.router, services.archive, services.corrections, services.settings.limits
    )
    correction = corrector.correct(document_id(services.sources, document), labels, model)
    lines = [f"    {' > '.join(label.path)}" for label in correction.labels]
    print(plain([f"Corrected {correction.document_id} ({correction.model})", *lines]))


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
