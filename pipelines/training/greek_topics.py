"""Trains the built-in `greek-topics`, which has seen no labelled document.

    python -m pipelines.training.greek_topics DATA OUT

Its topics are the Greek Legal Code's volumes and chapters. A chapter's keywords are its subjects' names.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from pipelines.corpora import read_corpus
from pipelines.models.topics.recipe import TopicsRecipe
from pipelines.recipes import load_recipe
from pipelines.text.windows import spread
from pipelines.training.codes import read_codes
from pipelines.training.train import train_bundle
from schemas.corpus import CorpusRow, LabelPath
from schemas.taxonomy import Taxonomy
from schemas.topics import Topic

UNLABELLED = 2_000
SMALL = {"speed": "fast", "max_terms": "10000", "languages": "el"}  # enough so to ship in the package


def code_topics(tree: Path) -> list[Topic]:
    subjects: dict[LabelPath, list[str]] = defaultdict(list)
    for leaf in json.loads(tree.read_bytes())["paths"]:
        subjects[tuple(leaf["path"][:2])] += leaf["path"][2:]
    nodes = Taxonomy.from_paths(subjects, {label.path: label.id for label in read_codes(tree)}).nodes
    return [Topic(id=node.id, path=node.path, keywords=subjects.get(node.path, [])) for node in nodes]


def unlabelled_articles(data: Path) -> list[CorpusRow]:
    rows = [row for row in read_corpus([data / "corpora/greek_articles.jsonl.gz"]) if row.split == "train"]
    return [rows[number].model_copy(update={"labels": []}) for number in spread(len(rows), UNLABELLED)]


def train_greek_topics(data: Path, out: Path) -> None:
    topics = code_topics(data / "taxonomies/glc_tree.json")
    recipe = TopicsRecipe(**dict(load_recipe("greek-topics", SMALL)) | {"taxonomy": None, "topics": topics})
    train_bundle(recipe, [], out, unlabelled=unlabelled_articles(data))


if __name__ == "__main__":
    train_greek_topics(*map(Path, sys.argv[1:3]))
