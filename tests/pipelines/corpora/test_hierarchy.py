import pytest

from lexstream.pipelines.corpora.hierarchy import LabelHierarchy
from lexstream.pipelines.corpora.taxonomies import read_topics
from lexstream.pipelines.models.bundle import BUILT_IN, read_manifest
from lexstream.pipelines.models.inputs import read_codes
from lexstream.pipelines.models.topics.inputs import with_checked_codes
from lexstream.pipelines.models.topics.sources import CodeSet
from lexstream.schemas.taxonomy import Taxonomy, Topic

FRANCE, NORWAY, JAPAN = "1085", "2084", "1524"
EUROPE, WESTERN_EUROPE, MEMBER_STATE = "mt-7206", "913", "5283"
AIR_TRANSPORT, AIRCRAFT = "4505", "4438"

SKOS = """
@prefix s: <http://www.w3.org/2004/02/skos/core#> .
<urn:a> a s:Concept; s:prefLabel "Energy"; s:notation "E" .
<urn:b> a s:Concept; s:prefLabel "Transport"; s:notation "T" .
<urn:c> a s:Concept; s:prefLabel "Pipelines"; s:notation "P"; s:broader <urn:a>, <urn:b> .
<urn:d> a s:Concept; s:prefLabel "Gas pipelines"; s:broader <urn:c> .
"""


@pytest.fixture(scope="module")
def eurovoc():
    return read_manifest(BUILT_IN / "eurovoc")


def test_a_concept_stands_for_its_narrower_concepts_and_no_others(eurovoc):
    below = LabelHierarchy(eurovoc).stands_for(AIR_TRANSPORT)
    assert {AIR_TRANSPORT, AIRCRAFT} <= below
    assert "mt-4826" not in below
    assert LabelHierarchy(eurovoc).stands_for(FRANCE) == {FRANCE}


@pytest.mark.parametrize("broader", [EUROPE, WESTERN_EUROPE, MEMBER_STATE, "mt-7236", "domain-72"])
def test_a_country_lies_under_all_its_groups(eurovoc, broader):
    assert FRANCE in LabelHierarchy(eurovoc).stands_for(broader)


@pytest.mark.parametrize(("continent", "country"), [("909", FRANCE), ("909", NORWAY), ("2838", JAPAN)])
def test_a_continents_concept_takes_its_own_countries(eurovoc, continent, country):
    assert country in LabelHierarchy(eurovoc).stands_for(continent)
    assert country not in LabelHierarchy(eurovoc).stands_for("281")  # Africa


def test_another_models_number_is_no_concept_of_eurovoc():
    directory = LabelHierarchy(read_manifest(BUILT_IN / "eu-directory"))
    assert directory.stands_for("13") == {id_ for id_ in directory.nodes if id_.startswith("13")}


@pytest.mark.parametrize(("key", "read"), [("taxonomy", read_codes), ("topics", read_topics)])
def test_a_users_concept_lies_under_all_its_parents(eurovoc, tmp_path, key, read):
    (tmp_path / "own.ttl").write_text(SKOS)
    labels = read(tmp_path / "own.ttl")
    recipe = {key: [label.model_dump(mode="json") for label in labels]}
    own = LabelHierarchy(eurovoc.model_copy(update={"recipe": recipe, "taxonomy": Taxonomy.of_nodes(labels)}))
    assert own.stands_for("T") == {"T", "P", "urn:d"}
    assert own.stands_for("E") == {"E", "P", "urn:d"}


@pytest.mark.parametrize(
    ("cell", "taken", "left"),
    [
        (AIR_TRANSPORT, [AIR_TRANSPORT, AIRCRAFT], ["mt-4826"]),
        (EUROPE, [FRANCE, NORWAY], [JAPAN]),
        (f"{EUROPE} except {FRANCE}", [NORWAY], [FRANCE]),
        (f"{EUROPE} except {MEMBER_STATE}", [NORWAY], [FRANCE, JAPAN]),
        (f"{EUROPE} -{MEMBER_STATE} {FRANCE}", [NORWAY, FRANCE], [JAPAN]),
        (f"mt-4826 except {AIR_TRANSPORT}", [], [AIR_TRANSPORT, AIRCRAFT, "mt-4826"]),
    ],
)
def test_maps_from_follows_the_thesaurus(eurovoc, cell, taken, left):
    topic = with_checked_codes(Topic(id="t", path=("T",), maps_from=[cell]))
    codes = CodeSet([topic], "eurovoc", eurovoc.taxonomy, LabelHierarchy(eurovoc))
    whole = {eurovoc.taxonomy.nodes[node].id for node in codes.whole}
    assert whole.issuperset(taken)
    assert whole.isdisjoint(left)
