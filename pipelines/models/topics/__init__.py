"""For a user's own topics: learns from names, unlabelled documents, other models' codes and examples."""

from collections.abc import Callable, Sequence
from pathlib import Path

from lexstream.pipelines.models.base import (
    Family,
    Predictor,
    Preparer,
    Table,
    Trained,
    TrainingJob,
    TrainingRequest,
)
from lexstream.pipelines.models.topics.recipe import TopicsRecipe
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.manifest import Manifest

FEW_EXAMPLES = 20  # a topic; of fewer, none is held out unless it says so


class _Topics(Family[TopicsRecipe]):
    recipe_type = TopicsRecipe
    needs_examples = False  # it knows a topic by its name
    takes_unlabelled = True
    takes_corrections = True
    retrains_on_unlabelled = True

    def load_preparer(self, bundle: Trained[TopicsRecipe]) -> Preparer:
        from lexstream.pipelines.models.topics.serving import TopicsPreparer

        return TopicsPreparer(bundle.folder, bundle.recipe, bundle.manifest.text)

    def load_predictor(self, bundle: Trained[TopicsRecipe]) -> Predictor:
        from lexstream.pipelines.models.topics.serving import TopicsPredictor

        return TopicsPredictor(bundle.folder, bundle.recipe, bundle.manifest.taxonomy)

    def lacks_taxonomy(self, recipe: TopicsRecipe) -> bool:
        return not (recipe.taxonomy or recipe.topics)

    def with_taxonomy_read(
        self, recipe: TopicsRecipe, earlier: Callable[[], Manifest | None]
    ) -> TopicsRecipe:
        from lexstream.pipelines.models.topics.inputs import with_topics_read

        return with_topics_read(recipe, earlier())

    def train_all_below(self, recipe: TopicsRecipe) -> int:
        return FEW_EXAMPLES * len(recipe.topics)

    def read_unlabelled(
        self, recipe: TopicsRecipe, named: Sequence[Path], stored: Sequence[Path] = ()
    ) -> list[CorpusRow]:
        from lexstream.pipelines.corpora.reader import read_unlabelled

        return read_unlabelled([*(named or recipe.unlabelled), *stored], recipe.max_unlabelled)

    def relabelled(self, recipe: TopicsRecipe, rows: Sequence[CorpusRow]) -> list[CorpusRow]:
        from lexstream.pipelines.corpora.taxonomies.tree import with_topics_as_labels

        return with_topics_as_labels(rows, recipe.topics)

    def plan(self, recipe: TopicsRecipe, request: TrainingRequest) -> TrainingJob[TopicsRecipe]:
        from lexstream.pipelines.models.topics.inputs import plan

        return plan(recipe, request)

    def report_inputs(self, recipe: TopicsRecipe) -> list[str]:
        depth = max(len(topic.path) for topic in recipe.topics)
        levels = f" in {depth} levels" if depth > 1 else ""
        return [f"Topics:    {len(recipe.topics):,}{levels}"]

    def report(self, bundle: Trained[TopicsRecipe], rows: list[CorpusRow]) -> list[str | Table]:
        from lexstream.pipelines.models.topics.findings import grounds, remarks

        table: Table = ["Id", "Topic", "Rests on"], list(grounds(bundle.manifest))
        return [table, *remarks(bundle.manifest)]

    def unlabelled_count(self, manifest: Manifest) -> int:
        from lexstream.pipelines.models.topics.findings import TopicFindings

        return TopicFindings.model_validate(manifest.metrics["topics"]).unlabelled


FAMILY = _Topics()
