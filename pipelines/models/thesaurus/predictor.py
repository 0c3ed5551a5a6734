"""Scores a text's candidates with the ranker, and every label above them by the concepts that it holds."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from lexstream.pipelines.models.base import Features, Prediction, Scores
from lexstream.pipelines.models.linear.serving import LinearPredictor
from lexstream.pipelines.models.thesaurus.names import Mentions
from lexstream.pipelines.models.thesaurus.signals import SignalReader
from lexstream.pipelines.text.stems import Integers
from lexstream.schemas.taxonomy import Taxonomy

RANKER = "ranker.safetensors"  # `weights` (signals,) and `bias` (1,)
PASSED_OVER = -10  # added to the SVM's log-odds of a concept that is no candidate
OWN_SHARE = 0.3  # of an upper label's score that comes from its own SVM
NAME_SUPPORT = 1.0  # what naming a concept adds to a passage's support, in log-odds


class ThesaurusPredictor:
    def __init__(self, folder: Path, taxonomy: Taxonomy) -> None:
        self.linear = LinearPredictor(folder)
        self.reader = SignalReader(folder, taxonomy)
        self.ranker = load_file(folder / RANKER)

    def predict(self, texts: Sequence[Features]) -> list[Prediction]:
        return list(map(self._predict, texts, self.linear.predict(texts)))

    def _predict(self, text: Features, svm: Prediction) -> Prediction:
        found = self.reader.candidates(text, svm.scores)
        scores = np.minimum(svm.scores, 0) + PASSED_OVER
        scores[found.nodes] = found.signals @ self.ranker["weights"] + self.ranker["bias"]
        self._score_ancestors(scores, found.nodes, svm.scores)
        return Prediction(scores, partial(self._support, text, svm, found.mentions))

    def _score_ancestors(self, scores: Scores, nodes: Integers, svm: Scores) -> None:
        """A label applies unless none of the candidates below it does."""
        parents = self.reader.parents
        surprise = np.logaddexp(0, scores[nodes], dtype=float)  # -log P(it does not apply)
        total = np.zeros(len(scores))
        while (above := parents[nodes] >= 0).any():
            nodes, surprise = parents[nodes[above]], surprise[above]
            np.add.at(total, nodes, surprise)
        upper = np.flatnonzero(~self.reader.is_leaf)
        below = np.log(np.expm1(total[upper].clip(np.exp(PASSED_OVER), 30)))
        own = OWN_SHARE * (self.reader.examples[upper] > 0)
        scores[upper] = own * svm[upper] + (1 - own) * below

    def _support(self, text: Features, svm: Prediction, mentions: Mentions, node: int) -> Scores:
        """The SVM's shares, and the passages that name the label or, lacking examples, one right below."""
        named = self.reader.names.nodes[mentions.names]
        own = (named == node) | (self.reader.parents[named] == node) & (self.reader.examples[node] == 0)
        counts = np.bincount(
            text.arrays["word_passages"][mentions.positions[own]], minlength=len(text.passages)
        )
        return np.asarray(svm.support(node) + NAME_SUPPORT * np.log1p(counts), np.float32)
