"""Runs Annif, the baseline of the built-in models, in a virtual environment and a work folder of its own."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

REQUIREMENT = "annif[omikuji]==1.4.3"
URI = "urn:label:"  # and the node's number
BONSAI = {"backend": "omikuji", "cluster_balanced": False, "cluster_k": 100, "max_depth": 3}
# Annif will not start without NLTK's sentence model. With empty files it splits at every full stop.
PUNKT_FILES = ["collocations.tab", "sent_starters.txt", "abbrev_types.txt", "ortho_context.tab"]


def add_annif_options(parser, work):
    parser.add_argument("--annif", type=_absolute, help="An installed annif command")
    parser.add_argument("--work", type=_absolute, default=work, help="Keeps Annif's trained projects")


class Annif:
    """The projects share one vocabulary, whose subjects are the nodes of `taxonomy`."""

    def __init__(self, program, work, taxonomy, projects):
        self.program, self.work, self.taxonomy = program or _install(work / "venv"), work, taxonomy
        punkt = work / "nltk/tokenizers/punkt_tab/english"
        for folder in (punkt, work / "projects.d", work / "done"):
            folder.mkdir(parents=True, exist_ok=True)
        for name in PUNKT_FILES:
            (punkt / name).touch()
        self.projects = {}
        for project, settings in projects.items():
            self.define(project, settings)

    def load_vocabulary(self, file, content):
        """`file` ends in .tsv for a list of names, or in .nt for SKOS."""
        self._once("vocabulary", file, content, "load-vocab", "--force", "--language", "en", "labels", file)

    def define(self, project, settings):
        self.projects[project] = settings
        settings = {"name": project, "language": "en", "analyzer": "snowball(english)", **settings}
        lines = [f"[{project}]", "vocab=labels", *(f"{key}={value}" for key, value in settings.items())]
        (self.work / f"projects.d/{project}.cfg").write_text("\n".join(lines))

    def train(self, project, rows, nodes=slice(None)):
        """On the labels among `nodes`. A project that has these settings and rows already is kept."""
        wanted = range(len(self.taxonomy.nodes))[nodes]
        lines = (
            " ".join(row.full_text.split())
            + "\t"
            + " ".join(f"<{URI}{node}>" for node in self.taxonomy.implied(row.labels) if node in wanted)
            for row in rows
        )
        command = "train", "--jobs", "1", project, "train.tsv"
        self._once(f"{project} {self.projects[project]}", "train.tsv", "\n".join(lines), *command)

    def index(self, project, folder):
        self._run("index", project, folder, "--force", "--limit", "100")

    def suggest(self, project, name, rows):
        """(rows, nodes). Suggestions that this training of the project made for these texts are kept."""
        folder, trained = self.work / f"{project}-{name}", (self.work / "done" / project).stat().st_mtime
        files = [(folder / f"{number}.txt", folder / f"{number}.annif") for number in range(len(rows))]
        if not all(
            made.exists() and made.stat().st_mtime > trained and text.read_bytes() == row.full_text.encode()
            for row, (text, made) in zip(rows, files, strict=True)
        ):
            write_texts(rows, folder)
            self.index(project, folder)
        return self.scores(folder, len(rows))

    def scores(self, folder, count):
        """(documents, nodes), from what `index` last wrote beside the files of `write_texts`."""
        scores = np.zeros((count, len(self.taxonomy.nodes)), np.float32)
        for number in range(count):
            for line in (folder / f"{number}.annif").read_text(encoding="utf-8").splitlines():
                uri, *_, score = line.split("\t")
                scores[number, int(uri.strip("<>").removeprefix(URI))] = float(score)
        return scores

    def _once(self, step, file, content, *arguments):
        done = self.work / "done" / step.split()[0]
        digest = hashlib.sha256(f"{step}\n{content}".encode()).hexdigest()
        if not done.exists() or done.read_text() != digest:
            (self.work / file).write_text(content, encoding="utf-8")
            self._run(*arguments)
            done.write_text(digest)

    def _run(self, *arguments):
        environment = {**os.environ, "NLTK_DATA": str(self.work / "nltk")}
        run = subprocess.run(
            [self.program, *arguments], cwd=self.work, env=environment, capture_output=True, text=True
        )
        if run.returncode:
            sys.exit(f"annif {arguments[0]} failed:\n{run.stderr}")


def write_texts(rows, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number, row in enumerate(rows):
        (folder / f"{number}.txt").write_text(row.full_text, encoding="utf-8")


def _absolute(path):
    return Path(path).absolute()


def _install(venv):
    if not (venv / "bin/annif").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "--quiet", REQUIREMENT], check=True)
    return venv / "bin/annif"
