"""Three topics whose documents seldom name them, and a toy encoder that knows none of their words."""

import random

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.models import recipe_from
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.documents import Document

WORDS = {
    "Fisheries": "vessel trawler herring salmon quota harbour mackerel landing",
    "Taxation": "invoice taxpayer levy refund deduction revenue rebate ledger",
    "Education": "school teacher pupil diploma classroom lesson campus tuition",
    "none": "garden violin weather mountain picnic holiday painting sunset",
}
SHEET = "name\nFisheries\nTaxation\nEducation\n"


def text_on(subject, seed=0, named=False):
    words = random.Random(f"{subject}{seed}").choices(WORDS[subject].split(), k=12)
    return " ".join([subject] * named + words + ["shall", "apply"])


def rows_on(count, split="train", labelled=True, subjects=("Fisheries", "Taxation", "Education")):
    """Of unlabelled ones, every second names its topic."""
    return [
        CorpusRow(
            id=f"{split}/{labelled}/{subject}/{number}.txt",
            language="en",
            split=split,
            text=text_on(subject, f"{split}{labelled}{number}", named=not labelled and number % 2 == 0),
            labels=[(subject,)] if labelled else [],
        )
        for subject in subjects
        for number in range(count)
    ]


def topics_recipe(folder, encoder, sheet=SHEET, **keys):
    (folder / "topics.csv").write_text(sheet, encoding="utf-8")
    fields = {"name": "topics", "family": "topics", "encoder": str(encoder), "max_tokens": 32}
    return recipe_from(fields | {"taxonomy": folder / "topics.csv"} | keys)


def train_topics(folder, encoder, sheet=SHEET, rows=(), unlabelled=(), **keys):
    recipe = topics_recipe(folder, encoder, sheet, **keys)
    return train_bundle(recipe, list(rows), folder / "model", unlabelled=unlabelled)


def classified(bundle, text, language="en"):
    return Classifier(bundle).classify([Document(text=text, language=language)])[0]
