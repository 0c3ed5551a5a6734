"""Classifies with a bundle: prepare on a CPU worker, decide on the inference worker, describe on a CPU."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, islice, repeat
from math import prod

import numpy as np
from more_itertools import chunked
from pydantic import TypeAdapter

from pipelines.classification import decision, review, segments
from pipelines.classification.familiarity import familiar_share, opening_stems
from pipelines.classification.locations import Locations
from pipelines.classification.parts import joint_verdict
from pipelines.classification.segments import SEGMENT
from pipelines.classification.verdict import Choice, Verdict
from pipelines.errors import RejectedError
from pipelines.models.base import BorderedPreparer, Features, Prediction, Scores, States, TwoStepPredictor
from pipelines.models.bundle import Bundle
from pipelines.models.calibration import Calibrator
from pipelines.text.stems import Stemmer
from schemas.corpus import CorpusRow
from schemas.documents import Document, Notice
from schemas.jurisdictions import NOT_EU
from schemas.results import Classification, Label, ModelInfo, Part, RankedLabel

OFF_TOPIC = "off_topic"  # a flag that travels among the family's own arrays, and a warning's code
ZONES = "zones"  # travels likewise: the zone of each passage
CONTEXT = "context"  # likewise: what the calibration needs to know of the text
OUR_ARRAYS = (OFF_TOPIC, ZONES, SEGMENT, CONTEXT)
ROWS_AT_ONCE = 256
_RANKED = TypeAdapter(list[RankedLabel])
SCORES_AT_ONCE = 1_000_000  # texts times labels: a chunk of acts may have many thousands of segments


class Classifier:
    """Lists of features and of verdicts hold the whole document, or else its acts, and then its segments."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.taxonomy = bundle.manifest.taxonomy
        self.info = ModelInfo(name=bundle.manifest.name, version=bundle.manifest.version)
        self._calibrator = Calibrator(
            self.taxonomy, bundle.manifest.calibration, bundle.manifest.calibration_shifts
        )
        self._stemmer = Stemmer(bundle.folder / bundle.manifest.familiarity.glossaries, bundle.manifest.text)
        self._familiar = frozenset(bundle.manifest.familiarity.stems)

    def covers(self, language: str) -> bool:
        return language in self.bundle.manifest.languages

    def language_of(self, document: Document) -> str:
        """Where the text leaves its language in doubt, one that the model covers."""
        return next(filter(self.covers, [document.language, *document.other_languages]), document.language)

    def prepare(self, document: Document, articles: bool = False) -> list[Features]:
        if (language := self.language_of(document)) != document.language:
            document = document.model_copy(update={"language": language})
        if not self.covers(language):
            known = ", ".join(self.bundle.manifest.languages)
            raise RejectedError(
                "unsupported_language",
                f"The document's language is {document.language}; {self.info.name} covers {known}.",
            )
        spans = [(act.start, act.end) for act in document.acts] or [(0, len(document.text))]
        locations = Locations(document)
        return [
            *(self._features(document.text[a:b], document.language, locations, a) for a, b in spans),
            *(segments.features_of(document, self.bundle.preparer) if articles else ()),
        ]

    def states(self, documents: Sequence[list[Features]]) -> list[States] | None:
        """The device's part of `decide`, for each batch, in a family that can do that alone."""
        if not isinstance(predictor := self.bundle.predictor, TwoStepPredictor):
            return None
        return [predictor.states(batch) for batch in self._batches(documents)]

    def decide(
        self, documents: Sequence[list[Features]], states: list[States] | None = None
    ) -> list[list[Verdict]]:
        """Given their `states`, it needs neither torch nor the device."""
        verdicts = chain.from_iterable(map(self._verdicts, self._batches(documents), states or repeat(None)))
        return [list(islice(verdicts, len(document))) for document in documents]

    def describe(self, document: Document, verdicts: list[Verdict], articles: bool = False) -> Classification:
        """Needs neither weights nor any text past the end of the last passage."""
        of_segments = [verdict for verdict in verdicts if not verdict.ranking]
        of_texts = verdicts[: len(verdicts) - len(of_segments)]
        # Counted from the end: work in flight across an upgrade has a verdict on the whole before them.
        of_acts = of_texts[len(of_texts) - len(document.acts) :]
        whole = joint_verdict(document.acts, of_acts) if document.acts else of_texts[0]
        label = partial(self._label, Locations(document))
        described = Classification(
            labels=[label(0, choice) for choice in whole.choices],
            ranking=[self._ranked(level) for level in whole.ranking],
            parts=[
                Part(**act.model_dump(), labels=[label(act.start, choice) for choice in verdict.choices])
                for act, verdict in zip(document.acts, of_acts, strict=True)
            ],
            coverage=round(document.coverage * whole.coverage, 4),
            needs_review=whole.needs_review or self._is_foreign(document),
            error_chance=whole.error_chance,
            warnings=[*document.warnings, *self._warnings(document, whole)],
        )
        if articles:
            described.segments = segments.segments_of(document, of_segments, label)
            described.warnings += segments.warnings_of(document)
        return described

    def classify(self, documents: Sequence[Document], articles: bool = False) -> list[Classification]:
        """All three steps in one process."""
        verdicts = self.decide([self.prepare(document, articles) for document in documents])
        return [self.describe(*pair, articles) for pair in zip(documents, verdicts, strict=True)]

    def scores(self, document: Document) -> Scores:
        """(nodes,): those from which `classify` ranks, without the cost of evidence."""
        scores: Scores = self._scored(self.prepare(document))[1].max(axis=0)
        return scores

    def rank(self, rows: Sequence[CorpusRow]) -> Scores:
        """Calibrated scores, (rows, nodes)."""
        contexts = [self._calibrator.context(len(row.full_text), row.language) for row in rows]
        return self._calibrator.probabilities(raw_scores(self.bundle, rows), contexts)

    def _features(self, text: str, language: str, locations: Locations, offset: int) -> Features:
        if bordered := self._bordered:
            features = bordered.prepare_within(text, language, [at - offset for at in locations.borders])
        else:
            features = self.bundle.preparer.prepare(text, language)
        features.arrays[ZONES] = locations.zones(features.passages, offset)
        features.arrays[CONTEXT] = self._calibrator.context(len(text), language)
        share = familiar_share(opening_stems(self._stemmer, text, language), self._familiar)
        if share < self.bundle.manifest.familiarity.floor:
            features.arrays[OFF_TOPIC] = np.ones(1, np.uint8)
        return features

    def _batches(self, documents: Sequence[list[Features]]) -> Iterator[list[Features]]:
        return chunked(chain.from_iterable(documents), max(SCORES_AT_ONCE // len(self.taxonomy.nodes), 1))

    def _scored(self, texts: list[Features], states: States | None = None) -> tuple[list[Prediction], Scores]:
        own = [_without_flag(text) for text in texts]
        bundle = self.bundle
        predictions = bundle.decoder.predictions(own, states) if states else bundle.predictor.predict(own)
        unknown = self._calibrator.context(0, "")
        contexts = [text.arrays.get(CONTEXT, unknown) for text in texts]
        scores = self._calibrator.probabilities(
            np.array([p.scores for p in predictions], np.float32), contexts
        )
        return predictions, scores

    def _verdicts(self, texts: list[Features], states: States | None) -> Iterator[Verdict]:
        recipe = self.bundle.recipe
        predictions, scores = self._scored(texts, states)
        doubts = review.doubts(self.bundle.manifest, scores, recipe.label_threshold)
        chosen = decision.chosen_nodes(self.taxonomy, scores, recipe.label_threshold, recipe.least_score)
        rankings = iter(decision.rankings(self.taxonomy, scores[[SEGMENT not in t.arrays for t in texts]]))
        is_rough = self.bundle.manifest.is_uncalibrated and recipe.least_score
        for_segments = recipe.least_score if is_rough else recipe.label_threshold
        confident = max(recipe.review_threshold, recipe.label_threshold)
        for text, prediction, nodes, (error_chance, is_doubtful) in zip(
            texts, predictions, chosen, doubts, strict=False
        ):
            if SEGMENT in text.arrays:
                yield segments.verdict_on(text, prediction, nodes, for_segments)
                continue
            ranking = next(rankings)
            _, best_score = ranking[0][0]
            is_doubtful = is_doubtful or best_score < confident
            if not nodes:  # "none of these" is wrong if any label applies
                is_doubtful = best_score > recipe.least_score / 2
                error_chance = error_chance and round(1 - prod(1 - score for _, score in ranking[0]), 4)
            yield Verdict(
                choices=[_choice(node, score, text, prediction) for node, score in nodes],
                ranking=ranking,
                coverage=text.coverage,
                needs_review=OFF_TOPIC in text.arrays or is_doubtful,
                error_chance=error_chance,
                off_topic=OFF_TOPIC in text.arrays,
                families=prediction.families,
            )

    @cached_property
    def _bordered(self) -> BorderedPreparer | None:
        """Asked once, since checking a protocol is slow."""
        preparer = self.bundle.preparer
        return preparer if isinstance(preparer, BorderedPreparer) else None

    def _is_foreign(self, document: Document) -> bool:
        own = self.bundle.recipe.jurisdiction
        if document.jurisdiction == NOT_EU:
            return (own or "").upper() == "EU"
        return bool(own and document.jurisdiction and document.jurisdiction != own.upper())

    def _warnings(self, document: Document, verdict: Verdict) -> Iterator[Notice]:
        if self._is_foreign(document):
            finding = (
                "does not read as EU" if document.jurisdiction == NOT_EU else f"is {document.jurisdiction}"
            )
            yield Notice(
                code="other_jurisdiction",
                message=f"This {finding} law; {self.info.name} was trained on "
                f"{self.bundle.recipe.jurisdiction} law, so its labels may not fit.",
            )
        if self.bundle.manifest.is_uncalibrated:
            yield Notice(
                code="uncalibrated",
                message=f"{self.info.name} had too few examples to calibrate with: its scores are rough.",
            )
        if verdict.off_topic:
            yield Notice(
                code=OFF_TOPIC, message=f"The wording is unlike what {self.info.name} was trained on."
            )

    def _ranked(self, level: list[tuple[int, float]]) -> list[RankedLabel]:
        """In one call, which takes half as long as one for each."""
        nodes = self.taxonomy.nodes
        return _RANKED.validate_python(
            [{"id": nodes[node].id, "path": nodes[node].path, "score": score} for node, score in level]
        )

    def _label(self, locations: Locations, offset: int, choice: Choice) -> Label:
        node = self.taxonomy.nodes[choice.node]
        return Label(
            id=node.id,
            path=list(node.path),
            path_ids=[self.taxonomy.nodes[step].id for step in self.taxonomy.implied([node.path])],
            score=choice.score,
            evidence=[locations.evidence(offset + start, offset + end) for start, end in choice.evidence],
        )


def raw_scores(bundle: Bundle, rows: Sequence[CorpusRow]) -> Scores:
    """The family's own scores, (rows, nodes)."""
    scores = np.empty((len(rows), len(bundle.manifest.taxonomy.nodes)), np.float32)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        batch = slice(start, start + ROWS_AT_ONCE)
        texts = [bundle.preparer.prepare(row.full_text, row.language) for row in rows[batch]]
        scores[batch] = [prediction.scores for prediction in bundle.predictor.predict(texts)]
    return scores


def _without_flag(text: Features) -> Features:
    arrays = {name: array for name, array in text.arrays.items() if name not in OUR_ARRAYS}
    return Features(arrays, text.passages, text.coverage)


def _choice(node: int, score: float, text: Features, prediction: Prediction) -> Choice:
    evidence = decision.evidence(prediction.support(node), text.passages, text.arrays.get(ZONES))
    return Choice(node=node, score=score, evidence=evidence)
