"""Trains the built-in `greek-topics`.

    python -m lexstream.pipelines.training.greek_topics DATA OUT

The acts of `greek_acts_unlabelled` are model-labelled in `greek_labels.tsv`, by the ids of the Greek Legal
Code's tree. Only `label` is learnt. `also_accepted` has other defensible chapters, for measuring.
"""

import csv
import hashlib
import json
import sys
from pathlib import Path

from lexstream.pipelines.corpora.row_files import read_lines
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.inputs import read_codes
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.corpus import CorpusRow, Split
from lexstream.schemas.taxonomy import ListedLabel, Taxonomy

LABELS = Path(__file__).with_name("greek_labels.tsv")
VALIDATION_ONE_IN = 8


def train_greek_topics(data: Path, out: Path) -> Bundle:
    tree = code_tree(data)
    labels = [ListedLabel(id=node.id, path=node.path) for node in tree.nodes]
    recipe = load_recipe("greek-topics").model_copy(update={"taxonomy": labels})
    return train_bundle(recipe, labelled_acts(data, tree), out)


def code_tree(data: Path) -> Taxonomy:
    file = data / "taxonomies/glc_tree.json"
    paths = [tuple(leaf["path"]) for leaf in json.loads(file.read_bytes())["paths"]]
    return Taxonomy.from_paths(paths, {label.path: label.id for label in read_codes(file)})


def read_labels() -> dict[str, dict[str, str]]:
    """The file's lines, by act."""
    with LABELS.open(encoding="utf-8", newline="") as file:
        return {line["act"]: line for line in csv.DictReader(file, delimiter="\t")}


def labelled_acts(data: Path, tree: Taxonomy) -> list[CorpusRow]:
    labels, paths = read_labels(), {node.id: node.path for node in tree.nodes}
    acts = (act for _, act in read_lines(data / "corpora/greek_acts_unlabelled.jsonl.gz"))
    return [
        CorpusRow(**act, split=_split_of(act["id"]), labels=[paths[labels[act["id"]]["label"]]])
        for act in acts
    ]


def _split_of(act: str) -> Split:
    return "train" if hashlib.sha256(act.encode()).digest()[0] % VALIDATION_ONE_IN else "validation"


if __name__ == "__main__":
    train_greek_topics(*map(Path, sys.argv[1:3]))
