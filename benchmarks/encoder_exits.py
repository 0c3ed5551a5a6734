"""The encoder of `greek-topics` on a CPU, beside CTranslate2 in int8 on the same weights and windows.

    pip install ctranslate2
    python -m benchmarks.encoder_exits [BUNDLE] [--validation]

The texts are the test acts of `greek_acts`. CTranslate2 stops at the last layer's states, while lexstream's
time includes its heads. Accuracy is the share of acts whose first volume and chapter are accepted.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ctranslate2
import numpy as np
import torch
from more_itertools import chunked
from transformers import PreTrainedTokenizerFast

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.models.devices import cpu_threads
from lexstream.pipelines.models.encoder.layout import TOKENIZER, network_folder
from lexstream.pipelines.models.encoder.runtimes import from_arrays
from lexstream.pipelines.models.encoder.runtimes.plain import PlainRuntime
from tests.support.greek_acts import accepted_shares, held_out_acts, validation_acts

ROUNDS = 2
PEER_BATCH = 8


def peer(bundle, scratch):
    """One replica on each core, which is how lexstream uses them too."""
    spec = bundle.predictor.layout.towers[0]
    PlainRuntime(network_folder(bundle.folder, 0), spec, torch.device("cpu")).encoder.save_pretrained(scratch)
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(bundle.folder / TOKENIZER), unk_token="<unk>")
    tokenizer.save_pretrained(scratch)
    converter = ctranslate2.converters.TransformersConverter(scratch)
    converted = converter.convert(f"{scratch}/int8", quantization="int8")
    return ctranslate2.Encoder(converted, compute_type="int8", inter_threads=cpu_threads(), intra_threads=1)


def run_peer(encoder, tokens):
    batches = list(chunked(tokens, PEER_BATCH))
    with ThreadPoolExecutor(cpu_threads()) as threads:
        list(threads.map(encoder.forward_batch, batches))


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundle", nargs="?", type=Path, default=BUILT_IN / "greek-topics/members/1")
    parser.add_argument("--validation", action="store_true", help="for choosing settings")
    options = parser.parse_args()
    acts = validation_acts() if options.validation else held_out_acts()
    exiting, whole = Bundle.open(options.bundle), Bundle.open(options.bundle)
    whole.predictor.runtimes[0].exits = None
    texts = [exiting.preparer.prepare(row.full_text, row.language) for row, _ in acts]
    tokens = [window.tokens.tolist() for text in texts for window in from_arrays(text.arrays)]
    with tempfile.TemporaryDirectory() as scratch:
        encoder = peer(exiting, scratch)
    methods = {
        "CTranslate2, int8": lambda: run_peer(encoder, tokens),
        "lexstream, every layer": lambda: whole.predictor.predict(texts),
        "lexstream": lambda: exiting.predictor.predict(texts),
    }
    times = np.min([[seconds(work) for work in methods.values()] for _ in range(ROUNDS)], axis=0)
    print(f"{len(acts)} acts on {cpu_threads()} cores")
    for name, took in zip(methods, times, strict=True):
        print(f"{name:<26}{len(acts) / took:>7.1f} a second{times[0] / took:>6.2f} x")
    for name, bundle in (("Every layer", whole), ("With exits", exiting)):
        volume, chapter = accepted_shares(Classifier(bundle), acts)
        print(f"{name}: {volume:.1f} volumes, {chapter:.1f} chapters")


if __name__ == "__main__":
    main()
