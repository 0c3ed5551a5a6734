"""General-purpose word vectors against legal ones, on the test split of `eu_summaries`.

    scripts/export-general-vectors general.vec
    python -m benchmarks.bilstm_vectors general.vec [--seeds N] [--keep DIR]

The legal vectors are learnt from the training documents.
"""

import argparse
import tempfile
from pathlib import Path

import simplemma

from benchmarks.bilstm_questions import C_VALUES, Experiments, figures, print_table

BUDGET = {"clusters": 1, "epochs": 8, "learning_rate": 0.006}


def dictionary_words(vectors, out):
    """Only a file's first 200,000 words are read, and this one is in no order of frequency."""
    with vectors.open(encoding="utf-8") as lines, out.open("w", encoding="utf-8") as kept:
        kept.writelines(line for line in lines if simplemma.is_known(line.partition(" ")[0], "en"))
    return out


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("general", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="DIR")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        summaries = Experiments("eu_summaries", options.keep or Path(scratch))
        bundles = {"linear": [summaries.train("svm", "linear", c=C_VALUES)]}
        general = dictionary_words(options.general, Path(scratch, "general.vec"))
        for kind, vectors in {"general": general, "legal": summaries.vectors("summaries")}.items():
            for state, trainable in {"frozen": "false", "trainable": "true"}.items():
                keys = BUDGET | {"vectors": vectors, "trainable": trainable}
                bundles[f"{kind}, {state}"] = [
                    summaries.train(f"{kind}-{state}-{seed}", seed=seed, **keys)
                    for seed in range(options.seeds)
                ]
        print_table({name: [figures(summaries.evaluate(b)) for b in own] for name, own in bundles.items()})


if __name__ == "__main__":
    main()
