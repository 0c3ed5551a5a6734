import shutil
from datetime import date

import pytest

from lexstream.schemas.results import DocumentInfo, Label, ModelInfo
from lexstream.workers.archive import results as archive
from lexstream.workers.archive.results import StoredResult
from lexstream.workers.errors import OutageError
from lexstream.workers.http.backend import Backend
from lexstream.workers.review.purging import Purger
from lexstream.workers.runtime.server import index_follower
from lexstream.workers.search import following
from lexstream.workers.search.index import ResultFilter, SearchIndex
from lexstream.workers.storage.records import Versioned
from lexstream.workers.storage.store import Entry
from tests.support.acts import AIR, VAT
from tests.support.serving import settle_index


def stored(key, sequence, title, label, score=0.9, kind="classified", flagged=False, **about):
    steps = [label[:end] for end in range(2, len(label) + 1, 3)]
    result = StoredResult(
        type=kind,
        event_id=key,
        sequence=sequence,
        cause="new",
        document=DocumentInfo(id=f"/inbox/{key}", title=title, **about),
        model=ModelInfo(name="m", version=str(sequence)),
        labels=[Label(id=label, path=steps, path_ids=steps, score=score)],
        needs_review=flagged,
    )
    return key, Versioned(result, Entry(key, 0, "", 0))


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    index = SearchIndex(tmp_path_factory.mktemp("index"))
    results = [
        stored(
            "a", 1, "Air passengers' rights", "07.40", 0.6, celex="32004R0261", published=date(2004, 2, 17)
        ),
        stored(
            "b", 2, "Νόμος για την Αλιεία", "04.10", 0.7, flagged=True, language="el", act="gr:law/2015/4330"
        ),
        stored(
            "c", 3, 'Закон "OR" NEAR(x) 100%', "07.20", celex="32004R0261R(01)", published=date(2020, 1, 1)
        ),
        stored("d", 4, "Air that is gone", "07.40", kind="withdrawn"),
    ]
    index.update(dict(results))
    return index


@pytest.mark.parametrize(
    ("wanted", "keys"),
    [
        ({}, "cba"),
        ({"sort": "doubt"}, "bac"),
        ({"sort": "published"}, "cba"),
        ({"q": "RIGHT air"}, "a"),
        ({"q": "αλιεια ΝΟΜΟΣ"}, "b"),
        ({"q": 'закон" OR near( 100%'}, "c"),
        ({"q": "air OR закон"}, ""),
        ({"q": "*"}, ""),
        ({"q": "32004r02"}, "ca"),
        ({"celex": "32004r0261"}, "a"),
        ({"act": "Regulation 261/2004"}, "a"),
        ({"act": "ν. 4330/2015"}, "b"),
        ({"q": "Reg. (EC) No 261/2004"}, "a"),
        ({"q": "Law 4330/2015", "language": "el"}, "b"),
        ({"label": ["m:07"]}, "ca"),
        ({"label": ["other:07"]}, ""),
        ({"label": ["m:07.40", "m:04"]}, "ba"),
        ({"label": ["m:07.4"]}, ""),
        ({"label": ["m:07"], "q": "air", "model": "m@1"}, "a"),
        ({"language": "EL"}, "b"),
        ({"needs_review": False}, "ca"),
        ({"published_to": "2004-02-17"}, "a"),
        ({"published_from": "2004-02-18"}, "cb"),
        ({"published_from": "2015-01-01", "published_to": "2015-12-31"}, "b"),
        ({"published_from": "2015-06-01", "published_to": "2015-12-31"}, ""),
        ({"q": "νόμου αλιείας"}, "b"),
        ({"q": "4330/2015"}, "b"),
        ({"since": 3}, "c"),
        ({"type": "withdrawn"}, "d"),
    ],
)
def test_filters_find_what_they_name_page_by_page(index, wanted, keys):
    found, cursor = [], None
    while not found or cursor:
        found.append(index.find(ResultFilter(**wanted), 1, cursor))
        cursor = found[-1].next
    assert "".join(key for page in found for key in page.keys) == keys
    assert {page.total for page in found} == {len(keys)}


def indexed(folder, *results):
    index = SearchIndex(folder)
    index.update(dict(results))
    return index


