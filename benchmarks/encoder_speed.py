"""Documents a second through an encoder of GreekBERT's shape, model alone, on the best device at hand."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from transformers import BertModel

from benchmarks.random_encoder import BASE, LONGEST, random_windows, write_bundle
from lexstream.pipelines.models import gpu
from lexstream.pipelines.models.base import Features
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.encoder.layout import network_folder
from lexstream.pipelines.models.encoder.runtimes import to_arrays
from lexstream.pipelines.models.encoder.runtimes.plain import padded
from lexstream.pipelines.models.hardware import best_device, fast_dtype

DEVICE = best_device()
DOCUMENTS = {"cpu": 16, "cuda": 8_192}
SORTED_BATCH = {"cpu": 2, "cuda": 128}
MATRIX_SIDE = {"cpu": 2_048, "cuda": 8_192}


def transformers_loop(model, batch_size, *, pad_to_longest=False):
    """Without `pad_to_longest`, batches are sorted by length."""

    def run(windows):
        tokens = [window.tokens for window in windows]
        tokens = tokens if pad_to_longest else sorted(tokens, key=len)
        states = []
        for start in range(0, len(tokens), batch_size):
            batch = padded(tokens[start : start + batch_size], 0, DEVICE)
            if pad_to_longest:
                batch = [torch.nn.functional.pad(part, (0, LONGEST - part.shape[1])) for part in batch]
            layers = model(*batch, output_hidden_states=True).hidden_states
            states.append(torch.stack([layer[:, 0] for layer in layers[-3:]], 1))
        return torch.cat(states).cpu()

    return run


@torch.inference_mode()
def seconds(work, given):
    start = time.perf_counter()
    work(given)
    return time.perf_counter() - start


def limit(windows, shape):
    """The documents' operations, at the rate of one large matrix product."""
    side, width = MATRIX_SIDE[DEVICE.type], shape.hidden_size
    matrix = torch.randn(side, side, device=DEVICE).to(fast_dtype(DEVICE))
    fastest = min(seconds(lambda a: [a @ a for _ in range(5)][-1][0, 0].item(), matrix) for _ in range(3))
    lengths = np.array([len(window.tokens) for window in windows])
    operations = shape.num_hidden_layers * np.mean(24 * width**2 * lengths + 4 * width * lengths**2)
    return 5 * 2 * side**3 / fastest / operations


def as_served(predictor, windows):
    """With the heads, and all that a task copies from the device."""
    texts = [Features(to_arrays([window]), None, 1.0) for window in windows]
    return lambda _windows: predictor.states(texts)


def methods(bundle, windows):
    gpu.state.compiles = True  # as an inference worker does
    folder, predictor = network_folder(bundle, 0), Bundle.open(bundle).predictor
    full, narrow = (
        BertModel.from_pretrained(folder, dtype=dtype).to(DEVICE)
        for dtype in (torch.float32, fast_dtype(DEVICE))
    )
    return {
        "Thesis loop: fp32, batches of 8 padded to 512": transformers_loop(full, 8, pad_to_longest=True),
        f"transformers, {narrow.dtype}, sorted": transformers_loop(narrow, SORTED_BATCH[DEVICE.type]),
        f"lexstream, {type(predictor.runtimes[0]).__name__}": as_served(predictor, windows),
    }


def print_rates(bundle, shape, documents, rounds):
    """Returns lexstream's rate as a multiple of stock transformers'."""
    windows = random_windows(documents)
    compared = methods(bundle, windows)
    times = [[seconds(work, windows) for work in compared.values()] for _ in range(rounds)]
    thesis, stock, ours = measured = len(windows) / np.min(times, axis=0)
    rates = dict(zip(compared, measured, strict=True)) | {
        f"Limit in {fast_dtype(DEVICE)}": limit(windows, shape)
    }
    tokens = np.mean([len(window.tokens) for window in windows])
    print(f"{len(windows)} documents of {tokens:.0f} tokens on {DEVICE}, {torch.get_num_threads()} threads")
    for name, rate in rates.items():
        print(f"{name:<48}{rate:>10.2f} a second{rate / thesis:>8.1f} x", flush=True)
    return ours / stock


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=DOCUMENTS[DEVICE.type])
    parser.add_argument("--rounds", type=int, default=3, help="the best of them counts")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print_rates(write_bundle(Path(folder), BASE), BASE, arguments.documents, arguments.rounds)


if __name__ == "__main__":
    main()
