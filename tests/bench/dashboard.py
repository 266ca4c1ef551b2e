#!/usr/bin/python3
"""How soon each page of the dashboard shows its first content, with 100,000 sources and 1,000,000
stored runs. Each is loaded afresh in Chromium, and timed from the start of the navigation to the
frame after its content is in the page."""

import argparse
import re
import statistics
import sys
import tempfile
from pathlib import Path

from operator_scale import filled_coordinator, source_name

from support import Feed, Nginx, wait_for
from support.browser import Page, start_chromium
from support.environment import ROOT

MAX_MS = 1000

WATCHER = """
new MutationObserver((changes, observer) => {
  if (!document.querySelector("main:not([aria-busy]) > :not(noscript)")) return;
  observer.disconnect();
  const isError = /^(Error|Not found) ·/.test(document.title);
  const text = document.querySelector("main").textContent;
  requestAnimationFrame(() => setTimeout(() => {
    window.firstContent = { ms: performance.now(), isError, text };
  }));
}).observe(document, { subtree: true, childList: true });
"""


def addresses(picket, sources, runs):
    last = f"news.{source_name(sources - 1)}"
    middle = picket.run(runs // 2)["created_at"]
    return [
        "overview", "attention/deferred", "attention/missed", "attention/gap", "attention/stranded",
        "sources", "sources?state=failing", "sources?q=nowhere", "sources?cause=none",
        "sources/news", f"sources/{last}", "sources/orders", "broken",
        "add", "import", "edit", "edit/edited", "edit/news", "changes/orders",
        "runs", "runs?state=failed", "runs?state=waiting", "runs?workflow=faulty",
        f"runs?until={middle}", "runs?q=nowhere", f"runs/{runs // 2}",
        "channels", "hosts", "instances", "cluster", "audit",
    ]


def registered_sections():
    return {section for module in (ROOT / "coordinator/dashboard").glob("*.js")
            for section in re.findall(r'registerPage\("(\w+)"', module.read_text())}


def first_content(page, url):
    page.driver.get("about:blank")
    page.open(url)
    return wait_for(lambda: page.value("window.firstContent"), url)


def measure(page, picket, places, loads):
    """Gives the pages that were slow or showed an error."""
    page.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": WATCHER})
    first_content(page, f"{picket.url}/#/add")  # A new browser's first page pays for its start.
    print(f"{'First content':44}{'median ms':>10}{'worst ms':>10}")
    missed = []
    for place in places:
        results = [first_content(page, f"{picket.url}/#/{place}") for _ in range(loads)]
        times = [result["ms"] for result in results]
        error = next((result["text"] for result in results if result["isError"]), "")
        print(f"{place:44}{statistics.median(times):10.0f}{max(times):10.0f}  {error}")
        if error or max(times) > MAX_MS:
            missed.append(place)
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=int, default=100_000, help="at least 100")
    parser.add_argument("--runs", type=int, default=1_000_000, help="at least 300")
    parser.add_argument("--loads", type=int, default=5, help="of each page")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, Nginx(Path(folder)) as server:
        server.put("/feed.xml", Feed().text())
        with (filled_coordinator(server, options.sources, options.runs, "1h") as filled,
              start_chromium(Path(folder) / "chromium") as driver):
            places = addresses(filled.picket, options.sources, options.runs)
            missed = measure(Page(driver), filled.picket, places, options.loads)

    unmeasured = registered_sections() - {re.split("[/?]", place)[0] for place in places}
    missed += [f"{section} (not measured)" for section in sorted(unmeasured)]
    print(f"Every page within {MAX_MS} ms: {'NO: ' + ', '.join(missed) if missed else 'yes'}.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
