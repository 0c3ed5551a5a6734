"""Classifies with a bundle: prepare on a CPU worker, decide on the inference worker, describe on a CPU."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from pipelines.classification import decision
from pipelines.classification.calibration import Calibrator
from pipelines.classification.familiarity import familiar_share, opening_stems
from pipelines.classification.verdict import Choice, Verdict
from pipelines.errors import RejectedError
from pipelines.models.base import Features, Prediction, Scores
from pipelines.models.bundle import Bundle
from pipelines.text.stems import Stemmer
from schemas.corpus import CorpusRow
from schemas.documents import Document, Notice
from schemas.results import Classification, Evidence, Label, ModelInfo, Part, RankedLabel

OFF_TOPIC = "off_topic"  # a flag that travels among the family's own arrays, and a warning's code
ROWS_AT_ONCE = 256


class Classifier:
    """Lists of features and of verdicts hold the whole document first, then each of its acts."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.taxonomy = bundle.manifest.taxonomy
        self.info = ModelInfo(name=bundle.manifest.name, version=bundle.manifest.version)
        self._calibrator = Calibrator(self.taxonomy, bundle.manifest.calibration)
        self._stemmer = Stemmer(bundle.folder, bundle.manifest.text)
        self._familiar = frozenset(bundle.manifest.familiarity.stems)

    def covers(self, language: str) -> bool:
        return language in self.bundle.manifest.languages

    def prepare(self, document: Document) -> list[Features]:
        if not self.covers(document.language):
            known = ", ".join(self.bundle.manifest.languages)
            raise RejectedError(
                "unsupported_language",
                f"The document's language is {document.language}; {self.info.name} covers {known}.",
            )
        texts = [document.text, *(document.text[act.start : act.end] for act in document.acts)]
        return [self._features(text, document.language) for text in texts]

    def decide(self, documents: Sequence[list[Features]]) -> list[list[Verdict]]:
        verdicts = self._verdicts([features for document in documents for features in document])
        return [list(islice(verdicts, len(document))) for document in documents]

    def describe(self, document: Document, verdicts: list[Verdict]) -> Classification:
        """Needs neither weights nor any text past the end of the last passage."""
        whole, *of_acts = verdicts
        return Classification(
            labels=self._labels(document.text, 0, whole),
            ranking=[[self._ranked(node, score) for node, score in level] for level in whole.ranking],
            parts=[
                Part(**act.model_dump(), labels=self._labels(document.text, act.start, verdict))
                for act, verdict in zip(document.acts, of_acts, strict=True)
            ],
            coverage=round(document.coverage * whole.coverage, 4),
            needs_review=whole.needs_review or self._is_foreign(document),
            warnings=[*document.warnings, *self._warnings(document, whole)],
        )

    def classify(self, documents: Sequence[Document]) -> list[Classification]:
        """All three steps in one process."""
        verdicts = self.decide([self.prepare(document) for document in documents])
        return [self.describe(*pair) for pair in zip(documents, verdicts, strict=True)]

    def rank(self, rows: Sequence[CorpusRow]) -> Scores:
        """Calibrated scores, (rows, nodes)."""
        return self._calibrator.probabilities(raw_scores(self.bundle, rows))

    def _features(self, text: str, language: str) -> Features:
        features = self.bundle.preparer.prepare(text, language)
        share = familiar_share(opening_stems(self._stemmer, text, language), self._familiar)
        if share < self.bundle.manifest.familiarity.floor:
            features.arrays[OFF_TOPIC] = np.ones(1, np.uint8)
        return features

    def _verdicts(self, texts: list[Features]) -> Iterator[Verdict]:
        recipe = self.bundle.recipe
        predictions = self.bundle.predictor.predict([_without_flag(text) for text in texts])
        scores = self._calibrator.probabilities(np.array([p.scores for p in predictions], np.float32))
        chosen = decision.chosen_nodes(self.taxonomy, scores, recipe.label_threshold)
        rankings = decision.rankings(self.taxonomy, scores)
        confident = max(recipe.review_threshold, recipe.label_threshold)
        for text, prediction, nodes, ranking in zip(texts, predictions, chosen, rankings, strict=True):
            _, best_score = ranking[0][0]
            yield Verdict(
                choices=[_choice(node, score, text, prediction) for node, score in nodes],
                ranking=ranking,
                coverage=text.coverage,
                needs_review=OFF_TOPIC in text.arrays or best_score < confident,
                off_topic=OFF_TOPIC in text.arrays,
            )

    def _is_foreign(self, document: Document) -> bool:
        own = self.bundle.recipe.jurisdiction
        return bool(own and document.jurisdiction and document.jurisdiction != own.upper())

    def _warnings(self, document: Document, verdict: Verdict) -> Iterator[Notice]:
        if self._is_foreign(document):
            yield Notice(
                code="other_jurisdiction",
                message=f"This is {document.jurisdiction} law; {self.info.name} was trained on "
                f"{self.bundle.recipe.jurisdiction} law, so its labels may not fit.",
            )
        if verdict.off_topic:
            yield Notice(
                code=OFF_TOPIC, message=f"The wording is unlike what {self.info.name} was trained on."
            )

    def _ranked(self, node: int, score: float) -> RankedLabel:
        label = self.taxonomy.nodes[node]
        return RankedLabel(id=label.id, path=list(label.path), score=score)

    def _labels(self, text: str, offset: int, verdict: Verdict) -> list[Label]:
        labels = []
        for choice in verdict.choices:
            node = self.taxonomy.nodes[choice.node]
            spans = [(offset + start, offset + end) for start, end in choice.evidence]
            labels.append(
                Label(
                    id=node.id,
                    path=list(node.path),
                    path_ids=[self.taxonomy.nodes[step].id for step in self.taxonomy.implied([node.path])],
                    score=choice.score,
                    evidence=[Evidence(start=start, end=end, text=text[start:end]) for start, end in spans],
                )
            )
        return labels


def raw_scores(bundle: Bundle, rows: Sequence[CorpusRow]) -> Scores:
    """The family's own scores, (rows, nodes)."""
    scores = np.empty((len(rows), len(bundle.manifest.taxonomy.nodes)), np.float32)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        batch = slice(start, start + ROWS_AT_ONCE)
        texts = [bundle.preparer.prepare(row.full_text, row.language) for row in rows[batch]]
        scores[batch] = [prediction.scores for prediction in bundle.predictor.predict(texts)]
    return scores


def _without_flag(text: Features) -> Features:
    return replace(text, arrays={name: array for name, array in text.arrays.items() if name != OFF_TOPIC})


def _choice(node: int, score: float, text: Features, prediction: Prediction) -> Choice:
    return Choice(node=node, score=score, evidence=decision.evidence(prediction.support(node), text.passages))
