"""What each model is given and what it says. A change here is the first sign of new kinds of documents."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterable, Sequence

from prometheus_client import Counter, Histogram

from lexstream.pipelines.classification.classifier import Classifier
from lexstream.pipelines.classification.engine import InferenceJob, Models, Outcome
from lexstream.pipelines.classification.verdict import Verdict
from lexstream.pipelines.models.base import Features
from lexstream.schemas.results import Result

MAX_LABELS = 100  # a flat taxonomy may have thousands at its top level

INFERRED = Counter("lexstream_inferred_documents", "Documents that a model scored", ["model"])
BY_FAMILY = Counter(
    "lexstream_family_documents", "Documents that a family within a model scored", ["model", "family"]
)
TOKENS = Counter("lexstream_inferred_tokens", "Tokens that a model was given", ["model"])
BATCH = Histogram(
    "lexstream_batch_documents",
    "Documents handed to a model at once",
    ["model"],
    buckets=[2**power for power in range(11)],
)
CONFIDENCE = Histogram(
    "lexstream_confidence",
    "The score of a document's best top-level label",
    ["model"],
    buckets=(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99),
)
NEEDS_REVIEW = Counter("lexstream_needs_review", "Classifications flagged for review", ["model"])
TOP_LABELS = Counter("lexstream_top_labels", "Documents by their best top-level label", ["model", "label"])
SHADOWED = Counter(
    "lexstream_shadow_documents", "Documents that a shadow model scored", ["model", "shadow", "outcome"]
)


def observe_inference(models: Models, jobs: Iterable[InferenceJob]) -> None:
    """Called by the last worker that scores them."""
    batches = defaultdict(list)
    for job in jobs:
        batches[job.reference, job.version].append(job.features)
    for model, batch in batches.items():
        name = models.exact(*model).info.name
        INFERRED.labels(name).inc(len(batch))
        TOKENS.labels(name).inc(sum(_tokens(text) for texts in batch for text in texts))
        BATCH.labels(name).observe(len(batch))


def observe_families(models: Models, decided: Iterable[tuple[InferenceJob, Sequence[Verdict]]]) -> None:
    """Called by the worker that makes the verdicts, since they travel without their families."""
    by_model = defaultdict(list)
    for job, verdicts in decided:
        by_model[job.reference, job.version].append(verdicts)
    for model, documents in by_model.items():
        count_families(models.exact(*model), documents)


def count_families(classifier: Classifier, documents: Iterable[Sequence[Verdict]]) -> None:
    """A document counts once for each family that scored any of its acts or segments. The others get a 0."""
    counts = Tally(dict.fromkeys(classifier.bundle.recipe.families, 0))
    for verdicts in documents:
        members = {family for verdict in verdicts for family in verdict.families}
        counts.update({classifier.bundle.manifest.family, *members})
    for family, count in counts.items():
        BY_FAMILY.labels(classifier.info.name, family).inc(count)


def _tokens(text: Features) -> int:
    """In every family, the largest array of integers has one item a token."""
    return max([array.size for array in text.arrays.values() if array.dtype.kind in "iu"], default=0)


def observe_drift(models: Models, published: Iterable[tuple[Outcome, Result]]) -> None:
    """Only what a model decided counts: no correction, rejection or withdrawal."""
    by_model = defaultdict(list)
    for outcome, result in published:
        if outcome.reference and outcome.model and result.ranking:
            by_model[outcome.reference, outcome.model.version].append(result)
    for model, results in by_model.items():
        _observe(models.exact(*model), results)


def _observe(classifier: Classifier, results: Sequence[Result]) -> None:
    name, nodes = classifier.info.name, classifier.taxonomy.index
    best = [result.ranking[0][0] for result in results]
    confidence = CONFIDENCE.labels(name)
    for label in best:
        confidence.observe(label.score)
    NEEDS_REVIEW.labels(name).inc(sum(result.needs_review for result in results))
    for top, count in Tally(label.path[0] for label in best).items():
        TOP_LABELS.labels(name, top if nodes[(top,)] < MAX_LABELS else "other").inc(count)
