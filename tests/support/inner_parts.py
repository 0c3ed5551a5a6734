"""All that `tests/release` takes from inside today's package, to describe what users may write."""

from lexstream.pipelines.models import recipe_from
from lexstream.pipelines.recipes import built_in_recipes, load_recipe
from lexstream.workers.cli.app import app
from lexstream.workers.settings import Settings, load_settings

__all__ = ["Settings", "app", "built_in_recipes", "load_recipe", "load_settings", "recipe_from"]
