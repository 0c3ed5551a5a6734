"""Builds the word vectors that a recipe asks for."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.embeddings.bilingual import (
    Translations,
    align,
    induce_dictionary,
    learn_by_substitution,
    read_dictionary,
)
from lexstream.pipelines.embeddings.sources import SkipGram, read_vectors
from lexstream.pipelines.embeddings.vectors import Texts, WordVectors
from lexstream.pipelines.errors import LexstreamError, RecipeError
from lexstream.pipelines.models.bilstm.preparer import SHARED_SPACE
from lexstream.pipelines.models.bilstm.recipe import BilstmRecipe
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.text.lemmas import lemmas
from lexstream.schemas.corpus import CorpusRow

log = logging.getLogger(__name__)

NEW_WORD_COUNT = 2  # a word that the vectors lack joins them once the training rows use it this often
MOST_STEMS = 20_000
RANDOM_SPREAD = 0.1


def build_embeddings(
    recipe: BilstmRecipe, rows: Sequence[CorpusRow], cleaned: Texts, held_out: set[str]
) -> dict[str, WordVectors]:
    """By language. `cleaned` holds each row's lemmas; unlabelled text with a held-out id is not read."""
    texts: dict[str, Texts] = {row.language: [] for row in rows}
    by_id: dict[str, dict[str, list[str]]] = {language: {} for language in texts}
    for row, words in zip(rows, cleaned, strict=True):
        texts[row.language].append(words)
        by_id[row.language][row.id] = words
    counts = {language: Counter(word for text in own for word in text) for language, own in texts.items()}
    pivot = max(sorted(texts), key=lambda language: len(texts[language]))
    for text, language in _unlabelled(recipe.unlabelled, held_out):
        if language in texts:
            texts[language].append(lemmas(text, language))
    skipgram = SkipGram(recipe.dimension, recipe.embedding_epochs, recipe.seed, recipe.embedding_threads)
    if recipe.embeddings == "monolingual" or len(texts) == 1:
        spaces = _separate_spaces(recipe, texts, skipgram)
    elif recipe.embeddings == "aligned":
        dictionary = _dictionary(recipe, by_id, pivot)
        spaces = align(_separate_spaces(recipe, texts, skipgram), dictionary, pivot)
    else:
        spaces = learn_by_substitution(texts, _dictionary(recipe, by_id, pivot), skipgram)
    return {language: _with_new_words(spaces[language], counts[language]) for language in texts}


def random_embeddings(recipe: BilstmRecipe, cleaned: Texts) -> dict[str, WordVectors]:
    """For stems, in the one space that all languages share. Training gives them their meaning."""
    counts = Counter(stem for text in cleaned for stem in dict.fromkeys(text))
    stems = [stem for stem, count in counts.most_common(MOST_STEMS) if count >= NEW_WORD_COUNT]
    matrix = np.random.default_rng(recipe.seed).normal(0, RANDOM_SPREAD, (len(stems), recipe.dimension))
    return {SHARED_SPACE: WordVectors(stems, matrix.astype(np.float32))}


def _unlabelled(paths: Sequence[Path], held_out: set[str]) -> Iterator[tuple[str, str]]:
    """Text and language: of a corpus's train split, of a document, or of every document in a folder."""
    for path in paths:
        if ".jsonl" in path.suffixes:
            rows = (row for row in read_corpus([path]) if row.split == "train" and row.id not in held_out)
            yield from ((row.full_text, row.language) for row in rows)
        elif path.exists():
            yield from _documents(sorted(path.rglob("*")) if path.is_dir() else [path])
        else:
            raise RecipeError(f"The unlabelled text {path} does not exist.")


def _documents(paths: Sequence[Path]) -> Iterator[tuple[str, str]]:
    for path in filter(Path.is_file, paths):
        try:
            document = read_document(path.read_bytes())
        except (LexstreamError, OSError) as error:
            log.warning("Left %s out of the unlabelled text: %s", path, error)
        else:
            yield document.text, document.language


def _separate_spaces(
    recipe: BilstmRecipe, texts: Mapping[str, Texts], skipgram: SkipGram
) -> dict[str, WordVectors]:
    if not recipe.vectors:
        return {language: skipgram.learn(own) for language, own in texts.items()}
    spaces = {language: read_vectors(_file_for(language, recipe.vectors), language) for language in texts}
    dimensions = {language: space.matrix.shape[1] for language, space in spaces.items()}
    if len(set(dimensions.values())) > 1:
        raise RecipeError(f"The `vectors` of all languages need the same dimension, not {dimensions}.")
    return spaces


def _file_for(language: str, files: Sequence[Path]) -> Path:
    """A lone file serves every language. Several are told apart as fastText names them: cc.de.300.vec."""
    named = files if len(files) == 1 else [file for file in files if language in file.name.split(".")]
    if len(named) != 1:
        raise RecipeError(f"Exactly one of the `vectors` needs a name such as cc.{language}.300.vec.")
    return named[0]


def _dictionary(
    recipe: BilstmRecipe, by_id: Mapping[str, Mapping[str, list[str]]], pivot: str
) -> list[Translations]:
    if recipe.dictionary:
        return [entry for path in recipe.dictionary for entry in read_dictionary(path)]
    induced = [entry for other in by_id if other != pivot for entry in induce_dictionary(by_id, other, pivot)]
    log.info("Induced a dictionary of %d pairs from the corpus's translations.", len(induced))
    return induced


def _with_new_words(space: WordVectors, counts: Counter[str]) -> WordVectors:
    return space.select([*space.words, *(word for word, count in counts.items() if count >= NEW_WORD_COUNT)])
