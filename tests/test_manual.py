"""The manual's links lead somewhere, and it explains every recipe key."""

import re

import pytest

from lexstream.pipelines.models import FAMILIES, get_family
from tests.support.environment import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCED_CODE = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
RELATIVE_LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")
MENTION = re.compile(r"\b(docs/[\w-]+\.md)(?:#([\w-]+))?")


def prose(page):
    return FENCED_CODE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(target, anchor):
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_in_the_manual_resolves():
    links = [(page, *link) for page in PAGES for link in RELATIVE_LINK.findall(prose(page))]
    broken = [
        f"{page.name}: {path}#{anchor}"
        for page, path, anchor in links
        if not resolves(page.parent / path if path else page, anchor)
    ]
    assert len(links) > 50
    assert broken == []


def test_every_page_that_the_code_names_exists():
    folders = [ROOT / name for name in ("schemas", "pipelines", "workers", "benchmarks", "deploy", "helm")]
    files = [
        file for folder in folders for file in folder.rglob("*") if file.suffix in (".py", ".toml", ".yaml")
    ]
    mentions = {mention for file in files for mention in MENTION.findall(file.read_text(encoding="utf-8"))}
    assert len(mentions) > 20
    assert [(path, anchor) for path, anchor in mentions if not resolves(ROOT / path, anchor)] == []


@pytest.mark.parametrize("family", FAMILIES)
def test_every_recipe_key_is_explained(family):
    page = prose(ROOT / "docs/recipes.md")
    keys = get_family(family).recipe_type.model_fields
    assert [key for key in keys if f"`{key}`" not in page] == []
