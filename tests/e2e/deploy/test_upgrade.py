"""Release 0.1.0 itself beside this version: its store, its worker and its command line."""

import copy
import gzip
import json
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from releases.build import release_build
from stores.make import Sources, fill
from support import ROOT, Daemon, Feed, Response, corpora, free_port, run_program
from support.hooked import config_of, hooked, push, say
from support.sources import config_for, fired, wait_first_polls


@pytest.fixture(scope="module")
def release():
    return release_build()


def with_shortcuts_off(config):
    """An edit of `timeout` selects the same items, but has each source read and parsed afresh."""
    config = copy.deepcopy(config)
    for workflow in config["workflows"].values():
        for kind, trigger in workflow["trigger"].items():
            if kind != "webhook":
                trigger["timeout"] = "29s"
    return config


@pytest.fixture(params=[lambda config: config, with_shortcuts_off], ids=["as_is", "no_shortcuts"])
def upgrade(request, coordinator):
    """Stops a coordinator of the release, and starts this version on its store."""
    def start(old, config):
        old.stop()
        return coordinator(request.param(config), data=old.data, env=old.env)

    return start


def test_the_releases_store_opens_whole_and_fires_only_what_is_new(release, origin, coordinator,
                                                                   upgrade):
    sources = Sources(origin)
    old = coordinator(sources.config, env=sources.env, program=release / "picket")
    fill(old, sources)
    runs, instances = old.runs(), old.get("/v1/instances")["instances"]
    new = upgrade(old, sources.config)
    for name in sources.POLLED:
        assert new.poll(name)["ok"]
    for was, now in zip(runs + instances, new.runs() + new.get("/v1/instances")["instances"],
                        strict=True):
        for step in now.get("steps", []):
            assert step.pop("history") == []
        assert was.items() <= now.items()
    assert sources.push(new).status == 200
    # The digest is still gathering, so one more item joins its run.
    assert new.request("POST", "/hooks/gathered", json={"n": 2},
                       headers={"Authorization": "Bearer sender-token"}).status == 202
    assert len(new.runs("gathered")) == 1
    sources.change()
    assert [new.poll(name)["fired"] for name in sources.POLLED] == [1, 1, 1]


def test_the_release_refuses_a_migrated_store_by_name_and_leaves_it_whole(release, coordinator):
    config = {"workflows": {"w": {"trigger": {"webhook": {"token": "sender-token"}}}}}
    old = coordinator(config, workers=0, program=release / "picket")
    old.post("/hooks/w", {"n": 1}, expect=202, headers={"Authorization": "Bearer sender-token"})
    old.stop()
    new = coordinator(config, workers=0, data=old.data)
    new.stop()
    assert old.start(wait=False).wait() == 2
    assert "has format 2, and this Picket reads up to format 1" in old.log
    assert len(new.start().runs()) == 1


def test_the_kept_store_fires_nothing_with_the_shortcuts_off(origin, coordinator, tmp_path):
    with tarfile.open(ROOT / "tests/e2e/stores/format-1.tar.gz") as tar:
        tar.extractall(tmp_path)
    sources = Sources(origin)
    running = coordinator(with_shortcuts_off(sources.config), env=sources.env)
    assert all(running.poll(name)["ok"] for name in sources.POLLED)
    assert len(running.runs()) == len(sources.RUNS)
    sources.change()
    assert [running.poll(name)["fired"] for name in sources.POLLED] == [1, 1, 1]


def test_a_store_that_the_release_filled_from_the_corpora_fires_nothing(release, origin,
                                                                        coordinator, upgrade):
    def serve(file):
        return origin.serve(f"/{len(workflows)}/", Response(file.read_bytes()))

    workflows = {}
    for line in corpora("feeds", "expected.jsonl").read_text().splitlines():
        url = serve(corpora("feeds", json.loads(line)["file"]))
        workflows[f"w{len(workflows)}"] = {"trigger": {"web": {"url": url, "mode": "feed"}}}
        workflows[f"w{len(workflows)}"] = {"trigger": {"rss": {
            "url": url, "history": "baseline", "on_edit": "fire"}}}
    for file in sorted(corpora("html").glob("*/*.html")):
        page = {"url": serve(file), "mode": "html_text"}
        for more in ({"selector": "body", "changed": True}, {"selector": "a, script"}):
            workflows[f"w{len(workflows)}"] = {"trigger": {"web": {**page, **more}}}
    config = {"workflows": workflows}
    old = coordinator(config, program=release / "picket")
    read = [name for name in workflows if old.poll(name)["ok"]]
    assert len(read) > 0.9 * len(workflows) and old.runs() == []
    new = upgrade(old, config)
    assert [name for name in read if not new.poll(name)["ok"]] == []
    assert [run["workflow"] for run in new.runs()] == []


