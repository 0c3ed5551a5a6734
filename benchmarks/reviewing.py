"""How long the page takes to open the AI Act and to show its last article, in Chromium.

    python -m benchmarks.reviewing [--runs 9]

Exits with 1 if the target is missed.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright

from tests.support.environment import SHARED, program
from tests.support.serving import printed_address, printed_link
from tests.support.system import System

TARGET_SECONDS = 1
AI_ACT = SHARED / "data/files/more/oj2024_32024R1689_en.xhtml"
ROUTES = [{"models": ["eu-directory", "eurovoc"], "articles": True}]

# In the page, so that the time ends with the frame that shows the article and not with a poll.
OPEN_AND_JUMP = """async (address) => {
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const started = performance.now();
  location.hash = address;
  while (!document.querySelector(".reading select")) await frame();
  const contents = document.querySelector(".reading select");
  contents.value = [...contents.options].findLast((each) => each.text.startsWith("Article")).value;
  contents.dispatchEvent(new Event("change"));
  await frame();
  const seconds = (performance.now() - started) / 1000;
  const { left, top, width } = document.querySelector(".text").getBoundingClientRect();
  return [seconds, document.elementFromPoint(left + width / 2, top + 60).textContent];
}"""


def measure(system, runs):
    up = system.up()
    document = system.put(AI_ACT.name, AI_ACT.read_bytes())
    system.results(2)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1366, "height": 800})
        page.goto(printed_link(up))
        for _ in range(runs):
            page.goto("about:blank")
            page.goto(f"{printed_address(up)}#try")
            page.get_by_role("button", name="Sign out").wait_for()
            time.sleep(1)  # lets the screen's own requests end
            seconds, shown = page.evaluate(OPEN_AND_JUMP, f"review?{urlencode({'document': document})}")
            if shown.split() != ["Article", "113"]:
                sys.exit(f"The jump led to {shown[:60]!r}, and not to Article 113.")
            yield seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    runs = parser.parse_args().runs
    with (
        tempfile.TemporaryDirectory() as folder,
        System(Path(folder), http={"port": 0}, routes=ROUTES) as system,
    ):
        seconds = list(measure(system, runs))
    median = statistics.median(seconds)
    print(f"Median {median:.2f} s, first {seconds[0]:.2f} s, slowest {max(seconds):.2f} s of {runs} runs")
    sys.exit(median >= TARGET_SECONDS)


if __name__ == "__main__":
    main()
