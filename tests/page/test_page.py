"""Each screen in a real browser, against one `lexstream up`. Every test has documents of its own."""

import json
import socket
from pathlib import Path
from urllib.parse import urlencode

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from lexstream.pipelines.models.bundle import Bundle
from lexstream.workers.retraining.runs import RetrainingRun, RetrainingRuns
from tests.support.acts import AIR, EXAMPLES, FISH, OMNIBUS, VAT
from tests.support.environment import program
from tests.support.processes import wait_for
from tests.support.serving import TOKENS, as_owner, bearer, printed_address, serving
from tests.support.system import System

HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script> "\'&amp; 𝔘😀 Νόμος Закон'
WCAG_AA = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"], "resultTypes": ["violations"]}
SECONDS = 25

expect.set_options(timeout=1000 * SECONDS)


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    """Its port is taken, which must not stop it."""
    program("redis-server")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = {
            "http": {"port": taken.getsockname()[1], "tokens": TOKENS},
            "routes": [{"models": ["eu-directory"], "articles": True}],
        }
        with System(tmp_path_factory.mktemp("page"), **settings) as system:
            system.address = printed_address(system.up())
            with httpx.Client(base_url=f"{system.address}v1", headers=bearer("ada"), timeout=SECONDS) as api:
                system.api = api
                yield system


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])
        tab = browser.new_page(viewport={"width": 1280, "height": 800})
        tab.set_default_timeout(1000 * SECONDS)
        tab.mishaps = []
        tab.on("pageerror", lambda error: tab.mishaps.append(error))
        tab.on("console", lambda line: "Content Security" in line.text and tab.mishaps.append(line.text))
        tab.on("request", lambda sent: "//127.0.0.1:" in sent.url or tab.mishaps.append(sent.url))
        tab.on("dialog", lambda dialog: dialog.accept())
        yield tab
        browser.close()


@pytest.fixture
def page(system, tab):
    """After each test: no script failed, the policy refused nothing, and no other host was asked."""
    yield tab
    # The next test would take a lingering message for its own.
    tab.evaluate("document.getElementById('toast')?.replaceChildren()")
    mishaps, tab.mishaps[:] = tab.mishaps[:], []
    assert mishaps == [] and tab.locator("main img, main script").count() == 0


def visit(page, system, screen, as_whom="Ελένη", **query):
    token = bearer(as_whom)["authorization"].split()[1]
    if getattr(page, "token", None) != token:
        page.token = token
        page.request.post(f"{system.address}v1/session", data={"token": token})
        page.goto("about:blank")
    page.goto(f"{system.address}#{screen}?{urlencode(query)}")


def add(system, word, *texts, title=""):
    """Documents whose file names have `word`, once they can be found. Equal texts would share decisions."""
    for number, text in enumerate(texts):
        system.put(f"{word}-{number}.json", json.dumps({"title": title or None, "text": f"{text}\n{word}"}))
    wait_for(lambda: len(stored(system, word)) == len(texts), what=system.logs)
    return stored(system, word)


def stored(system, word, **wanted):
    return system.api.get("results", params={"q": word, "sort": "doubt"} | wanted).json()["results"]


def check_accessibility(page):
    found = Axe().run(page, options=WCAG_AA)
    assert found.violations_count == 0, found.generate_report()
    assert page.evaluate(
        "[document.body, document.querySelector('main')].every(e => e.scrollWidth <= e.clientWidth)"
    )


def test_signing_in_and_out(page, system):
    page.context.clear_cookies()
    page.token = None
    page.goto(system.address)
    for token, shown in [("wrong", "That token is not known"), ("of-an-editor", "Ελένη · editor")]:
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()
        if token == "wrong":
            check_accessibility(page)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_hostile_document_stays_text_and_its_evidence_and_article_are_marked(page, system):
    (result,) = add(system, "hostile", f"{HOSTILE}\n{OMNIBUS}", title=HOSTILE)
    visit(page, system, "review", q="hostile")
    expect(page.locator(".reading h2")).to_have_text(result["document"]["title"])
    assert "<script>" in result["document"]["title"] and "😀" in page.locator(".text").inner_text()
    label = result["labels"][-1]
    page.locator(".labels").get_by_role("button", name=label["path"][-1]).first.click()
    for number, evidence in enumerate(label["evidence"]):
        assert page.locator(f"mark[data-passage='{number}']").all_text_contents() == [
            line for line in evidence["text"].split("\n") if line
        ]
    article = next(each["location"] for each in label["evidence"] if "Article" in each["location"])
    assert article in page.locator(".chosen .heading").all_text_contents()
    page.get_by_label("Add a label").fill("air")
    expect(page.get_by_role("listbox").get_by_role("option").first).to_be_visible()
    check_accessibility(page)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 768, "height": 1024})
    check_accessibility(page)
    page.emulate_media(color_scheme="light")
    page.set_viewport_size({"width": 1280, "height": 800})
    for screen, query in [("browse", {"q": "hostile"}), ("history", {"document": result["document"]["id"]})]:
        visit(page, system, screen, **query)
        expect(page.locator("table").first).to_be_visible()
        expect(page.get_by_text(result["document"]["title"], exact=True)).to_be_visible()
        check_accessibility(page)


