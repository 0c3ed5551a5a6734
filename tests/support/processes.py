"""Child processes that tests start, pause, kill and wait for."""

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from itertools import count

# Below the ports that the kernel gives to clients, and far from those of a neighbouring test process,
# so that nothing takes a server's port while it starts or restarts.
PORTS = range(10_000, 32_000)
_turns = count(os.getpid() * 997)


def free_port():
    while True:
        port = PORTS[next(_turns) % len(PORTS)]
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def wait_for(condition, seconds=90, what=None, ignoring=(), interval=0.05):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(*ignoring):
            if value := condition():
                return value
        time.sleep(interval)
    raise TimeoutError(f"Waited {seconds} s for {what() if callable(what) else what or condition}")


class Process:
    """Runs in its own process group, with its output appended to `log`."""

    def __init__(self, command, log, env=None, cwd=None):
        self.command, self.log, self.env, self.cwd = [str(word) for word in command], log, env, cwd
        self.start()

    def start(self):
        self.launch()

    def launch(self):
        with self.log.open("ab") as output:
            self.popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=self.env,
                cwd=self.cwd,
                start_new_session=True,
            )

    @property
    def pid(self):
        return self.popen.pid

    def is_running(self):
        return self.popen.poll() is None

    def output(self):
        return self.log.read_text(errors="replace")

    def signal_group(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def kill(self):
        self.signal_group(signal.SIGKILL)
        self.popen.wait()

    def stop(self, number=signal.SIGTERM, seconds=60):
        """Returns the exit status."""
        self.signal_group(signal.SIGCONT)
        self.popen.send_signal(number)
        try:
            return self.popen.wait(seconds)
        finally:
            self.kill()
