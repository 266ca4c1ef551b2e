"""What comes through the API reads no secret, runs no program and reaches nothing private. Every
address here is that of a loopback server that the test has started."""

import json
import urllib.parse

from support import Feed, Response
from support.hooks import hook_workflow, push
from support.stored import (add_sources, faults, feed_workflow, fired, open_config, put,
                            refused_start, send, workflow_names)


def test_secrets_files_programs_and_foreign_origins_are_refused(coordinator, origin, receiver,
                                                                tmp_path):
    (tmp_path / "secret.txt").write_text("contents-of-a-file")
    connections = {"api": {"url": origin.url("/v1"), "bearer": "token-of-the-api"},
                   "anywhere": {"bearer": "token-for-any-host"}}
    running = coordinator(open_config(connections=connections), workers=0,
                          env={"SECRET": "value-of-a-variable"})
    url, elsewhere = origin.url("/feed"), receiver.url("/")

    def trigger(**options):
        return feed_workflow(url, trigger=options)

    def step(**http):
        return hook_workflow([{"steps": [{"http": http}]}])

    inner = "/steps/0/steps/0/http"
    for definition, pointer, words in [
        (trigger(url=url + "?${{ env.SECRET }}"), "/trigger/rss/url", "secret"),
        (trigger(headers={"A": "${{ file('secret.txt') }}"}), "/trigger/rss/headers/A", "secret"),
        (trigger(body={"a": "${{ vault('a#b') }}"}), "/trigger/rss/body/a", "secret"),
        (step(url=url, headers={"A": "${{ env.SECRET }}"}), inner + "/headers/A", "secret"),
        (step(url=url + "${{ env.SECRET | upper }}"), inner + "/url", "secret"),
        (hook_workflow([{"steps": [{"EXEC": ["true"]}]}]), "/steps/0/steps/0/EXEC", "program"),
        (trigger(caFile="secret.txt"), "/trigger/rss/caFile", "file"),
        (feed_workflow(sources="secret.txt"), "/sources", "file"),
        (feed_workflow(sources=[{"url": url, "proxy": elsewhere}]), "/sources/0/proxy", "proxy"),
        (hook_workflow([{"notify": {"channel": "no"}}]), "/steps/0/notify/channel", "not defined"),
        (trigger(url=elsewhere, connectionRef="api"), "/trigger/rss/url", "origin"),
        (trigger(connectionRef="anywhere"), "/trigger/rss/url", "origin"),
        (trigger(connectionRef="api", headers={"host": "a"}), "/trigger/rss/headers", "Host"),
        (feed_workflow(sources=[elsewhere], trigger={"connectionRef": "api"}), "/sources/0",
         "origin"),
        (step(url=elsewhere, connectionRef="api"), inner + "/url", "origin"),
        (step(url="${{ item.to }}", connectionRef="api"), inner + "/url", "origin"),
        (step(url=origin.url("") + "${{ item.to }}", connectionRef="api"), inner + "/url",
         "origin"),
        (step(url=f"{origin.url('')}@{receiver.address}/", connectionRef="api"), inner + "/url",
         "origin"),
    ]:
        reply = put(running, "w", definition, 422)
        assert words in faults(reply)[pointer], reply.text
        assert "value-of" not in reply.text and "contents-of" not in reply.text
    assert workflow_names(running) == []
    put(running, "a", step(url="/orders/${{ item.id }}", connectionRef="api"))
    put(running, "b", trigger(connectionRef="api"))


def test_a_triggers_credentials_go_to_no_new_origin(coordinator, origin, receiver):
    url, elsewhere = origin.serve("/feed", Feed("x")), receiver.url("/feed")
    keyed = feed_workflow(sources=[url], trigger={"headers": {"X-Key": "${{ env.KEY }}"}})
    config = open_config({"keyed": keyed, "plain": feed_workflow()})
    running = coordinator(config, env={"KEY": "key-of-the-file"})
    assert "credentials" in add_sources(running, "keyed", {"url": elsewhere}, 422)["detail"]
    add_sources(running, "keyed", {"url": url + "?2", "name": "two"})
    assert fired(running, "keyed.two") == ["x"]
    assert {request.headers["X-Key"] for request in origin.received()} == {"key-of-the-file"}
    send(running, "POST", "keyed.two/move", {"url": elsewhere}, 422)
    put(running, "own", feed_workflow(url, trigger={"headers": {"X-Key": "key-of-its-own"}}))
    send(running, "POST", "own/move", {"url": elsewhere}, 422)
    assert receiver.received() == []

    add_sources(running, "plain", {"url": elsewhere, "name": "a"})
    config["workflows"]["plain"] = keyed
    assert '"plain.a"' in running.reload(config, expect=422)["detail"]


