"""Gets word vectors: from fastText's skip-gram, a user's .vec or .bin file, or an earlier bundle."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import fasttext
import numpy as np
from safetensors import SafetensorError

from lexstream.pipelines.embeddings.vectors import Matrix, Texts, WordVectors, load_vectors
from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.text.lemmas import WORD, lemmas

CONTEXT_WORDS = 10  # twice fastText's default: a wide context groups words by subject, not by grammar
SUBWORD_BUCKETS = 200_000
MIN_COUNT = 2


@dataclass(frozen=True)
class SkipGram:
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


WORDS_READ = 200_000  # both formats list the most frequent first; fastText's published files have two million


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
