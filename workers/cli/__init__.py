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

        if isinstance(error, RedisError):
            _report(f"Cannot use Redis. Is lexstream running? {error}")
        elif isinstance(error, LexstreamError | OSError):
            _report(str(error))
        else:
            raise
        sys.exit(2)


def _report(cause: str) -> None:
    from workers.errors import SettingsError
    from workers.monitoring.redaction import Redactor
    from workers.settings import load_settings

    logging.disable()  # loading the settings again would repeat their warnings
    try:
        settings = load_settings()
    except (SettingsError, OSError):
        settings = None
    print(f"Error: {Redactor(settings)(cause)}", file=sys.stderr)
