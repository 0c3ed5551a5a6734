"""Documents a second through `lexstream classify` with the default routes, beside the last release.

python -m benchmarks.starter_cost [--rounds N]

Start-up counts. Exits with 1 if a target is missed.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.starter_speed import cost
from benchmarks.system import texts, write_folder
from tests.release.versions import LAST_RELEASE, Installation, released, today

STARTER = "pipelines/starter/eu-directory"
SHARE_OF_RELEASE, GREEK_RATE = 0.5, 10
LOADS = [("eu_acts", 1), ("eu_acts", 422), ("eu_acts", 4_220), ("eu_titles", 4_000), ("greek_acts", 160)]


def rates(versions, folder, count, rounds):
    """The versions take turns, and each one's median counts."""
    runs = [Installation(version, folder.parent / version.name, {}).run for version in versions]
    seconds = [[cost(run, "classify", folder, "--json")[0] for run in runs] for _ in range(rounds)]
    return [count / statistics.median(own) for own in zip(*seconds, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds, met = parser.parse_args().rounds, []
    print(f"| Documents | {LAST_RELEASE} | today |\n|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="lexstream-starter-") as scratch:
        versions = released(Path(scratch, "code"), LAST_RELEASE), today()
        for corpus, count in LOADS:
            folder = write_folder(Path(scratch, f"{corpus}-{count}"), texts(corpus, count))
            before, now = rates(versions, folder, count, rounds)
            print(f"| {count} of {corpus} | {before:.1f} | {now:.1f} |", flush=True)
            met.append(now >= (GREEK_RATE if corpus == "greek_acts" else SHARE_OF_RELEASE * before))
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
