"""Classifies with a bundle: prepare on a CPU worker, decide on the inference worker, describe on a CPU."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, compress, islice, repeat
from math import prod
from typing import NamedTuple, cast

import numpy as np
from more_itertools import chunked, constrained_batches, split_before
from numpy.typing import NDArray

from lexstream.pipelines.classification import review, segments, stretches
from lexstream.pipelines.classification.describing import Describer, spans_of
from lexstream.pipelines.classification.familiarity import Fit, TopicTest
from lexstream.pipelines.classification.locations import Locations
from lexstream.pipelines.classification.segments import SEGMENT
from lexstream.pipelines.classification.verdict import (
    EVIDENCE_PASSAGES,
    Choice,
    Verdict,
    are_confident,
    chosen_nodes,
    evidence,
    rankings,
)
from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.metrics.ranking import best_places
from lexstream.pipelines.models.base import Features, Prediction, Scores, States, TwoStepPredictor
from lexstream.pipelines.models.bundle import ROWS_AT_ONCE, Bundle
from lexstream.pipelines.models.house_rules import HouseRules, Wording
from lexstream.schemas.corpus import CorpusRow, LabelPath
from lexstream.schemas.documents import Document
from lexstream.schemas.results import Classification, ModelInfo

OFF_TOPIC = "off_topic"  # a `Fit` that travels among the family's own arrays
NO_SIGN = "no_sign"  # travels likewise: a flag on a text that shows no sign of being law
ZONES = "zones"  # likewise: the zone of each passage
CONTEXT = "context"  # likewise: what the calibration needs to know of the text
STRETCH = "stretch"  # likewise: where a stretch begins in the text that it follows
WORDING = tuple(f"wording.{name}" for name in Wording._fields)  # likewise: what house rules read
OUR_ARRAYS = (OFF_TOPIC, NO_SIGN, ZONES, SEGMENT, CONTEXT, STRETCH, *WORDING)
SCORES_AT_ONCE = 1_000_000  # texts times labels: a chunk of acts may have many thousands of segments
KEPT_PER_LEVEL = 100  # beyond as many as a row has labels


class Scored(NamedTuple):
    """A text or a stretch of one, and what the model made of it."""

    features: Features
    prediction: Prediction
    scores: Scores  # (nodes,), calibrated

    def evidence(self, node: int) -> list[tuple[int, int]]:
        arrays = self.features.arrays
        passages = self.features.passages + arrays.get(STRETCH, 0)
        return evidence(self.prediction.support(node), passages, arrays.get(ZONES))


class Classifier:
    """Gives documents their labels with one model.

    Lists of features and of verdicts hold the whole document, or else its acts, and then its segments.

    Among the features, a long text is followed by its stretches, which get no verdict of their own.
    """

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.taxonomy = bundle.manifest.taxonomy
        self.info = ModelInfo(name=bundle.manifest.name, version=bundle.manifest.version)
        self.describer = Describer(bundle)

    def covers(self, language: str) -> bool:
        return language in self.bundle.manifest.languages

    def language_of(self, document: Document) -> str:
        """Where the text leaves its language in doubt, one that the model covers."""
        return next(filter(self.covers, [document.language, *document.other_languages]), document.language)

    def prepare(
        self, document: Document, articles: bool = False, excerpts: Sequence[str] = ()
    ) -> list[Features]:
        """`excerpts` come last, and are judged as segments are."""
        language = self.language_of(document)
        if language != document.language:
            document = document.model_copy(update={"language": language})
        if not self.covers(language):
            known = ", ".join(self.bundle.manifest.languages)
            raise RejectedError(
                "unsupported_language",
                f"The document's language is {document.language}; {self.info.name} covers {known}.",
            )
        locations, features = Locations(document), []
        for start, end in spans_of(document):
            features += self._with_stretches(document.text[start:end], language, locations, start)
        for text in chain(segments.texts_of(document) if articles else (), excerpts):
            features.append(self._features(text, language))
            features[-1].arrays[SEGMENT] = np.ones(1, np.uint8)
            self._add_wording(features[-1], text, language)
        return features

    def need_device(self, documents: Sequence[list[Features]]) -> list[bool]:
        """Also completes their preparing, so ask before they leave the process."""
        self._complete(chain.from_iterable(documents))
        return [any(map(self._needs_device, document)) for document in documents]

    @property
    def has_two_steps(self) -> bool:
        return self.bundle.family.has_two_steps(self.bundle)

    def for_device(self, document: list[Features]) -> list[Features]:
        """As much as the inference worker reads: with two steps, only enough for `states`."""
        if not self.has_two_steps:
            return document
        lighter = [self.bundle.family.for_device(self.bundle, text) for text in document]
        for own, text in zip(lighter, document, strict=True):
            if STRETCH in text.arrays:  # it keeps the batches alike
                own.arrays[STRETCH] = text.arrays[STRETCH]
        return lighter

    def states(self, documents: Sequence[list[Features]]) -> list[States] | None:
        """The device's part of `decide`, for each batch, in a model that can do that alone."""
        if not self.has_two_steps:
            return None
        self._complete(chain.from_iterable(documents))
        predictor = cast(TwoStepPredictor, self.bundle.predictor)
        return [predictor.states(batch) for batch in self._batches(documents)]

    def decide(
        self, documents: Sequence[list[Features]], states: list[States] | None = None
    ) -> list[list[Verdict]]:
        """Given their `states`, or if none needs the device, it loads neither torch nor a network."""
        verdicts = chain.from_iterable(map(self._verdicts, self._batches(documents), states or repeat(None)))
        counts = (sum(STRETCH not in text.arrays for text in document) for document in documents)
        return [list(islice(verdicts, count)) for count in counts]

    def describe(self, document: Document, verdicts: list[Verdict], articles: bool = False) -> Classification:
        return self.describer.describe(document, verdicts, articles)

    def classify(self, documents: Sequence[Document], articles: bool = False) -> list[Classification]:
        """All three steps in one process."""
        verdicts = self.decide([self.prepare(document, articles) for document in documents])
        return [self.describe(*pair, articles) for pair in zip(documents, verdicts, strict=True)]

    def scores(self, document: Document) -> Scores:
        """(nodes,): those from which `classify` ranks, without the cost of evidence."""
        scores: Scores = self._scored(self.prepare(document))[1].max(axis=0)
        return scores

    def rank(self, rows: Sequence[CorpusRow]) -> Scores:
        return self.bundle.rank(rows)

    def label_rows(self, rows: Sequence[CorpusRow]) -> tuple[Scores, list[list[int]]]:
        """The scores, (rows, nodes), and the nodes of the labels that `classify` gives."""
        features = [text for row in rows for text in self._with_stretches(row.full_text, row.language)]
        _, scores, are_on_topic = self._scored(features)
        return scores, [[node for node, _ in nodes or ()] for nodes in self._chosen(scores, are_on_topic)]

    def _with_stretches(
        self, text: str, language: str, locations: Locations | None = None, offset: int = 0
    ) -> list[Features]:
        whole = self._features(text, language, locations, offset)
        self._add_wording(whole, text, language)
        if self._topic_test.lacks_signs_of_law(text, language):
            whole.arrays[NO_SIGN] = np.ones(1, np.uint8)
        spans = stretches.spans_of(text, whole.coverage) or self._screen.unlike_the_opening(text, language)
        own = [
            self._features(text[start:end], language, locations, offset + start, is_stretch=True)
            for start, end in spans
        ]
        for (start, _), stretch in zip(spans, own, strict=True):
            stretch.arrays[STRETCH] = np.array([start], np.int32)
        if spans:
            whole.coverage = stretches.joint_coverage(len(text), whole, spans, own)
        return [whole, *own]

    def _features(
        self,
        text: str,
        language: str,
        locations: Locations | None = None,
        offset: int = 0,
        *,
        is_stretch: bool = False,
    ) -> Features:
        borders = [at - offset for at in locations.borders] if locations else []
        features = self.bundle.preparer.begin(text, language, borders, is_stretch=is_stretch)
        if locations:
            features.arrays[ZONES] = locations.zones(features.passages, offset)
        features.arrays[CONTEXT] = self.bundle.calibrator.context(len(text), language)
        fit = self._topic_test.fit(text, language)
        if fit != Fit.USUAL:
            features.arrays[OFF_TOPIC] = np.array([fit], np.uint8)
        return features

    def _complete(self, texts: Iterable[Features]) -> None:
        drafts = [text for text in texts if text.draft]
        if drafts:  # none on the inference worker, which loads no preparer
            self.bundle.preparer.complete(drafts)

    def _needs_device(self, text: Features) -> bool:
        return self.bundle.family.needs_device(self.bundle, text)

    def _add_wording(self, features: Features, text: str, language: str) -> None:
        if self.bundle.manifest.learnt:
            features.arrays.update(zip(WORDING, self.bundle.term_reader.read(text, language), strict=True))

    def _batches(self, documents: Sequence[list[Features]]) -> Iterator[list[Features]]:
        """A text stays with its stretches."""
        texts = split_before(chain.from_iterable(documents), lambda text: STRETCH not in text.arrays)
        size = max(SCORES_AT_ONCE // len(self.taxonomy.nodes), 1)
        return (list(chain.from_iterable(batch)) for batch in constrained_batches(texts, size, strict=False))

    def _scored(
        self, features: list[Features], states: States | None = None
    ) -> tuple[list[list[Scored]], Scores, NDArray[np.bool_]]:
        """Each text followed by its stretches, their joint scores, (texts, nodes), and which are on topic."""
        self._complete(features)
        own, bundle = [_without_our_arrays(text) for text in features], self.bundle
        if states is None and not any(map(self._needs_device, own)):
            states = []
        predictions = bundle.predictions(own, states)
        unknown = self.bundle.calibrator.context(0, "")
        contexts = [text.arrays.get(CONTEXT, unknown) for text in features]
        raw = np.array([prediction.scores for prediction in predictions], np.float32)
        scored = map(Scored, features, predictions, self.bundle.calibrator.probabilities(raw, contexts))
        texts = list(split_before(scored, lambda text: STRETCH not in text.features.arrays))
        scores = np.array([self._joint_scores(*text) for text in texts])
        fits = np.array([_fit(whole) for whole, *_ in texts])
        confident = are_confident(self.taxonomy, scores, bundle.recipe.label_threshold)
        are_on_topic = (fits == Fit.USUAL) | ((fits == Fit.UNUSUAL) & confident)
        if bundle.house_rules and are_on_topic.any():  # no rule can make a text on topic
            wordings = [_wording(whole) for whole, *_ in compress(texts, are_on_topic)]
            terms = [wording.terms for wording in wordings]
            languages = [wording.language.tobytes().decode() for wording in wordings]
            scores[are_on_topic] = bundle.house_rules.laid_over(scores[are_on_topic], terms, languages)
        return texts, scores, are_on_topic

    def _joint_scores(self, whole: Scored, *own: Scored) -> Scores:
        if not own:
            return whole.scores
        threshold = self.bundle.recipe.label_threshold
        scores = np.array([stretch.scores * (_fit(stretch) != Fit.OFF_TOPIC) for stretch in own])
        return stretches.joint_scores(self.taxonomy, whole.scores, scores, threshold)

    def _chosen(
        self, scores: Scores, are_on_topic: NDArray[np.bool_]
    ) -> list[list[tuple[int, float]] | None]:
        """Each text's labels, best first, or None if it is off topic."""
        recipe, rules = self.bundle.recipe, self.bundle.house_rules
        least = max(recipe.least_score, rules.least_guess if rules else 0)
        chosen = chosen_nodes(self.taxonomy, scores, recipe.label_threshold, least)
        return [
            nodes if is_on_topic else None for nodes, is_on_topic in zip(chosen, are_on_topic, strict=True)
        ]

    def _verdicts(self, features: list[Features], states: States | None) -> Iterator[Verdict]:
        recipe = self.bundle.recipe
        texts, scores, are_on_topic = self._scored(features, states)
        doubts = review.doubts(self.bundle.manifest, scores, recipe.label_threshold)
        are_ranked = [SEGMENT not in text[0].features.arrays for text in texts]
        ranked = iter(rankings(self.taxonomy, scores[are_ranked]))
        is_rough = self.bundle.manifest.is_uncalibrated and recipe.least_score
        for_segments = recipe.least_score if is_rough else recipe.label_threshold
        confident = max(recipe.review_threshold, recipe.label_threshold)
        for (whole, *own), nodes, (error_chance, is_doubtful) in zip(
            texts, self._chosen(scores, are_on_topic), doubts, strict=False
        ):
            if SEGMENT in whole.features.arrays:
                yield segments.verdict_on(whole.features, whole.prediction, nodes or [], for_segments)
                continue
            ranking = next(ranked)
            _, best_score = ranking[0][0]
            is_doubtful = is_doubtful or best_score < confident
            if nodes == []:  # "none of these" is wrong if any label applies
                is_doubtful = best_score >= recipe.least_score / 2
                error_chance = error_chance and round(1 - prod(1 - score for _, score in ranking[0]), 4)
            no_sign_of_law = bool(nodes) and NO_SIGN in whole.features.arrays
            yield Verdict(
                choices=[self._choice(node, score, whole, own) for node, score in nodes or []],
                ranking=ranking,
                coverage=whole.features.coverage,
                needs_review=nodes is None or no_sign_of_law or is_doubtful,
                error_chance=error_chance,
                off_topic=nodes is None,
                no_sign_of_law=no_sign_of_law,
                families=whole.prediction.families,
            )

    def _choice(self, node: int, score: float, whole: Scored, own: list[Scored]) -> Choice:
        """A label that only stretches are confident of has a passage from each of the best."""
        threshold = self.bundle.recipe.label_threshold
        if score < threshold or whole.scores[node] >= threshold:
            return Choice(node=node, score=score, evidence=whole.evidence(node))
        holding = [each for each in own if each.scores[node] >= threshold and _fit(each) != Fit.OFF_TOPIC]
        best = sorted(holding, key=lambda stretch: -stretch.scores[node])[:EVIDENCE_PASSAGES]
        passages = [passage for stretch in best for passage in stretch.evidence(node)[:1]]
        if self.bundle.house_rules and not passages:
            passages = _learnt_evidence(self.bundle.house_rules, whole, node)
        return Choice(node=node, score=score, evidence=passages)

    @cached_property
    def _screen(self) -> stretches.Screen:
        return stretches.Screen(self.bundle, self._topic_test)

    @cached_property
    def _topic_test(self) -> TopicTest:
        return TopicTest(self.bundle)


def _without_our_arrays(text: Features) -> Features:
    arrays = {name: array for name, array in text.arrays.items() if name not in OUR_ARRAYS}
    return Features(arrays, text.passages, text.coverage, text.draft)


def _wording(text: Scored) -> Wording:
    return Wording(*(text.features.arrays[name] for name in WORDING))


def _learnt_evidence(rules: HouseRules, text: Scored, node: int) -> list[tuple[int, int]]:
    """Only as far as the family has read, since no more of the text is kept for quoting.

    A rule that applied by the scores alone has the evidence of the best of them.
    """
    wording = _wording(text)
    spans = wording.spans.clip(max=text.features.passages.max(initial=0))
    support = rules.support(wording, node) * (spans[:, 0] < spans[:, 1])
    return evidence(support, spans) or text.evidence(int(text.scores.argmax()))


def _fit(text: Scored) -> Fit:
    flag = text.features.arrays.get(OFF_TOPIC)
    return Fit.USUAL if flag is None else Fit(int(flag[0]))


class ScoredRows:
    """A model's scores and labels for a whole corpus, in memory that does not grow with its labels.

    It keeps each row's best scores, and those of the labels that it is given.
    """

    def __init__(self, classifier: Classifier, rows: Sequence[CorpusRow]) -> None:
        self.taxonomy = taxonomy = classifier.taxonomy
        self.given: list[list[LabelPath]] = []
        self._kept: list[tuple[NDArray[np.intp], Scores]] = []
        for batch in chunked(rows, ROWS_AT_ONCE):
            scores, chosen = classifier.label_rows(batch)
            for row, own, choices in zip(batch, scores, chosen, strict=True):
                self.given.append([taxonomy.nodes[node].path for node in choices])
                count = len(row.labels) + KEPT_PER_LEVEL
                best = (level.start + best_places(own[level], count) for level in taxonomy.levels)
                nodes = np.concatenate([np.array(taxonomy.implied(self.given[-1]), np.intp), *best])
                self._kept.append((nodes, own[nodes]))

    def __getitem__(self, number: int) -> Scores:
        """(nodes,), with -1 for the scores that were not kept."""
        scores = np.full(len(self.taxonomy.nodes), -1, np.float32)
        nodes, kept = self._kept[number]
        scores[nodes] = kept
        return scores

    def __iter__(self) -> Iterator[Scores]:
        return map(self.__getitem__, range(len(self._kept)))
