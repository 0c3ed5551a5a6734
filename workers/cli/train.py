"""`lexstream train`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lexstream.workers.cli import models
from lexstream.workers.cli.output import print_table
from lexstream.workers.cli.topics import train_topics

if TYPE_CHECKING:
    from lexstream.schemas.recipe import Recipe

# The presets whose corpus `lexstream corpus fetch` builds.
FETCHABLE = {"eu-directory": "eurlex-acts", "eu-summaries": "eurlex-summaries"}


def train(
    recipe: Annotated[str, typer.Argument(help="A built-in recipe's name, or a TOML file.")],
    corpus: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A labelled corpus. May be repeated.")
    ] = None,
    taxonomy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your topics: CSV, xlsx, SKOS or Annif's TSV.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="For `topics` and `encoder`: documents without labels. May be repeated."
        ),
    ] = None,
    corrections: Annotated[
        bool, typer.Option("--corrections", help="For `topics`: add the model's training data in the store.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The bundle's folder. [default: a new ./NAME]")
    ] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Changes a key of the recipe.")
    ] = None,
    promote: Annotated[
        bool, typer.Option("--promote", help="Also add it to the registry, as the current version.")
    ] = False,
) -> None:
    """Train a model and write its bundle."""
    import logging

    from lexstream.pipelines.models import gpu
    from lexstream.pipelines.models.topics.recipe import TopicsRecipe
    from lexstream.pipelines.recipes import load_recipe
    from lexstream.workers.settings import load_settings

    logging.basicConfig(format="%(message)s")
    logging.getLogger("lexstream.pipelines").setLevel(logging.INFO)
    chosen = load_recipe(recipe, dict(map(_key_and_value, overrides or [])))
    chosen = chosen.model_copy(update={"taxonomy": taxonomy or chosen.taxonomy})
    if promote or chosen.family not in ("linear", "thesaurus"):  # faulty settings show before the training
        gpu.state.policy = load_settings().gpu
    out = out or _unused(Path(chosen.name))
    if isinstance(chosen, TopicsRecipe):
        chosen.corpus, chosen.unlabelled = corpus or chosen.corpus, unlabelled or chosen.unlabelled
        train_topics(chosen, out, corrections)
    elif corrections:
        raise typer.BadParameter("Only a `topics` recipe takes --corrections.")
    elif unlabelled and chosen.family not in ("encoder", "blend"):
        raise typer.BadParameter("Only `topics`, `encoder` and `blend` recipes take --unlabelled.")
    else:
        corpus = corpus or chosen.corpus or _fetched_corpus(chosen, FETCHABLE.get(recipe))
        _train_on(corpus, chosen, out, unlabelled or [])
    if promote:
        models.add(out, promote=True)


def _train_on(corpus: list[Path], recipe: "Recipe", out: Path, unlabelled: list[Path]) -> None:
    from lexstream.pipelines.corpora import read_corpus
    from lexstream.pipelines.corpora.reader import read_unlabelled
    from lexstream.pipelines.corpora.summary import summarise
    from lexstream.pipelines.models.topics.recipe import MOST_UNLABELLED
    from lexstream.pipelines.training.train import train_bundle

    rows = read_corpus(corpus)
    print(summarise(rows, recipe.languages), file=sys.stderr)
    bundle = train_bundle(recipe, rows, out, unlabelled=read_unlabelled(unlabelled, MOST_UNLABELLED))
    if "members" in bundle.manifest.metrics:
        _print_members(bundle.manifest.metrics)
    print(f"Wrote {bundle.manifest.name} {bundle.manifest.version} to {bundle.folder}")
    if getattr(recipe, "benchmark", None):
        from lexstream.pipelines.evaluation import preset

        if report := preset.report(bundle, rows):
            print(report)


def _print_members(metrics: dict[str, Any]) -> None:
    """What each member of a blend adds."""

    def by_level(figures: list[float], decimals: int = 1) -> str:
        return " / ".join(f"{figure:.{decimals}f}" for figure in figures)

    rows = [
        (
            f"{number}. {each['name']}",
            by_level(each["weights"], 2),
            by_level(each["alone"]),
            by_level(each["without"]),
        )
        for number, each in enumerate(metrics["members"], 1)
    ]
    print_table(["Member", "Weight", "R-precision alone", "Of the others"], rows)
    together = by_level(metrics["validation_r_precision"])
    print(f"The blend's R-precision on the same {metrics['rows']} rows: {together}")


def _key_and_value(override: str) -> tuple[str, str]:
    key, equals, value = override.partition("=")
    if not equals:
        raise typer.BadParameter(f"{override!r} is not KEY=VALUE.", param_hint="--set")
    return key.strip(), value.strip()


def _fetched_corpus(recipe: "Recipe", source: str | None) -> list[Path]:
    from lexstream.pipelines.errors import CorpusError

    if getattr(recipe, "benchmark", None):
        from lexstream.pipelines.evaluation import preset

        return preset.fetch_corpus()
    hint = f" `lexstream corpus fetch {source}` gives one." if source else ""
    raise CorpusError(f"The recipe {recipe.name} needs a corpus: name one with --corpus FILE.{hint}")


def _unused(folder: Path) -> Path:
    candidate, number = folder, 1
    while candidate.exists():
        number += 1
        candidate = folder.with_name(f"{folder.name}-{number}")
    return candidate
