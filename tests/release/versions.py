"""The released commits and today's code, each run in processes of its own and driven as a user would."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from tests.support.environment import OFFLINE_AWS, ROOT, missing
from tests.support.processes import Process

FIRST_RELEASE, LAST_RELEASE = RELEASES = "68f058c", "45d3590"
STREAM = "lexstream.results"


@dataclass(frozen=True)
class Version:
    name: str
    root: Path
    package: str = "workers"  # that `python -m` runs

    def environment(self, variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("LEXSTREAM_")}
        return inherited | OFFLINE_AWS | {"PYTHONPATH": str(self.root)} | variables

    def python(self, *arguments, variables=None, statuses=(0,)):
        """Returns what it printed."""
        done = subprocess.run(
            [sys.executable, "-P", *map(str, arguments)],
            cwd=self.root,
            env=self.environment(variables or {}),
            capture_output=True,
            text=True,
        )
        assert done.returncode in statuses, f"{self.name}: {arguments}\n{done.stdout}{done.stderr}"
        return done.stdout

    def verified(self):
        """The installed package must not stand in for this one."""
        imported = self.python("-c", f"print(*__import__({self.package!r}).__path__)")
        assert Path(imported.strip()) == self.root / self.package, f"{self.name} runs {imported}"
        return self


def today():
    return Version("today", ROOT, "lexstream").verified()


def released(folder, commit=FIRST_RELEASE, package="workers"):
    """Unpacks a released commit from git into a new folder."""
    git = [shutil.which("git") or missing("git, to get the released code"), "-C", ROOT]
    if subprocess.run([*git, "cat-file", "-e", f"{commit}^{{commit}}"], capture_output=True).returncode:
        missing(f"the released commit {commit}, which a shallow clone lacks: run `git fetch --unshallow`")
    archive = subprocess.run([*git, "archive", commit], capture_output=True, check=True).stdout
    folder.mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return Version(commit, folder.resolve(), package).verified()


class Installation:
    """One version with its settings. Versions that are given the same folder share a home."""

    def __init__(self, version, folder, settings, variables=None):
        self.version, self.folder, self.home, self.processes = version, folder, folder / "home", []
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "lexstream.toml").write_text(tomli_w.dumps({"home": str(self.home)} | settings))
        self.variables = {"LEXSTREAM_CONFIG": str(folder / "lexstream.toml")} | (variables or {})

    def run(self, *arguments, statuses=(0,)):
        command = ["-m", self.version.package, *arguments]
        return self.version.python(*command, variables=self.variables, statuses=statuses)

    def json_lines(self, *arguments, statuses=(0,)):
        return [json.loads(line) for line in self.run(*arguments, "--json", statuses=statuses).splitlines()]

    def script(self, path, *arguments):
        return self.version.python(path, *arguments, variables=self.variables)

    def reports(self, commands):
        """What each command prints as JSON. They share a process, since starting one takes longest."""
        printed = self.script(Path(__file__).with_name("run_commands.py"), self.version.package, *commands)
        return json.loads(printed)

    def start(self, *arguments, metrics_port=0):
        variables = self.variables | {"LEXSTREAM_MONITORING__PORT": str(metrics_port)}
        process = Process(
            [sys.executable, "-P", "-m", self.version.package, *arguments],
            self.folder / f"{self.version.name}-{len(self.processes)}-{'-'.join(arguments[:2])}.log",
            self.version.environment(variables),
            self.version.root,
        )
        self.processes.append(process)
        return process

    def logs(self):
        return "\n".join(f"--- {process.log.name}\n{process.output()[-3000:]}" for process in self.processes)

    @contextmanager
    def running(self):
        """Ends every process that was started meanwhile."""
        try:
            yield self
        finally:
            with ExitStack() as cleanup:
                for process in filter(Process.is_running, self.processes):
                    cleanup.callback(process.stop if "up" in process.command else process.kill)


def messages(client, after=0):
    """What the default subscription's stream holds, oldest first."""
    return [json.loads(fields[b"json"]) for _, fields in client.xrange(STREAM)[after:]]


def decision(result):
    """A result's type, and the id, path and score of its labels and its ranking."""

    def scored(labels):
        return [(label["id"], label["path"], label["score"]) for label in labels]

    return {
        "type": result["type"],
        "labels": scored(result["labels"]),
        "ranking": [scored(level) for level in result["ranking"]],
    }
