"""Items that cannot fire yet are stored, and what slips by all the same is counted and shown."""

import json
import sqlite3
import time

import pytest

from support import Feed, Response
from support.clock import WallClock
from support.polling import Watch, polling_config
from support.sources import fired, wait_first_polls

HOUR = 3600


def names(prefix, count):
    return [f"{prefix}{n}" for n in range(count)]


def attention(running):
    return {entry["kind"]: entry["count"] for entry in running.stats()["attention"]}


def alerts(running):
    return [(event["data"]["item"]["alert"], entry["kind"]) for event in running.events()
            for entry in event["data"]["item"]["items"]]


def metrics(running):
    return running.request("GET", "/metrics").text.splitlines()


def drain(running, name="w"):
    counts = []
    while (result := running.poll(name))["fired"]:
        counts.append(result["fired"])
    assert result["deferred"] == 0
    return counts


def show(feed, titles):
    feed.items = []
    for title in titles:
        feed.add(title)


def config(url, kind="rss", workflow=None, **options):
    return {"channels": {"ops": {"type": "file", "path": "events.jsonl"}},
            "alerts": {"channel": "ops"},
            "workflows": {"w": {"trigger": {kind: {"url": url, "every": "1h", **options}},
                                **(workflow or {})}}}


@pytest.fixture
def feed():
    return Feed(etag=True)


@pytest.fixture
def url(origin, feed):
    return origin.serve("/feed", feed)


@pytest.fixture
def watch(coordinator, url):
    return lambda **options: wait_first_polls(coordinator(config(url, **options)))


def test_a_busy_feed_loses_nothing_on_the_defaults(watch, feed):
    running = watch()
    soon = time.time() + HOUR
    for n in range(160):
        feed.add(f"i{n}", date=soon + n)
        feed.items = feed.items[:50]
        if n % 40 == 39:
            assert running.poll("w")["fired"] == 25
    assert running.workflow("w")["deferred"] == 60
    assert "picket_items_deferred 60" in metrics(running)
    assert attention(running) == {"deferred": 1}
    running.wait_until(lambda: alerts(running) == [("trouble", "deferred")])

    assert attention(running.restart()) == {"deferred": 1}
    assert drain(running) == [25, 25, 10]
    assert sorted(fired(running, "title")) == sorted(names("i", 160))
    assert (attention(running), running.workflow("w")["missed"]) == ({}, 0)
    assert "picket_items_deferred 0" in metrics(running)


def test_stored_items_fire_while_the_source_is_down(watch, feed, origin):
    running = watch(max_per_poll=2)
    show(feed, "abcde")
    running.poll("w")
    origin.serve("/feed", Response("", 500))
    assert [(r["ok"], r["fired"]) for r in (running.poll("w"), running.poll("w"))] == [
        (False, 2), (False, 1)]


def test_new_and_stored_items_share_a_poll(watch, feed):
    running = watch(max_per_poll=4)
    show(feed, names("old", 8))
    running.poll("w")
    show(feed, names("new", 8))
    running.poll("w")
    assert fired(running, "title")[4:] == ["new7", "new6", "old3", "old2"]


def test_an_ordered_workflow_fires_oldest_first_across_polls(watch, feed):
    running = watch(max_per_poll=2, workflow={"ordered": "workflow"})
    for n in range(7):
        feed.add(f"i{n}", date=time.time() + HOUR + n)
        if n == 4:
            running.poll("w")
    drain(running)
    assert fired(running, "title") == names("i", 7)


def test_a_rows_later_state_does_not_pass_its_deferred_one(coordinator, tmp_path):
    database = sqlite3.connect(tmp_path / "db", isolation_level=None)
    database.executescript("CREATE TABLE t (id, v);"
                           "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    rows = Watch(wait_first_polls(coordinator(polling_config(
        {"url": f"sqlite:{tmp_path}/db"}, query="SELECT * FROM t", deduplicationKey="id",
        max_per_poll=1)), "rows"))
    database.executescript("DELETE FROM t WHERE id = 2; UPDATE t SET v = 'd' WHERE id = 3")
    drain(rows.picket, "rows")
    assert fired(rows.picket, "v", "rows") == list("abcd")


