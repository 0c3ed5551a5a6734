"""From topics, and whatever documents there are, to a topics model's files."""

import logging
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray
from safetensors.numpy import save_file
from scipy.sparse import csr_matrix

from lexstream.pipelines.embeddings.vectors import unit
from lexstream.pipelines.models.base import Features, Floats, Scores, TrainingJob, TrainingSummary
from lexstream.pipelines.models.bundle import BUILT_IN, ROWS_AT_ONCE
from lexstream.pipelines.models.linear.training import save_dense, vectorise
from lexstream.pipelines.models.topics import findings
from lexstream.pipelines.models.topics.learning import (
    Texts,
    TopicWeights,
    is_one_sided,
    learn,
    without_encoder,
)
from lexstream.pipelines.models.topics.phrases import GramCounter, phrases_of, weigh_phrases, write_grams
from lexstream.pipelines.models.topics.recipe import TopicsRecipe
from lexstream.pipelines.models.topics.serving import ENCODER, TOPICS, LogOdds
from lexstream.pipelines.models.topics.sources import (
    DESCRIBED_SHARE,
    SOURCES,
    MappedScores,
    TopicMapping,
    own_shares,
    source_names,
)
from lexstream.pipelines.progress import shown
from lexstream.pipelines.text.language import detect_language
from lexstream.pipelines.text.windows import passages
from lexstream.schemas.codes import LANGUAGES
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Familiarity, LanguageRules
from lexstream.schemas.taxonomy import Taxonomy

# Those of the default encoder that are not official in the Union.
FURTHER_LANGUAGES = (
    "ar ca fa gl gu he hi hy id ja ka ko ku mk mn mr ms my nb nn no ru sq sr th tr uk ur vi zh"
)
FEWEST_TO_CALIBRATE, AMPLE_TO_CALIBRATE = 30, 150  # labelled documents
FOLDS = 5

log = logging.getLogger(__name__)
Job = TrainingJob[TopicsRecipe]


@dataclass
class Material:
    """What the topics are learnt from. Labelled documents come first, then unlabelled ones."""

    texts: Texts
    truth: Floats
    mapped: Scores
    topics: Floats  # (nodes, width)
    any_law: Floats
    centre: Floats


def train(job: Job) -> TrainingSummary:
    recipe, rows = job.recipe, [*job.train, *job.unlabelled]
    for name in source_names(recipe.topics):
        shutil.copytree(BUILT_IN / name, job.folder / SOURCES / name, copy_function=shutil.copyfile)
    mapping = TopicMapping(job.folder, recipe.ordered)
    truth = _truth(job.taxonomy, job.train, len(job.unlabelled))
    shares = own_shares(recipe.ordered, np.nansum(truth, axis=0))
    material = _material(job, rows, truth, mapping, needs_encoder=bool(shares.any()))
    log.info("Fitting %d topics", len(recipe.topics))
    weights = _fit(job, material, np.ones(len(rows), bool))
    _save(job, weights, material.centre, shares)
    scores = LogOdds(job.taxonomy, shares)(weights.strengths(material.texts), material.mapped)
    del weights
    examples = _truth(job.taxonomy, [*job.train, *job.validation], 0)
    misleads = is_one_sided(
        examples, job.taxonomy
    )  # a calibration would learn that the topic is always right
    can_calibrate = len(examples) >= FEWEST_TO_CALIBRATE and not misleads
    needs_calibration = shares.max() >= DESCRIBED_SHARE or (misleads and job.validation)
    return TrainingSummary(
        metrics=findings.of_training(job, truth, scores, material.topics),
        languages=_languages(job, rows, mapping, shares),
        familiarity=Familiarity(),  # no off-topic test: the model answers "none of these" instead
        held_out=_held_out(job, material) if can_calibrate else [],
        is_uncalibrated=bool(needs_calibration) and not can_calibrate,
    )


def _truth(taxonomy: Taxonomy, rows: Sequence[CorpusRow], unlabelled: int) -> Floats:
    """A path that ends at a topic says nothing of those below it."""
    truth = np.full((len(rows) + unlabelled, len(taxonomy.nodes)), np.nan, np.float32)
    for own, row in zip(truth, rows, strict=False):
        own[:] = 0
        is_open = np.isin(taxonomy.parents, [taxonomy.index[path] for path in row.labels])
        for level in taxonomy.levels[1:]:
            is_open[level] |= is_open[taxonomy.parents[level]]
        own[is_open] = np.nan
        own[taxonomy.implied(row.labels)] = 1
    return truth


def _material(
    job: Job, rows: list[CorpusRow], truth: Floats, mapping: TopicMapping, needs_encoder: bool
) -> Material:
    recipe, topics = job.recipe, job.recipe.ordered
    language = detect_language(" ".join(topic.path[-1] for topic in topics).lower())
    of_topics = [
        CorpusRow(
            id="", language=language, split="train", text="topic\n" + "\n".join(phrases_of(t)), labels=[]
        )
        for t in topics
    ]  # so that there are words even with no documents
    log.info("Counting words")
    words = vectorise(replace(job, recipe=recipe.of_words, train=rows + of_topics))[: len(rows)]  # type: ignore[arg-type]
    phrases = write_grams(topics, _all_stop_words(job, rows, language), job.folder)
    counter = GramCounter.load(job.folder, job.text)
    spans = [
        np.array(passages(row.full_text[: recipe.max_characters]), np.int32).reshape(-1, 2) for row in rows
    ]
    grams = [counter.count(row.full_text, own, row.language) for row, own in zip(rows, spans, strict=True)]
    matcher = weigh_phrases(phrases, counter, grams, job.taxonomy)
    matcher.save(job.folder)
    if needs_encoder:
        vectors, any_law, of_names = _meanings(job, rows, spans)
    else:
        vectors, any_law, of_names = (
            np.zeros((count, 1), np.float32) for count in (len(rows), 1, len(topics))
        )
    centre = np.vstack([vectors, any_law]).mean(axis=0)
    texts = Texts(csr_matrix(words, dtype=np.float32), unit(vectors - centre), matcher.scores(grams))
    return Material(texts, truth, _mapped(mapping, rows), of_names, any_law, centre)


