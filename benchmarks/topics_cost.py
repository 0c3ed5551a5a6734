"""What a topics model costs to train and to serve, beside the starter: python -m benchmarks.topics_cost

The topics are the first 100 labels of the directory. The 2,000 unlabelled documents are acts of 20,000
characters at most, as files. Every figure is of the whole command.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.system import texts, write_folder
from lexstream.pipelines.corpora.sheets import write_sheet
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle

TOPICS, UNLABELLED, CLASSIFIED = 100, 2_000, 422


def cost(folder, *arguments):
    """Seconds, processor seconds and GB."""
    start = time.monotonic()
    command = [sys.executable, "-m", "lexstream", *map(str, arguments)]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    seconds, processor = time.monotonic() - start, usage.ru_utime + usage.ru_stime
    return f"{seconds:.0f} s | {processor:.1f} s | {usage.ru_maxrss / 1e6:.1f} GB"


def main():
    nodes = Bundle.open(BUILT_IN / "eu-directory").manifest.taxonomy.nodes[:TOPICS]
    with tempfile.TemporaryDirectory(prefix="lexstream-topics-") as scratch:
        folder = Path(scratch)
        write_sheet(folder / "topics.csv", ["level 1", "level 2"], [(*node.path, "")[:2] for node in nodes])
        write_folder(folder / "laws", texts("eurovoc_acts", UNLABELLED))
        write_folder(folder / "acts", texts("eu_acts", CLASSIFIED))
        print("| | Time | Processor time | Memory |")
        for speed in ("accurate", "fast"):
            options = ["--taxonomy=topics.csv", "--unlabelled=laws", f"--set=speed={speed}", f"--out={speed}"]
            print(f"| Training, `{speed}` | {cost(folder, 'train', 'topics', *options)} |", flush=True)
        for model in ("./accurate", "./fast", "eu-directory"):
            figures = cost(folder, "classify", "acts", "--json", "--processes=1", f"--model={model}")
            print(f"| Classifying {CLASSIFIED} acts, `{model.removeprefix('./')}` | {figures} |", flush=True)


if __name__ == "__main__":
    main()
