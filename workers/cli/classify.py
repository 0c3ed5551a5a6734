"""`lexstream classify` and `extract`, which read local files and need no server."""

import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from lexstream.pipelines.errors import LexstreamError, RejectedError, problems
from lexstream.workers.cli.output import plain, print_table, progress, summary

if TYPE_CHECKING:
    from lexstream.schemas.options import ResultOptions
    from lexstream.schemas.results import Result


class Rendered(NamedTuple):
    """As much of a result as the chosen output needs."""

    type: str
    line: str
    row: tuple[str, str, list[str]] | None
    result: "Result | None"


def classify(
    paths: Annotated[list[Path], typer.Argument(exists=True, readable=False, help="Files or folders.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME_OR_DIR", help="The model. [default: the routed ones]")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One result a line.")] = False,
    articles: Annotated[bool, typer.Option("--articles", help="Label each article and annex too.")] = False,
    label_language: Annotated[
        str | None, typer.Option(metavar="CODE", help="Name labels in this language, or in the `document`'s.")
    ] = None,
    review_target: Annotated[
        str | None, typer.Option(metavar="SHARE", help="Flag so that this share of the rest is right: 95%.")
    ] = None,
    review_share: Annotated[
        str | None, typer.Option(metavar="SHARE", help="Flag this share, the most doubtful: 20%.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write a spreadsheet: .xlsx or .csv.")
    ] = None,
    processes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="For many files. [default: one a core]")
    ] = None,
) -> None:
    """Classify files here and now, with no server. Exits with 1 if any was rejected."""
    from lexstream.pipelines.cores import cores
    from lexstream.workers.services import Services
    from lexstream.workers.serving.local_files import classify_on_all_cores
    from lexstream.workers.settings import load_settings

    settings = load_settings()
    asked = _options(label_language=label_language, review_target=review_target, review_share=review_share)
    services = Services(settings.model_copy(update={"routes": settings.routes_for(model, articles, asked)}))
    rows, types = [], set()

    def render(result: "Result") -> Rendered:
        row = None
        if not as_json and (not output or result.error):
            row = (_shortened(result.document.id), result.model_name or "", summary(result))
        return Rendered(
            result.type, result.model_dump_json() if as_json else "", row, result if output else None
        )

    def classified() -> "Iterator[Result]":
        limits, work = settings.limits, settings.work
        results = classify_on_all_cores(paths, services.router, limits, work, render, processes or cores())
        for each in results if as_json and sys.stdout.isatty() else progress(results, "results"):
            types.add(each.type)
            if each.line:
                print(each.line)
            if each.row:
                rows.append(each.row)
            if each.result:
                yield each.result

    if output:
        from lexstream.workers.review.sheet import write_review_sheet

        print(f"Wrote {write_review_sheet(classified(), output)} results to {plain(output)}", file=sys.stderr)
    else:
        deque(classified(), maxlen=0)
    if not types:
        raise LexstreamError(f"There are no documents in {', '.join(map(str, paths))}.")
    if rows:
        print_table(["Document", "Model", "Labels"], rows)
    raise typer.Exit(int("rejected" in types))


def extract(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A document in any known format.")
    ],
) -> None:
    """Print the text that a model would be given. Exits with 1 if the file is rejected."""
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


def _options(**typed: str | None) -> "ResultOptions":
    from pydantic import ValidationError

    from lexstream.schemas.options import ResultOptions

    try:
        return ResultOptions.model_validate(typed)
    except ValidationError as error:
        key, _, cause = problems(error.errors())[0].partition(": ")
        raise typer.BadParameter(cause, param_hint=f"--{key}".replace("_", "-")) from None


def _shortened(path: str) -> str:
    return path.removeprefix(f"{Path.cwd()}/")
