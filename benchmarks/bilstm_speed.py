"""BiLSTM inference against a plain loop: one document at a time, fp32, batches of 32, every specialist.

python -m benchmarks.bilstm_speed [BUNDLE]

Without a bundle it first trains the default recipe. Exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.models.bilstm import files
from lexstream.pipelines.models.bilstm.network import Network
from lexstream.pipelines.models.bilstm.preparer import window_shares
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.hardware import best_device
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from tests.support.environment import shared

TARGET_SPEED_UP = {"cpu": 2, "cuda": 30}
TARGET_AGREEMENT = 99.5
ROUNDS = 3


class PlainLoop:
    def __init__(self, bundle, device):
        self.classes, self.decay = bundle.predictor.classes, bundle.recipe.place_decay
        self.table = torch.tensor(bundle.predictor.table, device=device)
        self.network = Network(self.table.shape[1], self.classes.sizes, bundle.recipe).eval().to(device)
        self.network.load_state_dict(load_file(bundle.folder / files.NETWORK))

    def scores(self, texts):
        return self.classes.of_nodes(np.array([self._probabilities(text) for text in texts]))

    @torch.inference_mode()
    def _probabilities(self, text):
        windows, unseen = (
            torch.tensor(text.arrays[name]).to(self.table.device) for name in ("windows", "unseen")
        )
        vectors = self.table[windows.clamp(max=len(self.table) - 1)]
        is_unseen = windows >= len(self.table)
        vectors[is_unseen] = unseen[windows[is_unseen] - len(self.table)].float()
        batches = [self.network(batch.transpose(0, 1)) for batch in vectors.split(32)]
        return window_shares(text, self.decay) @ torch.cat(batches).cpu().numpy()


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def compare(bundle, rows):
    """Whether both targets are met. The two sides take turns, and each one's best round counts."""
    device, preparer = best_device().type, bundle.preparer
    texts, seconds = timed(lambda: [preparer.prepare(row.full_text, row.language) for row in rows])
    windows = sum(len(text.arrays["windows"]) for text in texts)
    print(f"{len(rows)} documents, {windows} windows, clusters of {bundle.predictor.classes.sizes}")
    print(f"{device}, {torch.get_num_threads()} threads")
    print(f"{'prepare':12}{len(rows) / seconds:8.0f} documents/s")
    loop = PlainLoop(bundle, device)
    sides = {
        "plain loop": lambda: loop.scores(texts),
        "lexstream": lambda: np.array([prediction.scores for prediction in bundle.predictor.predict(texts)]),
    }
    rounds = [{name: timed(work) for name, work in sides.items()} for _ in range(ROUNDS)]
    best = {name: min(one[name][1] for one in rounds) for name in sides}
    for name, seconds in best.items():
        print(f"{name:12}{len(rows) / seconds:8.0f} documents/s{windows / seconds:10.0f} windows/s")
    plain, fast = (scores.argmax(axis=1) for scores, _ in rounds[0].values())
    speed_up, agreement = best["plain loop"] / best["lexstream"], 100 * np.mean(plain == fast)
    print(f"speed-up {speed_up:.2f} (target {TARGET_SPEED_UP[device]})")
    print(f"same top label {agreement:.1f}% (target {TARGET_AGREEMENT}%)")
    return speed_up >= TARGET_SPEED_UP[device] and agreement >= TARGET_AGREEMENT


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundle", nargs="?", type=Path)
    folder = parser.parse_args().bundle
    corpus = read_corpus([shared("data/corpora/eu_summaries.jsonl.gz")])
    with tempfile.TemporaryDirectory() as scratch:
        model = (
            Bundle.open(folder)
            if folder
            else train_bundle(load_recipe("bilstm"), corpus, Path(scratch, "model"))
        )
        sys.exit(0 if compare(model, corpus) else 1)
