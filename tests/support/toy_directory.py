"""A made-up corpus with a two-level taxonomy, which a linear model learns in a moment."""

import random

from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.corpus import CorpusRow

AIR = ("07 Transport", "07.40 Air")
RAIL = ("07 Transport", "07.20 Rail")
VAT = ("09 Taxation", "09.30 VAT")
EXCISE = ("09 Taxation", "09.40 Excise")
FISH = ("04 Fisheries",)
WORDS = {
    AIR: "carrier passenger ticket aircraft airport pilot runway",
    RAIL: "carrier passenger ticket railway wagon locomotive track",
    VAT: "revenue exemption levy invoice turnover deduction supplier",
    EXCISE: "revenue exemption levy tobacco alcohol warehouse cigarette",
    FISH: "quota vessel herring trawl catch landing mesh",
}
FILLER = "member state shall ensure measure article regulation authority competent annex provision"


def text_about(*paths, seed=0, words=40):
    pool = " ".join([FILLER, *(WORDS[path] for path in paths)]).split()
    return " ".join(random.Random(seed).choices(pool, k=words))


def toy_rows(paths=tuple(WORDS), train=16, validation=6, test=12):
    """So many rows of each split for each path."""
    return [
        CorpusRow(
            id=(name := f"{path[-1]}-{split}-{number}"),
            language="en",
            split=split,
            text=text_about(path, seed=name),
            labels=[path],
        )
        for path in paths
        for split, count in {"train": train, "validation": validation, "test": test}.items()
        for number in range(count)
    ]


def train_toy(out, rows=None, checkpoints=None, **keys):
    recipe = load_recipe(
        "linear", {"coded_names": "true", **{key: str(value) for key, value in keys.items()}}
    )
    return train_bundle(recipe, rows or toy_rows(), out, checkpoints)