@pytest.mark.parametrize(
    ("language", "title", "typed", "is_found"),
    [
        ("el", "Σύσταση οργανισμού", "οργανισμός", True),
        ("el", "ΟΡΓΑΝΙΣΜΟΣ ΛΙΜΕΝΟΣ", "οργανισμών", True),
        ("de", "Verordnung über Abfälle", "Verordnungen Abfällen", True),
        ("pl", "w sprawie podatku", "podatkami", True),
        ("en", "Common fishery policy", "fisheries policies", True),
        ("en", "Trade mark", "market", False),
        ("en", "Police", "policy", False),
    ],
)
def test_a_word_matches_in_the_inflections_of_the_documents_language(
    tmp_path, language, title, typed, is_found
):
    index = indexed(tmp_path, stored("a", 1, title, "07", language=language))
    assert index.find(ResultFilter(q=typed), 10).total == is_found


@pytest.mark.parametrize("by_act", [False, True])
@pytest.mark.parametrize("typed", ["Directive 2014/32/EU", "2014/32", "32014L0032"])
def test_a_cited_act_comes_before_the_newer_ones_that_name_it(tmp_path, typed, by_act):
    naming = [stored(str(n), 2 + n, "Amending Directive 2014/32/EU (32014L0032)", "07") for n in range(30)]
    index = indexed(tmp_path, stored("cited", 1, "On measuring", "07", act="32014L0032"), *naming)
    first = index.find(ResultFilter(q=typed), 1, by_act=by_act)
    rest = index.find(ResultFilter(q=typed), 50, first.next, by_act=by_act)
    assert (first.keys, first.total, len(rest.keys)) == (["cited"], 31, 30)


def test_an_act_is_listed_once_by_its_newest_text_and_a_withdrawn_one_by_its_number(tmp_path):
    index = indexed(
        tmp_path,
        stored("new", 1, "Air", "07", act="32004R0261", version_date=date(2020, 1, 1)),
        stored("copy", 2, "Fish", "04", sha256="1"),
        stored("same", 3, "Fish", "04", sha256="1"),
        stored("old", 4, "Luft", "07", celex="32004R0261", language="de"),
        stored("renamed", 5, "Air", "07", kind="withdrawn", act="32004R0261"),
        stored("gone", 6, "Tax", "09", kind="withdrawn", act="gr:law/2015/4330", citation="Ν. 4330/2015"),
    )

    def acts(limit=10, cursor=None, **wanted):
        return index.find(ResultFilter(**wanted), limit, cursor, by_act=True)

    assert (acts().keys, acts().total, acts().matches) == (["new", "same"], 2, 4)
    assert acts(1, acts(1).next).keys == ["same"]
    assert [each.key for each in index.of_same_act(["new"], 10)["new"]] == ["new", "old"]
    assert (acts(q="luft").keys, acts(q="Regulation 261/2004").keys) == (["old"], ["new"])
    assert (acts(q="ν. 4330/2015").keys, acts(q="4330").keys, acts(q="tax").keys) == (["gone"], ["gone"], [])
    of_2004 = acts(published_from="2004-01-01", published_to="2004-12-31")
    assert (of_2004.keys, of_2004.undated) == (["new"], 1)


@pytest.mark.parametrize("sort", ["newest", "doubt", "published"])
def test_a_cursor_leads_on_at_another_server(tmp_path, sort):
    results = [stored(str(number), number % 3, "Act", "07") for number in range(500)]
    servers = [SearchIndex(tmp_path / name) for name in "ab"]
    servers[0].update(dict(results))
    servers[1].update(dict(reversed(results)))
    keys, cursor = [], None
    for server in servers * 5:
        found = server.find(ResultFilter(sort=sort), 50, cursor)
        keys, cursor = keys + found.keys, found.next
    assert cursor is None and sorted(keys) == sorted(dict(results))


@pytest.fixture
def search(bench, monkeypatch):
    """Lets the index follow, and counts what matches. It compares itself with the store only for a cause."""
    monkeypatch.setattr(following, "FOLDER_SECONDS", (1000, 0))
    monkeypatch.setattr(following, "COMPARING_SHARE", float("inf"))
    monkeypatch.setattr(following, "ERASING_SHARE", float("inf"))
    backend = Backend(bench.services)
    follower = index_follower(backend)

    def search(**wanted):
        for _ in range(6):
            follower.step()
        return backend.index.find(ResultFilter(**wanted), 10).total

    search.file, search.follower = backend.index.file, follower
    return search


