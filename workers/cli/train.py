"""`lexstream train`, `retrain` and `evaluate`."""

import sys
import tempfile
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lexstream.pipelines.errors import CorpusError, LexstreamError
from lexstream.workers.cli import models
from lexstream.workers.cli.context import load_services
from lexstream.workers.cli.output import describe_run, plain, print_logs, print_report, write_report

if TYPE_CHECKING:
    from lexstream.pipelines.evaluation.evaluate import Evaluation
    from lexstream.pipelines.models.base import Family
    from lexstream.schemas.corpus import CorpusRow
    from lexstream.schemas.manifest import Manifest
    from lexstream.schemas.recipe import Recipe


# The presets whose corpus `lexstream corpus fetch` builds.
FETCHABLE = {"eu-directory": "eurlex-acts", "eu-summaries": "eurlex-summaries"}


class SplitChoice(StrEnum):
    """The rows of a corpus to evaluate on."""

    train = "train"
    validation = "validation"
    test = "test"
    all = "all"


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
            metavar="DIR", help="Unlabelled documents, for `topics`, `encoder` and `blend`. May be repeated."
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
    from lexstream.pipelines.models import get_family, gpu
    from lexstream.pipelines.recipes import load_recipe
    from lexstream.workers.settings import load_settings

    print_logs("lexstream.pipelines")
    chosen = load_recipe(recipe, dict(map(_key_and_value, overrides or [])))
    chosen = chosen.model_copy(update={"taxonomy": taxonomy or chosen.taxonomy})
    family = get_family(chosen.family)
    if promote or family.may_use_gpu:  # faulty settings show before the training
        gpu.state.policy = load_settings().gpu
    if corrections and not family.takes_corrections:
        raise typer.BadParameter(f"A recipe of the family `{chosen.family}` takes no --corrections.")
    if unlabelled and not family.takes_unlabelled:
        raise typer.BadParameter(f"A recipe of the family `{chosen.family}` takes no --unlabelled.")
    chosen.corpus = corpus or chosen.corpus or family.fetch_corpus(chosen)
    if family.needs_examples and not chosen.corpus:
        hint = f" `lexstream corpus fetch {FETCHABLE[recipe]}` gives one." if recipe in FETCHABLE else ""
        raise CorpusError(f"The recipe {chosen.name} needs a corpus: name one with --corpus FILE.{hint}")
    out = out or _unused(Path(chosen.name))
    _train(family, chosen, out, unlabelled or [], corrections)
    if promote:
        models.add(out, promote=True)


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
    decisions_only: Annotated[
        bool,
        typer.Option("--decisions-only", help="Learn from editors' decisions, even if there is a corpus."),
    ] = False,
    queue: Annotated[bool, typer.Option("--queue", help="Leave it to a train worker, and return.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="The run as one JSON object.")] = False,
) -> None:
    """Retrain a model on its corpus or, without one, on editors' decisions. Promote it if it passes.

    Exits with 1 if refused or failed.
    """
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
    current = services.registry.current(model)
    if version not in (None, current):
        raise LexstreamError(f"A retraining replaces the current version, which is {model}@{current}.")
    if queue and model not in [plan.model for plan in settings.schedules]:
        raise SettingsError(f"--queue needs a [[retraining]] table for {model} in the settings.")
    request = RetrainingQueue(services.store).request(
        model,
        force=force,
        promote=promote,
        decisions_only=decisions_only or settings.retraining_of(model).decisions_only,
    )
    if queue:
        print(f"Requested the run {request.id}. `lexstream models show {model}` will show its verdict.")
        return
    run = wait_for_verdict(services.settings, services.store, request)
    print(run.model_dump_json() if as_json else plain(describe_run(run)))
    raise typer.Exit(int(run.needs_attention))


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
    """Score a model on a labelled corpus, and write a report with plots, over any earlier one."""
    from lexstream.pipelines.corpora import read_corpus
    from lexstream.pipelines.evaluation.evaluate import evaluate as evaluate_bundle
    from lexstream.pipelines.evaluation.report import render_report

    bundle = load_services().models.current(model).bundle
    evaluation = evaluate_bundle(bundle, read_corpus(corpus), split.value)
    for warning in evaluation.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    print(evaluation.model_dump_json() if as_json else _summary(evaluation))
    path = report or Path(f"{bundle.manifest.name}-{split}.html")
    write_report(path, render_report(evaluation, bundle.manifest), as_json)


def _train(
    family: "Family[Any]", recipe: "Recipe", out: Path, unlabelled: list[Path], corrections: bool
) -> None:
    from lexstream.pipelines.corpora.summary import summarise
    from lexstream.pipelines.training.train import train_bundle

    recipe = family.with_taxonomy_read(recipe, earlier=lambda: _predecessor(recipe.name, out))
    for line in family.report_inputs(recipe):
        print(line, file=sys.stderr)
    rows, others = _documents(family, recipe, unlabelled, corrections)
    if rows:
        print(summarise(rows, recipe.languages), file=sys.stderr)
    if others:
        languages = ", ".join(sorted({row.language for row in others}))
        print(f"Unlabelled documents: {len(others):,} ({languages})", file=sys.stderr)
    bundle = train_bundle(recipe, rows, out, unlabelled=others)
    print_report(family.report(bundle, rows))
    print(f"Wrote {bundle.manifest.name} {bundle.manifest.version} to {bundle.folder}")


def _documents(
    family: "Family[Any]", recipe: "Recipe", unlabelled: list[Path], corrections: bool
) -> tuple[list["CorpusRow"], list["CorpusRow"]]:
    """The labelled ones and the others."""
    from lexstream.pipelines.corpora import read_corpus
    from lexstream.workers.retraining.data import Snapshot

    few = family.train_all_below(recipe)
    if not corrections:
        return read_corpus(recipe.corpus, train_all_below=few), family.read_unlabelled(recipe, unlabelled)
    with tempfile.TemporaryDirectory() as scratch:
        snapshot = Snapshot(load_services().store, recipe.name, Path(scratch, "data"))
        return snapshot.rows(recipe, few), snapshot.unlabelled(recipe, unlabelled)


def _predecessor(name: str, out: Path) -> "Manifest | None":
    """The bundle in `out`, else the latest of this name in the working folder, else the registry's."""
    from lexstream.pipelines.models.bundle import MANIFEST, parse_manifest

    for files in ([out / MANIFEST], list(Path().glob(f"*/{MANIFEST}"))):
        found = []
        for file in files:
            with suppress(OSError, LexstreamError):
                found.append((file.stat().st_mtime, parse_manifest(file.read_bytes(), str(file))))
        own = [pair for pair in found if pair[1].name == name]
        if own:
            return max(own, key=lambda pair: pair[0])[1]
    registry = load_services().registry
    versions = registry.promoted(name)
    return registry.manifest(name, versions[-1]) if versions else None


def _key_and_value(override: str) -> tuple[str, str]:
    key, equals, value = override.partition("=")
    if not equals:
        raise typer.BadParameter(f"{override!r} is not KEY=VALUE.", param_hint="--set")
    return key.strip(), value.strip()


def _unused(folder: Path) -> Path:
    candidate, number = folder, 1
    while candidate.exists():
        number += 1
        candidate = folder.with_name(f"{folder.name}-{number}")
    return candidate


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
    routing, review = evaluation.routing, evaluation.review
    if routing:
        lines.append(
            f"R-precision over the classes: {routing.true} as routed, {routing.perfect} if routed perfectly"
        )
    if review and review.wrong:
        lines.append("Flagged for review  Errors caught  Right among the rest")
        lines += [f"{p.flagged:18}  {p.caught:13}  {p.right:20}" for p in review.curve[:11:2]]
    return "\n".join(lines)
