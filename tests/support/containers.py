"""Runs what a container would, as a plain process. Only addresses and mount points are swapped."""

import os
import re
import sys
from pathlib import Path

import redis

from tests.support.environment import ROOT, program
from tests.support.processes import Process, free_port
from tests.support.servers import Server

DOCKERFILE = ROOT / "deploy" / "Dockerfile"
ON_LOOPBACK = {"LEXSTREAM_MONITORING__HOST": "127.0.0.1", "LEXSTREAM_MONITORING__PORT": "0"}
ON_LOOPBACK |= {"LEXSTREAM_HTTP__HOST": "127.0.0.1", "LEXSTREAM_HTTP__PORT": "0"}


def swapped(text, swaps):
    return re.sub("|".join(map(re.escape, swaps)), lambda found: str(swaps[found[0]]), text)


def start_container(folder, command, variables, swaps):
    """The process sees nothing of the test's own environment but its PATH."""
    folder.mkdir(parents=True, exist_ok=True)
    own = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(folder),
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    env = {name: swapped(value, swaps) for name, value in variables.items()} | own | ON_LOOPBACK
    return Process([swapped(word, swaps) for word in command], folder / "log", env, folder)


class RedisContainer(Server):
    def __init__(self, folder, command, password):
        self.port = free_port()
        self.url = f"redis://:{password}@127.0.0.1:{self.port}/0"
        name, *options = (swapped(word, {"6379": self.port, "/data": folder}) for word in command)
        super().__init__([program(name), *options, "--bind", "127.0.0.1"], folder)

    def answers(self):
        return redis.Redis.from_url(self.url).ping()
