"""A family owns its behaviour: no other code asks which family it has."""

import ast
import tomllib
from pathlib import Path

import pytest

from lexstream.pipelines.models import FAMILIES
from lexstream.pipelines.models.bundle import BUILT_IN, Member

ROOT = Path(__file__).parents[3]


def lines_that_ask(source: str) -> list[int]:
    """Those that compare a `family` with a name, or match on one."""
    lines = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare | ast.Match):
            names = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
            if "family" in ast.unparse(node) and names & FAMILIES.keys():
                lines.append(node.lineno)
    return lines


def test_no_code_outside_a_family_compares_with_a_familys_name():
    files = [file for top in ("pipelines", "workers", "schemas") for file in (ROOT / top).rglob("*.py")]
    own = [ROOT / "pipelines/models" / name for name in FAMILIES]
    others = [file for file in files if not any(map(file.is_relative_to, own))]

    asking = [f"{file}:{line}" for file in others for line in lines_that_ask(file.read_text("utf-8"))]

    assert others
    assert asking == []


@pytest.mark.parametrize(
    "planted",
    [
        'manifest.family == "topics"',
        'keys["family"] not in ("linear", "thesaurus")',
        'match recipe.family:\n case "blend": pass',
    ],
)
def test_a_planted_question_is_found(planted):
    assert lines_that_ask(planted) == [1]


def test_the_import_contract_protects_every_family():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    contracts = {contract["name"]: contract for contract in settings["tool"]["importlinter"]["contracts"]}

    assert set(contracts["Only families import a family"]["protected_modules"]) == set(FAMILIES.values())


def test_both_halves_of_a_blend_share_a_members_parsed_manifest():
    folder = BUILT_IN / "eu-directory/members/0"

    assert Member(folder).bundle.manifest is Member(folder).bundle.manifest
