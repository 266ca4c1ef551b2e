"""The dashboard, in headless Chromium."""

from selenium.webdriver.common.keys import Keys

from support import Feed, Response, wait_for
from support.browser import MARKUP
from support.hooks import hook_workflow, push


def test_an_operator_finds_the_broken_feed_among_ten_thousand_and_retries_a_run(
        coordinator, nginx, origin, page):
    url = nginx().put("/feed.xml", Feed().text())
    sources = {f"site-{n:05}": f"{url}?n={n}" for n in range(10_000)}
    sources["site-07319"] = origin.serve("/moved.xml", Response("gone", 410))
    picket = coordinator({"workflows": {
        "news": {"sources": sources, "trigger": {"rss": {"every": "1d"}}},
        "orders": hook_workflow([{"id": "ship", "http": {"url": origin.url("/ship")}}])}})
    picket.poll("news.site-07319")
    run_id = push(picket, "orders", {"title": MARKUP})["id"]
    picket.wait_runs(1, state="failed")

    page.open(picket.url)
    page.wait_text(".health", "1 source failing")
    page.wait_text(".tiles", "10,001")
    page.press("Sources")
    page.wait_text("h1", "Sources")
    assert page.texts("tbody a")[:2] == ["news.site-07319", "news.site-00000"]
    page.press("news.site-07319")
    page.wait_text("main .notice", "410")
    assert "failed" in page.texts("tbody .badge")

    page.press("Overview")
    page.press("1 run failed")
    page.wait_text("tbody a", MARKUP)
    page.find("tbody a").click()
    page.wait_text("h1", f"Run {run_id}")
    page.wait_text(".steps", "404")
    page.wait_text(".steps", "1 attempt")
    page.wait_text("pre", "<b>bold</b>")
    assert page.texts("main img, main script, main b") == []
    origin.serve("/ship", "ok")
    page.press("Retry")
    page.wait_text(".heading .badge", "succeeded")
    assert picket.run(run_id)["state"] == "succeeded"


def test_the_policy_admits_no_script_but_the_pages_own(coordinator):
    reply = coordinator({"workflows": {"hook": hook_workflow()}}, workers=0).request("GET", "/")
    header = reply.headers["Content-Security-Policy"]
    policy = dict(part.split(" ", 1) for part in header.split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["connect-src"] == "'self'"
    for directive in ("script-src", "style-src"):
        assert policy[directive].startswith("'sha256-") and " " not in policy[directive]


def test_sources_can_be_searched_paged_and_steered_by_keyboard(coordinator, origin, page):
    url = origin.serve("/feed", Feed("story"))
    picket = coordinator({"workflows": {"news": {
        "sources": {f"s{n:02}": f"{url}?n={n}" for n in range(60)},
        "trigger": {"rss": {"every": "1d"}}}}})
    picket.post("/v1/workflows/news.s59/pause")
    page.open(picket.url + "/#/sources")
    page.press("Next page →")
    wait_for(lambda: page.texts("tbody a") == [f"news.s{n}" for n in range(49, 59)])

    page.type("/", "S42")
    wait_for(lambda: page.texts("tbody a") == ["news.s42"])
    for _ in range(20):
        if page.value("document.activeElement.ariaLabel") == "Poll news.s42":
            break
        page.type(Keys.TAB)
    page.type(Keys.ENTER)
    page.wait_text("#toast", "Polled:")
    page.type(Keys.TAB, Keys.ENTER)
    page.control("Resume news.s42")
    page.type(Keys.ENTER)
    page.control("Pause news.s42")

    # It is paused after the list has read the paused sources, and before it reads the healthy.
    page.driver.execute_script("""const plain = fetch;
        window.fetch = async (url, init) => {
          if (url.includes("state=healthy")) {
            window.fetch = plain;
            await fetch("v1/workflows/news.s42/pause", {method: "POST"});
          }
          return plain(url, init);
        }""")
    page.refresh_now()
    page.wait_text("tbody .badge", "paused")
    assert page.value("document.activeElement.ariaLabel") == "Resume news.s42"


def test_held_runs_can_be_released_and_cancelled_on_a_phone(coordinator, origin, page):
    feed = Feed(*(f"Story {n} {'long' * 40}" for n in range(5)))
    picket = coordinator({"workflows": {
        "news": {"trigger": {"rss": {"url": origin.serve("/feed", feed), "every": "1h"}}}}})
    picket.poll("news")
    feed.items = [{**item, "guid": item["guid"] + "-moved"} for item in feed.items]
    picket.poll("news")
    first = picket.wait_runs(5, state="held")[0]["id"]

    for place, text in [("", "5 runs held"), ("sources", "news"), ("sources/news", "Recent polls"),
                        ("runs", "Story 4"), (f"runs/{first}", "Release")]:
        page.open(f"{picket.url}/#/{place}", width=360)
        page.wait_text("main", text)
        assert page.value("document.documentElement.scrollWidth") <= 360, place
    page.press("Release")
    page.wait_text(".heading .badge", "succeeded")
    page.open(picket.url + "/#/runs?state=held", width=360)
    page.press("Cancel all")
    page.confirm()
    page.wait_text("#toast", "4 runs cancelled")
    assert picket.stats()["runs"]["cancelled"] == 4


def test_the_page_asks_for_a_token_and_remembers_it_and_the_theme(coordinator, page):
    picket = coordinator({"settings": {"api_token": "writer-81d2", "read_token": "reader-44ab"},
                          "workflows": {"hook": hook_workflow()}})
    page.open(picket.url + "/#/sources")
    page.find("dialog[open] input").send_keys("mistyped", Keys.ENTER)
    page.wait_text("dialog[open]", "That token is wrong")
    page.find("dialog[open] input").send_keys("reader-44ab", Keys.ENTER)
    page.wait_text("#identity", "read only")

    background = "getComputedStyle(document.body).backgroundColor"
    before = page.value(background)
    page.press("Switch between light and dark")
    page.driver.refresh()
    page.wait_text("tbody", "hook")
    assert page.value(background) != before

    picket.stop()
    page.wait_text("#trouble", "does not answer")
