"""The `lexstream` command. Each module imports what is heavy inside its commands, so help is instant."""

import sys


def main() -> None:
    from pipelines.errors import LexstreamError
    from workers.cli.app import app

    try:
        app()
    except LexstreamError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
