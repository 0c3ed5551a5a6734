"""The three questions of Vala (2019), on the shared corpora's test splits.

python -m benchmarks.bilstm_questions [--question N]... [--seeds N] [--keep DIR] [--general FILE]

Each kind of word vectors is learnt once and shared by the rows that use it. With --keep, bundles that an
earlier run finished are reused. `--seeds 0` trains no network, and leaves the rows of `linear`.

--general sets general-purpose word vectors, as `scripts/export-general-vectors FILE` writes them, against
legal ones that are learnt from the training documents of `eu_summaries`. It asks no other question.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import fmean, stdev

import simplemma

from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.evaluation.evaluate import evaluate
from lexstream.pipelines.models.bilstm import files
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from tests.support.environment import shared

C_VALUES = "0.001,0.01,0.1,1,10,100"
# The budget of every row on the parallel corpus. The thesis's third question has no clusters either.
PARALLEL = {"clusters": 1, "epochs": 10, "learning_rate": 0.006}
PARALLEL_EMBEDDING_EPOCHS = 8
GENERAL = PARALLEL | {"epochs": 8}


class Experiments:
    def __init__(self, corpus, folder):
        self.rows = read_corpus([shared(f"data/corpora/{corpus}.jsonl.gz")])
        self.folder = folder

    def train(self, name, recipe="bilstm", **keys):
        out = self.folder / name
        if out.exists():
            return Bundle.open(out)
        start = time.perf_counter()
        bundle = train_bundle(
            load_recipe(recipe, {key: str(value) for key, value in keys.items()}), self.rows, out
        )
        print(f"  trained {name} in {time.perf_counter() - start:.0f} s", flush=True)
        return bundle

    def vectors(self, name, **keys):
        """The file of a bundle whose training left them as fastText gave them."""
        return (
            self.train(f"vectors-{name}", trainable="false", clusters=1, epochs=1, **keys).folder
            / files.VECTORS
        )

    def evaluate(self, bundle):
        return evaluate(bundle, self.rows)


def architectures(folder, seeds):
    """The clustered row of seed 0 is what `lexstream train bilstm` gives."""
    summaries = Experiments("eu_summaries", folder)
    found = {"linear": [summaries.evaluate(summaries.train("svm", "linear", c=C_VALUES))]}
    for name, keys in {"flat": {"clusters": 1}, "clustered": {}}.items():
        bundles = [
            summaries.train(f"{name}-{seed}", vectors=summaries.vectors("summaries"), seed=seed, **keys)
            for seed in seeds
        ]
        found[f"BiLSTM, {name}"] = list(map(summaries.evaluate, bundles))
    rows = {name: [figures(one) for one in runs] for name, runs in found.items()}
    perfect = [{"R-precision": one.routing.perfect} for one in found["BiLSTM, clustered"]]
    return rows | {"the same, perfectly routed": perfect}


def embeddings(folder, seeds):
    return {"linear": linear_runs(folder, "en,de")} | {
        f"{method}, {state}": parallel_runs(folder, seeds, "en,de", method, trainable)
        for method in ("substituted", "aligned")
        for state, trainable in {"frozen": "false", "trainable": "true"}.items()
    }


def general_vectors(folder, seeds, file):
    summaries = Experiments("eu_summaries", folder)
    bundles = {"linear": [summaries.train("svm", "linear", c=C_VALUES)]}
    general = dictionary_words(file, folder / "general.vec")
    for kind, vectors in {"general": general, "legal": summaries.vectors("summaries")}.items():
        for state, trainable in {"frozen": "false", "trainable": "true"}.items():
            keys = GENERAL | {"vectors": vectors, "trainable": trainable}
            bundles[f"{kind}, {state}"] = [
                summaries.train(f"{kind}-{state}-{seed}", seed=seed, **keys) for seed in seeds
            ]
    return {name: [figures(summaries.evaluate(bundle)) for bundle in own] for name, own in bundles.items()}


def dictionary_words(vectors, out):
    """Only a file's first 200,000 words are read, and this one is in no order of frequency."""
    with vectors.open(encoding="utf-8") as lines, out.open("w", encoding="utf-8") as kept:
        kept.writelines(line for line in lines if simplemma.is_known(line.partition(" ")[0], "en"))
    return out


def languages(folder, seeds):
    return {
        "one bilingual model": parallel_runs(folder, seeds, "en,de", "substituted"),
        "two monolingual": paired(
            *(parallel_runs(folder, seeds, code, "monolingual") for code in ("en", "de"))
        ),
        "linear, one model": linear_runs(folder, "en,de"),
        "linear, two models": paired(linear_runs(folder, "en"), linear_runs(folder, "de")),
    }


def paired(english, german):
    return [
        en | de | {name: fmean([en[name], de[name]]) for name in en.keys() & de.keys()}
        for en, de in zip(english, german, strict=True)
    ]


def linear_runs(folder, languages):
    parallel, name = Experiments("eu_parallel_domains", folder), f"linear-{languages}".replace(",", "-")
    return [by_language(parallel.evaluate(parallel.train(name, "linear", languages=languages, c=C_VALUES)))]


def parallel_runs(folder, seeds, languages, method, trainable="true"):
    if not seeds:
        return []
    parallel, name = Experiments("eu_parallel_domains", folder), f"{languages}-{method}".replace(",", "-")
    vectors = parallel.vectors(
        name, languages=languages, embeddings=method, embedding_epochs=PARALLEL_EMBEDDING_EPOCHS
    )
    keys = PARALLEL | {"languages": languages, "vectors": vectors, "trainable": trainable}
    bundles = (parallel.train(f"{name}-{trainable}-{seed}", seed=seed, **keys) for seed in seeds)
    return [by_language(parallel.evaluate(bundle)) for bundle in bundles]


def by_language(evaluation):
    return figures(evaluation) | {code: own[0] for code, own in evaluation.r_precision_by_language.items()}


def figures(evaluation):
    documents = evaluation.document_level[0]
    found = {
        "R-precision": evaluation.r_precision[0],
        "Micro F1": documents.micro.f1,
        "Macro F1": documents.macro.f1,
    }
    if evaluation.window_level:
        found["Window micro F1"] = evaluation.window_level[0].micro.f1
    return found


def print_table(rows):
    rows = {name: runs for name, runs in rows.items() if runs}
    columns = list(dict.fromkeys(column for runs in rows.values() for column in runs[0]))
    print(f"| | {' | '.join(columns)} |\n|---{'|---' * len(columns)}|")
    for name, runs in rows.items():
        print(
            f"| {name} | {' | '.join(cell([run[c] for run in runs if c in run]) for c in columns)} |",
            flush=True,
        )


def cell(values):
    deviation = f" ± {stdev(values):.1f}" if len(values) > 1 else ""
    return f"{fmean(values):.1f}{deviation}" if values else ""


QUESTIONS = {1: architectures, 2: embeddings, 3: languages}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--question", type=int, choices=QUESTIONS, action="append")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="DIR")
    parser.add_argument("--general", type=Path, metavar="FILE")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, seeds = options.keep or Path(scratch), range(options.seeds)
        folder.mkdir(parents=True, exist_ok=True)
        if options.general:
            print_table(general_vectors(folder, seeds, options.general))
        for number in options.question or ([] if options.general else QUESTIONS):
            print(f"\nQuestion {number}: {QUESTIONS[number].__name__}")
            print_table(QUESTIONS[number](folder, seeds))
