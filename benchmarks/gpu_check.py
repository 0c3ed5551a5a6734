"""`make gpu-check`: tests, a brief training of both neural families, the built-in networks, and throughput.

It needs no network and no data. Without a GPU it runs at a small size, and judges no speed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from benchmarks.encoder_speed import DEVICE, print_rates
from benchmarks.random_encoder import BASE, SMALL, random_texts, write_bundle
from benchmarks.system import new_system
from benchmarks.throughput import queue_rate
from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.metrics.ranking import r_precision
from lexstream.pipelines.models import gpu
from lexstream.pipelines.models.blend.recipe import member_folder
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.corpus import CorpusRow
from tests.support.environment import OFFLINE_AWS
from tests.support.toy_encoder import toy_encoder, toy_recipe, toy_rows

HAS_GPU = DEVICE.type == "cuda"
TESTS = [
    "tests/pipelines/models/test_gpu.py",
    "tests/pipelines/models/encoder/test_heads.py",
    "tests/pipelines/models/encoder/test_runtimes.py",
    "tests/pipelines/models/encoder/test_stored.py",
    "tests/pipelines/models/encoder/test_training.py",
    "tests/pipelines/models/bilstm/test_serving.py",
]
SHAPE, MODEL_DOCUMENTS, QUEUE_DOCUMENTS = (BASE, 4_096, 40_000) if HAS_GPU else (SMALL, 16, 200)
TIMES_STOCK, QUEUE_RATE, LEARNT = 1.2, 2_300, 90
BUILT_IN_LANGUAGES, AS_ON_A_CPU = {"eu-directory": "en", "greek-topics": "el"}, 0.95


def trains(folder):
    """Each family must learn an invented corpus that is easy to learn."""
    bilstm = {"dimension": "16", "hidden": "8", "clusters": "2", "learning_rate": "0.03", "epochs": "12"}
    recipes = [load_recipe("bilstm", bilstm), toy_recipe(toy_encoder(folder / "pretrained"), name="encoder")]
    test, verdicts = [row for row in toy_rows() if row.split == "test"], {}
    for recipe in recipes:
        start, bundle = time.monotonic(), train_bundle(recipe, toy_rows(), folder / recipe.name)
        figure = r_precision(bundle.manifest.taxonomy, Classifier(bundle).rank(test), test)[0]
        print(f"Trained {recipe.name} in {time.monotonic() - start:.0f} s, to an R-precision of {figure}")
        verdicts[f"{recipe.name} learns"] = figure >= LEARNT
    return verdicts


def first_labels(name, policy):
    """What a built-in model's network makes of the names of its own labels."""
    gpu.state.policy = policy
    network = Classifier(Bundle.open(BUILT_IN / name / member_folder(1)))
    rows = [
        CorpusRow(
            id=node.id, language=BUILT_IN_LANGUAGES[name], split="test", text=node.name, labels=[node.path]
        )
        for node in network.taxonomy.nodes
    ]
    return network.rank(rows)[:, network.taxonomy.levels[0]].argmax(axis=1)


def built_ins():
    verdicts = {}
    for name in BUILT_IN_LANGUAGES if HAS_GPU else ():
        same = (first_labels(name, "off") == first_labels(name, "required")).mean()
        print(f"The network of {name} gives {same:.1%} of the texts the first label that it gives on a CPU.")
        verdicts[f"{name} answers as on a CPU"] = same >= AS_ON_A_CPU
    return verdicts


def speeds(folder):
    bundle = write_bundle(folder / "random", SHAPE)
    times_stock = print_rates(bundle, SHAPE, MODEL_DOCUMENTS, rounds=2)
    torch.cuda.empty_cache()
    system = new_system(folder / "queue", str(bundle))
    system.configure(gpu="required" if HAS_GPU else "off")
    rate = queue_rate(system, random_texts(QUEUE_DOCUMENTS), report=HAS_GPU)
    print(f"Through the queue: {rate:.0f} a second. The model alone: {times_stock:.2f} times transformers.")
    targets = {
        f"the model reaches {TIMES_STOCK} times stock transformers": times_stock >= TIMES_STOCK,
        f"the queue reaches {QUEUE_RATE:,} a second": rate >= QUEUE_RATE,
    }
    return targets if HAS_GPU else {}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-tests", action="store_true")
    options, start = parser.parse_args(), time.monotonic()
    os.environ.update(OFFLINE_AWS)
    print(
        torch.cuda.get_device_name() if HAS_GPU else "No GPU, so everything runs small on the CPU.",
        flush=True,
    )
    verdicts = {}
    if not options.no_tests:
        verdicts["the tests pass"] = (
            subprocess.run([sys.executable, "-m", "pytest", "-q", *TESTS]).returncode == 0
        )
    with tempfile.TemporaryDirectory(prefix="lexstream-gpu-") as scratch:
        verdicts |= trains(Path(scratch)) | built_ins() | speeds(Path(scratch))
    for claim, holds in verdicts.items():
        print(f"{'ok' if holds else 'FAILED':8}{claim}")
    print(f"This took {time.monotonic() - start:.0f} s.")
    sys.exit(not all(verdicts.values()))


if __name__ == "__main__":
    main()
