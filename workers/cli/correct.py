"""`lexstream correct`."""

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
    from workers.retraining import correcting

    services = load_services()
    correction = correcting.correct(services, document_id(services, document), labels, model)
    lines = [f"    {' > '.join(label.path)}" for label in correction.labels]
    print(plain("\n".join([f"Corrected {correction.document_id} ({correction.model})", *lines])))
