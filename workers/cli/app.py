"""The list of commands."""

import typer

from workers.cli.evaluate import evaluate
from workers.cli.extract import extract
from workers.cli.train import train

app = typer.Typer(
    help="Classifies legislation as it is published.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def commands() -> None:
    """Classifies legislation as it is published."""


app.command()(extract)
app.command()(train)
app.command()(evaluate)
