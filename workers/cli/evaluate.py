"""`lexstream evaluate`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lexstream.workers.cli.context import load_services
from lexstream.workers.cli.output import write_report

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
