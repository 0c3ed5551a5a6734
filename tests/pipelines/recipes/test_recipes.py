from pathlib import Path

import pytest

from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.models import recipe_from
from lexstream.pipelines.recipes import built_in_recipes, load_recipe


@pytest.mark.parametrize("name", built_in_recipes())
def test_every_built_in_recipe_survives_being_stored(name):
    recipe = load_recipe(name)
    assert recipe.name == name
    assert recipe_from(recipe.model_dump(mode="json")) == recipe


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("c", "0.1,10", [0.1, 10]),
        ("c", "[0.1, 10]", [0.1, 10]),
        ("c", "2", [2]),
        ("languages", "en,de", ["en", "de"]),
        ("languages", '["en", "de"]', ["en", "de"]),
        ("languages", "", []),
        ("name", "2024", "2024"),
        ("jurisdiction", "GR", "GR"),
        ("coded_names", "true", True),
        ("max_terms", "5_000", 5000),
        ("taxonomy", "codes.json", Path("codes.json")),
    ],
)
def test_an_override_is_read_as_a_shell_leaves_it(key, typed, value):
    assert getattr(load_recipe("linear", {key: typed}), key) == value


def test_a_file_is_named_after_itself_and_finds_its_paths_beside_it(tmp_path):
    path = tmp_path / "tax.toml"
    path.write_text('family = "linear"\r\nc = 2\r\ncorpus = ["a.jsonl"]\r\ntaxonomy = "t.json"', "utf-8-sig")
    recipe = load_recipe(str(path))
    assert (recipe.name, recipe.c) == ("tax", [2])
    assert (recipe.corpus, recipe.taxonomy) == ([tmp_path / "a.jsonl"], tmp_path / "t.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("c = 1", "names no `family`"),
        ('family = "forest"', "Unknown model family 'forest'"),
        ('family = "linear"\nepochs = 3', "epochs: unknown key. The keys are: .*max_terms"),
        ('family = "linear"\nc = -1', "recipe: c: .*greater than 0"),
        ('family = "linear"\nname = "../up"', "recipe: name: "),
        ("family = linear", "Cannot read the recipe .*line 1"),
    ],
)
def test_a_bad_recipe_names_the_cause(tmp_path, content, message):
    (tmp_path / "bad.toml").write_text(content)
    with pytest.raises(RecipeError, match=message):
        load_recipe(str(tmp_path / "bad.toml"))


def test_an_unknown_name_lists_the_built_in_ones():
    with pytest.raises(RecipeError, match=r"eu-directory.*linear"):
        load_recipe("liner")
