"""The starter against Annif's Omikuji backend on the test acts of eu_acts, whole process.

    python -m benchmarks.starter_speed [--annif PATH] [--work DIR]

Without --annif it installs Annif into a virtual environment of its own. Annif is trained once and kept in
the work folder, on the train split of eu_acts alone: more data would only make it slower.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from pipelines.metrics.ranking import r_precision
from schemas.documents import Document
from schemas.taxonomy import Taxonomy
from tests.support.environment import LEXSTREAM
from tests.support.starter import open_starter, rows_of

ANNIF = "annif[omikuji]==1.4.3"
URI = "urn:label:"
PROJECT = """[acts]
name=Acts
language=en
backend=omikuji
analyzer=snowball(english)
vocab=directory
cluster_balanced=False
cluster_k=100
max_depth=3
"""
# Annif will not start without NLTK's sentence model, but empty files will do.
PUNKT_FILES = ["collocations.tab", "sent_starters.txt", "abbrev_types.txt", "ortho_context.tab"]
CHUNK = 64
ROUNDS = 3


class Annif:
    def __init__(self, program, work, train):
        self.program, self.work = program or install_annif(work / "venv"), work
        self.taxonomy = Taxonomy.from_paths(path for row in train for path in row.labels)
        if not (work / "trained").exists():
            self.train(train)

    def run(self, *arguments):
        environment = {**os.environ, "NLTK_DATA": str(self.work / "nltk")}
        subprocess.run(
            [self.program, *arguments], cwd=self.work, env=environment, check=True, capture_output=True
        )

    def train(self, rows):
        punkt = self.work / "nltk/tokenizers/punkt_tab/english"
        punkt.mkdir(parents=True, exist_ok=True)
        for name in PUNKT_FILES:
            (punkt / name).touch()
        (self.work / "projects.cfg").write_text(PROJECT)
        labels = (f"<{URI}{number}>\t{node.path[-1]}\n" for number, node in enumerate(self.taxonomy.nodes))
        (self.work / "labels.tsv").write_text("".join(labels), encoding="utf-8")
        (self.work / "train.tsv").write_text("".join(map(self.line, rows)), encoding="utf-8")
        self.run("load-vocab", "--language", "en", "directory", "labels.tsv")
        self.run("train", "acts", "train.tsv")
        (self.work / "trained").touch()

    def line(self, row):
        uris = " ".join(f"<{URI}{node}>" for node in self.taxonomy.implied(row.labels))
        return f"{' '.join(row.full_text.split())}\t{uris}\n"

    def scores(self, folder, count):
        scores = np.zeros((count, len(self.taxonomy.nodes)))
        for number in range(count):
            for line in (folder / f"{number}.annif").read_text(encoding="utf-8").splitlines():
                uri, *_, score = line.split("\t")
                scores[number, int(uri.strip("<>").removeprefix(URI))] = float(score)
        return scores


def install_annif(venv):
    if not (venv / "bin/annif").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "--quiet", ANNIF], check=True)
    return venv / "bin/annif"


def timed(action, *arguments):
    start = time.perf_counter()
    outcome = action(*arguments)
    return time.perf_counter() - start, outcome


def classify(folder):
    run = subprocess.run([LEXSTREAM, "classify", folder, "--json"], check=True, capture_output=True)
    return [json.loads(line) for line in run.stdout.splitlines()]


def one_round(annif, folder, count):
    for suggestions in folder.glob("*.annif"):
        suggestions.unlink()
    ours, results = timed(classify, folder)
    assert [result["type"] for result in results] == ["classified"] * count
    theirs, _ = timed(annif.run, "index", "acts", folder, "--limit", "100")
    return ours, theirs


def print_stages(acts):
    starter = open_starter()
    documents = [Document(text=row.full_text, language="en") for row in acts]
    preparing, features = timed(lambda: [starter.prepare(document) for document in documents])
    starter.decide(features[:1])  # loads the weights
    deciding, _ = timed(lambda: [starter.decide(features[n : n + CHUNK]) for n in range(0, len(acts), CHUNK)])
    print(f"Documents a second: prepare {len(acts) / preparing:.0f}, decide {len(acts) / deciding:.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--annif", type=lambda path: Path(path).absolute(), help="An installed annif command")
    parser.add_argument("--work", type=lambda path: Path(path).absolute(), default="build/annif")
    arguments = parser.parse_args()
    annif, acts = Annif(arguments.annif, arguments.work, rows_of("eu_acts", "train")), rows_of("eu_acts")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number, row in enumerate(acts):
            (folder / f"{number}.txt").write_text(row.full_text, encoding="utf-8")
        rounds = [one_round(annif, folder, len(acts)) for _ in range(ROUNDS)]
        accuracy = r_precision(annif.taxonomy, annif.scores(folder, len(acts)), acts)
    ours, theirs = np.median(rounds, axis=0)
    print(f"lexstream classify: {ours:.2f} s for {len(acts)} acts, the median of {ROUNDS} rounds")
    print(f"annif index: {theirs:.2f} s, R-precision by level {accuracy}")
    print(f"lexstream takes {ours / theirs:.3f} of Annif's time")
    print_stages(acts)


if __name__ == "__main__":
    main()