def test_changes_of_a_list_wait_their_turn(watch, feed):
    running = watch(kind="web", changed=True,
                    workflow={"max_pending": 1, "steps": [{"wait": "1h"}]})
    for titles in ("a", "ab", "abc", "ab"):
        show(feed, titles)
        running.poll("w")
    assert (running.workflow("w")["deferred"], running.workflow("w")["missed"]) == (1, 1)
    running.post(f"/v1/runs/{running.runs()[0]['id']}/cancel")
    running.poll("w")
    assert fired(running, "count") == [1, 2]


def test_an_item_that_leaves_unstored_is_missed(watch, feed):
    running = watch(max_per_poll=1, workflow={"max_pending": 2})
    show(feed, "abcdefg")
    assert running.poll("w")["deferred"] == 6
    feed.remove("a", "b", "c", "e", "f")
    running.restart()
    drain(running)
    assert sorted(fired(running, "title")) == list("defg")
    assert (running.workflow("w")["missed"], attention(running)) == (3, {"missed": 1})
    assert "picket_items_missed_total 3" in metrics(running)
    running.wait_for_log("are missed: 3")
    running.wait_until(lambda: alerts(running) == [("trouble", "missed")])
    running.post("/v1/workflows/w/resume")
    assert (running.workflow("w")["missed"], attention(running)) == (3, {})


@pytest.mark.plain_build
def test_missed_items_need_attention_for_a_day(coordinator, feed, url, tmp_path):
    clock = WallClock(tmp_path)
    running = wait_first_polls(coordinator(
        config(url, max_per_poll=1, workflow={"max_pending": 1}), env=clock.env))
    show(feed, "abcd")
    running.poll("w")
    show(feed, "z")
    running.poll("w")
    missed = running.workflow("w")["missed"]
    for offset, expected in ("+20h", {"missed": 1}), ("+25h", {}):
        running.stop()
        clock.shift(offset)
        drain(running.start())
        running.wait_until(lambda: attention(running) == expected)
    assert running.workflow("w")["missed"] == missed > 0


def test_a_story_that_one_feed_of_a_group_deferred_fires_once(coordinator, origin):
    feeds = {"a": Feed(), "b": Feed()}
    running = wait_first_polls(coordinator({"workflows": {"w": {
        "sources": {name: origin.serve(f"/{name}", feed) for name, feed in feeds.items()},
        "trigger": {"rss": {"dedupe_group": "news", "max_per_poll": 2}}}}}), "w.a", "w.b")
    for feed in feeds.values():
        show(feed, "abcde")
    assert [running.poll(name)["fired"] for name in ("w.a", "w.b")] == [2, 2]
    drain(running)
    assert sorted(fired(running, "title")) == list("abcde")


def test_an_edit_of_where_applies_to_stored_items(watch, feed, url):
    running = watch(max_per_poll=1)
    show(feed, "abc")
    running.poll("w")
    running.reload(config(url, where="${{ item.title != 'b' }}"))
    drain(running)
    assert fired(running, "title") == ["c", "a"]


def test_stored_items_fire_after_the_trigger_becomes_a_webhook(watch, feed):
    running = watch(max_per_poll=1)
    show(feed, "abc")
    running.poll("w")
    running.reload({"workflows": {"w": {"trigger": {"webhook": {"token": "not-a-secret"}}}}})
    running.wait_runs(3)


def test_a_reset_drops_stored_items_and_says_so(watch, feed):
    running = watch(max_per_poll=1)
    show(feed, "abc")
    running.poll("w")
    show(feed, "")
    running.post("/v1/workflows/w/reset")
    running.wait_for_log("2 deferred items are dropped")
    assert drain(running) == []


