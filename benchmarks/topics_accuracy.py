"""Top-level R-precision of `topics` on four taxonomies, from no examples to all, beside two baselines.

    python -m benchmarks.topics_accuracy [--split validation] [--corpus NAME] [--run NAME] [--cache DIR]

The topics are a corpus's top-level names and nothing more, unless a run says "tree". Examples are drawn from
the train split, three times; its other texts are the unlabelled documents. Each text is encoded once, and
`--cache` keeps the vectors and the figures for the next call.
"""

import argparse
import logging
import os
import pickle
import random
import shelve
import shutil
import tempfile
import time
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.corpora.sheets import write_sheet
from lexstream.pipelines.embeddings.vectors import unit
from lexstream.pipelines.metrics.ranking import expected_gap, labels_at, r_precision
from lexstream.pipelines.models.encoder.runtimes import by_window, selection
from lexstream.pipelines.models.topics import meanings, serving, training
from lexstream.pipelines.models.topics.suggestions import worth_labelling
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.text.windows import passages
from lexstream.pipelines.training import greek_topics
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.corpus import with_ancestors
from lexstream.schemas.taxonomy import Taxonomy
from tests.support.environment import shared

CORPORA = ("swiss_acts", "norwegian_acts", "greek_decrees", "eu_acts")
DRAWS = 3
ALL = 10**9
# name: (method, examples a topic, options)
RUNS = {
    "nearest name": ("cosine", 0, {}),
    "nearest name, centred": ("cosine", 0, {"centred": True}),
    "names": ("topics", 0, {"unlabelled": 0}),
    "names, 200 unlabelled": ("topics", 0, {"unlabelled": 200}),
    "names, unlabelled": ("topics", 0, {}),
    "names, unlabelled, fast": ("topics", 0, {"speed": "fast"}),
    "as greek-topics": ("other_law", 0, {}),
    "tree, unlabelled": ("topics", 0, {"tree": True}),
    "1, unlabelled": ("topics", 1, {}),
    "5": ("topics", 5, {"unlabelled": 0}),
    "5, unlabelled": ("topics", 5, {}),
    "5, unlabelled, fast": ("topics", 5, {"speed": "fast"}),
    "10, unlabelled": ("topics", 10, {}),
    "all": ("topics", ALL, {}),
    "linear, 1": ("linear", 1, {}),
    "linear, 5": ("linear", 5, {}),
    "linear, 10": ("linear", 10, {}),
    "linear, all": ("linear", ALL, {}),
    "100 at random": ("choice", 0, {"by_help": False}),
    "100 by to-label": ("choice", 0, {"by_help": True}),
    "calibration error, names": ("calibration", 0, {}),
    "calibration error, 5": ("calibration", 5, {}),
}


class Trial:
    def __init__(self, corpus, split, scratch):
        rows = read_corpus([shared(f"data/corpora/{corpus}.jsonl.gz")])
        self.paths = with_ancestors(path for row in rows for path in row.labels)
        self.names = sorted(path for path in self.paths if len(path) == 1)
        flat = [row.model_copy(update={"labels": sorted(labels_at(row.labels, 1))}) for row in rows]
        self.train, self.test = ([row for row in flat if row.split == own] for own in ("train", split))
        self.scratch = scratch

    def examples(self, count, draw):
        rows = random.Random(draw).sample(self.train, len(self.train))
        ids = {row.id for name in self.names for row in [row for row in rows if name in row.labels][:count]}
        return [row for row in self.train if row.id in ids]

    def cosine(self, count, draw, centred=False):
        """On the vectors that `topics` gets. Centring takes away the training texts' mean, and the names'."""
        encoder = meanings.SentenceEncoder(encoder_folder(self.scratch), load_recipe("topics").max_tokens)

        def encoded(rows):
            spans = ((row.full_text, np.array(passages(row.full_text[:20_000]))) for row in rows)
            return encoder.of_windows([encoder.tokeniser.of_text(*each)[0] for each in spans], "")

        texts = encoded(self.test)
        names = encoder.of_phrases([name for (name,) in self.names])
        if centred:
            texts -= encoded(self.train).mean(axis=0)
            names -= names.mean(axis=0)
        return r_precision(Taxonomy.from_paths(self.names), texts @ unit(names).T, self.test)[0]

    def linear(self, count, draw):
        examples = self.examples(count, draw)
        # A copy as validation rows keeps it from setting examples aside. Calibration changes no ranking here.
        rows = [*examples, examples[0].model_copy(update={"split": "validation"})]
        return self.score(train_bundle(load_recipe("linear"), rows, self.scratch / "linear"))

    def topics(self, count, draw, **options):
        return self.score(self.bundle(self.examples(count, draw), **options))

    def other_law(self, count, draw):
        """As the built-in `greek-topics` was made: small, with articles of laws as unlabelled texts."""
        write_sheet(file := self.scratch / "topics.csv", ["name"], self.names)
        recipe = load_recipe("topics", greek_topics.SMALL).model_copy(update={"taxonomy": file})
        shutil.rmtree(self.scratch / "topics", ignore_errors=True)
        articles = greek_topics.unlabelled_articles(shared("data"))
        return self.score(train_bundle(recipe, [], self.scratch / "topics", unlabelled=articles))

    def choice(self, count, draw, by_help):
        chosen = {row.id for row in random.Random(draw).sample(self.train, 100)}
        if by_help:
            header, rows = worth_labelling(self.bundle([]), self.train, 100)
            chosen = {row[header.index("id")] for row in rows}
        return self.score(self.bundle([row for row in self.train if row.id in chosen]))

    def calibration(self, count, draw):
        """Of the best label's score, in points."""
        classifier = Classifier(self.bundle(self.examples(count, draw), calibrated=True))
        scores = classifier.rank(self.test)
        best = (classifier.taxonomy.nodes[node].path for node in scores.argmax(axis=1))
        right = [path in row.labels for path, row in zip(best, self.test, strict=True)]
        return 100 * expected_gap(scores.max(axis=1), np.array(right))

    def bundle(self, examples, unlabelled=ALL, speed="accurate", tree=False, calibrated=False):
        training.AMPLE_TO_CALIBRATE = AMPLE if calibrated else 0  # it takes five fits and changes no ranking
        file = self.scratch / "topics.csv"
        paths = sorted(path for path in self.paths if len(path) <= 1 + tree)
        write_sheet(file, ["level 1", "level 2"], [(*path, "")[:2] for path in paths])
        recipe = load_recipe("topics", {"speed": speed}).model_copy(update={"taxonomy": file})
        others = random.Random(0).sample(self.train, min(unlabelled, len(self.train)))
        others = [row.model_copy(update={"labels": []}) for row in others]
        shutil.rmtree(self.scratch / "topics", ignore_errors=True)
        return train_bundle(recipe, examples, self.scratch / "topics", unlabelled=others)

    def score(self, bundle):
        return r_precision(bundle.manifest.taxonomy, Classifier(bundle).rank(self.test), self.test)[0]


