"""The Browse and Try screens, beside a real Redis. Results are published only when a test says so."""

# ruff: noqa: F811
import csv
import json
import unicodedata
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.page.test_page import check_accessibility, page, tab, visit  # noqa: F401
from tests.support.acts import AIR, FISH, GREEK_LAW, VAT
from tests.support.bench import Bench
from tests.support.editing import decide
from tests.support.environment import shared
from tests.support.processes import wait_for
from tests.support.servers import RedisServer
from tests.support.serving import TOKENS, bearer, serving
from tests.support.system import System

BY_BOTH = "of the European Parliament and of the Council"
METERS = f"Directive 2014/32/EU {BY_BOTH} of 26 February 2014 on measuring instruments"
GERMAN = (
    "Richtlinie 2014/32/EU des Europäischen Parlaments und des Rates vom 26. Februar 2014 über Messgeräte"
)
AMENDING = "Commission Delegated Directive (EU) 2015/13 of 31 October 2014 amending Directive 2014/32/EU"


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browsing")
    settings = {
        "http": {"tokens": TOKENS, "max_body_bytes": 3_000_000},
        "limits": {"object_bytes": 2_000_000},
        "routes": [{"models": ["eu-directory"]}],
    }
    with RedisServer(folder / "redis") as redis, System(folder, redis=redis, **settings) as system:
        system.bench = Bench(system)
        with serving(system.services) as api:
            api.headers.update(bearer("ada"))
            system.api, system.address = api, str(api.base_url)
            yield system


def work(system):
    system.bench.sync()
    system.api.follow()


def publish(system, **titles):
    for name, title in titles.items():
        language = {GERMAN: "de"}.get(title, "el" if "Ν." in title else "en")
        text = {"el": GREEK_LAW, "de": "Die Mitgliedstaaten prüfen die Messgeräte."}.get(language, AIR)
        system.put(
            f"{name}.json", json.dumps({"title": title, "text": f"{text}\n{name}", "language": language})
        )
    work(system)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def rows(page):
    return page.locator(".results tbody tr")


@contextmanager
def intercepted(page, pattern, handle):
    page.route(pattern, handle)
    try:
        yield
    finally:
        page.unroute(pattern)


def drop(page, target, *paths):
    """As from a file manager, which a script's own event cannot imitate for a folder."""
    target.scroll_into_view_if_needed()
    box, browser = target.bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        browser.send(
            "Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 9, "y": box["y"] + 9, "data": data}
        )


def given(name, content):
    return {"name": name, "mimeType": "text/plain", "buffer": content.encode()}


def test_a_citation_finds_its_act_first_with_its_copies_folded_and_says_why(page, system):
    publish(system, meters=METERS, messen=GERMAN)
    publish(system, amending=AMENDING)
    visit(page, system, "browse", q="Directive 2014/32/EU")
    expect(page.get_by_text("2 acts, 3 results")).to_be_visible()
    expect(rows(page).locator(".why")).to_contain_text(
        ["It is Directive 2014/32/EU", "Title: Directive, EU, 2014, 32"]
    )
    press(page, "1 other result")
    expect(rows(page)).to_have_count(3)
    assert {METERS, GERMAN} == set(rows(page).locator(".clamped").all_inner_texts()[:2])
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        check_accessibility(page)


def test_inflections_years_and_withdrawn_acts(page, system):
    publish(system, limani="Ν. 4330/2015 Σύσταση οργανισμού λιμένος", odigies="Οδηγίες προς τον οργανισμό Ν.")
    visit(page, system, "browse", q="οργανισμός")
    expect(rows(page)).to_have_count(2)
    assert set(page.locator("mark").all_inner_texts()) == {"οργανισμού", "οργανισμό"}
    page.get_by_label("Year").fill("201")
    expect(page.get_by_text("Not applied")).to_be_visible()
    page.get_by_label("Year").fill("2015")
    expect(rows(page)).to_contain_text(["its number is of 2015"])
    expect(page.get_by_text("neither a date nor a year: 1 act")).to_be_visible()
    system.delete("limani.json")
    work(system)
    visit(page, system, "browse", q="ν. 4330/2015")
    expect(rows(page).locator(".badge")).to_have_text(["Withdrawn"])


