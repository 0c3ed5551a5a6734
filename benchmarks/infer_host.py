"""What the infer worker's host does for a document while a GPU would wait: python -m benchmarks.infer_host

It takes the processor time of whole tasks, from the claim to the message for the next stage, on a real Redis.
The model blends a linear one with an encoder of 2,285 subjects, and doubts every document. With `--encoder`
it is that alone. A stand-in for the device answers at once, so kernel launches and copies are not counted.
Then the stand-in takes an H100's time, and two processes share it, as they share a card. The time for which
it stands idle is the host's serial work.
"""

import argparse
import gc
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from unittest import mock

import torch
from transformers import BertConfig

from benchmarks.random_encoder import BASE, random_texts, random_windows, write_blend, write_bundle
from lexstream.pipelines.models.encoder import predictor
from lexstream.pipelines.models.encoder.heads import Heads, Rows
from lexstream.pipelines.models.encoder.runtimes.packed import PackedRuntime
from lexstream.pipelines.models.encoder.runtimes.weights import BertWeights
from lexstream.pipelines.models.hardware import CPU
from lexstream.workers.runtime.worker import stage_runner
from lexstream.workers.stages import infer
from tests.support.bench import Bench
from tests.support.environment import OFFLINE_AWS
from tests.support.servers import RedisServer
from tests.support.system import System

TARGET_MILLISECONDS = 0.1
CHUNK = 128
FULL_WIDTH = BertConfig(vocab_size=BASE.vocab_size, num_hidden_layers=3)  # the host never sees the depth
STAGES = ("prepare", "infer", "publish")
CARD_TOKENS_A_SECOND = 7_600 * 306  # what an H100 is reckoned to do at GreekBERT's size
FORK = multiprocessing.get_context("fork")


class StandInDevice(PackedRuntime):
    busy = None  # if it is to take time: its seconds of work so far, whose lock stands for the card

    def __init__(self, folder, spec, _device):
        super().__init__(BertWeights(folder), spec, CPU, torch.float32)
        self.answers = torch.randn(16 * CHUNK, len(spec.taps), FULL_WIDTH.hidden_size).half()

    def encode(self, batch, order):
        if self.busy:
            with self.busy.get_lock():
                start = time.perf_counter()
                time.sleep(len(batch.tokens) / CARD_TOKENS_A_SECOND)
                self.busy.value += time.perf_counter() - start
        return self.answers[: len(order)]


class StandInHeads(Heads):
    """They are the device's work too. It answers in the sizes and types that a card does."""

    def __init__(self, folder, backend):
        super().__init__(folder, backend)
        windows = random_windows(CHUNK)
        rows = Rows.of([[window] for window in windows], backend)
        outputs = super().__call__(torch.randn(len(rows.texts), *self.centre.shape), rows)
        self.answers = [torch.cat([own] * 4) for own in outputs]

    def __call__(self, states, rows):
        lengths = cycle([len(rows.pooled), len(rows.pooled), len(states)])
        return [own[:length] for own, length in zip(self.answers, lengths, strict=False)]


def submit(bench, name, texts):
    for number, text in enumerate(texts):
        bench.system.put(f"{name}/{number}.txt", text)
    bench.list()


def check_results(bench, count):
    assert {result["type"] for result in bench.system.results(count)} == {"classified"}


def milliseconds(bench, runner, name, texts):
    """Of processor time for a document, in each stage."""
    submit(bench, name, texts)
    taken = {stage: [] for stage in STAGES}
    while chunks := bench.queued():
        start = time.process_time()
        runner.run(chunks[0])
        taken[chunks[0].stage].append(1000 * (time.process_time() - start) / len(chunks[0].ids))
    check_results(bench, len(texts))
    return {stage: statistics.median(own) for stage, own in taken.items()}


def idle_milliseconds(bench, runner, texts, processes):
    """Of the device, for each document, while the chunks wait ready."""
    submit(bench, f"shared-by-{processes}", texts)
    while unprepared := [chunk for chunk in bench.queued() if chunk.stage == "prepare"]:
        runner.run(unprepared[0])
    chunks, busy, together = bench.queued(), FORK.Value("d"), FORK.Barrier(processes + 1, timeout=120)

    def work(own):
        runner.run(own[0])  # opens this process's connections
        StandInDevice.busy = busy
        together.wait()
        for chunk in own[1:]:
            runner.run(chunk)
        together.wait()

    children = [FORK.Process(target=work, args=[chunks[n::processes]]) for n in range(processes)]
    for child in children:
        child.start()
    together.wait()
    start = time.perf_counter()
    together.wait()
    idle = time.perf_counter() - start - busy.value
    for child in children:
        child.join()
    while waiting := bench.queued():
        runner.run(waiting[0])
    check_results(bench, len(texts))
    return 1000 * idle / sum(len(chunk.ids) for chunk in chunks[processes:])


def print_host_work(folder, write_model, chunks):
    """Returns the milliseconds a document for which the device stands idle."""
    routes = [{"models": [str(write_model(folder / "bundle", FULL_WIDTH))]}]
    with (
        RedisServer(folder / "redis") as redis,
        System(folder / "system", redis=redis, routes=routes, work={"chunk_documents": CHUNK}) as system,
        mock.patch.object(predictor, "load_on_best", lambda on_card, _on_cpu: on_card(CPU)),
        mock.patch.object(predictor, "card_runtime", StandInDevice),
        mock.patch.object(predictor, "Heads", StandInHeads),
    ):
        bench, texts = Bench(system), random_texts(chunks * CHUNK)
        runner = stage_runner(bench.services)
        with mock.patch.object(infer, "STATE_BYTES", 0):
            figures = {"Deciding on the infer worker": milliseconds(bench, runner, "baseline", texts)}
        figures["lexstream"] = milliseconds(bench, runner, "ours", texts)
        idle = {processes: idle_milliseconds(bench, runner, texts, processes) for processes in (1, 2)}
    print("| Processor milliseconds a document |", " | ".join(STAGES), "|")
    for name, own in figures.items():
        print(f"| {name} |", " | ".join(f"{own[stage]:.3f}" for stage in STAGES), "|", flush=True)
    for processes, waited in idle.items():
        print(f"With {processes} in the infer worker's pool, the device idles {waited:.3f} ms a document.")
    return idle[2]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", action="store_true")
    parser.add_argument("--chunks", type=int, default=16)
    options = parser.parse_args()
    write_model = write_bundle if options.encoder else write_blend
    os.environ.update(OFFLINE_AWS)
    gc.set_threshold(50_000)  # as in a worker
    torch.set_num_threads(1)  # its threads would not survive a fork
    with tempfile.TemporaryDirectory(prefix="lexstream-host-") as scratch:
        met = print_host_work(Path(scratch), write_model, options.chunks) < TARGET_MILLISECONDS
    sys.exit(0 if met else "The target was missed.")
