"""The command line of a benchmark that has several parts, and the cost of a command."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from tests.support.environment import OFFLINE_AWS


def parser_of(description):
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)


def run_parts(parser, functions):
    """Gives each chosen part a folder and the options. One that returns False has missed its target."""
    parts = {function.__name__.replace("_", "-"): function for function in functions}
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"by default all: {', '.join(parts)}")
    options, missed = parser.parse_args(), []
    if not set(options.parts) <= parts.keys():
        parser.error(f"the parts are {', '.join(parts)}")
    os.environ.update(OFFLINE_AWS)
    sys.stdout.reconfigure(line_buffering=True)
    for name in options.parts or parts:
        print(f"\n{name}")
        with tempfile.TemporaryDirectory(prefix=f"lexstream-{name}-") as scratch:
            is_met = parts[name](Path(scratch), options)
        if is_met is not None and not is_met:
            missed.append(name)
    sys.exit(f"A target was missed: {', '.join(missed)}" if missed else 0)


def cost(action, *arguments):
    """The seconds of a command, on the clock and on the processors."""
    started, before = time.perf_counter(), sum(os.times()[2:4])
    action(*arguments)
    return time.perf_counter() - started, sum(os.times()[2:4]) - before
