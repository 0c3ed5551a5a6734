"""Runs `python -m PACKAGE COMMAND --json` for several commands, and prints what each has printed."""

import io
import json
import runpy
import shlex
import sys
from contextlib import redirect_stdout


def printed_by(package, command):
    sys.argv = [package, *shlex.split(command), "--json"]
    with redirect_stdout(io.StringIO()) as output:
        try:
            runpy.run_module(package, run_name="__main__")
        except SystemExit as ending:
            assert ending.code in (None, 0, 1), command  # 1 tells of a rejected document
    return [json.loads(line) for line in output.getvalue().splitlines()]


if __name__ == "__main__":
    package, *commands = sys.argv[1:]
    print(json.dumps({command: printed_by(package, command) for command in commands}))
