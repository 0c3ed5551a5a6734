"""Trains the built-in `eu-directory`, with what the EuroVoc corpora can add to the directory's own.

    python -m lexstream.pipelines.training.starter DATA OUT

Far more acts have EuroVoc concepts than directory codes. A first model reads each act's concepts with its
text, and gives codes to the acts that lack them. The network learns from those too. `linear` would
gain nothing from them.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from more_itertools import chunked

from lexstream.pipelines.classification.verdict import chosen_nodes
from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.models.blend.recipe import BlendRecipe
from lexstream.pipelines.models.blend.training import member_recipe
from lexstream.pipelines.models.bundle import ROWS_AT_ONCE, Bundle
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.recipe import Recipe

CODED = ("eu_acts", "eu_titles", "eu_summaries", "eu_acts_fr", "eu_acts_nl")
INDEXED = ("eurovoc_acts", "eurovoc_titles", "eurovoc_summaries", "eurovoc_acts_nl")
FIRST_MODEL_READS = 1_000  # characters: the concepts say what the rest would
MODEL_LABELLED_WEIGHT = 0.2
OPENING_WORDS = 12  # with equal concepts, titles that open alike are routine repeats
SITE_MENU = "Skip to main content"  # a few texts are the EUR-Lex site's menus, not law


def train_starter(data: Path, out: Path) -> Bundle:
    recipe = load_recipe("eu-directory", {"taxonomy": str(data / "taxonomies/directory_codes_en.json")})
    assert isinstance(recipe, BlendRecipe)
    linear, network = (member_recipe(recipe, keys) for keys in recipe.members if isinstance(keys, dict))
    coded = _rows(data, CODED)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        added = _model_labelled_acts(data, linear, coded, folder / "first")
        members = [
            train_bundle(linear, coded, folder / "linear").folder,
            train_bundle(network, [*coded, *added], folder / "network").folder,
        ]
        return train_bundle(recipe.model_copy(update={"members": members}), coded, out)


def _model_labelled_acts(data: Path, linear: Recipe, coded: list[CorpusRow], out: Path) -> list[CorpusRow]:
    indexed = _rows(data, INDEXED)
    concepts = {row.id: ", ".join(path[-1] for path in row.labels) for row in indexed}

    def with_concepts(rows: Sequence[CorpusRow]) -> list[CorpusRow]:
        return [
            row.model_copy(update={"title": f"{concepts.get(row.id, '')}\n{row.title or ''}"}) for row in rows
        ]

    known = {row.id for row in coded}
    others = _without_repeats([row for row in indexed if row.split == "train" and row.id not in known])
    brief = linear.model_copy(update={"max_characters": FIRST_MODEL_READS})
    examples = [row for row in coded if row.language != "fr"]  # the French acts are there in English too
    first = train_bundle(brief, with_concepts(examples), out)
    return list(_model_labelled(first, others, with_concepts(others)))


def _rows(data: Path, corpora: Sequence[str]) -> list[CorpusRow]:
    """Summaries do not calibrate: they are as long as acts, and would pass for them."""
    rows = []
    for name in corpora:
        splits = ("train",) if name.endswith("summaries") else ("train", "validation")
        read = read_corpus([data / f"corpora/{name}.jsonl.gz"])
        rows += [row for row in read if row.split in splits and SITE_MENU not in row.text]
    return rows


def _without_repeats(rows: list[CorpusRow]) -> list[CorpusRow]:
    def key(row: CorpusRow) -> tuple[object, ...]:
        words = [word for word in row.text[:300].split() if word.isalpha()]
        return frozenset(row.labels), *words[:OPENING_WORDS]

    return list({key(row): row for row in rows}.values())


def _model_labelled(model: Bundle, rows: list[CorpusRow], shown: list[CorpusRow]) -> Iterator[CorpusRow]:
    """The rows that the model is confident of, each with the labels that it gives to that row of `shown`."""
    taxonomy, threshold = model.manifest.taxonomy, model.recipe.label_threshold
    for batch, seen in zip(chunked(rows, ROWS_AT_ONCE), chunked(shown, ROWS_AT_ONCE), strict=True):
        for row, nodes in zip(batch, chosen_nodes(taxonomy, model.rank(seen), threshold), strict=True):
            if labels := [taxonomy.nodes[node].path for node, score in nodes if score >= threshold]:
                yield row.model_copy(update={"labels": labels, "weight": MODEL_LABELLED_WEIGHT})


if __name__ == "__main__":
    train_starter(*map(Path, sys.argv[1:3]))
