"""Several bundles over one taxonomy, whose scores are weighed together."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from lexstream.pipelines.models.base import (
    Family,
    Features,
    NestedLoader,
    Predictor,
    Preparer,
    Table,
    Trained,
    TrainingJob,
    TrainingRequest,
)
from lexstream.pipelines.models.blend.recipe import BlendRecipe, load_members
from lexstream.schemas.corpus import CorpusRow

if TYPE_CHECKING:
    from lexstream.pipelines.models.blend.serving import Panel


class _Blend(Family[BlendRecipe]):
    recipe_type = BlendRecipe
    takes_unlabelled = True  # for its members

    def load_preparer(self, bundle: Trained[BlendRecipe]) -> Preparer:
        from lexstream.pipelines.models.blend.serving import BlendPreparer

        return BlendPreparer(_panel(bundle))

    def load_predictor(self, bundle: Trained[BlendRecipe]) -> Predictor:
        from lexstream.pipelines.models.blend.serving import BlendPredictor

        return BlendPredictor(_panel(bundle))

    def load_decoder(self, bundle: Trained[BlendRecipe]) -> "Panel":
        from lexstream.pipelines.models.blend.serving import Mixture, Panel, open_members

        members = open_members(bundle.folder, bundle.recipe)
        return Panel(members, Mixture.read(bundle.folder), bundle.manifest.taxonomy)

    def needs_device(self, bundle: Trained[BlendRecipe], text: Features) -> bool:
        return any(member.has_read(text) for member in _panel(bundle).networks)

    def has_two_steps(self, bundle: Trained[BlendRecipe]) -> bool:
        return _panel(bundle).has_two_steps

    def for_device(self, bundle: Trained[BlendRecipe], text: Features) -> Features:
        names = tuple(f"{member.name}/" for member in _panel(bundle).networks)
        arrays = {key: array for key, array in text.arrays.items() if key.startswith(names)}
        return Features(arrays, text.passages[:0], text.coverage)

    def nested_recipes(
        self, written: Mapping[str, Any], file: Path, overrides: Mapping[str, str], load: NestedLoader
    ) -> tuple[dict[str, Any], Mapping[str, str]]:
        return load_members(written, file, overrides, load)

    def plan(self, recipe: BlendRecipe, request: TrainingRequest) -> TrainingJob[BlendRecipe]:
        from lexstream.pipelines.models.blend.training import plan

        return plan(recipe, request)

    def report(self, bundle: Trained[BlendRecipe], rows: list[CorpusRow]) -> list[str | Table]:
        from lexstream.pipelines.models.blend.training import report

        return report(bundle.manifest.metrics)


def _panel(bundle: Trained[BlendRecipe]) -> "Panel":
    """The halves share it, so that a process opens each member once."""
    return cast("Panel", bundle.decoder)


FAMILY = _Blend()
