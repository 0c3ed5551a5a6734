"""Measurements of the starter that both its tests and its benchmarks make."""

import random
import tomllib
from collections import defaultdict
from pathlib import Path

import numpy as np

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.models.bundle import BUILT_IN, Bundle
from lexstream.pipelines.text.windows import passages
from lexstream.schemas.documents import Document
from tests.support.environment import shared


def open_starter():
    return Classifier(Bundle.open(BUILT_IN / "eu-directory"))


def corpus_file(name):
    return shared(f"data/corpora/{name}.jsonl.gz")


def rows_of(name, split="test", language=None):
    rows = read_corpus([corpus_file(name)])
    chosen = [row for row in rows if split in (row.split, "all") and language in (None, row.language)]
    return sorted(chosen, key=lambda row: row.id)


def classify_rows(classifier, rows):
    return classifier.classify([Document(text=row.full_text, language=row.language) for row in rows])


def agreement_with_english(classifier, rows):
    """By language: the share of the translations whose top chapter is the one that the English text gets."""
    top = classifier.rank(rows)[:, classifier.taxonomy.levels[0]].argmax(axis=1)
    english = {row.id: chapter for row, chapter in zip(rows, top, strict=True) if row.language == "en"}
    same = defaultdict(list)
    for row, chapter in zip(rows, top, strict=True):
        same[row.language].append(chapter == english[row.id])
    return {language: float(np.mean(hits)) for language, hits in same.items() if language != "en"}


def score_drops(classifier, rows):
    """(rows, 3): how far the first label's score falls when some text is removed.

    That is its evidence; as much other text, chosen at random; and as much of the opening.
    """
    drops = []
    for row, result in zip(rows, classify_rows(classifier, rows), strict=True):
        label, text = result.labels[0], row.full_text
        evidence = [(passage.start, passage.end) for passage in label.evidence]
        opening = [(0, sum(end - start for start, end in evidence))]
        removed = evidence, _as_much_other_text(text, evidence), opening
        cut = [row.model_copy(update={"title": None, "text": _without(text, spans)}) for spans in removed]
        drops.append(label.score - classifier.rank(cut)[:, classifier.taxonomy.index[tuple(label.path)]])
    return np.array(drops)


def _as_much_other_text(text, evidence):
    others = [span for span in passages(text) if span not in evidence]
    random.Random(0).shuffle(others)
    wanted, spans = sum(end - start for start, end in evidence), []
    for start, end in others:
        spans.append((start, min(end, start + wanted)))
        wanted -= spans[-1][1] - start
    return spans


def _without(text, spans):
    for start, end in sorted(spans, reverse=True):
        text = text[:start] + text[end:]
    return text


def written_texts(kind):
    """The documents of one table of `off_topic.toml`."""
    tables = tomllib.loads(Path(__file__).with_name("off_topic.toml").read_text(encoding="utf-8"))
    return [Document(text=text, language=code) for code, texts in tables[kind].items() for text in texts]


def is_off_topic(result):
    return any(warning.code == "off_topic" for warning in result.warnings)
