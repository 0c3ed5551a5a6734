"""What the infer worker's host does for a document while a GPU would wait: python -m benchmarks.infer_host

It times whole tasks, from the claim to the message for the next stage, on a real Redis. The model has 2,285
subjects. A stand-in for the device answers at once, so kernel launches and copies are not counted.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import torch
from transformers import BertConfig

from benchmarks.random_encoder import BASE, random_texts, write_bundle
from pipelines.models.encoder import predictor
from pipelines.models.encoder.runtimes.bert import BertWeights
from pipelines.models.encoder.runtimes.packed import PackedRuntime
from pipelines.models.hardware import CPU
from tests.support.bench import Bench
from tests.support.environment import OFFLINE_AWS
from tests.support.servers import RedisServer
from tests.support.system import System
from workers.runtime.worker import stage_runner
from workers.stages import infer

TARGET_MILLISECONDS = 0.1
CHUNK = 128
FULL_WIDTH = BertConfig(vocab_size=BASE.vocab_size, num_hidden_layers=3)  # the host never sees the depth
STAGES = ("prepare", "infer", "publish")


class InstantDevice(PackedRuntime):
    def __init__(self, folder, spec):
        super().__init__(BertWeights(folder), spec, CPU, torch.float32)
        self.answers = torch.randn(16 * CHUNK, len(spec.taps), FULL_WIDTH.hidden_size).half()

    def on_device(self, batch, order):
        return self.answers[: len(order)]


def milliseconds(bench, runner, name, texts):
    """A document, in each stage."""
    for number, text in enumerate(texts):
        bench.system.put(f"{name}/{number}.txt", text)
    bench.list()
    taken = {stage: [] for stage in STAGES}
    while chunks := bench.queued():
        start = time.perf_counter()
        runner.run(chunks[0])
        taken[chunks[0].stage].append(1000 * (time.perf_counter() - start) / len(chunks[0].ids))
    assert {result["type"] for result in bench.system.results(len(texts))} == {"classified"}
    return {stage: statistics.median(own) for stage, own in taken.items()}


def print_host_work(folder, chunks):
    """Returns the infer worker's milliseconds a document."""
    routes = [{"models": [str(write_bundle(folder / "bundle", FULL_WIDTH))]}]
    with (
        RedisServer(folder / "redis") as redis,
        System(folder / "system", redis=redis, routes=routes, work={"chunk_documents": CHUNK}) as system,
        mock.patch.object(predictor, "choose_runtime", InstantDevice),
    ):
        bench, texts = Bench(system), random_texts(chunks * CHUNK)
        runner = stage_runner(bench.services)
        with mock.patch.object(infer, "STATE_BYTES", 0):
            figures = {"Deciding on the infer worker": milliseconds(bench, runner, "baseline", texts)}
        figures["lexstream"] = milliseconds(bench, runner, "ours", texts)
    print("| Milliseconds a document |", " | ".join(STAGES), "|")
    for name, own in figures.items():
        print(f"| {name} |", " | ".join(f"{own[stage]:.3f}" for stage in STAGES), "|", flush=True)
    return figures["lexstream"]["infer"]


if __name__ == "__main__":
    os.environ.update(OFFLINE_AWS)
    with tempfile.TemporaryDirectory(prefix="lexstream-host-") as scratch:
        met = print_host_work(Path(scratch), chunks=15) < TARGET_MILLISECONDS
    sys.exit(0 if met else "The target was missed.")