@pytest.mark.parametrize("options", [{}, {"kind": "web"}, {"where": "${{ item.title == 'c0' }}"}])
def test_a_feed_that_turns_over_is_a_gap_until_reads_overlap(watch, feed, options):
    running = watch(**options)
    for titles in (names("a", 10), names("b", 9)):
        show(feed, titles)
        running.poll("w")
        assert attention(running) == {}
    show(feed, names("c", 10))
    running.poll("w")
    running.poll("w")
    assert attention(running) == {"gap": 1}
    assert "poll more often" in running.workflow("w")["warnings"][0]
    assert "picket_gaps_total 1" in metrics(running)
    show(feed, ["c9", *names("d", 9)])
    running.poll("w")
    assert (attention(running), running.workflow("w")["warnings"]) == ({}, [])


def test_a_workflow_shows_its_warnings_and_a_permanent_redirect(coordinator, origin):
    origin.serve("/new", [{"a": 1}])
    old = origin.serve("/old", Response("", 301, {"Location": "/new?key=hidden"}))
    running = wait_first_polls(coordinator(config(old, "web", mode="json", idempotency_key="id")))
    workflow = running.restart().workflow("w")
    assert workflow["moved_to"] == old.replace("/old", "/new")
    assert "missing or empty" in workflow["warnings"][0]
    origin.serve("/old", [{"id": 1}])
    running.poll("w")
    assert (running.workflow("w")["moved_to"], running.workflow("w")["warnings"]) == (None, [])


def earlier(running, name="w", **body):
    answer = running.post(f"/v1/workflows/{name}/why", json=body)
    return [(entry["verdict"], entry["item"]["title"]) for entry in answer["earlier"]]


def test_why_tells_a_reader_of_items_that_have_left(coordinator, feed, url):
    feed.add("spam at first")
    tokens = {"api_token": "the-admin-token", "read_token": "the-reader-token"}
    running = wait_first_polls(coordinator(
        {**config(url, where="${{ 'spam' not in item.title }}", max_per_poll=1),
         "settings": tokens}, token=tokens["api_token"]))
    feed.add("spam", summary="long " * 5000)
    feed.add("ancient", date=time.time() - 48 * HOUR)
    feed.add("waits")
    feed.add("fires")
    running.poll("w")
    now = running.post("/v1/workflows/w/why", json={"text": "waits"})["poll"]["items"]
    assert [entry["verdict"] for entry in now] == ["deferred"]
    show(feed, "")
    running.token = tokens["read_token"]
    assert earlier(running) == [("too old", "ancient"), ("filtered", "spam"), ("deferred", "waits")]
    assert len(json.dumps(running.post("/v1/workflows/w/why"))) < 4000
    assert "does not pass `where`" in running.cli("why", "w", "SPAM").stdout

    running.token = tokens["api_token"]
    show(feed, names("spam", 230))
    running.poll("w")
    assert earlier(running.restart()) == [("filtered", f"spam{n}") for n in range(229, 29, -1)]


def test_why_tells_once_of_each_filtered_row(coordinator, tmp_path):
    database = sqlite3.connect(tmp_path / "db", isolation_level=None)
    database.executescript("CREATE TABLE t (title); INSERT INTO t VALUES ('at first')")
    running = wait_first_polls(coordinator(polling_config(
        {"url": f"sqlite:{tmp_path}/db"}, query="SELECT * FROM t", where="${{ false }}")), "rows")
    database.execute("INSERT INTO t VALUES ('later')")
    running.poll("rows")
    running.restart().poll("rows")
    assert earlier(running, "rows") == [("filtered", "later")]


@pytest.mark.parametrize("rows, options, limit", [
    (lambda: [0] * 250_001, {}, "250,000 items"),
    (lambda: ["x" * 500_000] * 70, {"changed": True, "max_body": "40MiB"}, "32MiB"),
])
def test_a_read_past_a_limit_is_refused_by_its_name(coordinator, origin, rows, options, limit):
    running = wait_first_polls(coordinator(
        config(origin.serve("/j", []), "web", mode="json", **options)))
    origin.serve("/j", rows())
    assert limit in running.poll("w")["error"]
    origin.serve("/j", [1])
    assert running.poll("w")["fired"] == 1