def test_page_and_selection_survive_back_and_approving_the_last_page_turns_back(page, system):
    publish(system, **{f"paged-{number}": f"Notice {number} on flights" for number in range(52)})
    visit(page, system, "browse", q="paged", state="none")
    press(page, "Next")
    expect(rows(page)).to_have_count(2)
    page.get_by_label("Select all on this page").check()
    rows(page).get_by_role("link", name="History").first.click()
    expect(page.get_by_role("heading", name="Browse")).to_have_count(0)
    page.go_back()
    expect(page.get_by_text("51–52 of 52")).to_be_visible()
    expect(rows(page).get_by_role("checkbox", checked=True)).to_have_count(2)
    press(page, "Approve selection")
    press(page.get_by_role("dialog"), "Approve")
    expect(page.get_by_text("1–50 of 50")).to_be_visible()
    expect(page.get_by_text("50 results", exact=True)).to_be_visible()


def test_bulk_approval_signs_only_what_it_showed_and_keeps_what_failed(page, system):
    title = f"Regulation (EU) 2019/77 {BY_BOTH} of 1 May 2019 on signed flights"
    publish(system, signed_a=title, signed_b=title, signed_c="On signed airports")
    visit(page, system, "browse", q="signed")
    page.get_by_label("Select all on this page").check()
    with intercepted(page, "**/decisions/batch", lambda route: route.abort()):
        press(page, "Approve selection")
        expect(page.get_by_role("dialog").locator(".chips")).to_contain_text(["07.40", "07.40"])
        check_accessibility(page)
        press(page.get_by_role("dialog"), "Approve")
        expect(page.get_by_role("alert")).to_contain_text("2 results may not be approved")
    press(page, "Approve selection")
    decide(system, "signed_c.json", "correct", "04", by="omar")
    press(page.get_by_role("dialog"), "Approve")
    expect(page.get_by_role("alert")).to_contain_text("omar corrected it to 04")
    expect(page.get_by_text("Not published yet")).to_have_count(1)
    decisions = [
        each for name in "abc" for each in system.services.decisions.of(system.id_of(f"signed_{name}.json"))
    ]
    assert [each.by for each in decisions if not each.refused] == ["Ελένη", "omar"]
    page.get_by_label("Select On signed airports").check()
    work(system)
    expect(page.get_by_text("1 result changed meanwhile, and left the selection")).to_be_visible()


def test_a_slow_or_failed_search_leaves_no_old_count_and_a_label_is_applied_only_once_picked(page, system):
    system.put("slow-vat.txt", VAT)
    publish(system, slow_air="On flights")
    visit(page, system, "browse", q="slow")
    expect(page.get_by_text("2 results")).to_be_visible()
    held = []
    with intercepted(page, "**/acts?q=held*", lambda route: held.append(route)):
        page.get_by_label("Search").fill("held")
        expect(page.locator(".bar")).to_have_text("")
        wait_for(lambda: page.title() and held)
        held[0].fulfill(status=503, json={"detail": "The store is away."})
        expect(page.get_by_role("alert")).to_contain_text("The store is away.")
        expect(page.locator(".bar")).to_have_text("")
    page.get_by_label("Search").fill("slow")
    page.get_by_role("combobox", name="Label").fill("Mehrwertsteuer")
    expect(page.get_by_role("listbox")).to_contain_text("Turnover tax/VAT")
    page.get_by_label("Search").focus()
    expect(page.get_by_text("Not applied")).to_be_visible()
    page.get_by_role("combobox", name="Label").fill("09")
    page.get_by_role("listbox").get_by_role("option", name="09 TAXATION").first.click()
    expect(rows(page).locator(".why")).to_contain_text(["Label: 09"])
    expect(page.get_by_text("Not applied")).to_have_count(0)


