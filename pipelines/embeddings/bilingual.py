"""Two ways to put several languages in one space."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.linalg import orthogonal_procrustes

from pipelines.embeddings.dictionary import Term, Translations
from pipelines.embeddings.skipgram import SkipGram
from pipelines.embeddings.vectors import Matrix, Texts, WordVectors, unit_rows
from pipelines.errors import RecipeError

SUBSTITUTED_SHARE = 0.5


def learn_by_substitution(
    texts: Mapping[str, Texts], dictionary: Sequence[Translations], skipgram: SkipGram
) -> dict[str, WordVectors]:
    """After Duong et al. (2016): a word's translation takes its place at random, and learns its contexts."""
    chance = random.Random(skipgram.seed)
    mixed: Texts = []
    for language, own in texts.items():
        translations = _translations(dictionary, language, others=texts.keys() - {language})
        mixed += [list(_substituted(text, translations, chance)) for text in own]
    shared = skipgram.learn(mixed)
    spaces = {}
    for language, own in texts.items():
        used = {word for text in own for word in text}
        used.update(word for entry in dictionary for word in entry.get(language, ()))
        spaces[language] = shared.select(word for word in shared.words if word in used)
    return spaces


def _translations(
    dictionary: Sequence[Translations], language: str, others: set[str]
) -> dict[str, list[Term]]:
    translations: dict[str, list[Term]] = defaultdict(list)
    for entry in dictionary:
        if len(entry.get(language, ())) == 1:
            translations[entry[language][0]] += [term for other, term in entry.items() if other in others]
    if not any(translations.values()):
        raise _unlinked(language, " or ".join(sorted(others)))
    return translations


def _substituted(
    text: list[str], translations: dict[str, list[Term]], chance: random.Random
) -> Iterator[str]:
    for word in text:
        if (terms := translations.get(word)) and chance.random() < SUBSTITUTED_SHARE:
            yield from chance.choice(terms)
        else:
            yield word


def align(
    spaces: Mapping[str, WordVectors], dictionary: Sequence[Translations], pivot: str
) -> dict[str, WordVectors]:
    """Supervised MUSE: turn each space so that its dictionary terms lie nearest the pivot language's."""
    aligned = dict(spaces)
    for language in spaces.keys() - {pivot}:
        pairs = [
            entry for entry in dictionary if all(_knows(spaces, entry, side) for side in (language, pivot))
        ]
        if not pairs:
            raise _unlinked(language, pivot)
        source, target = (
            _term_vectors(spaces[side], [pair[side] for pair in pairs]) for side in (language, pivot)
        )
        rotation, _ = orthogonal_procrustes(source, target)
        aligned[language] = WordVectors(spaces[language].words, spaces[language].matrix @ rotation)
    return aligned


def _knows(spaces: Mapping[str, WordVectors], entry: Translations, language: str) -> bool:
    return language in entry and all(word in spaces[language].rows for word in entry[language])


def _term_vectors(space: WordVectors, terms: list[Term]) -> Matrix:
    return unit_rows(np.array([space.select(term).matrix.sum(axis=0) for term in terms]))


def _unlinked(language: str, other: str) -> RecipeError:
    return RecipeError(
        f"Nothing links the words of {language} to those of {other}. Name a `dictionary` that covers both, "
        'give translations the same id in the corpus, or set embeddings = "monolingual".'
    )
