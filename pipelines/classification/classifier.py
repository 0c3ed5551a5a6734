"""A bundle at work: prepare on a CPU worker, decide on the inference worker, describe on a CPU worker."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from pipelines.classification.verdict import Choice, Verdict
from pipelines.errors import RejectedError
from pipelines.models.base import Features, Prediction, Scores
from pipelines.models.bundle import Bundle
from schemas.corpus import CorpusRow
from schemas.documents import Document
from schemas.results import Classification, Evidence, Label, ModelInfo, Part, RankedLabel

RANKING_LENGTH = 10


class Classifier:
    """Lists of features and of verdicts hold the whole document first, then each of its acts."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.taxonomy = bundle.manifest.taxonomy
        self.info = ModelInfo(name=bundle.manifest.name, version=bundle.manifest.version)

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
        return [self.bundle.preparer.prepare(text, document.language) for text in texts]

    def decide(self, documents: Sequence[list[Features]]) -> list[list[Verdict]]:
        texts = [features for document in documents for features in document]
        verdicts = map(self._verdict, texts, self.bundle.predictor.predict(texts))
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
            needs_review=whole.needs_review,
            warnings=document.warnings,
        )

    def classify(self, documents: Sequence[Document]) -> list[Classification]:
        """All three steps in one process."""
        verdicts = self.decide([self.prepare(document) for document in documents])
        return [self.describe(*pair) for pair in zip(documents, verdicts, strict=True)]

    def rank(self, rows: Sequence[CorpusRow]) -> Scores:
        """Calibrated scores, (rows, nodes)."""
        texts = [self.bundle.preparer.prepare(row.full_text, row.language) for row in rows]
        margins = np.array([prediction.scores for prediction in self.bundle.predictor.predict(texts)])
        return (1 / (1 + np.exp(-margins))).astype(np.float32)

    def _verdict(self, features: Features, prediction: Prediction) -> Verdict:
        scores = 1 / (1 + np.exp(-prediction.scores))
        ranking = [
            [
                (node, float(scores[node]))
                for node in (level.start + np.argsort(-scores[level])[:RANKING_LENGTH]).tolist()
            ]
            for level in self.taxonomy.levels
        ]
        node, score = ranking[0][0]
        choices = [Choice(node=node, score=score)]
        return Verdict(choices=choices, ranking=ranking, coverage=features.coverage, needs_review=False)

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
