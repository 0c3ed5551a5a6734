"""The `lexstream` command. Each module imports what is heavy inside its commands, so help is instant."""

import sys


def main() -> None:
    from workers.cli.app import app

    try:
        app()
    except Exception as error:
        from redis import RedisError

        from pipelines.errors import LexstreamError

        if isinstance(error, RedisError):
            print(f"Error: Cannot use Redis. Is lexstream running? {error}", file=sys.stderr)
        elif isinstance(error, LexstreamError):
            print(f"Error: {error}", file=sys.stderr)
        else:
            raise
        sys.exit(2)
