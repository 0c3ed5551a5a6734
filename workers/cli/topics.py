"""`lexstream topics`: the topics family's own commands."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lexstream.workers.cli.context import load_services
from lexstream.workers.cli.output import print_logs, print_report, print_table

app = typer.Typer(help="Help with your own topics.", no_args_is_help=True)

Model = Annotated[str, typer.Argument(help="A model's name, or a bundle's folder.")]
Out = Annotated[Path, typer.Option(metavar="FILE", help="A new .xlsx or .csv file.")]


class SourceChoice(StrEnum):
    """A built-in model whose codes can be suggested for a topic."""

    DIRECTORY = "eu-directory"
    EUROVOC = "eurovoc"


@app.command()
def check(model: Model) -> None:
    """Say what each topic rests on, and which topics overlap or attract nothing."""
    from lexstream.pipelines.models.topics.inputs import topics_of

    bundle = load_services().models.current(model).bundle
    manifest = bundle.manifest
    if not topics_of(manifest):
        raise typer.BadParameter(f"{manifest.name} is of the family {manifest.family}, not topics.")
    print_report(bundle.family.report(bundle, []))


@app.command()
def suggest_codes(
    taxonomy: Annotated[Path, typer.Option(metavar="FILE", help="Your topics.")],
    out: Out = Path("suggested-codes.xlsx"),
    source: Annotated[SourceChoice, typer.Option(help="Whose codes.")] = SourceChoice.DIRECTORY,
    encoder: Annotated[str | None, typer.Option(help="A sentence encoder's name or folder.")] = None,
) -> None:
    """Write your topics with proposed `maps_from` codes beside them, for you to confirm."""
    from lexstream.pipelines.corpora.sheets import write_sheet
    from lexstream.pipelines.models.topics import suggestions
    from lexstream.pipelines.models.topics.inputs import with_topics_read
    from lexstream.pipelines.models.topics.recipe import TopicsRecipe

    _begin(out)
    recipe = TopicsRecipe(name="topics", family="topics", taxonomy=taxonomy)
    recipe.encoder = encoder or recipe.encoder
    header, rows = suggestions.suggest_codes(with_topics_read(recipe), source.value)
    write_sheet(out, header, rows)
    print_table(["Topic", "Suggested codes", "They mean"], [[row[1], *row[-2:]] for row in rows])
    print(f"Wrote {out}. Copy the codes that you agree with into the column `maps_from` of your topics.")


@app.command()
def to_label(
    model: Model,
    unlabelled: Annotated[list[Path], typer.Option(metavar="DIR", help="Documents. May be repeated.")],
    out: Out = Path("to-label.xlsx"),
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many to choose.")] = 100,
) -> None:
    """Write the documents whose labels would teach the most, as a sheet that comes back as a corpus."""
    from lexstream.pipelines.corpora.reader import read_unlabelled
    from lexstream.pipelines.corpora.sheets import write_sheet
    from lexstream.pipelines.models.base import MOST_UNLABELLED
    from lexstream.pipelines.models.topics.suggestions import worth_labelling

    _begin(out)
    bundle = load_services().models.current(model).bundle
    header, rows = worth_labelling(bundle, read_unlabelled(unlabelled, MOST_UNLABELLED), count)
    write_sheet(out, header, rows)
    print(f"Wrote {len(rows)} documents to {out}. Fill in `labels`, and train again with --corpus {out}.")


def _begin(out: Path) -> None:
    """A sheet that is there may hold hours of someone's work."""
    if out.exists() or out.suffix.lower() not in (".xlsx", ".csv"):
        raise typer.BadParameter(f"{out} must be a new file, ending in .xlsx or .csv.", param_hint="--out")
    print_logs("lexstream.pipelines")
