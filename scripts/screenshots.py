"""Pictures of the page's screens, with the invented acts: python -m scripts.screenshots FOLDER

The README's is `review.png`.
"""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.acts import EXAMPLES, OMNIBUS
from tests.support.environment import program
from tests.support.serving import printed_address, printed_link
from tests.support.system import System

LAPTOP, TABLET = {"width": 1280, "height": 800}, {"width": 768, "height": 1024}


def take(page, server, folder):
    def save(name):
        page.wait_for_timeout(1500)
        page.screenshot(path=folder / f"{name}.png")

    address = printed_address(server)
    page.goto(printed_link(server))
    page.get_by_label("Signing as").fill("editor")
    page.get_by_label("Signing as").blur()
    save("review")
    page.set_viewport_size(TABLET)
    save("review-tablet")
    page.set_viewport_size(LAPTOP)
    page.get_by_role("link", name="History").click()
    save("history")
    for screen in ("browse", "try", "system"):
        page.goto(f"{address}#{screen}")
        save(screen)


if __name__ == "__main__":
    settings = {
        "http": {"enabled": True, "port": 0},
        "routes": [{"models": ["eu-directory"], "articles": True}],
    }
    with tempfile.TemporaryDirectory() as scratch, System(Path(scratch), **settings) as system:
        server = system.up()
        acts = {"omnibus.txt": OMNIBUS} | {file.name: file.read_bytes() for file in EXAMPLES.iterdir()}
        for name, content in acts.items():
            system.put(name, content)
        system.results(len(acts))
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])
            take(browser.new_page(viewport=LAPTOP), server, Path(sys.argv[1]))
