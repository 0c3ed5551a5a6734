"""Trains each network at every rate, repeats the best rate over the seeds, and keeps the best run."""

import logging
import shutil
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median, stdev

from pydantic import JsonValue

from lexstream.pipelines.models.base import TrainingJob, TrainingSummary
from lexstream.pipelines.models.checkpoint import Checkpoint
from lexstream.pipelines.models.encoder.examples import Example, name_examples, spelt_names
from lexstream.pipelines.models.encoder.fitting_exits import add_exits
from lexstream.pipelines.models.encoder.layout import HEADS, Layout, network_folder, network_specs
from lexstream.pipelines.models.encoder.preparer import EncoderPreparer
from lexstream.pipelines.models.encoder.pretrained import cut, load_config, save_tokenizer
from lexstream.pipelines.models.encoder.recipe import EncoderRecipe, Loss
from lexstream.pipelines.models.encoder.run import NetworkTask, RunResult, TrainingRun
from lexstream.pipelines.models.encoder.runtimes import Window, from_arrays
from lexstream.pipelines.models.encoder.runtimes.selection import write_probe
from lexstream.pipelines.models.encoder.runtimes.weights import WEIGHTS, rewrite_as_int8
from lexstream.pipelines.models.hardware import best_device
from lexstream.schemas.manifest import Familiarity

log = logging.getLogger(__name__)

TIMED_STEPS = 5
READING_COST = 0.3  # a window without gradients, against one with
SLOW_SECONDS = 6 * 3600


def train(job: TrainingJob[EncoderRecipe]) -> TrainingSummary:
    if job.recipe.vocabulary == "corpus":
        job = _with_cut_encoder(job)
    specs = network_specs(job.recipe, len(job.taxonomy.levels), load_config(job.recipe).num_hidden_layers)
    layout = Layout(version=2 if job.recipe.weights == "int8" else 1, loss=_loss(job), towers=specs)
    layout.write(job.folder)
    save_tokenizer(job.recipe, job.folder)
    preparer = EncoderPreparer(job.folder, job.recipe)
    tasks = _tasks(job, layout, preparer)
    _announce_duration(tasks)
    searches = [_search(task, network_folder(job.checkpoints, n)) for n, task in enumerate(tasks)]
    for n, (task, runs) in enumerate(zip(tasks, searches, strict=True)):
        _save(task, _best(runs), network_folder(job.folder, n))
        write_probe(network_folder(job.folder, n), task.spec, _probe_windows(job, preparer))
    add_exits(job.folder, job.taxonomy, [*job.train, *job.unlabelled], job.validation, preparer)
    metrics: list[JsonValue] = list(map(_metrics, tasks, searches))
    deepest = _best(searches[-1]).progress
    languages = sorted({*job.recipe.further_languages, *(row.language for row in job.train)})
    summary = TrainingSummary(
        {"towers": metrics, "best_epoch": deepest.best_epoch}, deepest.history, languages
    )
    if job.recipe.further_languages:  # of languages without rows, no words are known
        summary.familiarity = Familiarity()
    return summary


def _with_cut_encoder(job: TrainingJob[EncoderRecipe]) -> TrainingJob[EncoderRecipe]:
    texts = [row.full_text for row in (*job.train, *job.validation, *job.unlabelled)]
    texts += [node.path[-1] for node in job.taxonomy.nodes]
    texts += spelt_names(job.taxonomy, job.train)
    folder = job.checkpoints / "encoder"
    shutil.rmtree(folder, ignore_errors=True)  # a killed run may have left half of it
    cut(job.recipe, texts, folder)
    return replace(job, recipe=job.recipe.model_copy(update={"encoder": str(folder)}))


def _loss(job: TrainingJob[EncoderRecipe]) -> Loss:
    if job.recipe.loss != "auto":
        return job.recipe.loss
    return "sigmoid" if any(len(set(row.labels)) > 1 for row in job.train) else "softmax"


