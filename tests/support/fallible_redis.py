"""A real Redis that can come back older, fail over to a replica, and have its clock moved."""

import shutil
import sys
from pathlib import Path

import redis

from tests.support import tools
from tests.support.environment import program
from tests.support.processes import free_port, wait_for
from tests.support.servers import Server

DURABLE = ["--appendonly", "yes", "--save", "", "--auto-aof-rewrite-percentage", 0]


class FallibleRedis(Server):
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.port, self.shift, self.demoted = free_port(), folder / "shift", []
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = _client(self.port)
        self.shift.write_bytes(bytes(8))
        library = folder / "clock.so"
        tools.run("cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("shifted_clock.c"))
        variables = {"LD_PRELOAD": str(library), "CLOCK_SHIFT": str(self.shift)}
        super().__init__(_command(self.port), folder, variables)

    def answers(self):
        return self.client.ping()

    def shift_clock(self, seconds):
        with self.shift.open("r+b") as file:
            file.write(seconds.to_bytes(8, sys.byteorder, signed=True))

    def copy_data(self):
        return shutil.copytree(self.cwd / "appendonlydir", self.cwd / "copy")

    def come_back_as(self, copy):
        self.kill()
        shutil.rmtree(self.cwd / "appendonlydir")
        copy.rename(self.cwd / "appendonlydir")
        self.start()

    def fail_over(self):
        """A replica takes over the port. The old primary keeps its connections, and answers READONLY."""
        port, proper, old = free_port(), self.command, _client(self.port)
        old.config_set("repl-diskless-sync-delay", 0)
        self.demoted.append(self.popen)
        self.cwd = self.cwd / "replica"
        self.cwd.mkdir()
        self.command = [*_command(port), "--replicaof", "127.0.0.1", str(self.port)]
        self.launch()
        self.command, new = proper, _client(port)
        wait_for(lambda: new.info()["master_link_status"] == "up", what=self.output, ignoring=[Exception])
        wait_for(lambda: not new.info()["aof_rewrite_in_progress"] and new.info()["aof_enabled"])
        new.replicaof("no", "one")
        old.config_set("port", free_port())
        new.config_set("port", self.port)
        old.replicaof("127.0.0.1", self.port)
        self.client.connection_pool.disconnect()

    def __exit__(self, *_):
        self.kill()
        for process in self.demoted:
            process.kill()
            process.wait()


def _command(port):
    return [str(word) for word in (program("redis-server"), "--bind", "127.0.0.1", "--port", port, *DURABLE)]


def _client(port):
    return redis.Redis("127.0.0.1", port, protocol=2, socket_timeout=10)
