"""The list of commands."""

from typing import Annotated

import typer

from lexstream.workers.cli import (
    administration,
    changing_models,
    classify,
    decisions,
    diff,
    digests,
    models,
    results,
    run,
    sources,
    status,
    subscriptions,
    topics,
    train,
)

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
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


app.command()(classify.classify)
app.command()(classify.extract)
app.command()(diff.diff)
app.command()(digests.digest)
app.command()(run.up)
app.command()(run.worker)
app.command()(run.producer)
app.command()(run.beat)
app.command()(run.serve)
app.command()(run.token)
app.command()(status.status)
app.command()(administration.pause)
app.command()(administration.resume)
app.command()(status.confirm_withdrawals)
app.command()(train.train)
app.command()(train.evaluate)
app.command()(changing_models.reclassify)
app.command()(decisions.correct)
app.command()(decisions.approve)
app.command()(decisions.undo)
app.command()(decisions.history)
app.command()(decisions.purge)
app.command()(train.retrain)
app.command()(status.doctor)
app.command()(administration.backup)
app.command()(administration.restore)

app.add_typer(results.app, name="results")
app.add_typer(results.refused_app, name="refused")
app.add_typer(subscriptions.app, name="subscriptions")
app.add_typer(administration.backfill, name="backfill")
app.add_typer(status.dead_letters_app, name="dead-letters")
app.add_typer(topics.app, name="topics")
app.add_typer(models.app, name="models")
app.add_typer(decisions.app, name="review")
app.add_typer(sources.bucket_app, name="bucket")
app.add_typer(sources.eurlex_app, name="eurlex")
app.add_typer(sources.corpus_app, name="corpus")
