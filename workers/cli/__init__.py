"""The `lexstream` command. Each module imports what is heavy inside its commands, so help is instant."""

import gc
import logging
import sys


def main() -> None:
    # A chunk's results are thousands of small objects, which the default would have traversed many times.
    gc.set_threshold(50_000)
    from workers.cli.app import app

    try:
        app()
    except Exception as error:
        from redis import RedisError

        from pipelines.errors import LexstreamError
        from workers.errors import RedisOutageError

        if isinstance(error, RedisOutageError):
            _report(f"{error} Is lexstream running?")
        elif isinstance(error, LexstreamError | OSError | RedisError):
            _report(str(error))
        else:
            raise
        sys.exit(2)


def _report(cause: str) -> None:
    from workers.errors import SettingsError
    from workers.settings import load_settings
    from workers.telemetry.redaction import Redactor

    logging.disable()  # loading the settings again would repeat their warnings
    try:
        secrets = load_settings().secret_urls
    except (SettingsError, OSError):
        secrets = []
    print(f"Error: {Redactor(secrets)(cause)}", file=sys.stderr)
