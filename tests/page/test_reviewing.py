"""The Review screen with two editors, and with slow and failing requests.

The test does the workers' work, so it knows what has been published.
"""

# ruff: noqa: F811
import json
import re
import zlib
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from lexstream.schemas.decisions import Scope
from tests.page.test_page import check_accessibility, page, tab, visit  # noqa: F401
from tests.support.acts import AIR, FRENCH, OMNIBUS, VAT
from tests.support.amended_act import ACT, AMENDED, NOTICE
from tests.support.bench import Bench
from tests.support.editing import decide
from tests.support.environment import shared
from tests.support.processes import wait_for
from tests.support.servers import RedisServer
from tests.support.serving import TOKENS, bearer, serving
from tests.support.system import System

DECISIONS = "**/v1/decisions"
# The page's clock stands still, so that "too soon" does not depend on the machine's load.
CLOCK = "window.clock = 0; performance.now = () => window.clock"
AMENDING = """Council Regulation (EU) 2021/77 of 2 February 2021 amending Regulation (EU) 2019/124
Article 1
The quota for cod in the North Sea that fishing vessels may catch is lowered.
"""


@pytest.fixture(scope="module")
def system(tmp_path_factory, tab):
    folder = tmp_path_factory.mktemp("reviewing")
    routes = [
        {"models": ["eu-directory"], "prefix": "french", "label_language": "document"},
        {"models": ["eu-directory"], "except_jurisdictions": ["GR"], "articles": True},
        {"models": ["greek-topics"], "jurisdictions": ["GR"]},
        {"models": ["eurovoc"], "prefix": "both"},
    ]
    tab.add_init_script(CLOCK)
    with (
        RedisServer(folder / "redis") as redis,
        System(folder, redis=redis, http={"tokens": TOKENS}, routes=routes) as system,
    ):
        system.bench = Bench(system)
        with serving(system.services) as api:
            system.api, system.address = api, str(api.base_url)
            yield system


class Desk:
    """Ελένη's screen, with documents whose names have the test's `word`."""

    def __init__(self, page, system, word):
        self.page, self.system, self.word = page, system, word
        self.title, self.toast = page.locator(".reading h2"), page.locator("#toast")
        self.labels, self.alert = page.locator(".labels .head strong"), page.get_by_role("alert")
        self.box = page.get_by_label("Add a label")

    def publish(self):
        self.system.bench.sync()
        self.system.api.follow()

    def open(self, *texts):
        """Returns their keys, which are also their titles, in the queue's order."""
        keys = [f"{self.word}-{number}.json" for number in range(len(texts))]
        for key, text in zip(keys, texts, strict=True):
            self.system.put(key, json.dumps({"title": key, "text": f"{text}\n{key}"}))
        self.publish()
        visit(self.page, self.system, "review", q=self.word)
        expect(self.page.locator(".queue .clamped")).to_have_text([re.compile(self.word)] * len(texts))
        in_order = self.page.locator(".queue .clamped").all_text_contents()
        expect(self.title).to_have_text(in_order[0])
        return in_order

    def open_file(self, key, content):
        self.system.put(key, content)
        self.publish()
        self.page.goto("about:blank")
        visit(self.page, self.system, "review", q=self.word, document=self.system.id_of(key))
        expect(self.title).to_be_visible()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def read(self):
        self.page.evaluate("window.clock += 5000")

    def sign(self, toast):
        self.read()
        self.press("Control+Enter")
        expect(self.toast).to_contain_text(toast)

    def add(self, typed):
        self.box.fill(typed)
        self.box.press("Enter")
        expect(self.box).to_have_value("")

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def decisions(self, key):
        return self.system.services.decisions.of(self.system.id_of(key))

    def acts(self, key):
        return [(each.by, each.action) for each in self.decisions(key) if not each.refused]

    def signed_ids(self, key):
        return [label.id for label in self.decisions(key)[-1].labels]

    @contextmanager
    def holding(self, pattern, fails=False):
        """The next such request waits until the block ends."""
        held = []
        self.page.route(pattern, lambda route: held.append(route), times=1)
        yield
        wait_for(lambda: self.page.evaluate("0") or held)  # handlers run only within Playwright's calls
        held[0].abort() if fails else held[0].continue_()

    def fail_once(self, pattern):
        self.page.route(pattern, lambda route: route.fulfill(status=503, json={"detail": "Down."}), times=1)


@pytest.fixture
def desk(page, system, request):
    return Desk(page, system, f"w{zlib.crc32(request.node.name.encode())}")


