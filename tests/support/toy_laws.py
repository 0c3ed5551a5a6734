"""A small corpus in English and German that a tiny BiLSTM learns in a second."""

import random

from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.corpus import CorpusRow

LANGUAGES = ("en", "de")
# Word for word in each language. The two subjects of a field share its words.
FIELDS = {
    "Food": ("nutrition harvest producer", "Ernährung Ernte Erzeuger"),
    "Money": ("finance payment currency", "Finanzen Zahlung Währung"),
}
SUBJECTS = {
    ("Food", "Fish"): ("vessel trawler herring salmon", "Schiff Kutter Hering Lachs"),
    ("Food", "Farms"): ("wheat cattle tractor barley", "Weizen Vieh Traktor Gerste"),
    ("Money", "Tax"): ("excise taxpayer levy refund", "Steuer Steuerzahler Abgabe Erstattung"),
    ("Money", "Banks"): ("deposit credit loan mortgage", "Einlage Kredit Darlehen Hypothek"),
}
COMMON = ("council article annex committee", "Rat Artikel Anhang Ausschuss")
TINY = {
    "dimension": 12,
    "embedding_epochs": 20,
    "hidden": 8,
    "clusters": 2,
    "window": 8,
    "stride": 4,
    "bag": 2,
    "batch_size": 32,
    "learning_rate": 0.03,
    "windows_per_epoch": 6,
    "epochs": 6,
}


def vocabulary(subject, language):
    side = LANGUAGES.index(language)
    return f"{SUBJECTS[subject][side]} {FIELDS[subject[0]][side]} {COMMON[side]}".split()


def law(subject, language="en", *, words=40, seed=0):
    """With one seed, the languages' texts translate each other."""
    return " ".join(random.Random(seed).choices(vocabulary(subject, language), k=words)) + "."


def corpus(languages=("en",)):
    splits = ["train"] * 10 + ["validation"] * 2 + ["test"] * 3
    return [
        CorpusRow(
            id=(name := f"{subject[-1]}-{number}"),
            language=language,
            split=split,
            text=law(subject, language, seed=name),
            labels=[subject],
        )
        for subject in SUBJECTS
        for number, split in enumerate(splits)
        for language in languages
    ]


def train_tiny(out, rows=None, recipe="bilstm", **keys):
    overrides = {key: str(value) for key, value in (TINY | keys).items()}
    return train_bundle(load_recipe(recipe, overrides), rows or corpus(), out)


def write_corpus(path, rows):
    path.write_text("".join(f"{row.model_dump_json()}\n" for row in rows), encoding="utf-8")
    return path