def _all_stop_words(job: Job, rows: list[CorpusRow], of_names: str) -> LanguageRules:
    """Those of the documents' main language count too, since a few names may not show theirs."""
    common = [language for language, _ in Counter(row.language for row in rows).most_common(1)]
    return LanguageRules(stop_words=" ".join(job.text.rules(code).stop_words for code in [of_names, *common]))


def _meanings(
    job: Job, rows: list[CorpusRow], spans: list[NDArray[np.int32]]
) -> tuple[Floats, Floats, Floats]:
    """The vectors of the rows, of the stand-ins for any law, and of the topics."""
    from lexstream.pipelines.models.topics.meanings import SentenceEncoder, save_encoder  # imports torch

    log.info("Loading the encoder %s", job.recipe.encoder)
    folder = job.folder / ENCODER
    save_encoder(job.recipe, folder)
    encoder = SentenceEncoder(folder, job.recipe.max_tokens)
    windows = [encoder.tokeniser.of_text(row.full_text, own)[0] for row, own in zip(rows, spans, strict=True)]
    any_law = encoder.of_any_law()
    vectors = encoder.of_windows(windows, "Encoding documents") if rows else any_law[:0]
    of_names = encoder.of_topics(job.recipe.ordered, job.taxonomy)
    if job.recipe.speed == "fast":
        shutil.rmtree(folder)
    return vectors, any_law, of_names


def _mapped(mapping: TopicMapping, rows: list[CorpusRow]) -> Scores:
    parts = [np.zeros((0, mapping.width), np.float32)]
    batches = list(chunked(rows, ROWS_AT_ONCE))
    for batch in shown(batches, "Scoring with the source models") if mapping.sources else batches:
        texts = [Features({}, np.zeros((0, 2), np.int32)) for _ in batch]
        for text, row in zip(texts, batch, strict=True):
            for source, _ in mapping.sources:
                text.arrays |= source.prepare(row.full_text, row.language, ())
        parts.append(MappedScores(mapping, texts).log_odds)
    return np.vstack(parts)


def _fit(job: Job, material: Material, used: NDArray[Any]) -> TopicWeights:
    texts = material.texts[used]
    weights = learn(texts, material.truth[used], material.topics, material.any_law, job.taxonomy)
    return without_encoder(weights, texts) if job.recipe.speed == "fast" else weights


def _held_out(job: Job, material: Material) -> list[tuple[CorpusRow, Scores]]:
    """Examples are too precious to set aside, so each is scored by a model that was fitted without it."""
    wanted = AMPLE_TO_CALIBRATE - len(job.validation)
    # By label, so that each fold lacks an even part of each topic's examples.
    ids = list(dict.fromkeys(row.id for row in sorted(job.train, key=lambda row: row.labels)))
    fold_of = {id_: number % FOLDS for number, id_ in enumerate(ids)}
    folds = np.array([fold_of[row.id] for row in job.train] + [-1] * len(job.unlabelled))
    scored: list[tuple[CorpusRow, Scores]] = []
    for fold in shown(range(min(FOLDS, len(ids)) if wanted > 0 else 0), "Cross-validating"):
        if len(scored) < wanted:
            held = folds == fold
            examples = np.nansum(material.truth[~held], axis=0)
            log_odds = LogOdds(job.taxonomy, own_shares(job.recipe.ordered, examples))
            strengths = _fit(job, material, ~held).strengths(material.texts[held])
            rows = [job.train[number] for number in np.flatnonzero(held)]
            scored += zip(rows, log_odds(strengths, material.mapped[held]), strict=True)
    return scored


def _save(job: Job, weights: TopicWeights, centre: Floats, shares: Floats) -> None:
    save_dense(np.vstack([weights.words, weights.bias]), job.recipe.max_terms, job.folder)
    arrays = {"match_weight": np.array([weights.match], np.float32), "own_shares": shares}
    if (job.folder / ENCODER).is_dir():
        arrays |= {"centre": centre, "directions": np.ascontiguousarray(weights.directions)}
    save_file(arrays, job.folder / TOPICS)


def _languages(job: Job, rows: list[CorpusRow], mapping: TopicMapping, shares: Floats) -> list[str]:
    """Without an encoder, a model reads only those that it has words in."""
    if not shares.any():
        known = set.intersection(*({*source.bundle.manifest.languages} for source, _ in mapping.sources))
    else:
        known = {row.language for row in rows} | {code for topic in job.recipe.topics for code in topic.names}
        if job.recipe.speed == "accurate":
            known |= {*LANGUAGES, *FURTHER_LANGUAGES.split()}
        elif known & {"no", "nb", "nn"}:  # the same text is told now as one and now as another
            known |= {"no", "nb", "nn"}
    return sorted(job.recipe.languages or known)