def test_what_is_now_read_better_fires_nothing_and_a_new_item_does(release, origin, coordinator,
                                                                   upgrade):
    def feed(count):
        return '<rss xmlns:media="http://search.yahoo.com/mrss/"><channel>' + "".join(
            f"<item><title><![CDATA[caf&eacute; {n}]]></title><link>{n}.html</link>"
            f"<pubDate>{n + 1} Feb 2016 09:30 Europe/Brussels</pubDate><media:group>"
            f"<media:description>text {n}</media:description></media:group></item>"
            for n in range(count)) + "</channel></rss>"

    def page(count):
        return "<body>" + "".join(f"<a href={n}.html>{n}</a><script>{n}</script>"
                                  for n in range(count))

    def serve(count):
        origin.serve("/feed/", feed(count))
        origin.serve("/page/", page(count))
        origin.serve("/packed", gzip.compress(page(count).encode(), mtime=0))

    feed_url, page_url = (origin.serve(path, status=301, headers={"Location": f"{path}/"})
                          for path in ("/feed", "/page"))
    refresh = origin.serve("/refresh", '<meta http-equiv=refresh content="0;url=/page/">Moved')
    html = {"url": page_url, "mode": "html_text"}
    triggers = {
        "web": {"web": {"url": feed_url}},
        "rss": {"rss": {"url": feed_url, "history": "baseline", "on_edit": "fire"}},
        "grouped": {"web": {"url": feed_url, "dedupe_group": "g"}},
        "links": {"web": {**html, "selector": "a", "fields": {"link": "@href"}}},
        "scripts": {"web": {**html, "selector": "script"}},
        "state": {"web": {**html, "selector": "script", "changed": True}},
        "refresh": {"web": {**html, "url": refresh, "selector": "body", "changed": True}},
        "packed": {"web": {**html, "url": origin.url("/packed"), "selector": "a", "changed": True}},
    }
    config = {"workflows": {name: {"trigger": each} for name, each in triggers.items()}}
    serve(3)
    old = coordinator(config, program=release / "picket")
    assert all(old.poll(name)["ok"] for name in triggers)
    new = upgrade(old, config)
    assert all(new.poll(name)["ok"] for name in [*triggers] * 2)
    assert [run["workflow"] for run in new.runs()] == []
    serve(4)
    assert {name: new.poll(name)["fired"] for name in triggers} == dict.fromkeys(triggers, 1)
    assert fired(new, "link", "links") == [origin.url("/page/3.html")]


def test_the_releases_worker_and_commands_work_with_this_coordinator(
        release, origin, receiver, picket, coordinator, remote_worker, supervise, tmp_path):
    def old_cli(*args):
        return run_program(release / "picket", *args, env={"PICKET_API": running.address}).stdout

    feed, endpoint = Feed("a"), f"tcp://127.0.0.1:{free_port()}"
    config = config_for({"url": origin.serve("/feed", feed), "every": "1h"}, "rss",
                        channels={"out": {"type": "webhook", "url": receiver.url("/in")}})
    config["workflows"]["w"]["steps"] = [{"notify": {"channel": "out", "message": "new"}},
                                         {"http": {"url": receiver.url("/step")}}]
    picket("keygen", "keys")
    running = coordinator(config, workers=0, args=["--fleet", endpoint, "--keys", "keys"])
    old_worker = supervise(Daemon([release / "picket-worker", "--join", endpoint, "--key",
                                   "keys/worker.key", "--name", "old"], tmp_path, "old")).start()
    wait_first_polls(running).wait_runs(1)
    feed.add("b")
    old_cli("poll", "w")
    runs = running.wait_runs(2)
    assert len(receiver.requests) == 4
    for args, expected in [(["workers"], "0.1.0"), (["stats"], "1"), (["workflows"], "healthy"),
                           (["workflows", "w"], "/feed"), (["runs"], "succeeded"),
                           (["runs", runs[1]["id"]], "notify"), (["why", "w"], "known")]:
        assert expected in old_cli(*args), args
    old_cli("pause", "w")
    assert running.workflow("w")["state"] == "paused"
    old_cli("resume", "w")
    old_cli("reload")

    # A newer worker takes over, and then the workflow waits for one rather than go back.
    old_worker.stop()
    new_worker = remote_worker(endpoint, "keys/worker.key", name="new")
    feed.add("c")
    running.wait_until(lambda: running.poll("w")["ok"])
    running.wait_runs(3)
    new_worker.stop()
    old_worker.start()
    running.wait_until(lambda: [each["name"] for each in running.stats()["workers"]] == ["old"])
    feed.add("d")
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(running.poll, "w")
        running.wait_for_log("every worker is too old")
        new_worker.start()
        assert poll.result()["fired"] == 1
    assert fired(running, "title") == list("abcd")


