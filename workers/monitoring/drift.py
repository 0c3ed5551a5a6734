"""What each model has been saying. A change here shows new kinds of documents before any label does."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterable, Sequence

from prometheus_client import Counter, Histogram

from pipelines.classification.classifier import Classifier
from schemas.results import Result
from workers.stages.drafts import Outcome
from workers.state.catalogue import Catalogue

MAX_LABELS = 100  # a flat taxonomy may have thousands at its top level

CONFIDENCE = Histogram(
    "lexstream_confidence",
    "The score of a document's best top-level label",
    ["model"],
    buckets=(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99),
)
NEEDS_REVIEW = Counter("lexstream_needs_review", "Classifications flagged for review", ["model"])
TOP_LABELS = Counter("lexstream_top_labels", "Documents by their best top-level label", ["model", "label"])


def observe_drift(catalogue: Catalogue, published: Iterable[tuple[Outcome, Result]]) -> None:
    """Only what a model decided counts: no correction, rejection or withdrawal."""
    by_model = defaultdict(list)
    for outcome, result in published:
        if outcome.reference and outcome.model:
            by_model[outcome.reference, outcome.model.version].append(result)
    for model, results in by_model.items():
        _observe(catalogue.exact(*model), results)


def _observe(classifier: Classifier, results: Sequence[Result]) -> None:
    name, nodes = classifier.info.name, classifier.taxonomy.index
    best = [result.ranking[0][0] for result in results]
    confidence = CONFIDENCE.labels(name)
    for label in best:
        confidence.observe(label.score)
    NEEDS_REVIEW.labels(name).inc(sum(result.needs_review for result in results))
    for top, count in Tally(label.path[0] for label in best).items():
        TOP_LABELS.labels(name, top if nodes[(top,)] < MAX_LABELS else "other").inc(count)
