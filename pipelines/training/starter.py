"""Trains the built-in `eu-directory`, with what the EuroVoc corpora can add to the directory's own.

    python -m pipelines.training.starter DATA OUT

Far more acts have EuroVoc concepts than directory codes. A first model reads each act's concepts with its
text, and gives codes to the acts that lack them. The starter learns from those too, where a code is rare.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from more_itertools import chunked

from pipelines.classification.classifier import ROWS_AT_ONCE, Classifier
from pipelines.classification.decision import chosen_nodes
from pipelines.corpora import read_corpus
from pipelines.models.bundle import Bundle
from pipelines.recipes import load_recipe
from pipelines.training.corpus import label_support
from pipelines.training.train import train_bundle
from schemas.corpus import CorpusRow, LabelPath

FIRST_MODEL_READS = 1_000  # characters: the concepts say what the rest would
MODEL_LABELLED_WEIGHT = 0.2
ADDED_UP_TO = 100  # documents of a label; one that has more gains nothing from model-labelled ones
OPENING_WORDS = 12  # with equal concepts, titles that open alike are routine repeats
SITE_MENU = "Skip to main content"  # a few texts are the EUR-Lex site's menus, not law


def train_starter(data: Path, out: Path) -> Bundle:
    recipe = load_recipe("eu-directory", {"taxonomy": str(data / "taxonomies/directory_codes_en.json")})
    coded, indexed = _rows(data, "eu"), _rows(data, "eurovoc")
    concepts = {row.id: ", ".join(path[-1] for path in row.labels) for row in indexed}

    def with_concepts(rows: Sequence[CorpusRow]) -> list[CorpusRow]:
        return [
            row.model_copy(update={"title": f"{concepts.get(row.id, '')}\n{row.title or ''}"}) for row in rows
        ]

    known = {row.id for row in coded}
    others = _without_repeats([row for row in indexed if row.split == "train" and row.id not in known])
    with tempfile.TemporaryDirectory() as folder:
        brief = recipe.model_copy(update={"max_characters": FIRST_MODEL_READS})
        first = Classifier(train_bundle(brief, with_concepts(coded), Path(folder, "first")))
        labelled = list(_model_labelled(first, others, with_concepts(others)))
    added = _of_rare_labels(labelled, label_support([row for row in coded if row.split == "train"]))
    french = [row for row in _read(data, "eu_acts_fr") if row.split == "validation"]  # for translated text
    return train_bundle(recipe, [*coded, *added, *french], out)


def _rows(data: Path, corpus: str) -> list[CorpusRow]:
    """Summaries do not calibrate: they are as long as acts, and would pass for them."""
    summaries = [row for row in _read(data, f"{corpus}_summaries") if row.split == "train"]
    return [*_read(data, f"{corpus}_acts"), *_read(data, f"{corpus}_titles"), *summaries]


def _read(data: Path, name: str) -> list[CorpusRow]:
    rows = read_corpus([data / f"corpora/{name}.jsonl.gz"])
    return [row for row in rows if row.split != "test" and SITE_MENU not in row.text]


def _without_repeats(rows: list[CorpusRow]) -> list[CorpusRow]:
    def key(row: CorpusRow) -> tuple[object, ...]:
        words = [word for word in row.text[:300].split() if word.isalpha()]
        return frozenset(row.labels), *words[:OPENING_WORDS]

    return list({key(row): row for row in rows}.values())


def _model_labelled(model: Classifier, rows: list[CorpusRow], shown: list[CorpusRow]) -> Iterator[CorpusRow]:
    """The rows that the model is confident of, each with the labels that it gives to that row of `shown`."""
    threshold = model.bundle.recipe.label_threshold
    for batch, seen in zip(chunked(rows, ROWS_AT_ONCE), chunked(shown, ROWS_AT_ONCE), strict=True):
        for row, nodes in zip(batch, chosen_nodes(model.taxonomy, model.rank(seen), threshold), strict=True):
            if labels := [model.taxonomy.nodes[node].path for node, score in nodes if score >= threshold]:
                yield row.model_copy(update={"labels": labels, "weight": MODEL_LABELLED_WEIGHT})


def _of_rare_labels(rows: list[CorpusRow], support: Counter[LabelPath]) -> Iterator[CorpusRow]:
    for row in rows:
        if any(support[path] < ADDED_UP_TO for path in row.labels):
            support.update(row.labels)
            yield row


if __name__ == "__main__":
    train_starter(*map(Path, sys.argv[1:3]))
