"""The pages of a source and of its changes."""

from xml.sax.saxutils import escape

from support import Feed, Response, wait_for
from support.browser import MARKUP
from support.stored import feed_workflow, open_config, put

HTML = {"Content-Type": "text/html; charset=utf-8"}


def test_changes_are_a_timeline_of_diffs_in_which_markup_stays_text(
        coordinator, origin, page, reach):
    def publish(*lines):
        return origin.serve("/terms", "".join(f"<p>{escape(line)}</p>" for line in lines),
                            headers=HTML)

    picket = coordinator({"workflows": {"terms": {"trigger": {"web": {
        "url": publish("Range [-5, 5] is kept 30 days"), "mode": "html_text", "selector": "p",
        "changed": True, "every": "1h"}}}}})
    picket.poll("terms")
    for days in range(31, 42):
        publish(f"Range [-5, 5] is kept {days} days", *[MARKUP] * (days == 41))
        picket.poll("terms")

    page.open(reach(picket) + "/#/sources/terms")
    page.press("All its changes")
    page.wait_text("h1", "Changes of terms")
    assert page.texts(".diff del") == [str(days) for days in range(40, 30, -1)]
    assert page.texts(".diff")[1] == "Range [-5, 5] is kept 3940 days"
    assert [text.strip() for text in page.texts("li:first-child ins")] == ["41", MARKUP]
    assert page.texts("main img, main script, main b") == []
    colours = page.value("['del', 'ins', '.diff'].map((selector) => "
                         "getComputedStyle(document.querySelector(selector)).color)")
    assert len(set(colours)) == 3
    page.press("Earlier →")
    wait_for(lambda: page.texts(".diff ins") == ["31"])


def test_each_poll_shows_its_time_and_its_own_cause(coordinator, origin, page, proxied):
    url = origin.serve("/feed", Feed())
    picket = coordinator({"workflows": {
        "news": feed_workflow(url, steps=[], trigger={"timeout": "1s"})}})
    for answer in [Response("", 404)] * 6 + [
            Feed(), lambda request: origin.stopped.wait() and Response(), Response("", 500),
            Response("", 500), Feed(), Response("", 400)]:
        origin.serve("/feed", answer)
        picket.poll("news")

    page.open(proxied(picket) + "/#/sources/news")
    page.wait_text("h2", "Recent polls")
    rows = page.texts("[data-key='Recent polls'] tbody td.main")
    causes = ["400", None, "500", "500", "timed out", None, "404", "404", "404", "404"]
    assert len(rows) == len(causes)
    for row, cause in zip(rows, causes):
        assert cause in row if cause else "failed" not in row, rows
    assert page.value("""[...document.querySelectorAll("[data-key='Recent polls'] time")]
        .map((time) => time.dateTime)""") == [p["at"] for p in picket.workflow("news")["polls"]]


def test_a_source_tells_why_and_what_it_deferred_missed_and_where_it_moved(
        coordinator, origin, page, proxied):
    feed = Feed(format="json")
    target = origin.serve("/new", feed)
    picket = coordinator(open_config())
    put(picket, "news", feed_workflow(
        origin.serve("/old", "", 301, {"Location": target}), steps=[{"wait": "1h"}], max_pending=1,
        trigger={"where": "${{ item.title != 'Advert' }}"}))
    picket.poll("news")
    for titles in ([MARKUP, "Second", "Third", "Advert"], ["Advert"]):
        feed.items = Feed(*titles).items[::-1]
        picket.poll("news")
    shown = picket.workflow("news")
    assert shown["deferred"] == shown["missed"] == 1

    page.open(proxied(picket) + "/#/sources/news")
    page.wait_text(".notice", f"moved for good to {target}")
    assert {"Deferred items\n1", "Missed items\n1"} <= set(page.texts(".facts > div"))
    page.press("Ask why")
    page.wait_text(".verdicts tr", MARKUP)
    assert page.texts("main img, main script, main b") == []
    page.control("Ask why")
    page.find("[name=text]").send_keys("advert\n")
    wait_for(lambda: set(page.texts(".verdicts .badge")) == {"filtered"})

    page.wait_text(".warnings", "Items were missed")
    page.press("Acknowledge")
    wait_for(lambda: not page.texts(".warnings"))
    page.press("Move")
    page.wait_text("#toast", "news is moved")
    assert picket.workflow("news")["url"] == target

    page.press("Remove")
    page.find("[name=purge]").click()
    assert "Remove news?" in page.confirm()
    page.wait_text("main", "There is no source yet")
    assert picket.runs() == []