def test_the_queue_can_be_worked_through_by_keyboard_alone(desk, page, system):
    first, second = desk.open(AIR, VAT)
    for key, shown in [("j", second), ("k", first), ("a", second), ("u", first), ("a", second)]:
        desk.read()
        desk.press(key)
        expect(desk.title).to_have_text(shown)
    desk.press("1", "x", "l")
    page.keyboard.type("fisheries\n")
    expect(page.get_by_text("Added", exact=True)).to_be_visible()
    desk.press("Escape")
    page.keyboard.type("rIt is about fish")
    desk.sign("Corrected")
    expect(page.get_by_text("Nothing to review under these filters")).to_be_visible()
    assert (desk.signed_ids(second), desk.decisions(second)[-1].reason) == (["04"], "It is about fish")
    visit(page, system, "history", document=system.id_of(first))
    expect(page.locator("td strong")).to_have_text(
        ["Approved · Ελένη", "Undid a decision · Ελένη", "Approved · Ελένη"]
    )


def test_undo_takes_her_own_last_decision_and_asks_before_any_other(desk, page, system):
    first, second = desk.open(AIR, VAT)
    decide(system, second, "correct", "04", by="omar")
    desk.sign(f"Approved “{first}”")
    expect(page.get_by_text("Corrected by omar")).to_be_visible()
    desk.fail_once(DECISIONS)
    desk.press("u")
    expect(desk.toast).to_contain_text(f"Could not undo your approval of “{first}”")
    desk.press("u")
    expect(desk.toast).to_contain_text(f"Undid your approval of “{first}”")
    expect(desk.title).to_have_text(first)
    assert desk.acts(second) == [("omar", "correct")]

    page.locator(".queue li button").last.click()
    expect(desk.title).to_have_text(second)
    desk.press("u")
    expect(page.get_by_role("dialog")).to_contain_text(f"omar's correction of “{second}”")
    page.get_by_role("dialog").get_by_role("button", name="Undo").click()
    expect(desk.toast).to_contain_text("Undid omar's")
    assert desk.acts(second) == [("omar", "correct"), ("Ελένη", "undo")]


@pytest.mark.parametrize("is_saved", [True, False])
def test_undo_during_a_save_is_for_that_save(desk, is_saved):
    first, second, _ = desk.open(AIR, VAT, OMNIBUS)
    desk.sign("Approved")
    expect(desk.title).to_have_text(second)
    desk.read()
    with desk.holding(DECISIONS, fails=not is_saved):
        desk.press("a", "u")
    expect(desk.toast).to_contain_text(f"Undid your approval of “{second}”" if is_saved else "not saved")
    expect(desk.title).to_have_text(second)
    assert (len(desk.acts(first)), len(desk.acts(second))) == (1, 2 if is_saved else 0)


def test_a_second_a_signs_nothing_unseen(desk):
    first, second = desk.open(AIR, VAT)
    desk.read()
    with desk.holding("**/v1/review/all?*"):
        with desk.holding(DECISIONS):
            desk.press("a", "a")
        expect(desk.toast).to_contain_text("Approved")
        desk.press("a")
    expect(desk.title).to_have_text(second)
    desk.press("a")
    expect(desk.alert).to_contain_text("only just appeared")
    assert (len(desk.acts(first)), desk.acts(second)) == (1, [])


def test_a_save_that_fails_after_she_has_moved_on_says_so_and_keeps_her_work(desk, page):
    first, second = desk.open(AIR, VAT)
    desk.add("04")
    with desk.holding(DECISIONS, fails=True):
        desk.press("Control+Enter", "Escape", "j")
        expect(desk.title).to_have_text(second)
    expect(desk.toast).to_contain_text(f"Not saved: “{first}”")
    expect(page.locator(".queue li").first).to_contain_text("Unsaved")
    desk.click("Open it")
    expect(page.get_by_text("Added", exact=True)).to_be_visible()


def test_overruling_signs_the_labels_that_she_saw(desk, page, system):
    (key,) = desk.open(AIR)
    seen = desk.labels.all_text_contents()
    decide(system, key, "correct", "04", by="omar")
    desk.publish()
    desk.read()
    desk.press("a")
    expect(desk.alert).to_contain_text("omar corrected it to 04")
    expect(desk.labels).to_have_text(seen)
    check_accessibility(page)
    desk.press("a")
    expect(page.get_by_text("only just appeared")).to_be_visible()
    desk.sign("Approved")
    hers = [each for each in desk.decisions(key) if each.by == "Ελένη"]
    assert [[label.path[-1] for label in each.labels] for each in hers] == [seen, seen]
    assert [each.refused for each in hers] == [True, False]


def test_a_broader_label_outlasts_a_conflict(desk, page, system):
    (key,) = desk.open(AIR)
    desk.add("04")
    decide(system, key, "correct", "04.10", "09", by="omar")
    desk.press("Control+Enter")
    desk.click("Make my changes to these")
    expect(page.locator(".labels .removed")).to_contain_text("04.10")
    desk.sign("Corrected")
    assert sorted(desk.signed_ids(key)) == ["04", "09"]


