import json

import pytest

from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.models import recipe_from
from lexstream.pipelines.models.inputs import (
    build_taxonomy,
    read_codes,
    with_inline_codes,
    with_unseen_labels,
)
from lexstream.pipelines.recipes import load_recipe
from lexstream.pipelines.training.train import train_bundle
from lexstream.schemas.corpus import CorpusRow
from lexstream.schemas.taxonomy import Taxonomy, derived_id
from tests.support.environment import shared
from tests.support.toy_directory import AIR, VAT, toy_rows, train_toy


def rows_of(paths):
    return [
        CorpusRow(id=str(number), language="en", split="train", text="", labels=[path])
        for number, path in enumerate(paths)
    ]


def ids(paths, **keys):
    recipe = with_inline_codes(load_recipe("linear", {key: str(value) for key, value in keys.items()}))
    return {node.path: node.id for node in build_taxonomy(recipe, rows_of(paths)).nodes}


def recipe_with_ids_of(taxonomy, folder):
    manifest = {"recipe": {"family": "blend", "taxonomy": None}, "taxonomy": taxonomy.model_dump()}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return with_inline_codes(load_recipe("encoder", {"taxonomy": str(folder / "manifest.json")}))


@pytest.mark.parametrize("path", [("TRANSPORT POLICY", "Air transport"), ("07 Verkehr", "07.40 Luftverkehr")])
def test_the_directorys_codes_are_found_by_name_or_by_the_code_in_a_name(path):
    assert list(ids([path], taxonomy=shared("data/taxonomies/directory_codes_en.json")).values()) == [
        "07",
        "07.40",
    ]


def test_the_greek_codes_tree_gives_every_level_a_code_and_no_two_labels_the_same():
    file = shared("data/taxonomies/glc_tree.json")
    paths = [tuple(leaf["path"]) for leaf in json.loads(file.read_bytes())["paths"]]
    found = ids(paths, taxonomy=file)
    assert [found[paths[0][:depth]] for depth in (2, 3)] == ["35.Β", "35.Β.ε"]
    assert len(set(found.values())) == len(found)
    assert sum(code != derived_id(path) for path, code in found.items()) > 0.95 * len(found)


def test_a_label_without_a_code_gets_an_id_from_its_path():
    assert ids([("2024 budget",)]) == {("2024 budget",): derived_id(("2024 budget",))}
    assert ids([("Other",)], coded_names="true") == {("Other",): derived_id(("Other",))}


def test_of_two_spellings_the_commoner_keeps_the_code(caplog):
    found = ids([("07 TRANSPORT",), ("07 Transport",), ("07 Transport",)], coded_names="true")
    assert found == {("07 Transport",): "07", ("07 TRANSPORT",): derived_id(("07 TRANSPORT",))}
    assert "07 TRANSPORT gets no code" in caplog.text


def test_a_stored_recipe_retrains_on_a_larger_corpus_without_its_taxonomy_file(tmp_path):
    file = tmp_path / "codes.json"
    file.write_text(json.dumps({"paths": [{"path": AIR, "codes": ["T.a"]}, {"path": VAT, "codes": ["X.v"]}]}))
    rows = [row for row in toy_rows() if row.labels != [VAT]]
    stored = train_toy(tmp_path / "old", rows, taxonomy=file).manifest.recipe
    file.unlink()
    taxonomy = train_bundle(recipe_from(stored), toy_rows(), tmp_path / "new").manifest.taxonomy
    assert [taxonomy.nodes[taxonomy.index[path]].id for path in (AIR, VAT)] == ["T.a", "X.v"]


@pytest.mark.parametrize("content", ["07,Transport", '["07"]', '{"07": 7}', '{"paths": [{"path": ["A"]}]}'])
def test_a_taxonomy_of_another_shape_is_an_error_showing_the_shapes(tmp_path, content):
    (tmp_path / "codes.json").write_text(content)
    with pytest.raises(RecipeError, match=r"codes\.json must be JSON, either"):
        ids([AIR], taxonomy=tmp_path / "codes.json")


@pytest.mark.parametrize("step", [1, 500])
def test_a_manifest_of_the_greek_code_gives_its_very_paths_and_ids(tmp_path, step):
    file = shared("data/taxonomies/glc_tree.json")
    paths = [tuple(leaf["path"]) for leaf in json.loads(file.read_bytes())["paths"]]
    whole = Taxonomy.from_paths(paths, {label.path: label.id for label in read_codes(file)})
    recipe, rows = recipe_with_ids_of(whole, tmp_path), rows_of(paths[::step])

    assert all(node == whole.nodes[whole.index[node.path]] for node in build_taxonomy(recipe, rows).nodes)
    assert with_unseen_labels(recipe, rows, 3).nodes == whole.nodes


def test_unseen_labels_from_a_manifest_get_no_second_code_and_no_derived_id_in_their_names(tmp_path):
    paths = [("1 tax", "1.1 income"), ("1 tax", "1.2 excise"), ("1 tax", "other")]
    whole = Taxonomy.from_paths(paths, {("1 tax",): "1", paths[0]: "1.1", paths[1]: "1.2"})
    recipe = recipe_with_ids_of(whole, tmp_path)
    assert with_unseen_labels(recipe, rows_of(paths[:1]), 2).nodes == whole.nodes
