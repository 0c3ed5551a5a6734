import pytest

from lexstream.pipelines.corpora import read_corpus
from lexstream.pipelines.reading import read_document
from lexstream.workers.producers.eurlex.cellar import AUTHORITY
from tests.support.acts import AIR, FISH, VAT
from tests.support.cellar import REAL, work_of
from tests.support.environment import shared


@pytest.fixture
def system(new_system, cellar):
    return new_system(eurlex=cellar.settings())


def name(cellar, concept, label, broader=None):
    parent = f"; skos:broader <{AUTHORITY}/{broader}>" if broader else ""
    cellar.state(f'<{AUTHORITY}/{concept}> skos:prefLabel "{label}"@en, "anders"@de {parent} .')


def test_acts_come_with_their_directory_paths_and_a_broken_run_carries_on(cellar, system):
    name(cellar, "dir-eu-legal-act/07", "Transport policy")
    name(cellar, "fd_555/0740", "Air transport")
    name(cellar, "fd_555/04", "Fisheries")
    acts = {
        "32021R0004": (AIR, "2021-05-01", ["fd_555/07", "fd_555/07400000", "dir-eu-legal-act/04"]),
        "32021R0003": (None, "2021-04-01", ["fd_555/04"]),
        "32020R0002": (FISH, "2020-03-01", ["dir-eu-legal-act/0410"]),
        "32020R0001": (VAT, "2020-01-01", ["fd_555/04"]),
        "32020R0009": (VAT, "2020-01-01", []),
    }
    for celex, (text, day, codes) in acts.items():
        cellar.catalogue(celex, day, *(f"{AUTHORITY}/{code}" for code in codes))
        if text:
            cellar.hold(celex, text)
    command, path = (
        ["corpus", "fetch", "eurlex-acts", "--from", "2020-01-01"],
        system.folder / "eurlex-acts.jsonl",
    )
    cellar.faults["32020R0001"] = [(503, {}, b"")] * 6
    cellar.faults["32020R0002"] = [(202, {}, b"")]
    assert "2 of them new (1 absent, 0 unreadable, 1 failed)" in system.run(*command, status=1).stdout

    path.write_bytes(path.read_bytes()[:-40])  # as a kill would leave it
    system.run(*command)
    rows = read_corpus([path])
    assert [(row.id, row.labels) for row in rows] == [
        ("32021R0004", [("04 FISHERIES",), ("07 TRANSPORT POLICY", "07.40 Air transport")]),
        ("32020R0002", [("04 FISHERIES", "04.10")]),
        ("32020R0001", [("04 FISHERIES",)]),
    ]
    assert rows[0].full_text.split() == read_document(AIR.encode()).text.split()
    assert len(cellar.asked("/celex/32021R0004")) == 1


def test_summaries_come_in_parallel_under_their_topic(cellar, system):
    name(cellar, "class-sum-leg/23", "Justice, freedom and security")
    name(cellar, "class-sum-leg/2304", "Police cooperation", "class-sum-leg/23")
    name(cellar, "class-sum-leg/230401", "Funding", "class-sum-leg/2304")
    cellar.state(f"""<{REAL}/resource/cellar/{work_of("summary")}>
        cdm:summary_legislation_eu_id_legissum "230401_1" ;
        cdm:summary_legislation_eu_is_about_classification_summary
            <{AUTHORITY}/class-sum-leg/230401>, <{AUTHORITY}/class-sum-leg/2304> .""")
    cellar.summaries.add(work_of("summary"))
    cellar.hold("summary", shared("data/files/eu/summary_LEGISSUM-230401_1_en.html").read_bytes())
    cellar.hold("summary", "<h1>Eine sicherere EU</h1><p>Die Polizei arbeitet zusammen.</p>", language="deu")
    system.run("corpus", "fetch", "eurlex-summaries", "--out", "data/summaries.jsonl")
    english, german = read_corpus([system.folder / "data/summaries.jsonl"])
    assert (english.language, german.language) == ("en", "de")
    assert english.title == "A safer EU: police cooperation, and crisis management"
    assert (english.id, english.split) == (german.id, german.split)
    assert english.labels == german.labels == [("Justice, freedom and security",)]


def test_another_file_is_never_cut_or_appended_to(cellar, system):
    notes = system.folder / "notes.jsonl"
    notes.write_text("my notes")
    assert (
        "not a fetched row" in system.run("corpus", "fetch", "eurlex-acts", "--out", notes, status=2).stderr
    )
    assert (notes.read_text(), cellar.requests) == ("my notes", [])


def test_a_limit_ends_the_queries(cellar, system):
    for celex, day in {"32021R0002": "2021-05-01", "31985R0001": "1985-05-01"}.items():
        cellar.catalogue(celex, day, f"{AUTHORITY}/fd_555/04")
        cellar.hold(celex, FISH)
    system.run("corpus", "fetch", "eurlex-acts", "--limit", 1, "--to", "2026-12-31")
    assert [row.id for row in read_corpus([system.folder / "eurlex-acts.jsonl"])] == ["32021R0002"]
    assert len(cellar.asked("sparql")) == 4  # one year, two, four, and the labels' names


def test_summaries_come_whatever_their_format_and_however_few_rows_an_answer_holds(cellar, system):
    name(cellar, "class-sum-leg/23", "Justice")
    for number in range(3):
        cellar.state(f"""<{REAL}/resource/cellar/{work_of(str(number))}>
            cdm:summary_legislation_eu_id_legissum "{number}" ;
            cdm:summary_legislation_eu_is_about_classification_summary <{AUTHORITY}/class-sum-leg/23> .""")
    cellar.summaries.add(work_of("0"))
    cellar.hold("0", AIR)
    cellar.hold("1", FISH)
    cellar.hold_as("2", "html_simpl", VAT.encode())
    cellar.max_rows = 2
    system.run("corpus", "fetch", "eurlex-summaries", "--language", "en")
    assert [row.id for row in read_corpus([system.folder / "eurlex-summaries.jsonl"])] == ["0", "1", "2"]
