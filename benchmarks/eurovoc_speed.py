"""The size and time of `eurovoc` beside `eu-directory`: python -m benchmarks.eurovoc_speed [--rounds N]"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.annif_baseline import write_texts
from benchmarks.starter_speed import ROUNDS, classify, cost
from lexstream.pipelines.models.bundle import BUILT_IN
from tests.support.starter import rows_of

MODELS = ["eu-directory", "eurovoc"]


def processor_seconds(rows, rounds):
    """The median of each model, which take turns."""
    with tempfile.TemporaryDirectory() as name:
        write_texts(rows, folder := Path(name))
        turns = [[cost(classify, folder, len(rows), model)[1] for model in MODELS] for _ in range(rounds)]
    return np.median(turns, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    rounds, acts = parser.parse_args().rounds, rows_of("eu_acts")
    sizes = (sum(path.stat().st_size for path in (BUILT_IN / model).iterdir()) for model in MODELS)
    print("|", *(f"| {model}" for model in MODELS), "| Ratio |")
    print("| MB", *(f"| {size / 1e6:.1f}" for size in sizes), "| |")
    loads = {"One act": acts[:1], f"{len(acts)} acts": acts, "500 titles": rows_of("eu_titles")[:500]}
    for name, rows in loads.items():
        starter, eurovoc = processor_seconds(rows, rounds)
        print(f"| {name} | {starter:.1f} s | {eurovoc:.1f} s | {eurovoc / starter:.2f} |", flush=True)


if __name__ == "__main__":
    main()
