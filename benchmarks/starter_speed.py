"""The starter against Annif's Omikuji backend, on the test acts of eu_acts.

    python -m benchmarks.starter_speed [--annif PATH] [--work DIR]

Annif has the Bonsai settings on single words. It learns from the rows that have directory codes, and not
from the model-labelled acts that the starter's network also saw. Its training takes no seed, so its
accuracy varies.

Without --annif it installs Annif into a virtual environment of its own. Annif is trained once and kept in
the work folder.
"""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.annif_baseline import BONSAI, URI, Annif, add_annif_options, write_texts
from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.training.starter import CODED
from lexstream.schemas.documents import Document
from lexstream.schemas.taxonomy import Taxonomy
from tests.support.environment import LEXSTREAM
from tests.support.starter import open_starter, rows_of

PROJECTS = {"omikuji": BONSAI}
CHUNK = 64
ROUNDS = 3


def trained_annif(program, work):
    rows = [row for name in CODED for row in rows_of(name, "train")]
    annif = Annif(program, work, Taxonomy.from_paths(path for row in rows for path in row.labels), PROJECTS)
    names = (f"<{URI}{number}>\t{node.path[-1]}\n" for number, node in enumerate(annif.taxonomy.nodes))
    annif.load_vocabulary("labels.tsv", "".join(names))
    for project in PROJECTS:
        annif.train(project, rows)
    print(f"Annif is trained on {len(rows)} rows")
    return annif


def timed(action, *arguments):
    start = time.perf_counter()
    outcome = action(*arguments)
    return time.perf_counter() - start, outcome


def cost(action, *arguments):
    """The seconds of a command, on the clock and on the processors."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds, _ = timed(action, *arguments)
    return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def classify(folder, count, model="eu-directory"):
    command = [LEXSTREAM, "classify", folder, "--json", "--model", model]
    lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
    assert [json.loads(line)["type"] for line in lines] == ["classified"] * count


def print_row(name, costs, accuracy):
    clock, processor = np.median(costs, axis=0)
    print(f"| {name} | {clock:.1f} | {processor:.1f} | {' / '.join(map(str, accuracy))} |", flush=True)


def print_stages(starter, acts):
    documents = [Document(text=row.full_text, language="en") for row in acts]
    preparing, features = timed(lambda: [starter.prepare(document) for document in documents])
    starter.decide(features[:1])  # loads the weights
    deciding, _ = timed(lambda: [starter.decide(features[n : n + CHUNK]) for n in range(0, len(acts), CHUNK)])
    print(f"Documents a second: prepare {len(acts) / preparing:.0f}, decide {len(acts) / deciding:.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_annif_options(parser, "build/annif")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    arguments = parser.parse_args()
    annif, starter, acts = trained_annif(arguments.annif, arguments.work), open_starter(), rows_of("eu_acts")
    print("| Whole process | Seconds | Processor seconds | R-precision by level |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        write_texts(acts, folder := Path(name))
        costs = [cost(classify, folder, len(acts)) for _ in range(arguments.rounds)]
        print_row("lexstream classify", costs, r_precision(starter.taxonomy, starter.rank(acts), acts))
        for project in PROJECTS:
            costs = [cost(annif.index, project, folder) for _ in range(arguments.rounds)]
            scores = annif.scores(folder, len(acts))
            print_row(f"annif index, {project}", costs, r_precision(annif.taxonomy, scores, acts))
    print_stages(starter, acts)


if __name__ == "__main__":
    main()