@pytest.mark.parametrize("status", [429, 403])
def test_a_lane_rests_when_the_releases_worker_meets_a_rate_limit(
        release, receiver, picket, coordinator, supervise, tmp_path, status):
    url = receiver.serve_in_turn("/in", Response(status=status, headers={"Retry-After": "1"}), "ok")
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    picket("keygen", "keys")
    running = coordinator(config_of({"out": {"type": "webhook", "url": url}},
                                    w=hooked(say("${{ item.n }}", "out"))),
                          workers=0, args=["--fleet", endpoint, "--keys", "keys"])
    first, _ = (push(running, "w", {"n": n}) for n in range(2))
    assert "none is present" in running.run(first)["reason"]
    supervise(Daemon([release / "picket-worker", "--join", endpoint, "--key", "keys/worker.key"],
                     tmp_path, "old")).start()
    running.wait_runs(2)
    assert [request.json["data"]["message"] for request in receiver.requests] == ["0", "0", "1"]
    assert running.run(first)["steps"][0]["history"][0]["status"] == status


def test_the_releases_worker_gets_no_job_that_it_would_misread(
        release, origin, receiver, picket, coordinator, remote_worker, supervise, tmp_path):
    page = origin.serve("/page", "<p>kept</p><p class='ad'>removed</p>")
    triggers = {"mode": {"url": origin.serve("/table", "id,name\n1,a\n"), "mode": "csv"},
                "option": {"url": page, "mode": "html_text", "selector": "p", "remove": ".ad"},
                "zone": {"url": origin.serve("/zoned", Feed("a")), "tz": "Asia/Tokyo"},
                "plain": {"url": origin.serve("/feed", Feed("a"))}}
    secrets = ["whsec_" + letter * 32 for letter in "AB"]
    channels = {"teams": {"type": "teams", "url": receiver.url("/teams")},
                "rotated": {"type": "webhook", "url": receiver.url("/rotated"), "secret": secrets},
                "signed": {"type": "webhook", "url": receiver.url("/signed"), "secret": secrets[0]}}
    config = config_of(channels, **{name: hooked(say("text", name)) for name in channels},
                       **{name: {"trigger": {"web": {**trigger, "every": "1h"}}}
                          for name, trigger in triggers.items()})
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    picket("keygen", "keys")
    running = coordinator(config, workers=0, args=["--fleet", endpoint, "--keys", "keys"])
    supervise(Daemon([release / "picket-worker", "--join", endpoint, "--key", "keys/worker.key"],
                     tmp_path, "old")).start()
    runs = {name: push(running, name, {}) for name in channels}
    with ThreadPoolExecutor() as pool:
        polls = {name: pool.submit(running.poll, name) for name in triggers}
        assert polls["plain"].result()["ok"]
        running.wait_for_log("every worker is too old")
        running.wait_until(lambda: running.run(runs["signed"])["state"] == "succeeded")
        for name in ("teams", "rotated"):
            running.wait_until(lambda: "too old" in running.run(runs[name]).get("reason", ""))
        assert {request.path for request in origin.requests} == {"/feed"}
        assert [request.path for request in receiver.requests] == ["/signed"]

        remote_worker(endpoint, "keys/worker.key", name="new")
        assert all(poll.result()["ok"] for poll in polls.values())
    running.wait_until(lambda: len(receiver.requests) == 3)


def test_a_cloud_event_that_the_release_took_is_a_repeat(release, coordinator):
    def send(body, name):
        headers = {"Authorization": "Bearer sender-token", "ce-specversion": "1.0",
                   "ce-source": "/a", "ce-id": name}
        return running.request("POST", "/hooks/w", json=body, headers=headers).status

    config = {"workflows": {"w": {"trigger": {"webhook": {"token": "sender-token"}}}}}
    old = running = coordinator(config, program=release / "picket")
    assert send({"n": 1}, "1") == 202
    old.stop()
    running = coordinator(config, data=old.data)
    assert [send({"n": 1}, "1"), send({"n": 2}, "2"), send({"n": 2}, "3")] == [200, 202, 202]
