"""Each family and their blends beside `linear`, all trained on the same rows.

    python -m benchmarks.blend_accuracy CORPUS [--keep DIR] [--split test] [--model NAME]...

The gain over `linear` is in R-precision, as the mean of the levels, with the paired bootstrap's 90% interval.
With --keep, the bundles and the encoders' scores of an earlier run are used again.
"""

import argparse
import hashlib
import logging
import shelve
import tempfile
import time
from functools import cache
from pathlib import Path
from statistics import fmean

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.metrics.ranking import paired_gain, r_precision
from lexstream.pipelines.models.base import Prediction
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.encoder.predictor import EncoderPredictor
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from tests.support.environment import shared

SIX_LAYERS = {"layers": "6", "max_windows": "4"}
# name: (recipe, keys). A blend's members are other names.
MODELS = {
    "greek_articles": {
        "linear": ("linear", {}),
        "encoder": ("encoder", SIX_LAYERS | {"layers": "3", "epochs": "4"}),
        "encoder-deep": ("encoder", {"max_tokens": "96", "max_windows": "3"}),
        "blend": ("blend", {"members": "linear,encoder"}),
        "blend-deep": ("blend", {"members": "linear,encoder-deep"}),
        "cascade": ("blend", {"members": "linear,encoder-deep", "cascade": "0.5"}),
    },
    "eu_summaries": {
        "linear": ("linear", {"c": "0.001,0.01,0.1,1,10,100"}),
        "bilstm": ("bilstm", {}),
        "vala": ("vala", {"epochs": "12"}),
        "encoder": ("encoder", SIX_LAYERS),
        "encoder-taught": ("encoder", SIX_LAYERS),
        "blend": ("blend", {"members": "linear,encoder"}),
        "blend-bilstm": ("blend", {"members": "linear,bilstm"}),
        "blend-all": ("blend", {"members": "linear,bilstm,encoder"}),
        "cascade": ("blend", {"members": "linear,bilstm,encoder", "cascade": "0.5"}),
    },
}
UNLABELLED = {"encoder-taught": "eu_acts"}  # every fifth text of the train split


def rows_in(corpus):
    return read_corpus([shared(f"data/corpora/{corpus}.jsonl.gz")])


def trained(name, corpus, rows, folder):
    if (out := folder / name).exists():
        return Bundle.open(out)
    recipe, keys = MODELS[corpus][name]
    if "members" in keys:
        members = [trained(member, corpus, rows, folder) for member in keys["members"].split(",")]
        keys = keys | {"members": ",".join(str(member.folder) for member in members)}
    others = rows_in(UNLABELLED[name]) if name in UNLABELLED else []
    unlabelled = [row for row in others if row.split == "train"][::5]
    start = time.process_time()
    bundle = train_bundle(load_recipe(recipe, keys | {"name": name}), rows, out, unlabelled=unlabelled)
    print(f"  trained {name} in {time.process_time() - start:.0f} s of processor time", flush=True)
    return bundle


def score_once(known):
    """An encoder scores a text once, however many blends it is in."""
    predict = EncoderPredictor.predict

    def remembering(predictor, texts):
        model = predictor.heads[0].biases[0].cpu().numpy().tobytes()
        keys = [hashlib.sha256(model + text.arrays["tokens"].tobytes()).hexdigest() for text in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
        known.update(zip(new, (each.scores for each in predict(predictor, [*new.values()])), strict=True))
        return [Prediction(known[key], None) for key in keys]

    EncoderPredictor.predict = remembering


def figures(bundle, rows):
    """By level, and each document's mean of the levels."""
    taxonomy, scores = bundle.manifest.taxonomy, Classifier(bundle).rank(rows)
    by_row = [fmean(r_precision(taxonomy, [own], [row])) for own, row in zip(scores, rows, strict=True)]
    return r_precision(taxonomy, scores, rows), by_row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", choices=MODELS)
    parser.add_argument("--keep", type=Path, metavar="DIR")
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", action="append")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("lexstream.pipelines.models").setLevel(logging.INFO)
    rows = rows_in(options.corpus)
    test = [row for row in rows if row.split == options.split]
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        with shelve.open(folder / "scores") as known:
            score_once(known)
            model = cache(lambda name: trained(name, options.corpus, rows, folder))
            measured = cache(lambda name: figures(model(name), test))
            for name in options.model or MODELS[options.corpus]:
                (levels, own), (_, baseline) = measured(name), measured("linear")
                gain = paired_gain([a - b for a, b in zip(own, baseline, strict=True)])
                interval = f"{gain.points:+.1f} ({gain.at_least:+.1f} to {gain.at_most:+.1f})"
                weights = {
                    each["name"]: each["weights"] for each in model(name).manifest.metrics.get("members", [])
                }
                print(f"| {name} | {' / '.join(map(str, levels))} | {interval} | {weights or ''}", flush=True)


if __name__ == "__main__":
    main()
