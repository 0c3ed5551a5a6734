"""Writes the background samples of the built-in models, from their training splits.

python -m lexstream.pipelines.training.built_in_backgrounds DATA
"""

import sys
from pathlib import Path

from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.training.background import SHIPPED, shipped_file, write_background
from lexstream.pipelines.training.greek_topics import code_tree, labelled_acts
from lexstream.pipelines.training.starter import SITE_MENU

CORPORA = {
    "eu-directory": ("eu_acts", "eu_titles", "eu_acts_nl"),
    "eurovoc": ("eurovoc_acts", "eurovoc_titles"),
}


def write_backgrounds(data: Path) -> None:
    corpora = {
        model: [row for name in names for row in read_corpus([data / f"corpora/{name}.jsonl.gz"])]
        for model, names in CORPORA.items()
    }
    corpora["greek-topics"] = labelled_acts(data, code_tree(data))
    SHIPPED.mkdir(exist_ok=True)
    for model, rows in corpora.items():
        bundle = Bundle.open(BUILT_IN / model)
        train = [row for row in rows if row.split == "train" and SITE_MENU not in row.text]
        write_background(bundle, train, shipped_file(bundle.manifest.version))


if __name__ == "__main__":
    write_backgrounds(Path(sys.argv[1]))
