"""`lexstream extract`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from lexstream.workers.cli.output import plain


def extract(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A document in any known format.")
    ],
) -> None:
    """Print the text that a model would be given. Exit 1 if the file is rejected."""
    from lexstream.pipelines.errors import RejectedError
    from lexstream.pipelines.reading import read_document
    from lexstream.pipelines.reading.ocr import tesseract
    from lexstream.workers.serving.local_files import read_file
    from lexstream.workers.settings import load_settings

    limits = load_settings().limits
    try:
        document = read_document(read_file(file, limits), limits, ocr=tesseract)
    except RejectedError as error:
        print(plain(f"Rejected ({error.notice.code}): {error}"), file=sys.stderr)
        raise typer.Exit(1) from None
    for warning in document.warnings:
        print(plain(f"Warning ({warning.code}): {warning.message}"), file=sys.stderr)
    sys.stdout.buffer.write(f"{document.text}\n".encode())
