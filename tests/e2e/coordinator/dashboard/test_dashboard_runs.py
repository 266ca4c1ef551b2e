"""The dashboard's health, its list of runs and the page of one."""

import datetime
import re
import sqlite3

from selenium.webdriver.common.keys import Keys

from support import Feed, Response, free_port, wait_for
from support.browser import MARKUP
from support.environment import ROOT
from support.hooks import hook_workflow, push

SEARCHES = "performance.getEntriesByType('resource').filter(e => e.name.includes('v1/runs')).length"


def with_held_runs(coordinator, origin, count):
    """A feed that gives all its items new ids has them held."""
    feed = Feed(*(f"Story {n}" for n in range(count)))
    picket = coordinator({"workflows": {
        "hook": hook_workflow(),
        "news": {"trigger": {"rss": {"url": origin.serve("/feed", feed), "every": "1h"}}}}})
    picket.poll("news")
    feed.items = [{**item, "guid": item["guid"] + "-moved"} for item in feed.items]
    picket.poll("news")
    return picket, [run["id"] for run in picket.wait_runs(count, state="held")]


def test_every_kind_of_attention_has_its_words_and_remedy():
    header = (ROOT / "coordinator/metrics/attention.h").read_text()
    script = (ROOT / "coordinator/dashboard/health.js").read_text()
    kinds = re.findall(r"^    ATTENTION_(\w+),", header, re.M)
    known = re.findall(r"^  (\w+): {$", script, re.M)
    assert kinds and sorted(known) == sorted(kind.lower() for kind in kinds)


def test_a_gap_leads_to_its_feed_and_can_be_acknowledged(coordinator, origin, page, reach):
    url = origin.serve("/feed", Feed(*(f"Old {n}" for n in range(5))))
    picket = coordinator({"workflows": {
        "hook": hook_workflow(), "news": {"trigger": {"rss": {"url": url, "every": "1h"}}}}})
    picket.poll("news")
    newer = Feed(*(f"Story {n}" for n in range(10)))
    newer.items = [{**item, "guid": item["guid"] + "-new"} for item in newer.items]
    origin.serve("/feed", newer)
    picket.poll("news")
    assert {"kind": "gap", "count": 1} in picket.stats()["attention"]
    page.open(reach(picket))
    page.press("1 feed had a gap")
    page.wait_text("tbody", "no item in common")
    assert page.texts("tbody a") == ["news"]
    page.press("Acknowledge")
    page.wait_text("main", "No source is concerned now")


def test_other_kinds_of_attention_lead_to_just_their_sources_and_runs(coordinator, origin, page):
    def feed(**options):
        return {"rss": {"url": origin.url("/feed"), "every": "1h", **options}}

    picket = coordinator({"workflows": {
        "calm": {"trigger": feed()},
        "far": {"trigger": feed(pool="dmz")},
        "flood": {"trigger": feed(), "max_pending": 1, "steps": [{"wait": "1h"}]},
        "script": hook_workflow([{"http": {"url": origin.url("/ship")}, "pool": "dmz"}]),
        "slow": {"trigger": feed(max_per_poll=1)}}})
    for titles in ("", "abc", "abcdef", "abcdefghi", "jkl"):
        origin.serve("/feed", Feed(*titles))
        for name in ("calm", "flood", "slow"):
            picket.poll(name)
    push(picket, "script", {"title": "Export"})
    page.open(picket.url)
    for kind, names in [("missed", ["flood"]), ("deferred", ["slow"]),
                        ("stranded", ["Export", "far"])]:
        page.press("Overview")
        page.find(f".health [data-key={kind}] a").click()
        wait_for(lambda: page.texts("tbody a") == names, kind)
    assert picket.get("/v1/workflows", attention="gap")["workflows"] == []
    assert "one of deferred" in picket.get("/v1/workflows", 400, attention="late")["detail"]
    assert picket.post("/v1/bulk/resume?attention=missed")["workflows"] == 1
    assert picket.get("/v1/workflows", attention="missed")["workflows"] == []


def test_a_double_click_releases_one_run(coordinator, origin, page, reach):
    picket, ids = with_held_runs(coordinator, origin, 5)
    page.open(reach(picket) + "/#/runs?state=held")
    page.double_click(f"Release run {ids[-1]}",
                      between=lambda: wait_for(lambda: len(page.texts("tbody tr")) == 4))
    page.press("Overview")
    page.wait_text(".health", "runs held")
    assert [run["id"] for run in picket.runs(state="held")] == ids[:-1]