def test_a_private_address_is_reached_only_within_allow_private(coordinator, origin, make_origin):
    inside = make_origin("127.0.0.2")
    private = inside.serve("/feed", Feed("x"))
    redirect = origin.serve("/redirect", Response("", 302, {"Location": private}))
    paged = origin.serve("/paged", json.dumps({"items": [1], "next": private}))
    # The file names that host, and keeps a connection to it open.
    config = open_config({"filed": feed_workflow(private), "news": feed_workflow()},
                         connections={"api": {"url": inside.url("/"), "bearer": "token-of-api"}})
    running = coordinator(config)
    assert fired(running, "filed") == ["x"]
    before = len(inside.received())

    put(running, "direct", feed_workflow(private))
    put(running, "redirect", feed_workflow(redirect))
    put(running, "paged", {"trigger": {"web": {"url": paged, "mode": "json", "path": "$.items",
                                               "pages": {"next": "$.next"}}}})
    add_sources(running, "news", {"url": private, "name": "added"})
    for name in ("direct", "redirect", "paged", "news.added"):
        assert "private address" in running.poll(name)["error"], name
    put(running, "stream", {"trigger": {"stream": {"url": f"ws://{inside.address}/"}}})
    running.wait_until(lambda: "private address" in str(running.workflow("stream")["last_error"]))
    put(running, "steps", hook_workflow([{"http": {"url": url}, "on_error": "continue"}
                                         for url in (private, redirect, "${{ item.to }}")]))
    push(running, "steps", {"to": private})
    steps = running.wait_runs(1, "steps")[0]["steps"]
    assert ["private address" in step["error"] for step in steps] == [True] * 3
    assert len(inside.received()) == before

    put(running, "connected", feed_workflow("/feed", trigger={"connectionRef": "api"}))
    assert fired(running, "connected") == ["x"]
    config["settings"]["allow_private"].append("127.0.0.2")
    running.reload(config)
    assert fired(running, "redirect") == fired(running, "news.added") == ["x"]


def files_with(marker, *folders):
    return [file for folder in folders for file in folder.rglob("*")
            if file.is_file() and marker.encode() in file.read_bytes()]


def test_no_key_or_header_is_in_the_store_a_backup_a_reply_or_a_log(coordinator, origin, tmp_path):
    marker = "m4rk3r-7c1d9e2b"
    url = origin.serve("/feed", Feed("in-the-clear")).replace("//", f"//u:{marker}1@")
    url += f"?k={marker}2"
    echo = origin.serve("/echo", lambda request: request.headers["Authorization"])
    step = {"id": "s", "http": {"url": f"{echo}?k={marker}3", "json": {"k": marker + "4"},
                                "headers": {"Authorization": f"Bearer {marker}5"}}}
    running = coordinator(open_config({"news": feed_workflow()}, settings={"api_token": "admin-1"}),
                          token="admin-1")
    replies = [put(running, "w", feed_workflow(url, [step], {"headers": {"X-A": marker + "6"}})),
               put(running, "h", hook_workflow(trigger={"token": marker + "7"})),
               put(running, "bad", feed_workflow("ftp" + url[4:]), 422),
               send(running, "POST", "news/sources", {"url": url, "name": "a"}, 201),
               send(running, "POST", "news.a/move", {"url": url + "8"})]
    as_name = urllib.parse.quote(url, safe="")
    running.request("PUT", f"/v1/workflows/{as_name}", json=hook_workflow())
    running.request("POST", f"/v1/workflows/news.a/move?url={as_name}9")
    running.post(f"/v1/runs/cancel?workflow={as_name}")
    running.request("DELETE", f"/v1/workflows/{marker}", {"Authorization": f"Bearer {marker}0"})
    running.wait_runs(2)
    assert [entry["action"] for entry in running.get("/v1/audit")["entries"]] == [
        "put", "put", "add", "move", "move", "cancel", "refused"]
    assert origin.received("/echo")[0].json == {"k": marker + "4"}
    replies += [running.request("GET", path) for path in (
        "/v1/workflows", "/v1/workflows/w", "/v1/workflows/w/definition", "/v1/definitions",
        "/v1/workflows/news.a/definition", "/v1/workflows/news/sources", "/v1/runs", "/v1/stats",
        "/v1/config/versions/1", "/v1/audit", "/metrics")]
    assert [reply.text for reply in replies if marker in reply.text] == []
    # The store's log is not compressed, so what is stored in the clear can be found.
    assert files_with("in-the-clear", running.data)
    assert files_with(marker, running.data) == []
    running.cli("backup", tmp_path / "backup")
    running.stop()
    assert files_with(marker, running.data, tmp_path / "backup") == [] and marker not in running.log


def test_a_wrong_or_missing_key_is_named_and_loses_nothing(coordinator):
    def keyed(key):
        return open_config(settings={"store_key": key})

    running = coordinator(open_config(), workers=0)
    key_file = running.data / "store.key"
    assert not key_file.exists()
    put(running, "w", hook_workflow())
    assert key_file.stat().st_mode & 0o777 == 0o600
    running.stop()
    key = key_file.read_bytes()
    key_file.unlink()
    assert "store.key cannot be read" in refused_start(running, open_config())
    key_file.write_text("another")
    assert "is not their key" in refused_start(running, open_config())
    key_file.write_bytes(key)

    running.restart(open_config()).reload(keyed("the-right-passphrase"))
    key_file.unlink()
    assert "store_key is not the key" in running.reload(keyed("a-wrong-one"), expect=422)["detail"]
    running.stop()
    assert "store_key is not the key" in refused_start(running, keyed("a-wrong-one"))
    assert "store_key is not set" in refused_start(running, open_config())
    running.restart(keyed("the-right-passphrase"))
    assert push(running, "w", {})["status"] == "created"


def test_the_key_is_replaced_by_removing_and_putting_again(coordinator, origin):
    def keyed(key):
        return open_config({"news": feed_workflow()}, settings={"store_key": key})

    def store_all():
        put(running, "own", feed_workflow(url))
        add_sources(running, "news", {"url": url, "name": "a"})

    feed = Feed("before")
    url = origin.serve("/feed", feed)
    running = coordinator(keyed("the-first-passphrase"))
    store_all()
    running.wait_runs(2)
    for name in ("own", "news.a"):
        send(running, "DELETE", name)
    feed.add("between")
    running.reload(keyed("the-second-passphrase"))
    store_all()
    running.restart()
    assert fired(running, "own") == fired(running, "news.a") == ["before", "between"]
