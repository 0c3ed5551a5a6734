"""What the starter costs beside the released one: the package's size, and the time for English acts.

python -m benchmarks.starter_cost [--rounds N]
"""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.annif_baseline import write_texts
from benchmarks.starter_speed import cost
from tests.release.versions import PACKAGES, Installation, released, today
from tests.support.starter import rows_of

STARTER = "pipelines/starter/eu-directory"


def print_sizes(old, new):
    listing = ["git", "ls-files", "-z", *PACKAGES]
    names = subprocess.run(listing, cwd=new.root, check=True, capture_output=True, text=True).stdout
    files = [new.root / name for name in names.split("\0") if name]
    released_files = [path for package in PACKAGES for path in (old.root / package).rglob("*")]
    print(f"| Unpacked, MB | {old.name} | today |\n|---|---|---|")
    for part in ("", STARTER, "pipelines/text"):
        sizes = (_megabytes(paths, side.root / part) for side, paths in ((old, released_files), (new, files)))
        print(f"| {part or 'the package'} | {' | '.join(f'{size:.1f}' for size in sizes)} |")


def _megabytes(paths, folder):
    kept = (path for path in paths if path.is_relative_to(folder) and path.suffix != ".pyc")
    return sum(path.stat().st_size for path in kept if path.is_file()) / 1e6


def print_times(old, new, folder, rounds):
    """Today's code with the released starter tells the model's part of a difference from the code's."""
    (folder / "acts").mkdir()
    write_texts(rows_of("eu_acts"), folder / "acts")
    seconds = {(old, old): [], (new, old): [], (new, new): []}
    for _ in range(rounds):
        for (code, model), taken in seconds.items():
            command = "classify", folder / "acts", "--json", "--model", model.root / STARTER
            taken.append(cost(Installation(code, folder, {}).run, *command)[1])
    print("\n| Code | Starter | Processor seconds: median | least |\n|---|---|---|---|")
    for (code, model), taken in seconds.items():
        print(f"| {code.name} | {model.name} | {statistics.median(taken):.2f} | {min(taken):.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory(prefix="lexstream-starter-") as scratch:
        versions = released(Path(scratch, "code")), today()
        print_sizes(*versions)
        print_times(*versions, Path(scratch), rounds)


if __name__ == "__main__":
    main()
