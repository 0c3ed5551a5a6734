"""The `lexstream` command. Each module imports what is heavy inside its commands, so help is instant."""

import gc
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
            print(f"Error: Cannot use Redis. Is lexstream running? {error}", file=sys.stderr)
        elif isinstance(error, LexstreamError | OSError):
            print(f"Error: {error}", file=sys.stderr)
        else:
            raise
        sys.exit(2)
