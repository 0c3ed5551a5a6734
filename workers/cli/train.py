"""The commands that make and score a model: train, retrain and evaluate."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lexstream.workers.cli import models
from lexstream.workers.cli.context import load_services
from lexstream.workers.cli.output import describe_run, plain, print_table, write_report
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


def retrain(
    model: Annotated[str, typer.Argument(help="A model's name.")],
    force: Annotated[bool, typer.Option("--force", help="Even if the data is unchanged.")] = False,
    promote: Annotated[
        bool | None,
        typer.Option(
            "--promote/--no-promote",
            help="Whether a candidate that passes becomes current. [default: as the settings say, or yes]",
            show_default=False,
        ),
    ] = None,
    queue: Annotated[bool, typer.Option("--queue", help="Leave it to a train worker, and return.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="The run as one JSON object.")] = False,
) -> None:
    """Retrain a model here and now, and promote it if it passes. Exits with 1 if refused or failed."""
    from lexstream.pipelines.errors import LexstreamError
    from lexstream.workers.errors import SettingsError
    from lexstream.workers.retraining.runner import wait_for_verdict
    from lexstream.workers.retraining.runs import RetrainingQueue
    from lexstream.workers.services import Services
    from lexstream.workers.serving.registry import split_version

    settings = load_services().settings
    monitoring = settings.monitoring.model_copy(
        update={"log_format": settings.monitoring.log_format or "text"}
    )
    services = Services(settings.model_copy(update={"monitoring": monitoring}))
    services.start_logging("train")
    model, version = split_version(model)
    if version not in (None, current := services.registry.current(model)):
        raise LexstreamError(f"A retraining replaces the current version, which is {model}@{current}.")
    if queue and model not in [plan.model for plan in settings.retraining]:
        raise SettingsError(f"--queue needs a [[retraining]] table for {model} in the settings.")
    request = RetrainingQueue(services.store).request(model, force=force, promote=promote)
    if queue:
        print(f"Requested the run {request.id}. `lexstream models show {model}` will show its verdict.")
        return
    run = wait_for_verdict(services.settings, services.store, request)
    print(run.model_dump_json() if as_json else plain(list(describe_run(run))))
    raise typer.Exit(int(run.needs_attention))


if TYPE_CHECKING:
    from lexstream.pipelines.evaluation.figures import Evaluation


class SplitChoice(StrEnum):
    train = "train"
    validation = "validation"
    test = "test"
    all = "all"


def evaluate(
    model: Annotated[str, typer.Argument(help="A model's name, NAME@VERSION, or a bundle's folder.")],
    corpus: Annotated[list[Path], typer.Option(metavar="FILE", help="A labelled corpus. May be repeated.")],
    split: Annotated[SplitChoice, typer.Option(help="The rows to evaluate on.")] = SplitChoice.test,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="The HTML report. [default: ./NAME-SPLIT.html]"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
) -> None:
    """Score a model on a labelled corpus, and write a report with plots. It replaces an earlier one."""
    from lexstream.pipelines.corpora import read_corpus
    from lexstream.pipelines.evaluation.evaluate import evaluate as evaluate_bundle
    from lexstream.pipelines.evaluation.report import render_report

    bundle = load_services().models.current(model).bundle
    evaluation = evaluate_bundle(bundle, read_corpus(corpus), split.value)
    for warning in evaluation.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    print(evaluation.model_dump_json() if as_json else _summary(evaluation))
    path = report or Path(f"{bundle.manifest.name}-{split}.html")
    write_report(path, render_report(evaluation, bundle.manifest))
    print(f"Report: {path}", file=sys.stderr if as_json else sys.stdout)


def _summary(evaluation: "Evaluation") -> str:
    model = evaluation.model
    lines = [
        f"{model.name} {model.version} on {evaluation.documents} documents (split: {evaluation.split})",
        "Level  R-precision  Precision  Recall  Micro F1  Macro F1    P@5  nDCG@10",
    ]
    levels = zip(evaluation.r_precision, evaluation.document_level, evaluation.ranking, strict=True)
    for r_precision, level, ranking in levels:
        micro = f"{level.micro.precision:9.1f}  {level.micro.recall:6.1f}  {level.micro.f1:8.1f}"
        best = f"{ranking.precision_at[5]:5.1f}  {ranking.ndcg_at[10]:7.1f}"
        lines.append(f"{level.level:5}  {r_precision:11.1f}  {micro}  {level.macro.f1:8.1f}  {best}")
    if routing := evaluation.routing:
        lines.append(
            f"R-precision over the classes: {routing.true} as routed, {routing.perfect} if routed perfectly"
        )
    if (review := evaluation.review) and review.wrong:
        lines.append("Flagged for review  Errors caught  Right among the rest")
        lines += [f"{p.flagged:18}  {p.caught:13}  {p.right:20}" for p in review.curve[:11:2]]
    return "\n".join(lines)
