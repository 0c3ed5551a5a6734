from itertools import product

import pytest

from lexstream.pipelines.corpora.reader import read_unlabelled
from lexstream.pipelines.corpora.sheets import write_sheet
from lexstream.pipelines.corpora.taxonomies import read_topics
from lexstream.pipelines.corpora.taxonomies.renames import with_ids_kept
from lexstream.pipelines.corpora.taxonomies.tree import with_topics_as_labels
from lexstream.pipelines.errors import CorpusError, RecipeError
from lexstream.schemas.corpus import CorpusRow

TREE = {("Transport",), ("Transport", "Air"), ("Transport", "Rail"), ("Tax",)}
TURTLE = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <http://example.org/> .
:transport a skos:Concept ; skos:prefLabel "Transport"@en, "Verkehr"@de ; skos:narrower :rail .
:air a skos:Concept ; skos:prefLabel "Air"@en ; skos:broader :transport ; skos:notation "07.40" ;
    skos:altLabel "aviation"@en ; skos:definition "By plane."@en .
:rail a skos:Concept ; skos:prefLabel "Rail"@en .
:tax a skos:Concept ; skos:prefLabel "Tax"@en-GB .
"""
FORMS = {
    "parents by name": "name,parent\nAir,transport\nTransport,\nRail,Transport\nTax,\n",
    "parents by id": "Code;Topic;Parent ID\n07;Transport;\n07.40;Air;07\n07.20;Rail;07\n09;Tax;\n",
    "levels": "Level 1,Level 2\nTransport,Air\ntransport ,Rail\nTax,\n",
    "an outline": "Our topics,\n\nLevel 1,Level 2\nTransport,\n,Air\n,Rail\nTax,\n",
    "subtopics": "Topic\tSubtopic\nTransport\tAir\nTransport\tRail\nTax\t\n",
    "paths": "name\nTransport > Air\nTransport > Rail\nTax\n",
    "titled": "Subject,List v3\nname,parent\nAir,Transport\nTransport,NULL\nRail,Transport\nTax,0\n",
    "numbered": "Topic No,Topic Title,Parent\n1,Transport,\n2,Air,1\n3,Rail,1\n4,Tax,\n",
    "names with subtopics": "name,subtopic\nTransport,Air\nTransport,Rail\nTax,\n",
    "turtle": TURTLE,
    "loose turtle": TURTLE.replace(":rail a skos:Concept ;", ":rail") + ":tax skos:broader :elsewhere .",
}


@pytest.fixture
def read(tmp_path):
    def read_file(content, language=""):
        (tmp_path / "topics").write_text(content, encoding="utf-8")
        return read_topics(tmp_path / "topics", language)

    return read_file


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_keeping_a_tree_gives_the_same_paths(read, form):
    assert {topic.path for topic in read(FORMS[form])} == TREE


def test_every_column_is_read_from_a_workbook_and_others_are_named(tmp_path, caplog):
    header = ["ID", "Name", "Description", "Keywords", "Maps from", "name_de", "Name (Greek)", "Owner"]
    write_sheet(
        tmp_path / "a.xlsx",
        header,
        [["07.40", "Air", "By plane", "jet; pilot", "07.40|-07.40.10", "Luft", "Αέρας", "x"]],
    )
    [topic] = read_topics(tmp_path / "a.xlsx")
    assert (topic.id, topic.description, topic.keywords) == ("07.40", "By plane", ["jet", "pilot"])
    assert (topic.maps_from, topic.names) == (["07.40", "-07.40.10"], {"de": "Luft", "el": "Αέρας"})
    assert "not used: Owner" in caplog.text


def test_skos_gives_the_same_in_both_syntaxes(read):
    from rdflib import Graph

    topics = read(TURTLE)
    assert read(Graph().parse(data=TURTLE).serialize(format="xml")) == topics
    air = next(topic for topic in topics if topic.id == "07.40")
    assert (air.uri, air.keywords, air.description) == ("http://example.org/air", ["aviation"], "By plane.")
    assert ("Verkehr", "Air") in {topic.path for topic in read(TURTLE, "de")}


def test_annifs_vocabularies_are_read(read):
    tsv = read("<http://example.org/fish>\tfish\n<http://example.org/tax>\ttax\t09\n")
    csv = read(
        "uri,notation,label_fi,label_en\nhttp://example.org/fish,,kala,fish\nhttp://example.org/tax,09,,tax\n"
    )
    for topics in (tsv, csv):
        assert [(topic.id, topic.path) for topic in topics] == [
            ("http://example.org/fish", ("fish",)),
            ("09", ("tax",)),
        ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name\nAir\nTax\nair\n", "line 4: the topic 'air' is a duplicate of line 2"),
        ("id,name\n1,Air\n1,Tax\n", "line 3: the id 1 is a duplicate of line 2"),
        ("name,parent\nAir,Rail\nRail,Air\n", "line 2: the parents form a cycle: Air > Rail > Air"),
        ("name,parent\nAir,Air\n", "line 2: the parents form a cycle"),
        (
            "name,parent\nTransport,\nAir,Transprot\n",
            "line 3: the parent 'Transprot' is unknown. The closest is 'Transport'",
        ),
        (
            "name,parent\nA,\nB,\nGeneral,A\nGeneral,B\nC,General\n",
            "line 6: .* the name of line 4 and line 5",
        ),
        ("name,keywords\n,jet\n", "line 2: the topic has no name"),
        ("level 1,level 2\n,Air\n", "line 2: level 2 is filled in"),
        ("name;maps_from\nAir;7,4\n", "line 2: .* became a number"),
        ("name,Name\nAir,Tax\n", "line 1: .* several columns named"),
        ("Air\nTax\n", "no header row with a column `name`"),
        ("Topic,Owner\n1,Air\n2,Tax\n", "names are all numbers"),
        ("name\n", "holds no topics"),
        (TURTLE[:-9], "not valid SKOS"),
    ],
)
def test_a_fault_is_told_with_its_row(read, content, cause):
    with pytest.raises(RecipeError, match=f"topics: .*{cause}"):
        read(content)


def ids(topics):
    return {topic.path[-1]: topic.id for topic in topics}


BEFORE = (
    "name,parent,keywords\nTransport,,\nAir,Transport,\nTax,,vat\nFish,,\nEnergy,,\nHealth,,\nCulture,,\n"
)


def test_ids_outlive_renames_and_moves_and_no_new_topic_takes_one(read, caplog):
    before = read(BEFORE)
    edited = "name,parent,keywords\nRevenue,,vat\nMobility,,\nAir,Mobility,\nFish,Energy,\n"
    edited += "Energy,,\nSpace,,\nHealth and care,,\nCulture,,\n"
    after = with_ids_kept(read(edited), before)
    was, now = ids(before), ids(after)
    renamed = {
        "Revenue": "Tax",
        "Mobility": "Transport",
        "Health and care": "Health",
        "Air": "Air",
        "Fish": "Fish",
    }
    assert {name: now[name] for name in renamed} == {name: was[old] for name, old in renamed.items()}
    assert now["Space"] not in was.values()
    assert "'Mobility' was 'Transport'" in caplog.text
    again = ids(with_ids_kept(read(edited + "Tax,,\n"), after))
    assert (again["Revenue"], len(set(again.values()))) == (was["Tax"], len(again))


def test_a_new_name_in_an_old_row_is_a_new_topic_unless_a_detail_stays(read, caplog):
    before = read(BEFORE)
    assert (
        ids(with_ids_kept(read(BEFORE.replace("Energy", "Crime")), before))["Crime"]
        not in ids(before).values()
    )
    assert f"If it is the same, give it the id {ids(before)['Energy']}." in caplog.text
    twins = BEFORE.replace("Energy,,", "Energy,,vat")
    after = with_ids_kept(read(twins.replace("Energy", "Power").replace("Tax", "Dues")), read(twins))
    assert [ids(after)[name] for name in ("Power", "Dues")] == [ids(before)["Energy"], ids(before)["Tax"]]


def test_each_of_many_renamed_topics_keeps_its_own_id(read):
    names = [" ".join(words) for words in product(*[["Fish", "Energy", "Customs", "Labour", "Health"]] * 3)]
    before = read("\n".join(["name", *names]))
    renamed = [f"{name}s" if number % 2 else name for number, name in enumerate(names)]
    after = with_ids_kept(read("\n".join(["name", *reversed(renamed)])), before)
    assert [topic.id for topic in reversed(after)] == [topic.id for topic in before]


def test_a_garbled_taxonomy_is_an_error_that_names_the_file(tmp_path):
    (tmp_path / "topics.csv").write_bytes("name\nTax\nPêche\nFees ".encode() + b"\xa7 3\n")
    with pytest.raises(RecipeError, match=r"topics\.csv: line 3: The text is garbled .* as UTF-8\.$"):
        read_topics(tmp_path / "topics.csv")


def test_another_list_gets_new_ids(read):
    before = read(BEFORE)
    other = with_ids_kept(read("name\nA\nB\nC\nD\nE\nF\nG\n"), before)
    assert not {*ids(other).values()} & {*ids(before).values()}


def test_a_row_that_changes_wholly_is_another_topic(read):
    before = read(BEFORE)
    after = with_ids_kept(read(BEFORE.replace("Tax,,vat", "Crime,,theft")), before)
    assert ids(after)["Crime"] not in ids(before).values()


def labelled(topics, *labels):
    rows = [CorpusRow(id="a", language="en", split="train", text="x", labels=[label]) for label in labels]
    return [row.labels for row in with_topics_as_labels(rows, topics)]


def test_an_example_may_give_its_topic_in_any_way(read, caplog):
    topics = with_ids_kept(read(TURTLE.replace('"Air"', '"Flight"')), read(TURTLE))
    ways = [
        ("flight",),
        ("07.40",),
        ("http://example.org/air",),
        ("Transport", "Air"),
        ("Transport", "Flight", "Jets"),
    ]
    assert labelled(topics, *ways) == [[("Transport", "Flight")]] * len(ways)
    assert labelled(topics, ("Verkehr",), ("None",), ("Soup",)) == [[("Transport",)], []]
    assert "Soup" in caplog.text
    with pytest.raises(CorpusError, match="None of the corpus's labels is a topic"):
        labelled(topics, ("Soup",))


def test_unlabelled_documents_are_files_or_rows_and_a_bad_file_stops_nothing(tmp_path, caplog):
    files = {
        "a.txt": "The cod",
        "sub/b.html": "<p>The cod</p>",
        "c.txt": "",
        "d.csv": "text\nThe duty\n",
        "e.csv": "x\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    assert [(row.text, row.labels) for row in read_unlabelled([tmp_path], 10)] == [
        ("The cod", []),
        ("The duty", []),
    ]
    assert "c.txt" in caplog.text
    assert "e.csv" in caplog.text
    with pytest.raises(CorpusError, match="no such file"):
        read_unlabelled([tmp_path / "absent"], 10)


def test_a_published_vocabulary_gives_its_nearest_parents_and_keeps_its_variants(tmp_path):
    file = tmp_path / "vocabulary.ttl"
    file.write_text(
        TURTLE
        + """:jet skos:prefLabel "Aeroplanes"@en, "Airplanes"@en-US ; skos:notation "07.40" ;
        skos:broaderTransitive :jet, :air, :transport ."""
    )
    jet = next(topic for topic in read_topics(file) if topic.uri.endswith("jet"))
    assert (jet.path, jet.broader) == (("Transport", "Air", "Aeroplanes"), ())
    assert (jet.id, jet.keywords) == (jet.uri, ["Airplanes"])