def test_hints_bring_new_results_without_a_listing_and_cost_nothing_unread(bench, search, redis, monkeypatch):
    bench.put("a", AIR)
    assert not redis.client.exists(archive.WRITTEN)
    assert search() == 1
    monkeypatch.setattr(search.follower, "_compare", None)
    bench.put("b", VAT)
    assert search(label=["eu-directory:09"]) == 1


def test_it_catches_up_after_missed_hints_a_wipe_and_without_redis(bench, search, redis, monkeypatch):
    assert search() == 0
    monkeypatch.setattr(archive, "KEPT_ENTRIES", 1)
    bench.put("a", AIR)
    bench.put("b", AIR)
    assert search() == 2
    bench.put("c", AIR)
    redis.client.flushall()
    assert search() == 3
    bench.build()
    bench.put("d", AIR)
    redis.kill()
    assert search() == 4


def test_it_follows_a_restored_store_and_keeps_its_rows_through_an_outage(bench, search, tmp_path):
    results = bench.services.store.root / "results"
    bench.put("a", AIR)
    shutil.copytree(results, tmp_path / "backup")
    bench.put("a", VAT)
    bench.put("b", VAT)
    assert search(label=["eu-directory:09"]) == 2
    bench.services.store.sign_of_mount, bench.services.store._is_new = results, False
    shutil.rmtree(results)
    search.follower._compared_at = -1e9
    with pytest.raises(OutageError):
        search()
    assert search.follower.index.find(ResultFilter(), 10).total == 2
    shutil.copytree(tmp_path / "backup", results)
    assert (search(), search(label=["eu-directory:07"])) == (1, 1)


def test_a_deleted_or_damaged_index_is_built_again(bench, search):
    bench.put("a", AIR)
    assert search() == 1
    search.file.unlink()
    assert search() == 1
    search.file.write_bytes(b"not a database" * 100)
    with pytest.raises(OutageError):
        search()
    assert search() == 1


def test_a_purged_documents_words_are_in_no_file_of_the_index(bench, search):
    def is_in_files():
        return any(b"xylophagous" in file.read_bytes() for file in search.file.parent.glob("search*"))

    bench.put("other", VAT)
    bench.put("a", f"Regulation on xylophagous insects\n\n{AIR}")
    assert search(q="xylophagous") == 1 and is_in_files()
    bench.system.delete("a")
    bench.sync()
    services = bench.services
    purger = Purger(services.intake, services.history, services.announcer)
    purger.purge(purger.find(bench.system.id_of("a"), []), "ana", None)
    assert search(q="xylophagous") == 0 and not is_in_files()


def test_a_result_without_a_model_leaves_with_its_successor(new_bench):
    bench = new_bench(routes=[{"models": ["eu-directory"], "languages": ["en"]}])
    backend = Backend(bench.services)
    follower = index_follower(backend)
    for content in (" ", AIR):
        bench.put("a", content)
        settle_index(follower)
        assert backend.index.find(ResultFilter(), 10).total == 1


def test_it_stands_back_while_the_workers_are_busy(bench, search, monkeypatch):
    bench.put("a", AIR)
    monkeypatch.setattr(search.follower, "unfinished", lambda: following.BUSY_DOCUMENTS)
    monkeypatch.setattr(following, "BUSY_SHARE", 1e-9)
    assert search() == 1
    bench.put("b", AIR)
    assert search() == 1
    monkeypatch.setattr(search.follower, "unfinished", lambda: 0)
    assert search() == 2


def test_it_says_when_it_has_stood_back_and_hurries_for_a_caller_who_needs_all(bench, search, monkeypatch):
    monkeypatch.setattr(search.follower, "unfinished", lambda: following.BUSY_DOCUMENTS)
    monkeypatch.setattr(following, "BUSY_SHARE", 1e-9)
    assert search() == 0
    bench.put("a", AIR)
    assert search() == 0
    with pytest.raises(OutageError, match="being indexed"):
        search.follower.index.find_all(ResultFilter(), 10)
    search()
    assert search.follower.index.find_all(ResultFilter(), 10).total == 1


def test_an_index_of_an_earlier_layout_is_removed(search):
    former = search.file.with_name("search-1.sqlite3")
    former.parent.mkdir(parents=True, exist_ok=True)
    former.write_text("the title of a purged act")
    assert search() == 0 and not former.exists()
