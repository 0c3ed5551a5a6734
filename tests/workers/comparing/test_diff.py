"""`lexstream models diff`."""

import json

import pytest
from lxml import html

from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.results import Label, Result, Segment
from lexstream.workers.comparing.comparison import ResultPair, compare
from tests.support.toy_directory import AIR, FISH, VAT
from tests.support.versions import act, run

SUBSCRIPTIONS = [
    {"name": "all"},
    {"name": "air", "filter": {"labels": ["07.40"], "causes": ["new"]}},
    {"name": "rail", "filter": {"labels": ["07.20"], "models": ["laws@v1"]}},
    {"name": "tax", "filter": {"labels": ["09"]}},
]


def diff(*options):
    return json.loads(run("models", "diff", "laws", "laws@v2", "--json", *options).stdout)


def test_stored_documents_are_compared_and_a_decision_stands(new_laws_bench):
    bench = new_laws_bench(subscriptions=SUBSCRIPTIONS)
    for number, path in enumerate([AIR, AIR, AIR, VAT, FISH]):
        bench.system.put(f"{number}.txt", act(path, number))
    bench.put("broken.pdf", b"%PDF-1.7 and no more")
    run("correct", "0.txt", "07.40")
    bench.sync()
    stored = list(bench.services.store.scan("results/"))

    found = diff()
    assert (found["before"], found["after"]) == ("laws@v1", "laws@v2")
    assert [found[key] for key in ("documents", "changed", "changed_at_top", "decided", "unreadable")] == [
        5,
        2,
        0,
        1,
        1,
    ]
    assert (found["agreement_before"], found["agreement_after"]) == (
        {"same": 0, "f1": 50},
        {"same": 1, "f1": 100},
    )
    assert found["labels"] == [
        {"label": "07 Transport > 07.20 Rail", "before": 2, "gained": 0, "lost": 2},
        {"label": "07 Transport > 07.40 Air", "before": 1, "gained": 2, "lost": 0},
    ]
    assert [list(each.values()) for each in found["subscriptions"]] == [
        ["all", 0, 0, 2],
        ["air", 2, 0, 0],
        ["rail", 0, 2, 0],
        ["tax", 0, 0, 0],
    ]
    assert {each["id"] for each in found["examples"]} == {bench.system.id_of(f"{n}.txt") for n in (1, 2)}
    assert (list(bench.services.store.scan("results/")), bench.sync()) == (stored, [])

    bench.system.put("0.txt", act(AIR, "amended"))
    assert (diff()["decided"], diff()["changed"]) == (0, 3)


def test_only_what_the_routes_send_to_the_model_is_compared(new_laws_bench):
    bench = new_laws_bench(routes=[{"models": ["laws"], "prefix": "ours/"}])
    for key in ("ours/a/1.txt", "ours/a/2.txt", "ours/b.txt", "theirs/1.txt"):
        bench.system.put(key, act(AIR, key))
    assert diff()["documents"] == 3
    assert diff("--prefix", "ours/a")["documents"] == 2
    assert diff("--prefix", "ours/", "--sample", "2")["documents"] == 2
    with pytest.raises(LexstreamError, match="no readable documents"):
        diff("--prefix", "theirs/")


def test_a_folder_is_compared_with_no_server_and_its_text_stays_text(new_system, laws, monkeypatch):
    folder = new_system().folder
    monkeypatch.chdir(folder)
    (folder / "acts").mkdir()
    title = "<script>alert(1)</script> [red]Air"
    (folder / "acts" / "a.json").write_text(json.dumps({"title": title, "text": act(AIR)}))
    (folder / "acts" / "b.txt").write_text(act(VAT))
    shown = run("models", "diff", *(str(each.folder) for each in laws), "acts").stdout
    page = html.parse(folder / "models-diff.html").getroot()
    for text in (shown, page.text_content()):
        assert "1 of 2 results would change (50.0%)" in text
        assert title in text
    assert not page.xpath("//script")


def test_an_example_names_what_changes_in_articles_and_comes_after_a_change_of_the_whole(new_laws_bench):
    bench = new_laws_bench()
    stored = Result.model_validate(bench.put("0.txt", act(AIR))[0])
    energy = [Label(id="12", path=["12 Energy"], score=0.9)]
    article = Segment(kind="article", number="1", heading=None, start=0, end=1, labels=energy)

    def pair(name, **change):
        before = stored.model_copy(update={"document": stored.document.model_copy(update={"id": name})})
        return ResultPair(before, before.model_copy(update=change))

    pairs = [*(pair(f"{number}", segments=[article]) for number in range(9)), pair("whole", labels=energy)]
    first, second, *_ = compare(pairs, "a", "b", "laws", bench.services.subscriptions).examples
    assert first.id == "whole"
    assert second.after == [*second.before, "in parts or articles: 12 Energy"]