def test_browsing_filters_exports_and_approves_in_bulk(page, system):
    add(system, "bulk", AIR, f"{AIR} Again.", VAT)
    visit(page, system, "browse")
    page.get_by_label("Search").fill("bulk")
    expect(page.get_by_text("3 results")).to_be_visible()
    page.get_by_role("combobox", name="Label").fill("transport policy")
    page.get_by_role("listbox").get_by_role("option").first.click()
    expect(page.locator("tbody tr")).to_have_count(2)
    assert "label=eu-directory%3A07" in page.url
    page.get_by_label("Select all on this page").check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export selection as CSV").click()
    assert download.value.path().read_text().count("/inbox/bulk-") == 2
    page.get_by_role("button", name="Approve selection").click()
    page.get_by_role("dialog").get_by_role("button", name="Approve").click()
    expect(page.locator("tbody .badge")).to_have_text(["Approved"] * 2)
    assert len(stored(system, "bulk", review="approved")) == 2
    page.get_by_label("Published from").fill("2999-01-01")
    expect(page.get_by_text("No result matches")).to_be_visible()


def test_trying_a_text_and_a_file_and_watching_an_upload_arrive(page, system):
    visit(page, system, "try")
    page.get_by_label("Text", exact=True).fill(f"{HOSTILE}\n{AIR}")
    page.get_by_role("button", name="Classify", exact=True).click()
    expect(page.locator(".labels")).to_contain_text("07.40")
    expect(page.locator("mark").first).to_be_visible()
    dropped = page.evaluate_handle(
        "text => { const d = new DataTransfer(); d.items.add(new File([text], 'a.html')); return d }",
        FISH,
    )
    page.get_by_label("Text", exact=True).dispatch_event("drop", {"dataTransfer": dropped})
    expect(page.locator(".labels")).to_contain_text("04")
    for shown in ("09.30", "Already in the inbox"):
        page.get_by_label("Upload files…").set_input_files(EXAMPLES / "vat-on-books.txt")
        expect(page.locator(".uploads > li").first).to_contain_text(shown)
    check_accessibility(page)


def test_the_system_screen_retries_a_dead_letter_and_shows_verdicts_and_a_diff(page, system, second_model):
    add(system, "compared", AIR)
    system.put("<b>blank.txt", " ")
    bundle = Bundle.open(Path(second_model))
    system.services.registry.add(bundle)
    system.services.registry.promote("second", bundle.manifest.version)
    run = RetrainingRun(id="1", model="eu-directory", outcome="refused", reasons=["It is no better."])
    RetrainingRuns(system.services.store, "eu-directory").add(run)
    wait_for(system.services.dead_letters.count)
    visit(page, system, "system", as_whom="ada")
    expect(page.locator(".roles .good")).to_have_text(["1 running"] * 7)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    expect(page.get_by_role("row", name="Refused")).to_contain_text("It is no better.")
    page.get_by_role("button", name="Retry <b>blank.txt").click()
    expect(page.locator("#toast")).to_contain_text("queued again")
    page.get_by_label("What would change with").select_option("second")
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_text("would change (")).to_be_visible()
    check_accessibility(page)


def test_a_reader_is_offered_no_decision_and_an_outage_says_what_to_do(page, system):
    add(system, "reading", AIR)
    visit(page, system, "review", as_whom="rita", q="reading")
    expect(page.get_by_text("may read, but not decide")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.context.set_offline(True)
    page.get_by_role("link", name="Browse").click()
    expect(page.get_by_role("alert")).to_contain_text("Check that lexstream is running")
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("tbody tr").first).to_be_visible()


def test_the_link_signs_in_leaves_no_token_in_the_tab_and_lets_an_editor_name_herself(page, new_system):
    own = new_system()
    token = as_owner(own)["authorization"].split()[1]
    with serving(own.services) as server:
        page.goto("about:blank")
        page.goto(f"{server.base_url}?token={token}#try")
        expect(page.get_by_label("Signing as")).to_be_editable()
        assert page.url == f"{server.base_url}#try"
        assert token not in page.evaluate("document.referrer + navigation.entries().map((each) => each.url)")
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        page.goto("about:blank")