def test_a_spreadsheet_is_previewed_and_then_signed_by_whoever_imports_it(page, system, tmp_path):
    publish(system, sheet_a="On gliders", sheet_b="On balloons")
    visit(page, system, "browse", q="sheet")
    with page.expect_download() as download:
        press(page, "Export all as CSV")
    good, bad = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines(keepends=True))
    with (tmp_path / "edited.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(good))
        writer.writeheader()
        writer.writerows([good | {"labels": "04", "by": "omar"}, bad | {"labels": "no such label"}])
    picker = page.get_by_label("Import a spreadsheet…")
    picker.set_input_files(given("other.csv", "a,b\n1,2"))
    expect(page.get_by_role("alert")).to_contain_text("This file lacks these columns")
    picker.set_input_files(tmp_path / "edited.csv")
    expect(page.get_by_role("dialog")).to_contain_text("Ελένη corrected it to 04")
    expect(page.get_by_role("dialog")).to_contain_text("1 row cannot be taken")
    assert not system.services.decisions.of(good["document"])
    press(page, "Record")
    expect(page.get_by_text("1 decision recorded.")).to_be_visible()
    expect(rows(page).filter(has_text=good["title"])).to_contain_text("Corrected")
    assert [each.by for each in system.services.decisions.of(good["document"])] == ["Ελένη"]


def test_try_lists_each_act_and_gives_two_files_of_one_name_their_own_texts(page, system):
    gazette = shared("data/files/greek/fek_B433_2018_many_acts.pdf")
    visit(page, system, "try")
    page.get_by_label("Model").select_option("greek-topics")
    page.get_by_label("Classify a file…").set_input_files(gazette)
    acts = page.locator(".tried-acts > li")
    expect(acts).to_have_count(1 + 7)
    (result,) = system.api.post("v1/classify?model=greek-topics", content=gazette.read_bytes()).json()[
        "results"
    ]
    for position, part in enumerate(result["parts"], 1):
        expect(acts.nth(position).locator(".chips li")).to_have_text(
            [each["path"][-1] for each in part["labels"]]
        )
    acts.last.get_by_role("button").click()
    expect(page.locator(".text .title:visible")).to_have_count(1)
    check_accessibility(page)
    page.get_by_label("Model").select_option("")
    page.get_by_label("Classify a file…").set_input_files([given("act.txt", AIR), given("act.txt", VAT)])
    expect(page.locator(".text")).to_contain_text(
        [AIR.strip().splitlines()[-1], VAT.strip().splitlines()[-1]]
    )


def test_a_reload_keeps_the_pasted_text_and_warns_of_an_unfinished_upload(page, system):
    visit(page, system, "try")
    page.get_by_label("Text", exact=True).fill("Half a law")
    with intercepted(page, "**/inbox/*", lambda route: None):
        page.get_by_role(
            "heading", name="Try", exact=True
        ).click()  # a browser warns only a user who has acted
        page.get_by_label("Upload files…").set_input_files([given("one.txt", AIR), given("two.txt", VAT)])
        expect(page.get_by_text("2 to go")).to_be_visible()
        with page.expect_event("dialog") as asked:
            page.reload()
    assert asked.value.type == "beforeunload"
    expect(page.get_by_label("Text", exact=True)).to_have_value("Half a law")
    expect(page.get_by_label("Not uploaded").get_by_role("listitem")).to_have_text(["one.txt", "two.txt"])


def test_a_dropped_folder_is_uploaded_with_its_paths_and_refusals_are_plain(page, system, tmp_path):
    files = {
        "a/act.txt": AIR,
        "b/act.txt": VAT,
        ".DS_Store": "x",
        "empty.txt": "",
        "huge.txt": "x" * 3_200_000,
    }
    for name, content in files.items():
        (tmp_path / "laws" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "laws" / name).write_text(content)
    visit(page, system, "try")
    with intercepted(page, "**/inbox/laws/b/*", lambda route: route.abort()):
        drop(page, page.locator(".drop"), tmp_path / "laws")
        told = [
            "Waiting for",
            "does not answer",
            "empty.txt is empty.",
            "has 3.2 MB, and this page takes 3 MB",
        ]
        expect(page.locator(".uploads > li")).to_contain_text(told)
    press(page, "Try again")
    expect(page.get_by_text("2 of 4 files uploaded")).to_be_visible()
    work(system)
    expect(page.locator(".uploads > li")).to_contain_text(["07.40", "09.30"])
    check_accessibility(page)


@pytest.mark.parametrize("rejected", [" ", "x" * 2_100_000], ids=["blank", "never read"])
def test_replacing_a_rejected_file_in_its_other_unicode_spelling_shows_the_new_result(page, system, rejected):
    name = f"νόμος-{len(rejected)}.txt"
    on_a_mac = unicodedata.normalize("NFD", name)
    system.put(on_a_mac, rejected)
    work(system)
    visit(page, system, "try")
    page.get_by_label("Upload files…").set_input_files(given(name, FISH))
    upload = page.locator(".uploads > li").first
    press(upload, "Replace it")
    for _ in range(2):  # the first answer has been dealt with when the second is asked for
        with page.expect_response("**/history?*"):
            pass
    expect(upload).not_to_contain_text("Rejected")
    work(system)
    expect(upload).to_contain_text("04.")
    assert system.services.inbox.store.listed(name) is None
    assert system.api.delete(f"v1/inbox/{name}").status_code == 204


def test_a_searched_label_has_its_names_in_the_language_that_is_asked_for(system):
    asked = {"q": "09.30", "label_language": "de", "limit": 1}
    (label,) = system.api.get("v1/models/eu-directory/labels", params=asked).json()["labels"]
    assert label["names"] == ["Steuerwesen", "Indirekte Steuer"]