def test_bulk_commands_say_how_many_and_what_they_skipped(coordinator, origin, page, reach):
    picket, _ = with_held_runs(coordinator, origin, 5)
    picket.reload({"workflows": {"hook": hook_workflow()}})
    page.open(reach(picket) + "/#/runs?state=held")
    page.press("Release all")
    assert "Release 5 held runs of all workflows?" in page.confirm()
    page.wait_text("#toast", '5 skipped: each belongs to "news", which is no longer in the config')
    page.wait_text("#toast", "Put the workflow back")

    page.value("location.hash += '&workflow=news'")
    page.press("Cancel all")
    page.wait_text("#question[open]", "Cancel 5 held runs of news?")
    page.type(Keys.ESCAPE)
    page.press("Cancel all")
    assert picket.stats()["runs"]["held"] == 5
    page.confirm()
    page.wait_text("#toast", "5 runs cancelled")


def test_a_bulk_command_takes_only_the_runs_that_it_counted(coordinator, page):
    picket = coordinator({"workflows": {"hook": hook_workflow([{"wait": "1d"}])}})
    for n in range(3):
        push(picket, "hook", {"n": n})
    picket.wait_runs(3, state="waiting")
    page.open(picket.url + "/#/runs?state=waiting")
    page.press("Cancel all")
    page.wait_text("#question[open]", "Cancel 3 waiting runs")
    assert "Retry" not in page.texts("tbody button"), "a `wait` has nothing to retry"
    late = push(picket, "hook", {"n": 3})["id"]
    picket.wait_runs(4, state="waiting")
    page.confirm()
    page.wait_text("#toast", "3 runs cancelled")
    assert [run["id"] for run in picket.runs(state="waiting")] == [late]


def test_a_closed_receiver_needs_attention_and_its_run_can_be_retried(coordinator, page, reach):
    picket = coordinator({"workflows": {"hook": hook_workflow(
        [{"http": {"url": f"http://127.0.0.1:{free_port()}/ship"}}])}})
    run_id = push(picket, "hook", {"title": "Order"})["id"]
    picket.wait_runs(1, state="waiting")
    page.open(reach(picket))
    page.wait_text(".health", "Needs attention")
    page.wait_text(".health .error-text", "127.0.0.1")
    page.press("1 step is waiting after a failed delivery")
    # The next retry of its own is five minutes after the second attempt.
    for attempts in (2, 3):
        page.press(f"Retry run {run_id}")
        picket.wait_until(lambda: picket.run(run_id)["steps"][0]["attempts"] >= attempts)
        picket.wait_runs(1, state="waiting")
        page.refresh_now()


def test_a_failed_run_shows_each_attempt_and_can_be_cancelled(coordinator, origin, page, reach):
    url = origin.serve_in_turn("/ship", Response("busy", 503),
                               Response("slow down", 429, {"Retry-After": "1"}),
                               Response(MARKUP, 400))
    picket = coordinator({"workflows": {"hook": hook_workflow(
        [{"http": {"url": url}, "retry": ["10ms", "10ms"]}])}})
    run_id = push(picket, "hook", {"title": "Order"})["id"]
    history = picket.wait_runs(1, state="failed")[0]["steps"][0]["history"]
    page.open(f"{reach(picket)}/#/runs/{run_id}")
    page.wait_text(".attempts", "HTTP 400")
    assert page.texts(".attempts .badge") == ["503", "429", "400"]
    assert page.texts(".attempts .error-text") == [attempt["error"] for attempt in history]
    assert page.value("[...document.querySelectorAll('.attempts time')].map(e => e.dateTime)") == [
        attempt["at"] for attempt in history]
    page.wait_text(".steps pre", "<b>bold</b>")
    assert page.texts("main img, main script, main b") == []

    page.press("Cancel")
    page.confirm()
    page.wait_text(".heading .badge", "cancelled")
    page.press("Overview")
    page.wait_text(".health", "All is well")


def test_a_change_is_shown_in_colour_and_as_text(coordinator, origin, page, proxied):
    url = origin.serve("/terms", "<p>Kept for 30 days</p>", headers={"Content-Type": "text/html"})
    picket = coordinator({"workflows": {"terms": {"trigger": {"web": {
        "url": url, "mode": "html_text", "selector": "p", "changed": True, "every": "1h"}}}}})
    picket.poll("terms")
    origin.serve("/terms", f"<p>Kept for {MARKUP.replace('<', '&lt;')} days</p>",
                 headers={"Content-Type": "text/html"})
    picket.poll("terms")
    page.open(f"{proxied(picket)}/#/runs/{picket.wait_runs(1)[0]['id']}")
    page.wait_text(".diff ins", MARKUP)
    assert page.texts(".diff del") == ["30"]
    assert page.texts(".facts dd")[0] == f"Kept for {MARKUP} days"
    assert page.texts("main img, main script, main b") == []
    assert len(set(page.value("[...document.querySelectorAll('.diff, .diff ins, .diff del')]"
                              ".map(e => getComputedStyle(e).backgroundColor)"))) == 3


