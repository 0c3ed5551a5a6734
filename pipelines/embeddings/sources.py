"""Gets word vectors, from fastText or a user's file, and puts several languages' words in one space."""

import csv
import random
import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import fasttext
import numpy as np
from safetensors import SafetensorError
from scipy.linalg import orthogonal_procrustes
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from lexstream.pipelines.embeddings.vectors import Matrix, Texts, WordVectors, load_vectors, unit
from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.text.lemmas import WORD, lemmas

CONTEXT_WORDS = 10  # twice fastText's default: a wide context groups words by subject, not by grammar
SUBWORD_BUCKETS = 200_000
MIN_COUNT = 2
WORDS_READ = 200_000  # both formats list the most frequent first; fastText's published files have two million
Term = tuple[str, ...]  # lemmas
Translations = dict[str, Term]  # one meaning, by language
MUSE_NAME = re.compile(r"([a-z]{2})-([a-z]{2})\..*txt")
LANGUAGE_CODE = re.compile(r"[a-z]{2}")
INDUCED_WORDS = 6_000  # the most frequent of each language
MIN_DOCUMENTS = 3
MIN_SIMILARITY = 0.6
SUBSTITUTED_SHARE = 0.5


@dataclass(frozen=True)
class SkipGram:
    """Learns word vectors with fastText."""

    dimension: int
    epochs: int
    seed: int = 0  # orders the texts; fastText takes no seed of its own
    threads: int = 1  # several threads race for the weights, so only one repeats its result

    def learn(self, texts: Texts) -> WordVectors:
        counts = Counter(word for text in texts for word in text)
        if sum(count >= MIN_COUNT for count in counts.values()) < 2:
            return WordVectors([], np.zeros((0, self.dimension), np.float32))  # fastText would fail
        with tempfile.TemporaryDirectory() as folder:
            corpus = Path(folder, "lemmas.txt")
            with corpus.open("w", encoding="utf-8") as file:
                # fastText reads in order, and would end each epoch leaning to the corpus's last subject.
                order = np.random.default_rng(self.seed).permutation(len(texts))
                file.writelines(" ".join(texts[number]) + "\n" for number in order)
            model = fasttext.train_unsupervised(
                str(corpus),
                model="skipgram",
                dim=self.dimension,
                epoch=self.epochs,
                ws=CONTEXT_WORDS,
                minCount=MIN_COUNT,
                minn=4,
                maxn=5,
                bucket=SUBWORD_BUCKETS,
                thread=self.threads,
                verbose=2 if sys.stderr.isatty() else 0,
            )
        words = [word for word in model.get_words() if word != fasttext.EOS]
        return WordVectors(words, np.array([model.get_word_vector(word) for word in words])).standardised()


def read_vectors(path: Path, language: str) -> WordVectors:
    try:
        if path.suffix != ".safetensors":
            return _by_lemma(_read_bin(path) if path.suffix == ".bin" else _read_vec(path), language)
        if language not in (spaces := load_vectors(path)):
            raise ValueError(f"they cover {', '.join(spaces)}, not {language}")
        return spaces[language]
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise RecipeError(f"Cannot read the vectors {path}: {error}") from error


def _by_lemma(vectors: Iterable[tuple[str, Matrix]], language: str) -> WordVectors:
    """Keyed as the model will ask: each lemma gets the vector of its most frequent form."""
    found: dict[str, Matrix] = {}
    for word, vector in islice(vectors, WORDS_READ):
        if WORD.fullmatch(word):
            # A file in lower case has "vertrag" for the noun as well as for the verb.
            for lemma in lemmas(f"{word} {word.capitalize()}", language):
                found.setdefault(lemma, vector)
    if len(found) < 2:
        raise ValueError("they hold too few words")
    return WordVectors(list(found), np.array(list(found.values()))).standardised()


def _read_bin(path: Path) -> Iterator[tuple[str, Matrix]]:
    model = fasttext.load_model(str(path))
    for word in model.get_words(on_unicode_error="ignore"):
        yield word, model.get_word_vector(word)


def _read_vec(path: Path) -> Iterator[tuple[str, Matrix]]:
    """A word and its numbers on each line. The line of two counts that fastText puts first is optional."""
    dimension = 0
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            word, _, rest = line.rstrip().partition(" ")
            if not line.strip() or (number == 1 and word.isdigit() and rest.isdigit()):
                continue
            dimension = dimension or len(rest.split())
            try:
                yield word, np.asarray_chkfinite(rest.split(), np.float32).reshape(max(dimension, 1))
            except ValueError as error:
                raise ValueError(f"line {number} is not a word and {dimension or 'its'} numbers") from error


def read_dictionary(path: Path) -> list[Translations]:
    """A MUSE list of word pairs, named like en-de.txt, or a table with a column for each language."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise RecipeError(f"Cannot read the dictionary {path} as UTF-8 text: {error}") from error
    if pair := MUSE_NAME.fullmatch(path.name):
        return [_entry(dict(zip(pair.groups(), line.split(), strict=False))) for line in lines]
    table = csv.reader(lines, delimiter=max("\t,;", key="".join(lines[:1]).count))
    languages = [heading.strip().lower() for heading in next(table, [])]
    if sum(bool(LANGUAGE_CODE.fullmatch(heading)) for heading in languages) < 2:
        raise RecipeError(
            f"The dictionary {path} names no languages: start it with a line of codes, such as en,de, "
            "or give a MUSE list a name such as en-de.txt."
        )
    return [_entry(dict(zip(languages, cells, strict=False))) for cells in table]


def _entry(terms: Mapping[str, str]) -> Translations:
    return {language: term for language, text in terms.items() if (term := tuple(lemmas(text, language)))}


def induce_dictionary(
    texts: Mapping[str, Mapping[str, list[str]]], source: str, target: str
) -> list[Translations]:
    """Pairs of words that are each other's best match in which documents use them, and how often.

    `texts` holds lemmas by language and document id.
    """
    translated = sorted(texts[source].keys() & texts[target].keys())
    if len(translated) < MIN_DOCUMENTS:
        return []
    source_words, source_use = _use_of_words([texts[source][document] for document in translated])
    target_words, target_use = _use_of_words([texts[target][document] for document in translated])
    similarity = source_use @ target_use.T
    if not similarity.size:
        return []
    best_source = similarity.argmax(axis=0)
    return [
        {source: (source_words[row],), target: (target_words[column],)}
        for row, column in enumerate(similarity.argmax(axis=1))
        if best_source[column] == row and similarity[row, column] >= MIN_SIMILARITY
    ]


def _use_of_words(texts: list[list[str]]) -> tuple[list[str], np.typing.NDArray[np.float32]]:
    counter = CountVectorizer(analyzer=list, max_features=INDUCED_WORDS, dtype=np.float32)
    counts = counter.fit_transform(texts).T.tocsr()
    common = counts.getnnz(axis=1) >= MIN_DOCUMENTS
    return counter.get_feature_names_out()[common].tolist(), normalize(counts.log1p())[common].toarray()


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
    return unit(np.array([space.select(term).matrix.sum(axis=0) for term in terms]))


def _unlinked(language: str, other: str) -> RecipeError:
    return RecipeError(
        f"Nothing links the words of {language} to those of {other}. Name a `dictionary` that covers both, "
        'give translations the same id in the corpus, or set embeddings = "monolingual".'
    )