def _tasks(job: TrainingJob[EncoderRecipe], layout: Layout, preparer: EncoderPreparer) -> list[NetworkTask]:
    documents = [Example.of(row, preparer) for row in job.train]
    validation = [Example.of(row, preparer) for row in job.validation]
    names = name_examples(job.taxonomy, job.train, preparer) if job.recipe.label_names else []
    unlabelled = [
        Example(Example.of(row, preparer).windows, [], targets)
        for row, targets in zip(job.unlabelled, job.soft_targets, strict=True)
    ]
    shared = (layout.loss, best_device(), documents, names, validation, job.validation, unlabelled)
    return [NetworkTask(job.recipe, job.taxonomy, spec, *shared) for spec in layout.towers]


def _announce_duration(tasks: list[NetworkTask]) -> None:
    """From a few real steps, on a network that is then thrown away."""
    task, recipe = tasks[0], tasks[0].recipe
    run = TrainingRun(task, recipe.rates[0], recipe.seed)
    batches, paces = run.batches(0), []
    for number, batch in enumerate(batches[:TIMED_STEPS]):
        start = time.perf_counter()
        run.step(batch, number).item()  # waits for the card
        paces.append((time.perf_counter() - start) / sum(len(tokens) for tokens, _ in batch))
    trained = recipe.epochs * sum(len(tokens) for batch in batches for tokens, _ in batch)
    read = sum(len(e.opening) for e in task.validation * recipe.epochs + task.examples * recipe.fit_heads)
    runs = len(tasks) * (len(set(recipe.rates)) + recipe.seeds - 1)
    seconds = runs * median(paces) * (trained + READING_COST * read)
    log.info("Training should take about %s on %s.", _duration(seconds), task.device.type.upper())
    if seconds > SLOW_SECONDS and task.device.type == "cpu":
        log.warning("Without a GPU, the `linear` recipe trains on the same corpus in minutes.")


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds"


def _search(task: NetworkTask, folder: Path) -> list[RunResult]:
    def attempt(rate: float, seed: int) -> RunResult:
        log.info("Levels %s at the rate %g, seed %d.", [n + 1 for n in task.spec.levels], rate, seed)
        checkpoint = Checkpoint(folder / f"{rate}-{seed}")
        if len(checkpoint.progress().history) < task.recipe.epochs:
            TrainingRun(task, rate, seed).complete(checkpoint)
        return RunResult(rate, seed, checkpoint.progress(), checkpoint)

    first = task.recipe.seed
    runs = [attempt(rate, first) for rate in dict.fromkeys(task.recipe.rates)]
    rate = _best(runs).rate
    return runs + [attempt(rate, seed) for seed in range(first + 1, first + task.recipe.seeds)]


def _best(runs: list[RunResult]) -> RunResult:
    return max(runs, key=lambda run: fmean(run.progress.best or [0]))


def _save(task: NetworkTask, run: RunResult, folder: Path) -> None:
    network = task.new_network()
    run.checkpoint.restore_best(network)
    if task.recipe.zero_shot:
        task.set_unseen_heads(network)
    network.save(folder)
    if task.recipe.weights == "int8":
        rewrite_as_int8(folder / WEIGHTS)
        rewrite_as_int8(folder / HEADS)


def _probe_windows(job: TrainingJob[EncoderRecipe], preparer: EncoderPreparer) -> list[Window]:
    """Made of the labels' names, which the manifest has anyway, so that a bundle holds no document's text."""
    names = [node.path[-1] for node in job.taxonomy.nodes]
    texts = [" ".join(names), *names[:3]]
    return [from_arrays(preparer.prepare(text, job.train[0].language).arrays)[0] for text in texts]


def _metrics(task: NetworkTask, runs: list[RunResult]) -> JsonValue:
    best = _best(runs)
    by_level = list(zip(*(run.progress.best for run in runs if run.rate == best.rate), strict=True))
    return {
        "levels": [level + 1 for level in task.spec.levels],
        "rate": best.rate,
        "seed": best.seed,
        "runs": [{"rate": run.rate, "seed": run.seed, "validation": list(run.progress.best)} for run in runs],
        "validation_mean": [round(fmean(scores), 2) for scores in by_level],
        "validation_deviation": [round(stdev(scores), 2) if scores[1:] else None for scores in by_level],
    }
