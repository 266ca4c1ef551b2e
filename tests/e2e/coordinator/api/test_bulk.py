"""Workflows that are picked by state, category, error or cause, and acted on together."""

import json

from support import Feed, Response, free_port, wait_for
from support.hooks import hook_workflow
from support.stored import add_sources, feed_workflow, open_config, put, workflow_names

GONE = "the server answered HTTP 410 (Gone)"


def names(running, **filters):
    return [row["name"] for row in running.get("/v1/workflows", **filters)["workflows"]]


def test_broken_sources_are_counted_by_cause_and_acted_on_together(coordinator, origin):
    origin.fallback = Response(status=410)
    good, page = origin.serve("/feed", Feed("a")), origin.serve("/page", "<html></html>")
    running = coordinator(open_config({
        "news": feed_workflow(sources={"filed": origin.url("/filed")}), "hook": hook_workflow()}))
    put(running, "own", feed_workflow(sources={"listed": origin.url("/listed"), "good": good}))
    add_sources(running, "news", [
        *({"url": origin.url(f"/{n}"), "name": f"gone{n}", "category": "Old"} for n in range(300)),
        *({"url": f"http://127.0.0.1:{free_port()}/", "name": f"shut{n}"} for n in range(2)),
        {"url": page, "name": "page", "category": "Tech/Linux"},
        {"url": good, "name": "good", "category": "Technique"}])
    assert running.post("/v1/bulk/poll?q=127")["workflows"] == 307

    counted = running.get("/v1/causes")
    assert [(row["cause"], row["count"]) for row in counted["causes"]] == [
        (GONE, 302), ("cannot connect to …", 2), ("expected a feed, but got HTML", 1)]
    assert (counted["total"], counted["other"]) == (305, 0)
    assert names(running, cause="cannot connect to …") == ["news.shut0", "news.shut1"]
    assert names(running, category="tech") == names(running, error="GOT html") == ["news.page"]
    assert "news.page" in running.cli("workflows", "--category", "Tech", "--error", "HTML").stdout

    running.post("/v1/bulk/remove", expect=400)
    running.post("/v1/bulk/remove?q=+", expect=400)
    for path in ("bulk/remove?workflow=news&category=", "bulk/remove?error=410&dry_run",
                 "bulk/remove?error=410&dryrun", "runs/cancel?state=held&dry_run=",
                 "reload?dry_run"):
        assert "has no value" in running.post(f"/v1/{path}", expect=400)["detail"]
    running.cli("pause", expect=2)
    running.cli("remove", "--error", "", "--state", "failing", expect=2)
    running.cli("remove", "--error", "410", "--purge", expect=2)
    assert "Would pause 300" in running.cli("pause", "--category", "old", "--dry-run").stdout
    assert names(running, state="paused") == []
    assert running.cli("pause", "--category", "old").stdout == "Paused 300 workflows\n"
    assert running.cli("resume", "news", "--state", "paused").stdout == "Resumed 300 workflows\n"
    origin.serve("/page", Feed("b"))
    assert "1 fired" in running.cli("poll", "--error", "HTML").stdout
    wait_for(lambda: running.get("/v1/causes")["total"] == 304, "the page to work")

    dry = json.loads(running.cli("remove", "--error", "HTTP 410", "--dry-run", "--json").stdout)
    assert (dry["workflows"], dry["kept"]) == (301, 1)
    assert running.cli("remove", "--error", "HTTP 410").stdout == "Removed 301 workflows\n"
    assert workflow_names(running.restart()) == [
        "hook", "news.filed", "news.good", "news.page", "news.shut0", "news.shut1", "own.good"]


def test_written_sources_are_removed_with_one_edit_of_their_definition(coordinator):
    def sources(count):
        return [{"url": f"https://h.test/{n}?key={n}", "category": "odd" if n % 2 else "even"}
                for n in range(count)]

    running = coordinator(open_config(), workers=0)
    put(running, "a", feed_workflow(sources=sources(2000)))
    put(running, "b", feed_workflow(sources=dict(zip("wxyz", sources(4)))))
    add_sources(running, "b", {"url": "https://h.test/added", "name": "xx", "category": "odd"})
    kept = names(running, category="even", limit=1000, workflow="a")
    assert running.post("/v1/bulk/remove?category=odd")["workflows"] == 1003
    assert names(running.restart(), limit=1000, workflow="a") == kept
    assert names(running, workflow="b") == ["b.w", "b.y"]
