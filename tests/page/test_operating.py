"""The System and Subscriptions screens, beside a real Redis. No role runs unless a test starts it."""

# ruff: noqa: F811
import json
import shutil
import signal
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect

from lexstream.pipelines.models.bundle import Bundle
from lexstream.workers.serving.registry import BUILT_IN
from tests.page.test_page import HOSTILE, check_accessibility, page, tab, visit  # noqa: F401
from tests.support.acts import AIR, FISH, VAT
from tests.support.bench import Bench
from tests.support.processes import wait_for
from tests.support.servers import RedisServer
from tests.support.serving import TOKENS, bearer, serving
from tests.support.system import System
from tests.support.webhooks import SECRET, receiving

AVIATION = (
    f"Regulation (EU) 2031/77 of the European Parliament and of the Council on air passengers {HOSTILE}"
)


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operating")
    settings = {
        "http": {"tokens": TOKENS},
        "routes": [{"models": ["eu-directory"]}],
        "webhooks": {"allowed_networks": ["127.0.0.0/8"], "attempts": 1},
    }
    with RedisServer(folder / "redis") as redis, System(folder, redis=redis, **settings) as system:
        system.redis, system.bench = redis, Bench(system)
        system.put("air.json", json.dumps({"title": AVIATION, "text": AIR}))
        publish(system, "vat.txt", VAT)
        with serving(system.services) as api:
            api.headers.update(bearer("ada"))
            system.api, system.address = api, str(api.base_url)
            yield system


def publish(system, key, content):
    system.put(key, content)
    system.bench.list()
    system.bench.work()


def add(system, name, **options):
    system.api.post("/v1/subscriptions", json={"name": name} | options).raise_for_status()


