"""The `lexstream` command. Each module imports what is heavy inside its commands, so help is instant."""

import gc
import io
import logging
import os
import re
import sys


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":
        _restart_in_utf_8()
    # A chunk's results are thousands of small objects, which the default would have traversed many times.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Greek labels must print under any locale
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    from lexstream.workers.cli.app import app

    try:
        app()
    except Exception as error:
        from redis import RedisError

        from lexstream.pipelines.errors import LexstreamError
        from lexstream.workers.errors import RedisOutageError, SettingsError

        if isinstance(error, RedisOutageError):
            _report([f"{error} Is lexstream running?"])
        elif isinstance(error, SettingsError):
            _report(str(error).split("\n"))
        elif isinstance(error, LexstreamError | OSError | RedisError):
            _report(re.split(r"\n(?=  )", str(error)))  # an unindented line would be part of some name
        else:
            raise
        sys.exit(2)
    finally:
        gc.freeze()  # or the interpreter would search every loaded object for cycles on its way out


def _restart_in_utf_8() -> None:
    """Python settles the encoding of arguments, file names and logs as it starts. Children inherit it."""
    command = [sys.executable, "-X", "utf8", *sys.orig_argv[1:]]
    os.execve(sys.executable, command, os.environ | {"PYTHONUTF8": "1"})


def _report(lines: list[str]) -> None:
    from lexstream.workers.cli.output import plain
    from lexstream.workers.errors import SettingsError
    from lexstream.workers.settings import load_settings
    from lexstream.workers.telemetry.logs import Redactor

    logging.disable()  # loading the settings again would repeat their warnings
    try:
        secrets = load_settings().secret_urls
    except (SettingsError, OSError):
        secrets = []
    print(f"Error: {plain(list(map(Redactor(secrets), lines)))}", file=sys.stderr)
