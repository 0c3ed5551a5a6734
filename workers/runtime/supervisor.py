"""`lexstream up`: every role as a child process, restarted if it dies."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from billiard.util import set_pdeathsig
from filelock import FileLock, Timeout

from lexstream.pipelines.cores import cores
from lexstream.workers.errors import OutageError, RedisOutageError, SettingsError
from lexstream.workers.queueing.controls import controls_in_force, copy_controls
from lexstream.workers.queueing.ledger import OLDEST_REDIS, Ledger
from lexstream.workers.queueing.redis_access import redis_command
from lexstream.workers.queueing.requirements import check_servers
from lexstream.workers.runtime.listening import invitation, listen
from lexstream.workers.runtime.process import check_models, make_first_folders, stop_on_signal
from lexstream.workers.services import Services
from lexstream.workers.settings.work import Monitoring
from lexstream.workers.storage.private import make_folder

log = logging.getLogger(__name__)

# In the order of their metrics ports.
ROLES = ("beat", "producer", "prepare", "infer", "ocr", "train", "shadow", "serve")
RESTART_SECONDS = 2


class Child:
    """A process that the supervisor keeps running."""

    def __init__(
        self,
        name: str,
        command: list[str],
        variables: dict[str, str] | None = None,
        files: Sequence[int] = (),
    ) -> None:
        self.name, self.command, self.environment = name, command, os.environ | (variables or {})
        self.files = files  # descriptors that it inherits
        self._start()

    def restart_if_ended(self) -> None:
        if self.process.poll() is not None and time.monotonic() > self.started + RESTART_SECONDS:
            log.error("%s ended with status %d and is being restarted", self.name, self.process.returncode)
            self._start()

    def wait(self, deadline: float) -> None:
        try:
            self.process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            log.error("%s did not stop in time and was killed; its work resumes at the next start", self.name)
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def _start(self) -> None:
        # In its own session, so that Ctrl-C reaches only the supervisor, which stops Redis last.
        self.process = subprocess.Popen(
            self.command,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            pass_fds=self.files,
            start_new_session=True,
            preexec_fn=_follow_parent,
        )
        self.started = time.monotonic()


def run_everything(services: Services) -> None:
    settings, stop = services.settings, stop_on_signal()
    make_folder(settings.home)
    check_models(services)
    with ExitStack() as cleanup:
        try:
            cleanup.enter_context(FileLock(settings.home / "up.lock", timeout=0, mode=0o600))
        except Timeout:
            raise SettingsError(f"`lexstream up` is already running in {settings.home}.") from None
        page = None
        if settings.http.enabled:
            page = cleanup.enter_context(listen(settings.http, or_any_port=True))
        where = f"\n{invitation(page, settings)}" if page else ""
        servers = [] if settings.redis_url else [Child("redis-server", redis_command(settings.home))]
        cleanup.callback(_stop, servers, 60)
        _await_redis(services.ledger, settings.home, servers, stop)
        check_servers(services.redis, settings.broker_url)
        make_first_folders(services)
        is_needed = {
            "train": bool(settings.schedules),
            "shadow": bool(settings.shadows),
            "serve": bool(page),
        }
        roles = [_role(settings.monitoring, role, page) for role in ROLES if is_needed.get(role, True)]
        cleanup.callback(_stop, roles, settings.work.drain_seconds + 10)
        print(f"lexstream is up. Put documents into {services.inbox.id_prefix}{where}", flush=True)
        print("`lexstream results` shows their results. Ctrl-C stops.", flush=True)
        with suppress(OutageError):
            copy_controls(services.store, services.redis)
            if controls_in_force(services.redis).intake_paused:
                print("The intake is paused. `lexstream resume` ends that.", flush=True)
        while not stop.wait(0.2):
            for child in (*servers, *roles):
                child.restart_if_ended()
        log.info("Finishing the work in hand")


def _role(monitoring: Monitoring, role: str, page: socket.socket | None) -> Child:
    options = ["--concurrency", str(max(1, cores() // 2))] if role == "ocr" else []
    arguments = [role] if role in ("beat", "producer") else ["worker", *options, role]
    files = [page.fileno()] if page and role == "serve" else []
    if files:
        arguments = [role, f"--inherited-socket={files[0]}"]
    variables = {
        "LEXSTREAM_MONITORING__PORT": str(monitoring.port and monitoring.port + ROLES.index(role)),
        "LEXSTREAM_MONITORING__LOG_FORMAT": monitoring.log_format or "text",
    }
    # -P: a folder named `lexstream` in the current directory must not stand in for ours.
    return Child(role, [sys.executable, "-P", "-m", "lexstream", *arguments], variables, files)


def _await_redis(ledger: Ledger, home: Path, servers: list[Child], stop: threading.Event) -> None:
    """Our own may take long to load its file. Any other must answer at once."""
    while not stop.is_set():
        try:
            version = ledger.redis.info("server")["redis_version"]
            ledger.is_built()
        except RedisOutageError as error:
            if not servers:
                raise OutageError(f"Check LEXSTREAM_REDIS_URL. {error}") from error
            if servers[0].process.poll() is not None:
                raise OutageError(f"Redis did not start. See {home}/redis/redis.log.") from error
            stop.wait(0.05)
        else:
            if int(str(version).partition(".")[0]) < OLDEST_REDIS:
                raise SettingsError(f"lexstream needs Redis {OLDEST_REDIS} or newer, and this is {version}.")
            return


def _stop(children: list[Child], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for child in children:
        child.process.terminate()
    for child in children:
        child.wait(deadline)


def _follow_parent() -> None:
    """On Linux, a killed supervisor leaves no orphans."""
    with suppress(OSError):
        set_pdeathsig(signal.SIGTERM)
