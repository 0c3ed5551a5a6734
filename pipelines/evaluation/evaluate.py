"""Evaluates a bundle of any family by the results that its subscribers would get."""

from collections import Counter
from collections.abc import Iterator, Sequence

from lexstream.pipelines.classification.classifier import Classifier, ScoredRows
from lexstream.pipelines.corpora.records import SERIAL_ID
from lexstream.pipelines.corpora.taxonomies.tree import with_topics_as_labels
from lexstream.pipelines.corpora.thesaurus import respelt
from lexstream.pipelines.errors import CorpusError
from lexstream.pipelines.evaluation.counting import confusion, tallies
from lexstream.pipelines.evaluation.figures import Evaluation
from lexstream.pipelines.evaluation.reviewing import review_figures
from lexstream.pipelines.metrics.hierarchy import GroupScore, by_frequency, hierarchical_f1
from lexstream.pipelines.metrics.ranking import calibration_errors, r_precision, ranking_scores
from lexstream.pipelines.models.bundle import Bundle
from lexstream.pipelines.models.topics.recipe import TopicsRecipe
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Manifest
from lexstream.schemas.taxonomy import Taxonomy


def evaluate(bundle: Bundle, corpus: Sequence[CorpusRow], split: str = "test") -> Evaluation:
    """`split` may also be "all"."""
    classifier, taxonomy = Classifier(bundle), bundle.manifest.taxonomy
    if bundle.recipe.takes_labels_from_taxonomy:
        corpus = respelt(corpus, taxonomy.nodes)
    if isinstance(bundle.recipe, TopicsRecipe):
        corpus = with_topics_as_labels(corpus, bundle.recipe.topics)
    offered = [row for row in corpus if split in (row.split, "all") and row.labels]
    rows = [row for row in offered if classifier.covers(row.language)]
    if not rows:
        raise CorpusError(_nothing_to_evaluate(bundle.manifest, corpus, split))
    scores = ScoredRows(classifier, rows)
    predicted = scores.given
    levels = tallies(rows)
    for row, paths in zip(rows, predicted, strict=True):
        for tally in levels:
            tally.add(row, paths)
    evaluation = Evaluation(
        model=classifier.info,
        split=split,
        documents=len(rows),
        warnings=list(_warnings(bundle.manifest, offered, corpus)),
        r_precision=r_precision(taxonomy, scores, rows),
        r_precision_by_language=_by_language(taxonomy, scores, rows),
        ranking=ranking_scores(taxonomy, scores, rows),
        document_level=[tally.averages() for tally in levels],
        calibration_error=calibration_errors(taxonomy, scores, predicted, rows),
        review=review_figures(bundle, scores, predicted, rows),
        hierarchical=hierarchical_f1(predicted, rows),
        by_frequency=_by_frequency(bundle.manifest, scores, rows, corpus),
        classes=[figures for tally in levels for figures in tally.classes()],
        confusion=confusion(rows, predicted),
    )
    if bundle.manifest.family == "bilstm":
        from lexstream.pipelines.evaluation.windows import window_figures

        evaluation.window_level, evaluation.routing = window_figures(bundle, rows)
    return evaluation


def _by_language(taxonomy: Taxonomy, scores: ScoredRows, rows: Sequence[CorpusRow]) -> dict[str, list[float]]:
    figures = {}
    for language in sorted({row.language for row in rows}):
        own = [number for number, row in enumerate(rows) if row.language == language]
        figures[language] = r_precision(
            taxonomy, (scores[number] for number in own), [rows[number] for number in own]
        )
    return figures


def _by_frequency(
    manifest: Manifest, scores: ScoredRows, rows: Sequence[CorpusRow], corpus: Sequence[CorpusRow]
) -> list[GroupScore]:
    """Only if the corpus holds all that the model was trained on; otherwise the counts would be too low."""
    trained_on = set(manifest.trained_on)
    training = {row.id: row for row in corpus if row.id in trained_on}
    complete = training.keys() == trained_on
    return by_frequency(manifest.taxonomy, scores, rows, training.values()) if complete else []


def _trained_ids(manifest: Manifest, corpus: Sequence[CorpusRow]) -> set[str]:
    """The corpus's ids of what the model has seen. Two files that number their rows share ids by chance."""
    if not (texts := set(manifest.trained_texts)):
        return set(manifest.trained_on)
    named = {id_ for id_ in manifest.trained_on if not SERIAL_ID.fullmatch(id_)}
    return named | {row.id for row in corpus if row.text_digest in texts}


def _warnings(manifest: Manifest, offered: Sequence[CorpusRow], corpus: Sequence[CorpusRow]) -> Iterator[str]:
    rows = [row for row in offered if row.language in manifest.languages]
    if others := sorted({row.language for row in offered}.difference(manifest.languages)):
        yield f"Left out {len(offered) - len(rows)} rows in other languages: {', '.join(others)}."
    trained_on = _trained_ids(manifest, corpus)
    if seen := sum(row.id in trained_on for row in rows):
        yield f"The model was trained on {seen} of these {len(rows)} rows, which flatters it."
    if unknown := sorted({path for row in rows for path in row.labels} - manifest.taxonomy.index.keys()):
        example = " > ".join(unknown[0])
        yield f"Labels that the model lacks count as missed: {len(unknown)}, such as {example}."


def _nothing_to_evaluate(manifest: Manifest, corpus: Sequence[CorpusRow], split: str) -> str:
    counts = Counter(f"{row.split} in {row.language}" for row in corpus if row.labels)
    held = ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items())) or "none at all"
    return (
        f"The split {split} has no labelled row in the languages of {manifest.name} "
        f"({', '.join(manifest.languages)}). The corpus has {held}."
    )
