"""`lexstream up`, `worker`, `producer`, `beat`, `serve` and `token`."""

import os
import socket
from enum import StrEnum
from typing import Annotated

import typer

from lexstream.workers.cli.context import load_services


class WorkerRole(StrEnum):
    """The kind of work that a worker takes."""

    PREPARE = "prepare"
    OCR = "ocr"
    INFER = "infer"
    TRAIN = "train"
    SHADOW = "shadow"


def up() -> None:
    """Run the whole system on this machine until Ctrl-C."""
    from lexstream.workers.runtime.supervisor import run_everything

    services = load_services()
    services.start_logging("up", default_format="text")
    run_everything(services)


def worker(
    role: Annotated[WorkerRole, typer.Argument(help="The work that it takes.")],
    concurrency: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Child processes. [default: one a core for prepare, 2 on a GPU, else 1]"
        ),
    ] = None,
) -> None:
    """Run one worker of a cluster."""
    if role == WorkerRole.SHADOW and (concurrency or 1) > 1:
        raise typer.BadParameter("A shadow worker has no children. Start several.")
    if role in (WorkerRole.PREPARE, WorkerRole.OCR, WorkerRole.SHADOW):  # other processes fill the cores
        for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
            os.environ.setdefault(variable, "1")
    from lexstream.workers.runtime.process import started

    with started(role.value) as services:
        from lexstream.workers.runtime.worker import run_shadow, run_worker

        if role == WorkerRole.SHADOW:
            run_shadow(services)
        else:
            raise typer.Exit(run_worker(services, role.value, concurrency))


def producer() -> None:
    """Watch the sources and enqueue what is new, changed or gone."""
    from lexstream.workers.runtime.process import started

    with started("producer") as services:
        from lexstream.workers.runtime.producer import run_producer

        run_producer(services)


def beat() -> None:
    """Sweep overdue work, catch subscribers up and schedule retraining."""
    from lexstream.workers.runtime.process import started

    with started("beat") as services:
        from lexstream.workers.runtime.beat import run_beat

        run_beat(services)


def serve(inherited_socket: Annotated[int | None, typer.Option(hidden=True)] = None) -> None:
    """Serve the API and the editors' page. Classifying needs no Redis."""
    from lexstream.workers.runtime.listening import invitation, listen
    from lexstream.workers.runtime.process import started_serving

    with started_serving() as services:
        from lexstream.workers.runtime.server import run_server

        if inherited_socket is None:
            listening = listen(services.settings.http)
            print(invitation(listening, services.settings), flush=True)
        else:
            listening = socket.socket(fileno=inherited_socket)
        run_server(services, listening)


def token() -> None:
    """Print the token for the API and the page, where the settings have none."""
    from lexstream.workers.errors import SettingsError
    from lexstream.workers.storage.private import own_token

    settings = load_services().settings
    if settings.http.named_tokens:
        raise SettingsError("The settings have tokens (http.token or http.tokens), and only those are taken.")
    print(own_token(settings.home))
