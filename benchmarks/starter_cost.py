"""Documents a second through `lexstream classify` with the default routes, beside the last release.

python -m benchmarks.starter_cost [--rounds N] [--load NAME]...

Start-up counts. Exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.parts import cost
from benchmarks.system import texts, write_folder
from tests.release.versions import LAST_RELEASE, Installation, released, today

# By name: the corpus, the documents, and the least share of the release's rate, which had no network.
LOADS = {
    "one": ("eu_acts", 1, 1 / 1.5),
    "acts": ("eu_acts", 4_220, 1),
    "titles": ("eu_titles", 4_000, 0),
    "greek": ("greek_acts", 160, 0),
}
GREEK_RATE = 25


def costs(versions, folder, rounds):
    """Each version's median seconds, on the clock and on the processors. They take turns."""
    runs = [Installation(version, folder.parent / version.name, {}).run for version in versions]
    return np.median(
        [[cost(run, "classify", folder, "--json") for run in runs] for _ in range(rounds)], axis=0
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--load", action="append", choices=LOADS)
    options, met = parser.parse_args(), []
    print(f"| Documents a second (processor seconds) | {LAST_RELEASE} | today | Share |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="lexstream-starter-") as scratch:
        versions = released(Path(scratch, "code"), LAST_RELEASE), today()
        costs(versions, write_folder(Path(scratch, "warm-up"), texts("eu_titles", 200)), 1)  # fills caches
        for name in options.load or LOADS:
            corpus, count, least = LOADS[name]
            found = costs(versions, write_folder(Path(scratch, name), texts(corpus, count)), options.rounds)
            before, now = count / found[:, 0]
            cells = " | ".join(f"{count / clock:.1f} ({processor:.2f})" for clock, processor in found)
            print(f"| {count} of {corpus} | {cells} | {now / before:.0%} |", flush=True)
            met.append(now >= (GREEK_RATE if name == "greek" else least * before))
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