def test_an_item_with_a_blank_title_has_a_link(coordinator, page, reach):
    picket = coordinator({"workflows": {"hook": hook_workflow()}}, workers=0)
    for title in ["", " \n\t", "\u00a0\u3000", "\u200b\ufeff", "\u3164", None]:
        push(picket, "hook", {"title": title, "text": "The body"})
    push(picket, "hook", {"title": " "})
    page.open(reach(picket) + "/#/runs")
    page.wait_text("tbody", "The body")
    assert page.texts("tbody a") == ['{"title":" "}'] + ["The body"] * 6


def test_search_ignores_case_and_member_names_and_takes_days(coordinator, page, reach):
    picket = coordinator({"workflows": {"hook": hook_workflow()}}, workers=0)
    for title in ["Élection du maire", "МОСКВА сегодня", *(f"Other {n}" for n in range(30))]:
        push(picket, "hook", {"title": title})
    page.open(reach(picket) + "/#/runs")

    def search(text):
        page.find("#search").send_keys(Keys.CONTROL, "a", Keys.NULL, text)
        wait_for(lambda: page.value(
            "new URLSearchParams(location.hash.split('?')[1]).get('q')") == text)
        page.wait_text(".search-status", "Found")
        return page.texts("tbody a")

    assert search("title") == search("face") == []
    assert search("москва") == ["МОСКВА сегодня"]
    assert search("maire élection") == ["Élection du maire"]

    def choose(field, day):
        page.driver.execute_script("""arguments[0].value = arguments[1];
            arguments[0].dispatchEvent(new Event("change"))""", page.find(field), str(day))

    day = datetime.datetime.fromisoformat(picket.runs()[0]["created_at"]).astimezone().date()
    choose("[name=until]", day - datetime.timedelta(days=1))
    page.wait_text(".search-status", "Found 0 runs")
    choose("[name=since]", day + datetime.timedelta(days=1))
    page.wait_text("main .notice", "later than until")
    choose("[name=since]", day)
    choose("[name=until]", day)
    page.wait_text(".search-status", "Found 1 run")
    page.driver.refresh()
    assert [page.find(f"[name={name}]").get_property("value") for name in ("since", "until")] == [
        str(day)] * 2


def test_a_long_search_shows_progress_and_then_rests(coordinator, tmp_path, page, proxied):
    database = sqlite3.connect(tmp_path / "rows.db")
    with database:
        database.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, title TEXT)")
        database.executemany("INSERT INTO orders VALUES (?, ?)",
                             [(n, f"Order {n}" if n else "The needle") for n in range(1500)])
    database.close()
    picket = coordinator({"connections": {"rows": {"url": f"sqlite:{tmp_path}/rows.db"}},
                          "workflows": {"orders": {"trigger": {"polling": {
                              "connectionRef": "rows", "query": "SELECT * FROM orders",
                              "every": "1d", "history": "fire"}}, "steps": []}}})
    picket.poll("orders")
    picket.wait_until(lambda: picket.stats()["runs"]["succeeded"] == 1500)
    page.open(proxied(picket) + "/#/runs")
    page.wait_text("tbody", "Order 1499")
    page.value("""window.seen = [], new MutationObserver(() => document.querySelector("progress") &&
        seen.push(document.querySelector("main").innerText)).observe(document.body,
        {subtree: true, childList: true})""")
    page.find("#search").send_keys("needle")
    page.wait_text("tbody", "The needle")
    page.wait_text(".search-status", "Found 1 run")
    seen = page.value("seen")
    assert seen and all("Searching" in text and "Order" not in text for text in seen)

    requests = page.value(SEARCHES)
    page.press("The needle")
    page.wait_text("h1", "Run ")
    page.driver.back()
    page.wait_text(".search-status", "Found 1 run")
    beats = "performance.getEntriesByType('resource').filter(e => e.name.includes('v1/me')).length"
    for _ in range(3):
        before = page.value(beats)
        page.refresh_now()
        wait_for(lambda: page.value(beats) > before)
    assert page.value(SEARCHES) <= requests + 3, "only the run that was opened is read again"
