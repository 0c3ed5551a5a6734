"""`lexstream dead-letters`."""

from typing import TYPE_CHECKING, Annotated

import typer

from lexstream.workers.cli.context import document_id, with_mounted_store
from lexstream.workers.cli.output import print_table

if TYPE_CHECKING:
    from lexstream.workers.archive.dead_letters import DeadLetter
    from lexstream.workers.services import Services

dead_letters_app = typer.Typer(
    help="What no model could classify, and why.", no_args_is_help=True, rich_markup_mode=None
)

Code = Annotated[str | None, typer.Option("--code", metavar="CODE", help="Only those with this error code.")]


@dead_letters_app.command("list")
def list_letters(
    code: Code = None, as_json: Annotated[bool, typer.Option("--json", help="One a line.")] = False
) -> None:
    """List the rejected and quarantined documents."""
    letters = (letter for letter in with_mounted_store().dead_letters if code in (None, letter.error.code))
    if as_json:
        for letter in letters:
            print(letter.model_dump_json())
        return
    newest_last = sorted(letters, key=lambda letter: letter.at)
    rows = [
        (f"{each.at:%Y-%m-%d %H:%M}", each.document.id, each.error.code, each.error.message)
        for each in newest_last
    ]
    print_table(["When (UTC)", "Document", "Code", "Reason"], rows)


@dead_letters_app.command()
def show(document: Annotated[str, typer.Argument(help="Its id, or its key within the inbox.")]) -> None:
    """Show one dead letter in full."""
    print(_find(with_mounted_store(), document).model_dump_json(indent=2))


@dead_letters_app.command()
def retry(
    documents: Annotated[list[str] | None, typer.Argument(help="Ids, or keys within the inbox.")] = None,
    code: Code = None,
    everything: Annotated[bool, typer.Option("--all", help="Every dead letter.")] = False,
) -> None:
    """Try documents again. One that fails in the same way gives no new result."""
    from lexstream.schemas.work import ALL_MODELS, DocumentHint

    if bool(documents) == bool(code or everything):
        raise typer.BadParameter("Name the documents, or give --code or --all.")
    services = with_mounted_store()
    letters = [_find(services, document) for document in documents] if documents else services.dead_letters
    hints = (DocumentHint(id=letter.document.id) for letter in letters if code in (None, letter.error.code))
    count = services.intake.submit_all(hints, "live" if documents else "backfill", redo=[ALL_MODELS])
    print(f"Queued {count} documents.")


def _find(services: "Services", document: str) -> "DeadLetter":
    from lexstream.pipelines.errors import LexstreamError

    letter = services.dead_letters.get(document_id(services.decisions.places, document))
    if letter is None:
        raise LexstreamError(f"{document} is not a dead letter. See `lexstream dead-letters list`.")
    return letter
