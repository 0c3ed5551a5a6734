"""`lexstream retrain`."""

from typing import Annotated

import typer

from lexstream.workers.cli.context import load_services
from lexstream.workers.cli.output import describe_run, plain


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