AMPLE, SAVE_ENCODER, CHOOSE_RUNTIME = (
    training.AMPLE_TO_CALIBRATE,
    meanings.save_encoder,
    selection.choose_runtime,
)


def encoder_folder(scratch):
    if not (scratch / "encoder").exists():
        SAVE_ENCODER(load_recipe("topics"), scratch / "encoder")
    return scratch / "encoder"


def encode_once(scratch, vectors):
    """Shares one encoder among all bundles, and remembers each window's vector."""
    folder = encoder_folder(scratch)
    real = cache(lambda: CHOOSE_RUNTIME(folder, serving.read_spec(folder)))
    tokeniser = cache(lambda max_tokens: serving.OpeningTokeniser(folder, max_tokens))

    def runtime(windows):
        if new := [window for window in windows if window.tokens.tobytes() not in vectors]:
            states = by_window(real()(new), new)
            vectors.update((w.tokens.tobytes(), own[0]) for w, own in zip(new, states, strict=True))
        # Each piece gets the window's vector, which changes evidence and no score.
        own = [vectors[window.tokens.tobytes()] for window in windows]
        return np.repeat(own, [1 + len(window.pieces) for window in windows], axis=0)

    def save_encoder(recipe, target):
        target.mkdir()
        os.link(folder / serving.SPEC, target / serving.SPEC)

    meanings.save_encoder = save_encoder
    meanings.choose_runtime = serving.choose_runtime = lambda *_: runtime
    meanings.OpeningTokeniser = serving.OpeningTokeniser = lambda _, max_tokens: tokeniser(max_tokens)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--split", default="test")
    parser.add_argument("--corpus", action="append", choices=CORPORA)
    parser.add_argument("--run", action="append", choices=RUNS)
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    logging.disable()
    scratch = arguments.cache or Path(tempfile.mkdtemp())
    scratch.mkdir(exist_ok=True)
    stored = scratch / "vectors.pickle"
    vectors = pickle.loads(stored.read_bytes()) if stored.exists() else {}
    encode_once(scratch, vectors)
    trial = cache(lambda corpus: Trial(corpus, arguments.split, scratch))
    corpora = arguments.corpus or CORPORA
    print("| Run |", " | ".join(corpora), "| Mean |")
    for name in arguments.run or RUNS:
        method, count, options = RUNS[name]
        is_drawn = (0 < count < ALL and method != "calibration") or options.get("by_help") is False
        figures = []
        for corpus in ["greek_decrees"] if method == "other_law" else corpora:
            with shelve.open(scratch / "figures") as known:
                if (key := f"{arguments.split} {corpus} {name}") not in known:
                    run = getattr(trial(corpus), method)
                    known[key] = fmean(
                        run(count, draw, **options) for draw in range(DRAWS if is_drawn else 1)
                    )
                    stored.write_bytes(pickle.dumps(vectors))
                figures.append(known[key])
        print(
            f"| {name} |",
            " | ".join(f"{figure:.1f}" for figure in [*figures, fmean(figures)]),
            "|",
            flush=True,
        )
    print(f"{time.process_time():.0f} s of processor time")


if __name__ == "__main__":
    main()