def test_a_text_that_has_changed_is_not_signed(desk, page, system):
    (key,) = desk.open(AIR)
    page.get_by_label("Reason").fill("Mine")
    system.put(key, json.dumps({"title": "Another", "text": VAT}))
    desk.publish()
    desk.press("Control+Enter")
    desk.click("Load it again")
    expect(desk.title).to_have_text("Another")
    expect(page.get_by_label("Reason")).to_have_value("Mine")
    assert desk.decisions(key) == []


def test_what_is_typed_is_neither_a_label_nor_a_shortcut(desk, page):
    key, _ = desk.open(AIR, VAT)
    desk.press("x")
    desk.add("fisheries")
    page.keyboard.type("taxation")
    desk.press("Control+Enter")
    expect(desk.alert).to_contain_text("“taxation” is typed, but not added")
    desk.box.blur()
    expect(page.get_by_text("Not applied")).to_be_visible()
    assert desk.decisions(key) == []
    desk.box.fill("")
    desk.sign("Corrected")
    expect(page.locator(".queue li.done .sub")).to_have_text("Corrected04 FISHERIES")


def test_a_draft_outlasts_a_reload_an_ended_session_and_a_sign_in_in_another_tab(desk, page, system):
    (key,) = desk.open(AIR)
    desk.press("x")
    desk.add("09.30")
    page.get_by_label("Reason").fill("Mine")
    page.reload()
    expect(page.locator(".labels .badge")).to_have_text(["Removed", "Added"])
    page.context.clear_cookies()
    desk.click("Save correction")
    page.get_by_label("Token").fill("of-an-editor")
    desk.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.request.post(f"{system.address}v1/session", data={"token": "of-an-editor"})
    desk.sign("Corrected")
    assert (desk.signed_ids(key), desk.decisions(key)[-1].reason) == (["09.30"], "Mine")


def test_an_added_label_is_in_the_routes_language(desk):
    desk.open_file("french.txt", FRENCH)
    desk.add("fiscalité")
    expect(desk.labels.last).to_have_text("Fiscalité")
    desk.sign("Corrected")
    expect(desk.labels.filter(has_text="Fiscalité")).to_be_visible()


def test_one_screen_takes_a_document_under_each_model(desk, page):
    desk.word = "both"
    (key,) = desk.open(AIR)
    for model in ("eu-directory", "eurovoc"):
        page.get_by_role("button", name=model).click()
        check_accessibility(page)
        desk.sign(f"({model})")
    expect(page.get_by_text("Nothing to review under these filters")).to_be_visible()
    assert [each.model.name for each in desk.decisions(key)] == ["eu-directory", "eurovoc"]


def test_each_act_of_a_gazette_is_decided_alone(desk, page, system):
    desk.open_file("fek.pdf", shared("data/files/greek/fek_B433_2018_many_acts.pdf").read_bytes())
    expect(page.locator(".opener strong")).to_have_text(
        ["The whole document", *(f"Act {number}" for number in range(1, 8))]
    )
    decide(system, "fek.pdf", "approve", by="omar", scope=Scope(2))
    desk.sign("Approved Act 1 of")
    expect(page.locator(".current .opener")).to_contain_text("Act 3")
    expect(page.locator(".text .title:visible")).to_contain_text("5/2017")
    desk.press("x")
    desk.sign("Corrected Act 3 of")
    assert [(each.part, bool(each.labels)) for each in desk.decisions("fek.pdf")] == [
        (2, True),
        (1, True),
        (3, False),
    ]
    page.set_viewport_size({"width": 390, "height": 800})
    check_accessibility(page)
    page.set_viewport_size({"width": 1280, "height": 800})


def test_a_far_article_is_listed_shown_and_relieved_of_a_label(desk, page, system):
    recitals = "".join(
        f"({number}) Cod is scarce. {'Fishing vessels catch it. ' * 20}\n" for number in range(3, 450)
    )
    desk.open_file("long.txt", OMNIBUS.replace("HAS ADOPTED", f"{recitals}HAS ADOPTED"))
    page.get_by_label("Go to").select_option(label="Article 3 · Entry into force")
    expect(page.locator(".heading", has_text="Article 3")).to_be_in_viewport()
    page.get_by_label("Go to").focus()
    page.get_by_label("Go to").select_option(label="Preamble")
    page.locator(".carriers").get_by_role("button", name="Article 2", exact=True).click()
    expect(page.get_by_label("Go to")).to_have_value("")
    expect(page.locator("mark", has_text="close the fishery")).to_be_in_viewport()
    before = desk.labels.all_text_contents()
    page.get_by_role("button", name="from Article 2").click()
    expect(page.locator(".current .removed")).to_be_visible()
    desk.sign("Corrected Article 2 of")
    expect(desk.labels).to_have_text(before)
    expect(page.get_by_role("button", name="from Article 2")).to_have_count(0)
    (result,) = system.bench.sync()
    assert (result["review"], result["segments"][2]["review"]["by"]) == (None, "Ελένη")
    assert not any(label["id"].startswith("04") for label in result["segments"][2]["labels"])
    visit(page, system, "history", document=system.id_of("long.txt"))
    expect(page.get_by_role("group", name="History")).to_contain_text("Decision 1, on Article 2")


