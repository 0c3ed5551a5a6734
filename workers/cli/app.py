"""The list of commands."""

from typing import Annotated

import typer

from lexstream.workers.cli import controls, decisions, models, results, run, status, topics
from lexstream.workers.cli import decisions as history
from lexstream.workers.cli import sources as bucket
from lexstream.workers.cli import sources as corpus
from lexstream.workers.cli import sources as eurlex
from lexstream.workers.cli import status as dead_letters
from lexstream.workers.cli.backup import backup, restore
from lexstream.workers.cli.changing_models import reclassify
from lexstream.workers.cli.classify import classify, extract
from lexstream.workers.cli.status import doctor
from lexstream.workers.cli.train import evaluate, retrain, train

app = typer.Typer(
    help="Classifies legislation as it is published.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"lexstream {version('lexstream')}")
        raise typer.Exit


@app.callback()
def commands(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Classifies legislation as it is published."""


app.command()(classify)
app.command()(extract)
app.command()(run.up)
app.command()(run.worker)
app.command()(run.producer)
app.command()(run.beat)
app.command()(run.serve)
app.command()(run.token)
app.add_typer(results.app, name="results")
app.command()(status.status)
app.command()(controls.pause)
app.command()(controls.resume)
app.add_typer(controls.backfill, name="backfill")
app.command()(status.confirm_withdrawals)
app.add_typer(dead_letters.dead_letters_app, name="dead-letters")
app.command()(train)
app.command()(evaluate)
app.add_typer(topics.app, name="topics")
app.add_typer(models.app, name="models")
app.command()(reclassify)
app.command()(decisions.correct)
app.command()(decisions.approve)
app.command()(decisions.undo)
app.add_typer(decisions.app, name="review")
app.command()(history.history)
app.command()(history.purge)
app.command()(retrain)
app.command()(doctor)
app.command()(backup)
app.command()(restore)
app.add_typer(bucket.bucket_app, name="bucket")
app.add_typer(eurlex.eurlex_app, name="eurlex")
app.add_typer(corpus.corpus_app, name="corpus")
