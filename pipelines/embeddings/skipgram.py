"""fastText's skip-gram with subwords."""

import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import fasttext
import numpy as np

from pipelines.embeddings.vectors import Texts, WordVectors

CONTEXT_WORDS = 10  # twice fastText's default: a wide context groups words by subject, not by grammar
SUBWORD_BUCKETS = 200_000
MIN_COUNT = 2


@dataclass(frozen=True, kw_only=True)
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