def test_x_brings_a_label_into_view_before_it_acts(desk, page):
    desk.open(OMNIBUS)
    page.get_by_text("Articles' own labels").click()
    page.locator(".articles li.stack").last.scroll_into_view_if_needed()
    expect(page.locator(".labels .chosen .head")).not_to_be_in_viewport()
    desk.press("x")
    expect(page.locator(".labels .chosen .head")).to_be_in_viewport()
    expect(page.locator(".labels .removed")).to_have_count(0)
    desk.press("x")
    expect(page.locator(".labels .removed")).to_have_count(1)


def test_an_amended_act_opens_on_its_changes_with_the_earlier_decision_a_key_away(desk, page, system):
    system.bench.put("amending.txt", AMENDING)
    (first,) = system.bench.put("cod.txt", ACT)
    decide(system, "cod.txt", "correct", "09", by="omar")
    desk.publish()
    desk.fail_once("**/v1/redline?*")
    desk.open_file("cod.txt", AMENDED)
    desk.click("Try again")
    expect(page.locator(".reading .facts")).to_contain_text(re.compile(r"text of \d{4}-\d\d-\d\d"))
    changed = page.locator(".changed")
    expect(changed.locator(".badge")).to_have_text(["Amended", "Added", "Deleted"])
    expect(changed.first.locator("del, ins")).to_have_text(["1 000", "750"])
    assert "amending.txt" in page.get_by_role("link", name="2021/77").get_attribute("href")
    check_accessibility(page)
    desk.press("c")
    expect(page.locator(".text")).to_be_visible()
    desk.press("x")
    desk.add("07")
    desk.press("Escape", "e")
    desk.sign("“COUNCIL REGULATION")
    assert (desk.signed_ids("cod.txt"), desk.decisions("cod.txt")[-1].by) == (["09"], "Ελένη")

    desk.open_file("cod.txt", NOTICE)
    expect(page.get_by_text("This act is repealed")).to_be_visible()
    visit(page, system, "act", act=first["document"]["citation"])
    expect(page.locator(".timeline > li")).to_have_count(3)
    page.get_by_text("Changed: Article 2, Article 2a, Article 3").click()
    expect(page.locator("ins").first).to_have_text("750")
    check_accessibility(page)


def test_the_history_says_who_put_a_file_back_and_whose_labels_it_has(desk, page, system):
    def send(method, who, **content):
        system.api.request(method, "v1/inbox/back.txt", headers=bearer(who), **content).raise_for_status()
        desk.publish()

    send("PUT", "ada", content=f"{AIR} Back.")
    decide(system, "back.txt", "correct", "04", by="Ελένη")
    send("DELETE", "omar")
    send("PUT", "omar", content=f"{AIR} Back.")
    visit(page, system, "history", document=system.id_of("back.txt"))
    rows = page.get_by_role("group", name="History").locator("tbody tr")
    expect(rows.first).to_contain_text("With labels corrected by Ελένη")
    expect(rows.filter(has_text=re.compile("(Uploaded|Deleted) by"))).to_contain_text(
        ["Uploaded by omar", "Deleted by omar", "Uploaded by ada"]
    )


def test_on_a_phone_no_message_hides_a_button_and_no_table_is_cut_off(desk, page, system):
    keys = desk.open(AIR, VAT)
    system.put(f"{'a_long_name_' * 6}.txt", " ")
    desk.publish()
    page.set_viewport_size({"width": 390, "height": 800})
    try:
        desk.sign("Approved")
        expect(desk.title).to_have_text(keys[1])
        page.locator("main").evaluate("main => main.scrollTop = main.scrollHeight")
        approve = page.get_by_role("button", name="Approve").last.bounding_box()
        assert approve["y"] + approve["height"] <= desk.toast.bounding_box()["y"]
        assert page.locator(".top").bounding_box()["height"] < 90
        for screen, name in [("history", "History"), ("system", "Dead letters")]:
            visit(page, system, screen, document=system.id_of(keys[0]))
            assert page.get_by_role("group", name=name).evaluate("e => e.scrollWidth <= e.clientWidth")
            check_accessibility(page)
    finally:
        page.set_viewport_size({"width": 1280, "height": 800})
