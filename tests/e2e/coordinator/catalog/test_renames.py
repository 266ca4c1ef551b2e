"""`was` and move keep what a workflow has seen, and its runs go on."""

import threading

import pytest

from support import Feed
from support.hooks import hook_workflow, push
from support.programs import write_config
from support.stored import (LOG, add_sources, feed_workflow, fired, open_config, put, send,
                            workflow_names)

WAITS = [{"id": "w", "wait": "${{ '1h' if item.title == 'waits' else '1ms' }}"}, LOG]


@pytest.mark.parametrize("how", ["reload", "restart", "put"])
def test_a_renamed_workflow_fires_what_came_between_and_its_runs_go_on(coordinator, origin, how):
    feed = Feed("done", "waits")
    url = origin.serve("/feed", feed)
    old = feed_workflow(steps=WAITS, sources={"listed": url})
    running = coordinator(open_config({} if how == "put" else {"old": old}))
    if how == "put":
        put(running, "old", old)
    add_sources(running, "old", {"url": url + "?2", "name": "added"})
    running.wait_runs(2)
    waiting = running.wait_runs(2, state="waiting")
    feed.add("between")

    new = {**old, "was": "old"}
    if how == "put":
        put(running, "new", new)
    elif how == "restart":
        running.restart(open_config({"new": new}))
    else:
        answer = running.reload(open_config({"new": new}))
        assert (answer["added"], answer["removed"]) == ([], [])
        assert answer["renamed"] == [{"from": f"old.{n}", "to": f"new.{n}"}
                                     for n in ("added", "listed")]
    for _ in range(2):
        assert workflow_names(running) == ["new.added", "new.listed"]
        running.wait_until(lambda: not running.runs("old"))
        for name in workflow_names(running):
            assert sorted(fired(running, name)) == ["between", "done", "waits"]
        assert [running.run(run["id"])["state"] for run in waiting] == ["waiting"] * 2
        running.restart()

    new["steps"] = [LOG]
    if how == "put":
        put(running, "new", new, 200)
    else:
        running.reload(open_config({"new": new}))
    running.wait_runs(6, "new")
    assert len(running.events()) == 6
    running.stop()
    running.cli("verify", "--data", running.data)


def test_a_step_that_is_out_a_digest_an_instance_and_a_failed_run_follow(coordinator, receiver):
    go_on = threading.Event()
    receiver.serve("/stalls", lambda request: go_on.wait(30) and "ok")
    receiver.serve("/fails", "no", 400)
    calls = hook_workflow([{"http": {"url": receiver.url("/${{ item.path }}")}}], concurrency=2,
                          trigger={"correlationExpression": "$.id"})
    gathers = feed_workflow(sources=[receiver.serve("/feed", Feed("a", "b"))],
                            digest={"every": "1h"})
    running = coordinator(open_config({"a": calls, "d": gathers}))
    failed = push(running, "a", {"id": 1, "path": "fails"})["id"]
    running.wait_runs(1, state="failed")
    digest = running.wait_runs(1, "d", "waiting")[0]["id"]
    push(running, "a", {"id": 1, "path": "stalls"})
    receiver.wait_requests(1, "/stalls")

    running.reload(open_config({"b": {**calls, "was": "a"}, "e": {**gathers, "was": "d"}}))
    go_on.set()
    running.wait_runs(1, "b")
    assert len(receiver.received("/stalls")) == 1
    assert push(running, "b", {"id": 1, "path": "stalls"}, expect=200)["status"] == "repeat"
    push(running, "b", {"id": 1, "path": "ok"})
    assert [(i["name"], i["updates"]) for i in running.get("/v1/instances")["instances"]] == [
        ("b", 2)]
    receiver.serve("/fails", "ok")
    running.post(f"/v1/runs/{failed}/retry")
    running.wait_runs(3, "b")
    assert (running.run(digest)["workflow"], running.run(digest)["state"]) == ("e", "waiting")


def test_many_finished_runs_follow_a_chain_of_renames(coordinator, origin):
    url = origin.serve("/feed", Feed(*map(str, range(700))))
    definition = feed_workflow(url, [], {"max_per_poll": "none"})
    running = coordinator(open_config())
    put(running, "a", definition)
    assert len(fired(running, "a")) == 700
    put(running, "b", {**definition, "was": "a"})
    put(running, "a", {**definition, "was": "b"})
    assert (len(fired(running, "a")), running.runs("b")) == (700, [])
    send(running, "DELETE", "a?purge=true")
    assert running.runs() == [] and running.stats()["runs"]["succeeded"] == 0


