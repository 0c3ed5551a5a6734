"""From corrections, through the default schedule and the Retraining screen, to a new act with the label."""

import json
import re
from datetime import timedelta

import httpx
import pytest
from playwright.sync_api import expect

from lexstream.pipelines.corpora import read_corpus
from lexstream.workers.retraining.runs import RetrainingQueue
from tests.page.test_page import check_accessibility, page, tab, visit  # noqa: F401
from tests.support.acts import FISH
from tests.support.environment import program, shared
from tests.support.processes import wait_for
from tests.support.serving import TOKENS, bearer, printed_address
from tests.support.system import System

MODEL, ENERGY = "eu-directory", "12.10.20"
EMISSIONS = re.compile(r"emission allowance|emissions? trading|allowance trading|2003/87")
NEW_ACT = (
    "Commission Regulation amending Directive 2003/87/EC on the auctioning of greenhouse gas emission "
    "allowances"
)


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    """With no word about learning in its settings."""
    program("redis-server")
    with System(tmp_path_factory.mktemp("learning"), http={"port": 0, "tokens": TOKENS}) as system:
        system.address = printed_address(system.up())
        with httpx.Client(base_url=f"{system.address}v1", headers=bearer("ada"), timeout=60) as system.api:
            yield system


def correct_acts_on_emissions(system, count):
    rows = read_corpus([shared("data/corpora/eu_acts.jsonl.gz")])
    acts = [row for row in rows if row.split == "train" and EMISSIONS.search(row.title)][:count]
    ids = [
        system.put(f"{n}.json", json.dumps({"title": act.title, "text": act.text[:3000]}))
        for n, act in enumerate(acts)
    ]
    system.results(count)
    for document in ids:
        decision = {"document": document, "action": "correct", "add": [ENERGY]}
        system.api.post("decisions", json=decision).raise_for_status()
    system.results(count)


def let_a_day_pass(system):
    def turn_back(state):
        state.scheduled[MODEL] -= timedelta(days=1)

    queue = RetrainingQueue(system.services.store)
    wait_for(lambda: MODEL in queue.read().scheduled, what=system.logs)
    queue.update(turn_back)


def labels_by(system, version, text):
    """Workers take a moment to switch, so this sends copies until that version has one."""

    def classified():
        system.put(f"new-{len(system.received)}.txt", text)
        result = system.result()
        return result["model"]["version"] == version and result

    return {label["id"] for label in wait_for(classified, what=system.logs, interval=0.5)["labels"]}


def state(system):
    return system.api.get("retraining").json()["models"][0]


def test_corrections_become_a_rule_that_an_admin_publishes_and_rolls_back(page, system):  # noqa: F811
    built_in = state(system)["version"]
    correct_acts_on_emissions(system, 20)
    let_a_day_pass(system)
    learnt = wait_for(lambda: state(system)["offer"], 120, system.logs, interval=0.5)["candidate"]
    assert ENERGY not in labels_by(system, built_in, NEW_ACT)

    visit(page, system, "system")
    page.get_by_role("link", name="Retraining").click()
    card = page.get_by_role("region", name=MODEL)
    expect(card.get_by_role("listitem").first).to_contain_text(f"It adds {ENERGY} to acts about")
    expect(card.get_by_role("button")).to_have_text(["Preview"])

    visit(page, system, "retraining", "ada")
    card.get_by_role("button", name="Preview").click()
    expect(card.get_by_text("results would change")).to_be_visible(timeout=90_000)
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        check_accessibility(page)
    card.get_by_role("button", name="Publish").click()
    page.get_by_role("dialog").get_by_role("button", name="Publish").click()
    expect(card.get_by_role("heading", name="House rules in force")).to_be_visible()
    assert ENERGY in labels_by(system, learnt, NEW_ACT)
    assert ENERGY not in labels_by(system, learnt, FISH)
    for screen in ("system", "retraining"):
        visit(page, system, screen, "ada")
        latest = page.get_by_role("group", name=f"Retrainings of {MODEL}").locator("tbody tr").first
        expect(latest).to_contain_text(re.compile(f"Published.*It adds {ENERGY}"))
        expect(latest).not_to_contain_text("left for you")

    # Someone else rolls back while the question is open.
    card.get_by_role("button", name="Roll back").click()
    system.api.post(
        f"models/{MODEL}/rollback", json={"version": built_in, "replacing": learnt}
    ).raise_for_status()
    page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
    expect(page.get_by_text(f"{learnt} is no longer the current version")).to_be_visible()
    expect(card.get_by_role("button", name="Publish")).to_be_visible()
    assert state(system)["version"] == built_in

    card.get_by_role("button", name="Learn now").click()
    expect(card.get_by_text("No decision is new")).to_be_visible(timeout=90_000)
