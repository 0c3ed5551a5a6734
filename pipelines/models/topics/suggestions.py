"""Proposals for a user to confirm: codes for their topics, and documents that are worth labelling."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from more_itertools import chunked

from lexstream.pipelines.corpora.sheets import Cell
from lexstream.pipelines.embeddings.vectors import unit
from lexstream.pipelines.models.base import Floats
from lexstream.pipelines.models.bundle import BUILT_IN, ROWS_AT_ONCE, Bundle
from lexstream.pipelines.models.inputs import spelled
from lexstream.pipelines.models.topics.inputs import DIRECTORY, taxonomy_of
from lexstream.pipelines.models.topics.phrases import phrases_of
from lexstream.pipelines.models.topics.recipe import TopicsRecipe
from lexstream.pipelines.progress import shown
from lexstream.pipelines.text.language import detect_language
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.taxonomy import Node, Taxonomy, Topic

Table = tuple[list[str], list[list[Cell]]]

CODES_EACH = 3
WEAKEST_CODE, OF_THE_BEST = 0.45, 0.8  # fits, which are about cosines
ENCODED_LABELS = 1_000  # of a source; further ones are proposed by its own scores alone
TITLE_CHARACTERS = 300


def suggest_codes(recipe: TopicsRecipe, model: str) -> Table:
    """The taxonomy again, with two more columns. A label fits by its name, and by the model's score."""
    source = Bundle.open(BUILT_IN / model)
    taxonomy, topics = source.manifest.taxonomy, recipe.ordered
    language = detect_language(" ".join(topic.path[-1] for topic in topics).lower())
    texts = [
        CorpusRow(id="", language=language, split="test", text="\n".join(phrases_of(topic)), labels=[])
        for topic in topics
    ]
    fits = source.rank(texts) / 2
    cosines = _cosines(recipe, taxonomy)
    fits[:, : cosines.shape[1]] += cosines
    fits[:, cosines.shape[1] :] *= 2
    labels = {topic.path: _best_labels(own, taxonomy) for topic, own in zip(topics, fits, strict=True)}
    languages = sorted({code for topic in topics for code in topic.names})
    header = [
        "id",
        "name",
        "parent",
        "description",
        "keywords",
        *(f"name_{code}" for code in languages),
        "uri",
    ]
    rows = [[*_cells(t, languages), *_proposal(labels[t.path], model)] for t in recipe.topics]
    return [*header, "maps_from", "suggested codes", "suggested codes mean"], rows


def _cosines(recipe: TopicsRecipe, source: Taxonomy) -> Floats:
    """(topics, the source's upper labels)"""
    from lexstream.pipelines.models.topics.meanings import SentenceEncoder, save_encoder  # imports torch

    upper = max(level.stop for level in source.levels if level.stop <= ENCODED_LABELS)
    with tempfile.TemporaryDirectory() as scratch:
        save_encoder(recipe, Path(scratch, "encoder"))
        encoder = SentenceEncoder(Path(scratch, "encoder"), recipe.max_tokens)
        names = encoder.of_phrases([node.path[-1] for node in source.nodes[:upper]], "Encoding the labels")
        topics = encoder.of_topics(recipe.ordered, taxonomy_of(recipe.topics))
    names = unit(names - names.mean(axis=0))
    parents = np.array(source.parents[:upper])
    # "Market operation" means little without "Air transport".
    in_context = names + 0.4 * np.where(parents[:, None] < 0, 0, names[parents])
    return np.asarray(np.dot(topics, unit(in_context.astype(np.float32)).T), np.float32)


def _best_labels(fits: Floats, source: Taxonomy) -> list[Node]:
    """None lies above or below a better one."""
    chosen: list[Node] = []
    for node in np.argsort(-fits)[: (fits >= max(WEAKEST_CODE, OF_THE_BEST * fits.max())).sum()]:
        path = source.nodes[node].path
        if not any(all(a == b for a, b in zip(path, other.path, strict=False)) for other in chosen):
            chosen.append(source.nodes[node])
    return chosen[:CODES_EACH]


def _cells(topic: Topic, languages: list[str]) -> list[Cell]:
    names = [topic.names.get(code, "") for code in languages]
    details = [topic.description, "; ".join(topic.keywords), *names, topic.uri, "; ".join(topic.maps_from)]
    return [topic.id if topic.has_stated_id else "", topic.path[-1], spelled(topic.path[:-1]), *details]


def _proposal(labels: list[Node], model: str) -> list[Cell]:
    prefix = "" if model == DIRECTORY else f"{model}:"
    return [
        "; ".join(prefix + node.id for node in labels),
        "; ".join(spelled(node.path[-2:]) for node in labels),
    ]


def worth_labelling(bundle: Bundle, documents: Sequence[CorpusRow], count: int) -> Table:
    """A sheet that is a corpus once its column `labels` is filled in."""
    taxonomy, languages = bundle.manifest.taxonomy, bundle.manifest.languages
    known = set(bundle.manifest.trained_texts)
    rows = [row for row in documents if row.text_digest not in known and row.language in languages]
    top, scores, guesses = taxonomy.levels[0], [], []
    for batch in shown(list(chunked(rows, ROWS_AT_ONCE)), "Scoring documents"):
        for own in bundle.rank(batch):
            scores.append(own[top])
            guesses.append(_guess(taxonomy, own, bundle.recipe.least_score))
    chosen = most_telling([row.full_text for row in rows], np.array(scores), count) if rows else []
    sheet: list[list[Cell]] = []
    for n in chosen:
        opening = " ".join(rows[n].full_text[:TITLE_CHARACTERS].split())
        sheet.append(["", guesses[n], opening, rows[n].id, rows[n].language, "train", rows[n].full_text])
    return ["labels", "suggested", "opening", "id", "language", "split", "text"], sheet


def _guess(taxonomy: Taxonomy, scores: Floats, least: float) -> str:
    """Down to the deepest label that is at least half as likely as the best."""
    best = taxonomy.nodes[scores[taxonomy.levels[0]].argmax()].path
    likely = [taxonomy.nodes[node].path for node in np.argsort(scores) if scores[node] >= scores.max() / 2]
    return spelled(max([best, *reversed(likely)], key=len)) if scores.max() >= least else "none"


def most_telling(texts: Sequence[str], scores: Floats, count: int) -> Iterator[int]:
    """Each stands for a group of documents that are worded alike, and doubtful documents get more groups.

    The groups with the most doubt come first. `scores` is (texts, top-level topics).
    """
    from sklearn.cluster import KMeans
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.utils.extmath import randomized_svd

    doubts = (scores * (1 - scores)).max(axis=1) + 0.02
    if len(texts) <= count:
        yield from np.argsort(-doubts).tolist()
        return
    words = TfidfVectorizer(sublinear_tf=True, token_pattern=r"(\w{1,7})\w*", max_features=30_000)
    left, sizes, _ = randomized_svd(words.fit_transform(text[:1_500] for text in texts), 100, random_state=0)
    points = unit(left * sizes)
    groups = KMeans(count, n_init=1, random_state=0).fit(points, sample_weight=doubts)
    nearness = (points * groups.cluster_centers_[groups.labels_]).sum(axis=1)
    totals = np.bincount(groups.labels_, doubts)
    for group in np.argsort(-totals)[: np.count_nonzero(totals)]:
        yield int(np.argmax(np.where(groups.labels_ == group, nearness, -np.inf)))
