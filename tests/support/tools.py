"""Runs a program to its end, such as helm or promtool."""

import os
import subprocess

from tests.support.environment import program


def run(name, *arguments, stdin=None, succeeds=True, variables=None):
    command, env = [program(name), *map(str, arguments)], os.environ | (variables or {})
    done = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done
