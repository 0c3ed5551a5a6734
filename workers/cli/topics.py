"""`lexstream train topics`, and `lexstream topics`."""

import logging
import sys
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lexstream.workers.cli.context import load_services
from lexstream.workers.cli.output import plain, print_table

if TYPE_CHECKING:
    from lexstream.pipelines.models.topics.recipe import TopicsRecipe
    from lexstream.schemas.corpus import CorpusRow
    from lexstream.schemas.manifest import Manifest

app = typer.Typer(help="Help with your own topics.", no_args_is_help=True, rich_markup_mode=None)

Model = Annotated[str, typer.Argument(help="A model's name, or a bundle's folder.")]
Out = Annotated[Path, typer.Option(metavar="FILE", help="A new .xlsx or .csv file.")]


class SourceChoice(StrEnum):
    DIRECTORY = "eu-directory"
    EUROVOC = "eurovoc"


def train_topics(recipe: "TopicsRecipe", out: Path, with_corrections: bool) -> None:
    from lexstream.pipelines.corpora.summary import summarise
    from lexstream.pipelines.models.topics.inputs import with_topics_read
    from lexstream.pipelines.training.train import train_bundle

    recipe = with_topics_read(recipe, _predecessor(recipe.name, out))
    depth = max(len(topic.path) for topic in recipe.topics)
    print(f"Topics:    {len(recipe.topics):,}{f' in {depth} levels' * (depth > 1)}", file=sys.stderr)
    rows, unlabelled = _documents(recipe, with_corrections)
    if rows:
        print(summarise(rows, recipe.languages), file=sys.stderr)
    if unlabelled:
        languages = ", ".join(sorted({row.language for row in unlabelled}))
        print(f"Unlabelled documents: {len(unlabelled):,} ({languages})", file=sys.stderr)
    bundle = train_bundle(recipe, rows, out, unlabelled=unlabelled)
    _print_findings(bundle.manifest)
    print(f"Wrote {bundle.manifest.name} {bundle.manifest.version} to {bundle.folder}")


@app.command()
def check(model: Model) -> None:
    """Say what each topic rests on, and which topics overlap or attract nothing."""
    manifest = load_services().models.current(model).bundle.manifest
    if manifest.family != "topics":
        raise typer.BadParameter(f"{manifest.name} is of the family {manifest.family}, not topics.")
    _print_findings(manifest)


@app.command()
def suggest_codes(
    taxonomy: Annotated[Path, typer.Option(metavar="FILE", help="Your topics.")],
    out: Out = Path("suggested-codes.xlsx"),
    source: Annotated[SourceChoice, typer.Option(help="Whose codes.")] = SourceChoice.DIRECTORY,
    encoder: Annotated[str | None, typer.Option(help="A sentence encoder's name or folder.")] = None,
) -> None:
    """Write your topics with proposed `maps_from` codes beside them, for you to confirm."""
    from lexstream.pipelines.corpora.sheets import write_sheet
    from lexstream.pipelines.models.topics.inputs import with_topics_read
    from lexstream.pipelines.models.topics.recipe import TopicsRecipe
    from lexstream.pipelines.training import topic_help

    _begin(out)
    recipe = TopicsRecipe(name="topics", family="topics", taxonomy=taxonomy)
    recipe.encoder = encoder or recipe.encoder
    header, rows = topic_help.suggest_codes(with_topics_read(recipe), source.value)
    write_sheet(out, header, rows)
    print_table(["Topic", "Suggested codes", "They mean"], [[row[1], *row[-2:]] for row in rows])
    print(f"Wrote {out}. Copy the codes that you agree with into the column `maps_from` of your topics.")


@app.command()
def to_label(
    model: Model,
    unlabelled: Annotated[list[Path], typer.Option(metavar="DIR", help="Documents. May be repeated.")],
    out: Out = Path("to-label.xlsx"),
    count: Annotated[int, typer.Option(min=1, help="How many to choose.")] = 100,
) -> None:
    """Write the documents whose labels would teach the most, as a sheet that comes back as a corpus."""
    from lexstream.pipelines.corpora.reader import read_unlabelled
    from lexstream.pipelines.corpora.sheets import write_sheet
    from lexstream.pipelines.models.topics.recipe import MOST_UNLABELLED
    from lexstream.pipelines.training.topic_help import worth_labelling

    _begin(out)
    bundle = load_services().models.current(model).bundle
    header, rows = worth_labelling(bundle, read_unlabelled(unlabelled, MOST_UNLABELLED), count)
    write_sheet(out, header, rows)
    print(f"Wrote {len(rows)} documents to {out}. Fill in `labels`, and train again with --corpus {out}.")


def _begin(out: Path) -> None:
    """A sheet that is there may hold hours of someone's work."""
    if out.exists() or out.suffix.lower() not in (".xlsx", ".csv"):
        raise typer.BadParameter(f"{out} must be a new file, ending in .xlsx or .csv.", param_hint="--out")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("lexstream.pipelines").setLevel(logging.INFO)


def _documents(recipe: "TopicsRecipe", with_corrections: bool) -> tuple[list["CorpusRow"], list["CorpusRow"]]:
    """The labelled ones and the others."""
    import tempfile

    from lexstream.pipelines.corpora import read_corpus
    from lexstream.pipelines.corpora.reader import read_unlabelled
    from lexstream.pipelines.models.topics.inputs import FEW_EXAMPLES
    from lexstream.workers.retraining.data import Snapshot

    few = FEW_EXAMPLES * len(recipe.topics)
    if not with_corrections:
        rows = read_corpus(recipe.corpus, train_all_below=few)
        return rows, read_unlabelled(recipe.unlabelled, recipe.max_unlabelled)
    with tempfile.TemporaryDirectory() as scratch:
        snapshot = Snapshot(load_services().store, recipe.name, Path(scratch, "data"))
        return snapshot.rows(recipe, few), snapshot.unlabelled(recipe)


def _predecessor(name: str, out: Path | None = None) -> "Manifest | None":
    """The bundle in `out`, else the latest of this name in the working folder, else the registry's."""
    from lexstream.pipelines.errors import LexstreamError
    from lexstream.pipelines.models.bundle import MANIFEST, parse_manifest

    for files in ([out / MANIFEST] if out else [], list(Path().glob(f"*/{MANIFEST}"))):
        found = []
        for file in files:
            with suppress(OSError, LexstreamError):
                found.append((file.stat().st_mtime, parse_manifest(file.read_bytes(), str(file))))
        if own := [pair for pair in found if pair[1].name == name]:
            return max(own, key=lambda pair: pair[0])[1]
    registry = load_services().registry
    return registry.manifest(name, versions[-1]) if (versions := registry.promoted(name)) else None


def _print_findings(manifest: "Manifest") -> None:
    from lexstream.pipelines.models.topics.inputs import grounds, remarks

    print_table(["Id", "Topic", "Rests on"], grounds(manifest))
    for remark in remarks(manifest):
        print(plain(remark))
