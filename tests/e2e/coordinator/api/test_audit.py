"""The audit log."""

import json
import signal

from support import run_picket
from support.damage import verify
from support.hooks import hook_workflow, push
from support.stored import add_sources, feed_workflow, put, send
from support.tokens import ADMIN, audit, guarded_config, holder, tenant, token


def brief(entries):
    return [(entry["token"], entry["action"], entry["workflow"], entry["status"])
            for entry in entries]


def test_it_says_who_changed_what_and_outlasts_a_kill_and_a_restore(coordinator, origin, tmp_path):
    config = guarded_config({**tenant("acme"), **token("viewer", "read")})
    running = coordinator(config, token=ADMIN)
    acme = holder(running, "acme")
    put(acme, "acme.news", feed_workflow())
    add_sources(acme, "acme.news", {"url": origin.url("/feed"), "name": "blog"})
    put(acme, "acme.bad", {"steps": 1}, 422)
    put(acme, "theirs", hook_workflow(), 403)
    send(holder(running, "viewer"), "DELETE", "acme.news", expect=403)
    send(holder(running, "stranger"), "DELETE", "acme.news", expect=401)
    running.post("/v1/reload?dry_run=true")
    put(running, "w", hook_workflow([{"wait": "1h"}]))
    run = push(running, "w", {})["id"]
    running.post(f"/v1/runs/{run}/cancel")
    send(acme, "DELETE", "acme.news.blog?purge=true")
    running.signal(signal.SIGHUP)
    running.wait_for_log("reloaded")

    entries = audit(running, limit=2)
    assert brief(entries) == [
        ("acme", "put", "acme.news", 201), ("acme", "add", "acme.news", 201),
        ("acme", "refused", "theirs", 403), ("viewer", "refused", "acme.news", 403),
        (None, "refused", None, 401), ("api_token", "put", "w", 201),
        ("api_token", "cancel", "w", 200), ("acme", "remove", "acme.news.blog", 200),
        (None, "reload", None, None)]
    assert "added=acme.news.blog" in entries[1]["detail"] and "purge=true" in entries[7]["detail"]
    assert (entries[6]["run"], entries[6]["address"]) == (run, "127.0.0.1")
    assert audit(running, order="newest", limit=4) == entries[::-1]
    assert audit(running, token="acme", workflow="acme.news") == [entries[n] for n in (0, 1, 7)]
    assert json.loads(running.cli("audit", "--json").stdout)["entries"] == entries[::-1]
    assert running.cli("audit", "viewer").stdout.splitlines()[1].split()[1:] == [
        "viewer", "127.0.0.1", "refused", "acme.news", "403", "DELETE", "/v1/workflows/*"]

    running.post("/v1/workflows/w/pause")
    running.kill()
    running.start()
    assert audit(running)[:-1] == entries and audit(running)[-1]["action"] == "pause"
    running.cli("backup", tmp_path / "backup")
    run_picket("restore", tmp_path / "backup", "--data", tmp_path / "restored")
    run_picket("verify", "--data", tmp_path / "restored")
    restored = coordinator(config, workers=0, token=ADMIN, data=tmp_path / "restored")
    assert audit(restored)[:len(entries)] == entries


def test_a_flood_of_refusals_is_counted_and_hides_no_other(coordinator):
    running = coordinator(guarded_config(token("viewer", "read")), workers=0, token=ADMIN)
    for _ in range(200):
        holder(running, "stranger").get("/v1/stats", expect=401)
    holder(running, "viewer").post("/v1/reload", expect=403)
    holder(running, "stranger").get("/v1/stats", expect=401)
    entries = audit(running.restart())
    assert len(entries) + sum(entry["dropped"] for entry in entries) == 202
    assert len(entries) <= 12 and "viewer" in [entry["token"] for entry in entries]


def test_entries_go_after_keep_runs_and_ids_go_on(coordinator):
    running = coordinator(guarded_config({}, {"keep_runs": "1s"}), workers=0, token=ADMIN)
    running.reload()
    running.wait_until(lambda: audit(running) == [])
    running.reload(guarded_config({}))
    assert [entry["id"] for entry in audit(running)] == ["2"]


def test_a_repair_keeps_the_entries_and_the_lists_of_a_prefix(coordinator, tmp_path):
    config = guarded_config({**tenant("a"), **tenant("b")})
    running = coordinator(config, token=ADMIN)
    for name in "ab":
        put(holder(running, name), f"{name}.w", hook_workflow())
        push(running, f"{name}.w", {"n": 1})
    running.wait_runs(2)
    running.restart()
    push(running, "a.w", {"n": 2})
    running.wait_runs(3)
    entries, runs = audit(running), holder(running, "a").runs()
    running.stop()
    (running.data / "store/CURRENT").unlink()
    verify(running.data, "--repair", tmp_path / "repaired")

    repaired = coordinator(config, token=ADMIN, data=tmp_path / "repaired")
    own = holder(repaired, "a")
    repaired.wait_until(lambda: own.stats()["runs"]["succeeded"] == 2)
    assert (audit(repaired), own.runs()) == (entries, runs)
    put(own, "a.next", hook_workflow())
    assert brief(audit(repaired)[len(entries):]) == [("a", "put", "a.next", 201)]
    repaired.stop()
    assert verify(repaired.data)["ok"]