def saved(system, name):
    return system.api.get(f"/v1/subscriptions/{name}").json()


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def look_again(page):
    """As on coming back to the tab, which spares the wait for the next round."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


@contextmanager
def intercepted(page, pattern, handle):
    page.route(pattern, handle)
    try:
        yield
    finally:
        page.unroute_all(behavior="ignoreErrors")


def check_both_widths(page):
    page.set_viewport_size({"width": 390, "height": 800})
    check_accessibility(page)
    page.set_viewport_size({"width": 1280, "height": 800})
    check_accessibility(page)


def shown_once(page, what):
    secret = page.get_by_role("dialog").get_by_label(what, exact=True).input_value()
    press(page, "Done")
    expect(page.get_by_role("dialog")).to_have_count(0)
    return secret


def test_with_no_workers_the_screen_names_them_as_the_command_does(page, system):
    visit(page, system, "system", as_whom="rita")
    expect(page.locator(".roles .bad")).to_have_count(5)
    missing = [each["message"] for each in system.api.get("/v1/status").json()["notices"]]
    expect(page.locator(".note.bad p")).to_have_text(missing)
    expect(page.get_by_text("New documents are not counted")).to_be_visible()
    expect(page.get_by_text("Nothing is waiting")).to_have_count(0)
    expect(page.get_by_role("link", name="subscription")).to_have_count(0)
    check_both_widths(page)
    visit(page, system, "subscriptions", as_whom="rita")
    expect(page.get_by_text("Only an admin sees")).to_be_visible()


def test_a_hanging_redis_takes_the_figures_away_until_it_answers(page, system):
    visit(page, system, "system", as_whom="ada")
    expect(page.locator(".tiles")).to_be_visible()
    system.redis.signal_group(signal.SIGSTOP)
    try:
        look_again(page)
        expect(page.get_by_role("alert")).to_contain_text("Cannot use Redis")
        expect(page.locator(".tiles")).to_have_count(0)
        expect(page.get_by_role("heading", name="eu-directory")).to_be_visible()
    finally:
        system.redis.signal_group(signal.SIGCONT)
    look_again(page)
    expect(page.locator(".tiles")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_figures_are_marked_as_old_while_the_server_is_slow(page, system):
    visit(page, system, "system", as_whom="ada")
    expect(page.locator(".tiles")).to_be_visible()
    held = []
    with intercepted(page, "**/v1/status", lambda route: held.append(route)):
        look_again(page)
        expect(page.get_by_text("Out of date: this is how the status stood at")).to_be_visible()
        for route in held:
            route.continue_()
        expect(page.get_by_text("Out of date")).to_have_count(0)


def test_dead_letters_and_models_stay_fresh_and_a_damaged_model_hides_no_other(page, system, tmp_path):
    visit(page, system, "system", as_whom="ada")
    expect(page.get_by_text("None. A document that no model")).to_be_visible()
    folder = shutil.copytree(BUILT_IN / "eu-directory", tmp_path / "v2")
    manifest = json.loads((folder / "manifest.json").read_text()) | {"version": "v2"}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    system.services.registry.add(Bundle.open(folder))
    system.services.store.put("models/eurovoc/current.json", b"rot")
    system.services.registry.promote("eu-directory", "v2")
    publish(system, "blank.txt", " ")
    expect(page.get_by_role("link", name="blank.txt")).to_be_visible()
    expect(page.get_by_text("Version v2")).to_be_visible()
    expect(page.get_by_role("heading", name="eurovoc")).to_contain_text("Does not open")
    expect(page.get_by_role("heading", name="greek-topics")).to_be_visible()

    def of_two(route):
        route.continue_(post_data=json.dumps(route.request.post_data_json | {"sample": 2}))

    with intercepted(page, "**/diff", of_two):
        press(page, "Compare")
        expect(page.get_by_text("This is a sample of the 3 stored documents")).to_be_visible()
    check_both_widths(page)


def test_a_client_is_previewed_added_edited_paused_and_removed(page, system):
    visit(page, system, "subscriptions", as_whom="ada")
    press(page, "Add a subscription")
    page.get_by_label("Name", exact=True).fill("airline")
    page.get_by_label("Start from").fill("2020-01-01")
    page.get_by_label("Acts to follow").fill("Regulation (EU) 2031/77")
    press(page, "Preview the last month")
    expect(page.locator(".entries > li")).to_have_count(1)
    expect(page.locator(".entries")).to_contain_text("<script>")
    check_both_widths(page)

    page.get_by_label("Add a label").fill("09.30")
    press(page, "Add")
    expect(page.locator("input:invalid")).to_have_value("09.30")  # typed, but not picked
    page.get_by_label("Add a label").press("Enter")
    expect(page.get_by_text("The filter has changed")).to_be_visible()
    page.get_by_label("New act").check()
    page.get_by_label("Languages").fill("en, el")
    page.get_by_label("Least score").fill("0.1")
    assert system.api.get("/v1/subscriptions/airline").status_code == 404
    press(page, "Add")
    expect(page.locator(".entries > li")).to_have_count(2)
    expect(page.locator(".terms")).to_contain_text("Regulation (EU) 2031/77")
    wanted = {"acts": ["32031R0077"], "labels": ["eu-directory:09.30"], "changes": ["first"]}
    wanted |= {"languages": ["en", "el"], "min_score": 0.1}
    assert {key: value for key, value in saved(system, "airline")["filter"].items() if value} == wanted
    with page.expect_download() as download:
        page.get_by_role("link", name="HTML for mail").click()
    assert "2031/77" in download.value.path().read_text()

    press(page, "Pause")
    expect(page.locator(".terms")).to_contain_text("Paused")
    assert "airline" in system.services.announcer.paused()
    press(page, "Resume")
    expect(page.locator(".terms")).not_to_contain_text("Paused")
    check_both_widths(page)

    press(page, "Edit")
    page.locator(".picked button").click()
    press(page, "Save")
    expect(page.locator(".entries > li")).to_have_count(1)
    del wanted["labels"]
    assert {key: value for key, value in saved(system, "airline")["filter"].items() if value} == wanted

    press(page, "Remove")
    press(page.get_by_role("dialog"), "Remove")
    expect(page.get_by_role("heading", name="Subscriptions")).to_be_visible()
    assert system.api.get("/v1/subscriptions/airline").status_code == 404


def test_a_save_that_is_slow_fails_or_is_overtaken_keeps_the_form_and_overwrites_nothing(page, system):
    add(system, "contested", transport="digest")
    visit(page, system, "subscriptions", as_whom="ada", name="contested", form="edit")
    page.get_by_label("Jurisdictions").fill("GR")
    held = []
    with intercepted(page, "**/contested?revision=*", lambda route: held.append(route)):
        with page.expect_request("**/contested?revision=*"):
            page.get_by_role("button", name="Save").dblclick()
        wait_for(lambda: page.title() and held)
        held.pop().abort()
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
        assert held == []
    system.api.patch("/v1/subscriptions/contested", json={"filter": {"languages": ["fr"]}})
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("edited meanwhile")
    expect(page.get_by_label("Jurisdictions")).to_have_value("GR")
    assert saved(system, "contested")["filter"]["languages"] == ["fr"]


def test_a_secret_and_a_feeds_address_are_shown_once(page, system):
    with receiving() as endpoint:
        visit(page, system, "subscriptions", as_whom="ada", form="new")
        page.get_by_label("Name", exact=True).fill("cms")
        page.get_by_label("Sent by").select_option("webhook")
        page.get_by_label("Endpoint", exact=True).fill(endpoint.url)
        press(page, "Add")
        secret = shown_once(page, "Secret")
        assert secret == system.services.subscriptions.named("cms").secret.get_secret_value()
        expect(page.locator(".terms")).to_contain_text("No beat is running")
        press(page, "Open a feed")
        address = shown_once(page, "Address")
        assert httpx.get(address, trust_env=False).status_code == 200
        press(page, "Close the feed")
        assert secret not in page.content() and address not in page.content()
        press(page, "Close it")
        expect(page.get_by_role("button", name="Open a feed")).to_be_visible()
        assert httpx.get(address, trust_env=False).status_code == 404
        system.api.delete("/v1/subscriptions/cms")


def test_results_that_a_webhook_has_set_aside_are_listed_and_sent_again(page, system):
    with receiving() as endpoint:
        endpoint.answer = lambda *_: (422, {})
        add(system, "picky", url=endpoint.url, secret=SECRET)
        beat = system.start("beat")
        publish(system, "cod.html", FISH)
        wait_for(lambda: system.api.get("/v1/refused/picky").json()["total"], what=system.logs)
        visit(page, system, "subscriptions", as_whom="ada", name="picky")
        expect(page.get_by_role("row", name="cod.html")).to_contain_text("422")
        endpoint.answer = lambda *_: (204, {})
        press(page, "Send all again")
        expect(page.get_by_role("row", name="cod.html")).to_have_count(0)
        wait_for(lambda: endpoint.accepted, what=system.logs)
        visit(page, system, "system", as_whom="ada")
        expect(page.locator(".roles .card", has_text="beat")).to_contain_text("1 running")
        beat.stop()
        look_again(page)
        expect(page.get_by_text("No beat is running")).to_contain_text("last heard")


def test_among_many_clients_one_is_found_and_those_in_trouble_are_set_apart(page, system):
    for number in range(60):
        add(system, f"client-{number}", transport="digest", filter={"labels": ["04" if number else "07.40"]})
    add(system, "slow", cap=2)
    system.poll("slow")
    publish(system, "more.txt", f"{VAT} Again.")
    visit(page, system, "subscriptions", as_whom="ada", q="client")
    expect(page.locator("tbody tr")).to_have_count(50)
    press(page, "Next")
    expect(page.locator("tbody tr")).to_have_count(10)
    page.get_by_label("Search").fill("air transport")
    expect(page.locator("tbody a")).to_have_text(["client-0"])
    page.get_by_label("Search").fill("")
    page.get_by_label("Show").select_option("attention")
    expect(page.get_by_role("row", name="slow")).to_contain_text("Falling behind")
    expect(page.get_by_role("row", name="Read-only")).to_contain_text("Nobody reads it")
    expect(page.get_by_role("row", name="client-")).to_have_count(0)
    check_both_widths(page)

    with intercepted(page, "**/v1/status", lambda route: route.abort()):
        look_again(page)
        expect(page.get_by_role("alert")).to_contain_text("How they are delivered is unknown")
        expect(page.get_by_text("Nobody reads it")).to_have_count(0)
    visit(page, system, "subscriptions", as_whom="ada", name="results")
    expect(page.locator(".live").get_by_role("button")).to_have_text(["Pause"])