@pytest.mark.parametrize("where", ["file", "added", "listed", "single"])
def test_a_moved_source_fires_what_came_between(coordinator, origin, make_origin, where):
    feed = Feed("done", "waits")
    old, new = origin.serve("/feed", feed) + "?k=1", make_origin().serve("/rss", feed)
    definition = feed_workflow(old if where == "single" else None, WAITS,
                               **({"sources": [old]} if where in ("file", "listed") else {}))
    running = coordinator(open_config({"w": definition} if where == "file" else {}))
    if where != "file":
        put(running, "w", definition)
    if where == "added":
        add_sources(running, "w", {"url": old})
    running.wait_runs(1)
    waiting = running.wait_runs(1, state="waiting")[0]["id"]
    origin.stop()
    feed.add("between")
    if where == "file":
        send(running, "POST", f"{workflow_names(running)[0]}/move", {"url": new}, 409)
        running.reload(open_config({"w": {**definition, "sources": [{"url": new, "was": old}]}}))
    else:
        running.cli("move", workflow_names(running)[0], new)
    for _ in range(2):
        [name] = workflow_names(running)
        assert sorted(fired(running, name)) == ["between", "done", "waits"]
        assert [run["id"] for run in running.runs(name, "waiting")] == [waiting]
        running.restart()
    if where == "added":
        assert add_sources(running, "w", {"url": new}, 200)["existing"] == [name]
    if where == "listed":
        send(running, "DELETE", name)
        assert send(running, "GET", "w/definition").json["sources"] == []


def test_a_plan_says_what_a_reload_would_do_and_does_none_of_it(coordinator, picket):
    feed, waits = feed_workflow("https://a.test/feed"), hook_workflow([{"wait": "1h"}])
    moves = hook_workflow([LOG, {"wait": "1h"}])
    running = coordinator(open_config({"feed": feed, "gone": waits, "old": waits, "moves": moves}),
                          workers=0)
    for name in ("gone", "old", "moves"):
        push(running, name, {"title": "t"})
    running.wait_runs(3, state="waiting")
    names = workflow_names(running)
    write_config(running.config_path, open_config({
        "twin": feed, "new": {**waits, "was": "old"},
        "moves": hook_workflow([{"wait": "1s"}, *moves["steps"]])}))

    plan = running.post("/v1/reload?dry_run=true")
    assert (plan["added"], plan["changed"], plan["removed"], plan["renamed"]) == (
        ["twin"], ["moves"], ["feed", "gone"], [{"from": "old", "to": "new"}])
    assert {row["workflow"]: row["runs"] for row in plan["held"]} == {"gone": 1, "moves": 1}
    said = running.cli("plan")
    assert "old to new" in said.stdout and "1 run of gone" in said.stdout
    assert '"feed" is removed and "twin" is added with the same URL' in said.stderr
    assert workflow_names(running) == names and running.runs(state="held") == []
    assert running.reload()["warnings"] == plan["warnings"]
    assert {run["workflow"] for run in running.wait_runs(2, state="held")} == {"gone", "moves"}

    write_config(running.config_path, open_config({"a": waits, "b": {**waits, "was": "a"}}))
    assert "still defined" in picket("check", running.config_path, expect=2).stderr
    put(running, "mine", {**waits, "was": "moves"}, 422)
    put(running, "old", waits, 409)


def test_a_purge_spares_a_source_whose_name_starts_with_its_own(coordinator, origin):
    url = origin.serve("/feed", Feed("a"))
    running = coordinator(open_config())
    put(running, "news", feed_workflow(sources={"example.com": url}))
    add_sources(running, "news", [{"url": f"{url}?{n}", "name": n} for n in ("blog", "blog.eu")])
    spared = [run for run in running.wait_runs(3) if run["workflow"] != "news.blog"]
    send(running, "DELETE", "news.blog?purge=true")
    send(running, "DELETE", "news.example?purge=true", expect=404)
    assert workflow_names(running.restart()) == ["news.blog.eu", "news.example.com"]
    assert [fired(running, name) for name in workflow_names(running)] == [["a"]] * 2
    assert running.runs() == spared
    send(running, "DELETE", "news?purge=true")
    assert running.runs() == []


def test_a_source_becomes_a_workflow_only_once_it_is_removed(coordinator, origin):
    feed = Feed("a")
    url = origin.serve("/feed", feed)
    running = coordinator(open_config({"news": feed_workflow()}))
    add_sources(running, "news", {"url": url, "name": "blog"})
    running.wait_runs(1)
    own = feed_workflow(url, was="news.blog")
    assert "still a source" in put(running, "blog", own, 422).json["detail"]
    send(running, "DELETE", "news.blog")
    feed.add("between")
    put(running, "blog", own)
    assert fired(running, "blog") == ["a", "between"]
