"""Picks the concepts that a text may be about, gathers what speaks for and against each, and ranks them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from lexstream.pipelines.models.base import Features, Floats, Prediction, Scores
from lexstream.pipelines.models.linear.serving import LinearPredictor
from lexstream.pipelines.models.linear.sparse import unpack
from lexstream.pipelines.models.thesaurus.names import Mentions, NameIndex, greatest, members
from lexstream.pipelines.text.stems import Integers
from lexstream.schemas.taxonomy import Taxonomy

INDEX = "index.safetensors"
NEIGHBOURS = 40
SOUGHT_TERMS = 200  # the weightiest of a text; the others are common, and slow to look up
CANDIDATES = {"svm": 50, "votes": 30, "mentions": 40}  # so many of the best by each
OPENING_WORDS = 40  # about a title
# A trained ranker depends on these and on their order.
SIGNALS = (
    *("svm", "svm_chance", "svm_rank", "svm_total", "parent", "grandparent"),
    *("votes", "close_votes", "likeness", "best_likeness"),
    *("mentioned", "mentions", "mention_weight", "first_mention", "name_is_preferred"),
    *("reliability", "opening_reliability", "name_words", "opening_name_words"),
    *("examples", "unseen", "text_length", "specific_mention", "rare_and_named", "rare_and_specific"),
)

Signals = dict[str, NDArray[Any]]  # each has a value for every candidate, or one for all
RANKER = "ranker.safetensors"  # `weights` (signals,) and `bias` (1,)
PASSED_OVER = -10  # added to the SVM's log-odds of a concept that is no candidate
OWN_SHARE = 0.3  # of an upper label's score that comes from its own SVM
NAME_SUPPORT = 1.0  # what naming a concept adds to a passage's support, in log-odds


@dataclass
class Candidates:
    """The concepts that one text may be about."""

    nodes: Integers
    signals: Floats  # (candidates, signals)
    mentions: Mentions


class SignalReader:
    """Picks a text's candidates, and gathers what speaks for and against each."""

    def __init__(self, folder: Path, taxonomy: Taxonomy) -> None:
        tensors = load_file(folder / INDEX)
        self.names = NameIndex(
            *(tensors[f"names.{key}"] for key in ("nodes", "words", "preferred", "rarity"))
        )
        self.documents = unpack("documents", tensors)  # (terms, training documents)
        self.label_starts, self.labels = tensors["label_starts"], tensors["labels"]
        self.examples = tensors["examples"]
        self.reliability = tensors["reliability"]  # (2, nodes): of a mention anywhere, and in the opening
        self.parents = np.array(taxonomy.parents)
        self.is_leaf = ~np.isin(np.arange(len(self.parents)), self.parents)
        self._is_learnt = self.is_leaf & (self.examples > 0)

    def candidates(self, text: Features, svm: Scores) -> Candidates:
        mentions = self.names.mentions(text.arrays["words"])
        of_all = {"svm": svm, **self._of_neighbours(text), **self._of_mentions(mentions)}
        nodes = self._shortlist(of_all)
        signals = {name: values[nodes] for name, values in of_all.items()}
        signals |= self._of_concepts(nodes, signals, svm) | self._of_words(nodes, text.arrays["words"])
        table = np.empty((len(nodes), len(SIGNALS)), np.float32)
        for column, name in enumerate(SIGNALS):
            table[:, column] = signals[name]
        return Candidates(nodes, table, mentions)

    def _shortlist(self, signals: Signals) -> Integers:
        merits = {
            "svm": np.exp(signals["svm"].clip(-30, 30)) * self._is_learnt,
            "votes": signals["votes"],
            "mentions": signals["mention_weight"] * np.sqrt(self.reliability[0]),
        }
        return np.unique(np.concatenate([_best(merits[name], count) for name, count in CANDIDATES.items()]))

    def _of_neighbours(self, text: Features) -> Signals:
        """How the most similar training documents are labelled."""
        sought = _best(text.arrays["values"], SOUGHT_TERMS)
        likeness = self.documents[text.arrays["rows"][sought]].T @ text.arrays["values"][sought]
        nearest = _best(likeness, NEIGHBOURS)
        owners, places = members(self.label_starts[nearest], self.label_starts[nearest + 1])
        nodes, likeness, count = self.labels[places], likeness[nearest].astype(float), len(self.parents)

        def votes(weights: NDArray[Any]) -> NDArray[Any]:
            return np.sqrt(np.bincount(nodes, (weights / weights.sum())[owners], count))

        return {
            "votes": votes(likeness**2),
            "close_votes": votes(likeness**8),
            "likeness": greatest(nodes, likeness[owners], count),
        }

    def _of_mentions(self, mentions: Mentions) -> Signals:
        names, count = self.names, len(self.parents)
        nodes, earliness = names.nodes[mentions.names], _earliness(mentions.positions)
        return {
            "mentions": np.log1p(np.bincount(nodes, minlength=count), dtype=np.float32),
            "mention_weight": np.log1p(4 * np.bincount(nodes, earliness, count), dtype=np.float32),
            "first_mention": greatest(nodes, earliness, count),
            "specific_mention": greatest(
                nodes, earliness * np.log1p(names.specificity[mentions.names]), count
            ),
            "name_is_preferred": greatest(nodes, names.preferred[mentions.names], count),
        }

    def _of_concepts(self, nodes: Integers, signals: Signals, svm: Scores) -> Signals:
        mentioned, early = signals["mentions"] > 0, signals["first_mention"] > _earliness(OPENING_WORDS)
        parents = np.where(self.parents[nodes] < 0, nodes, self.parents[nodes])
        chances = 1 / (1 + np.exp(-signals["svm"].clip(-30, 30)))
        return {
            "mentioned": mentioned,
            "reliability": mentioned * np.log(self.reliability[0, nodes]),
            "opening_reliability": early * np.log(self.reliability[1, nodes]),
            "examples": np.log1p(self.examples[nodes]),
            "unseen": self.examples[nodes] == 0,
            # The other signals know little of a rare concept, so its name must count for more.
            "rare_and_named": signals["first_mention"] / np.sqrt(1 + self.examples[nodes]),
            "rare_and_specific": signals["specific_mention"] / np.sqrt(1 + self.examples[nodes]),
            "parent": svm[parents],
            "grandparent": svm[np.where(self.parents[parents] < 0, parents, self.parents[parents])],
            "svm_chance": chances,
            "svm_rank": np.log1p(np.argsort(np.argsort(-signals["svm"], kind="stable"))),
            "svm_total": np.log1p(chances.sum()),
            "best_likeness": signals["likeness"].max(initial=0),
        }

    def _of_words(self, nodes: Integers, words: NDArray[Any]) -> Signals:
        """A name's words count for something even where they stand apart."""
        count = len(self.names.rarity)
        weights = np.log1p(4 * np.bincount(words, _earliness(np.arange(len(words))), count))
        opening = np.bincount(words[:OPENING_WORDS], minlength=count) > 0
        anywhere, early = self.names.coverage(nodes, np.array([weights, opening], np.float32))
        return {"name_words": anywhere, "opening_name_words": early, "text_length": np.log1p([len(words)])}


def _earliness(positions: Any) -> Any:
    return 1 / (1 + positions / 30)


def _best(values: NDArray[Any], count: int) -> Integers:
    """Where the largest of the positive values lie."""
    places = np.flatnonzero(values > 0)
    return places if len(places) <= count else places[np.argpartition(values[places], -count)[-count:]]


class ThesaurusPredictor:
    """Scores the candidates with the ranker, and each label above by the concepts that it holds."""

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
        passages = text.arrays["word_passages"][mentions.positions[own]]
        counts = np.bincount(passages, minlength=len(text.passages))
        return np.asarray(svm.support(node) + NAME_SUPPORT * np.log1p(counts), np.float32)
