"""WebSub, against hubs that the tests run."""

import threading

import pytest

from releases.build import release_build
from support import Daemon, free_port, wait_for
from support.cluster import metric
from support.sources import fired, wait_first_polls
from support.stored import feed_workflow, put
from support.websub import Hub, HubFeed, websub_config

TOPIC = "https://example.com/feed?id=1"


@pytest.fixture
def subscriber(coordinator):
    def start(triggers, env=None, **options):
        port = free_port()
        return coordinator(websub_config(port, triggers, **options), port=port, env=env)

    return start


def wait_state(running, state, name="w"):
    running.wait_until(lambda: (running.workflow(name)["websub"] or {}).get("state") == state,
                       f"{name} to be {state}")
    return running.workflow(name)["websub"]


def test_only_what_was_asked_for_is_verified_and_only_a_signed_push_polls(subscriber, origin):
    hub = Hub(origin, lease_s=None)
    feed = HubFeed(hub.url, TOPIC)
    running = subscriber({"w": {"url": origin.serve("/feed", feed)}})
    asked = wait_for(lambda: hub.asked)[0]
    assert asked.topic == TOPIC and wait_state(running, "pending")["hub"] == hub.url
    for wrong in [{"topic": TOPIC + "0"}, {"mode": "unsubscribe"}, {"challenge": ""},
                  {"challenge": "<script>"}, {"lease_seconds": "soon"},
                  {"mode": "denied", "topic": "other"}]:
        assert asked.ask(**wrong).status == 404, wrong
    guess = type(asked)(TOPIC, asked.callback[:-4] + "zzzz", asked.secret)
    assert (guess.ask().status, guess.push()) == (404, 410)
    echo = asked.ask()
    assert (echo.text, echo.headers["Content-Type"]) == ("a+b c/=", "text/plain; charset=utf-8")
    assert echo.headers["X-Content-Type-Options"] == "nosniff"
    assert wait_state(running, "active")["lease_ends"]

    due = running.workflow("w")["next_poll"]
    for bad in [{"secret": "another"}, {"method": "md5"}, {"signature": ""},
                {"signature": "sha256="}, {"signature": "none="}]:
        assert asked.push(**bad) == 202
    after = running.workflow("w")
    assert after["next_poll"][:13] == due[:13] and after["websub"]["bad_signatures"] == 5
    assert metric(running, 'websub_pushes_total{outcome="bad_signature"}') == 5
    assert len(origin.received("/feed")) == 1

    methods = ["sha1", "sha256", "sha384", "sha512"]
    forged = HubFeed(hub.url, TOPIC)
    forged.add("only in the push")
    for count, method in enumerate(methods, 1):
        feed.add(method)
        assert asked.push(forged.text().encode(), method) == 202
        running.wait_runs(count)
    assert fired(running, "title") == methods
    assert "active at " + hub.url in running.cli("workflows", "w").stdout

    assert asked.ask(mode="denied", reason=f"no use for {asked.secret}").status == 200
    assert "quoted the request" in wait_state(running, "failing")["error"]
    assert asked.ask().status == 404
    running.stop()
    kept = running.log.encode() + b"".join(
        path.read_bytes() for path in running.data.rglob("*") if path.is_file())
    assert TOPIC.encode() in kept
    assert asked.secret.encode() not in kept and asked.callback[-32:].encode() not in kept


def test_hubs_are_found_everywhere_and_told_of_no_private_feed(subscriber, origin):
    hub = Hub(origin)

    def feed(name, query="", format="rss", hub_url=hub.url):
        made = HubFeed(hub_url, f"https://example.com/{name}", format)
        return {"url": origin.serve(f"/{name}", made) + query}

    public = {name: feed(name, "?channel=1", name) for name in ("rss", "atom", "json")}
    public["twin"] = {**public["rss"], "where": "${{ item.title == 'x' }}"}
    public["handed"] = feed("handed", hub_url=origin.serve("/old", "", 307, {"Location": "/hub"}))
    public["header"] = {"url": origin.serve(
        "/header", HubFeed(origin.url("/wrong"), TOPIC).text(),
        headers={"Link": '</hub>; rel="hub", <https://example.com/header>; rel=self'})}
    private = {"out": {**feed("out"), "websub": False},
               "keyed": {**feed("keyed"), "headers": {"X-Key": "k"}},
               "query": feed("query", "?feed_token=abc"),
               "secret": feed("secret", "?u=${{ env.USER_CODE }}"),
               "login": {"url": feed("login")["url"].replace("//", "//me:pw@")}}
    running = subscriber({**public, **private}, env={"USER_CODE": "s3cr3t-c0de"})
    wait_first_polls(running, *private)
    for name in public:
        wait_state(running, "active", name)
    assert sorted(each.topic.split("/")[-1] for each in hub.asked) == [
        "atom", "handed", "header", "json", "rss"]
    assert [running.workflow(name)["websub"] for name in private] == [None] * len(private)
    assert not origin.received("/wrong")


def test_a_callback_outlasts_a_restart_and_ends_with_its_use(coordinator, origin):
    hub, port = Hub(origin), free_port()
    feeds = {name: HubFeed(hub.url, f"https://example.com/{name}")
             for name in ("w", "removed", "moved", "out", "hubless")}
    triggers = {name: {"url": origin.serve(f"/{name}", feed)} for name, feed in feeds.items()}
    config = websub_config(port, triggers)
    public_url = config["settings"].pop("public_url")
    running = wait_first_polls(coordinator(config, port=port), *feeds)
    assert running.workflow("w")["websub"] is None
    config["settings"]["public_url"] = public_url
    running.reload(config)
    for name in feeds:
        running.poll(name)
    hub.wait_verified(len(feeds))
    by_name = {each.topic.split("/")[-1]: each for each in hub.verified}

    running.kill()
    running.start()
    feeds["w"].add("news")
    by_name["w"].push()
    running.wait_runs(1)
    feeds["hubless"].hub = None
    running.poll("hubless")
    running.reload(websub_config(port, {
        "w": triggers["w"], "hubless": triggers["hubless"],
        "moved": {"url": origin.serve("/elsewhere", HubFeed(None, None))},
        "out": {**triggers["out"], "websub": False}}))
    assert {name: each.push() for name, each in by_name.items()} == {
        name: 202 if name == "w" else 410 for name in feeds}
    assert len(hub.asked) == len(feeds)
    assert metric(running, 'websub_callbacks{state="active"}') == 1


def test_pushes_follow_a_running_poll_and_keep_to_limits(subscriber, origin):
    hub = Hub(origin)
    feed = HubFeed(hub.url, TOPIC)
    running = subscriber({"w": {"url": origin.serve("/feed", feed)}}, hosts={"min_every": "30s"})
    pusher, has_read, go_on = hub.wait_verified(), threading.Event(), threading.Event()

    def held(request):
        answer = feed(request)
        has_read.set()
        go_on.wait()
        return answer

    origin.serve("/feed", held)
    pusher.push()
    wait_for(has_read.is_set)
    feed.add("meanwhile")
    for _ in range(20):
        pusher.push()
    go_on.set()
    running.wait_runs(1)
    assert len(origin.received("/feed")) == 3

    origin.serve("/feed", "later", 429, {"Retry-After": "600"})
    pusher.push()
    running.wait_until(lambda: running.workflow("w")["failures"])
    for _ in range(20):
        pusher.push()
    assert running.workflow("w")["failures"] == 1 and len(origin.received("/feed")) == 4

    origin.serve("/feed", feed)
    assert running.poll("w")["ok"]
    for polls in (6, 7):
        pusher.push()
        running.wait_until(lambda: len(running.workflow("w")["polls"]) == polls)
    for _ in range(20):
        pusher.push()
    assert len(origin.received("/feed")) == 7, "five polls for pushes, then one in min_every"


def test_a_lease_is_renewed_beside_hubs_that_hang_refuse_or_are_private(subscriber, make_origin):
    origin, bad, inner = make_origin(), make_origin("127.0.0.3"), make_origin("127.0.0.2")
    good, mute = Hub(origin, lease_s=1), Hub(origin, None, "/mute")
    hubs = {"w": good.url, "mute": mute.url, "private": Hub(inner).url,
            "refuses": origin.serve("/no", "", 503), "floods": origin.serve("/big", "x" * 10**6),
            "led_in": origin.serve("/in", "", 307, {"Location": inner.url("/hub")}),
            "file": "file:///etc/passwd",
            **{f"hangs{n}": bad.serve("/hub", lambda _: bad.stopped.wait() and "")
               for n in range(6)}}
    feeds = {name: HubFeed(url, f"{TOPIC}{name}") for name, url in hubs.items()}
    feeds["selfless"] = HubFeed(good.url, None)
    triggers = {name: {"url": origin.serve(f"/feed/{name}", feed), "every": "300ms"}
                for name, feed in feeds.items()}
    triggers["named"] = {"url": inner.serve("/feed", HubFeed(None, None))}
    running = subscriber(triggers, allow_private=["127.0.0.1", "127.0.0.3"])
    assert good.wait_verified(2) == good.verified[0]
    for name, cause in [("mute", "did not verify"), ("private", "private address"),
                        ("led_in", "private address"), ("refuses", "HTTP 503"),
                        ("floods", "limit of a hub's response"), ("file", "no http or https URL"),
                        ("selfless", "no `self` link")]:
        assert cause in wait_state(running, "failing", name)["error"]
        assert cause in running.workflow(name)["warnings"][0]
    assert not inner.received("/hub") and len(bad.wait_requests(4)) == 4
    feeds["hangs0"].add("by polling")
    running.wait_runs(1, "hangs0")
    first, second = origin.wait_requests(2, "/no")[:2]
    assert second.at - first.at > 0.45
    assert metric(running, 'websub_callbacks{state="failing"}') >= 7


def test_only_a_newer_worker_of_the_pool_asks_the_hub(
        origin, picket, coordinator, remote_worker, supervise, tmp_path):
    hub, port, endpoint = Hub(origin), free_port(), f"tcp://127.0.0.1:{free_port()}"
    feed = HubFeed(hub.url, TOPIC)
    picket("keygen", "keys", "edge", "--pool", "dmz")
    config = websub_config(port, {"w": {"url": origin.serve("/feed", feed), "pool": "dmz"}})
    running = coordinator(config, port=port, args=["--fleet", endpoint, "--keys", "keys"])
    old = supervise(Daemon([release_build() / "picket-worker", "--join", endpoint, "--key",
                            "keys/edge.key"], tmp_path, "old")).start()
    feed.add("by polling")
    assert running.poll("w")["ok"] and running.workflow("w")["websub"] is None
    old.stop()
    newer = remote_worker(endpoint, "keys/edge.key")
    running.poll("w")
    hub.wait_verified()
    newer.stop()
    config["settings"]["public_url"] = f"http://localhost:{port}"
    running.reload(config)
    assert wait_state(running, "failing")["error"] == "pool dmz has no worker"
    assert len(hub.asked) == 1


def test_a_stored_feed_keeps_its_callback_until_public_url_changes(coordinator, origin):
    hub, port = Hub(origin), free_port()
    url = origin.serve("/feed", HubFeed(hub.url, TOPIC))
    running = coordinator(websub_config(port, {}), port=port)
    put(running, "w", feed_workflow(url, steps=[]))
    first = hub.wait_verified()
    put(running, "renamed", feed_workflow(url, steps=[], was="w"))
    running.restart(websub_config(port, {}, store_key="now-a-passphrase"))
    assert first.push() == 202 and len(hub.asked) == 1
    running.reload(websub_config(port, {}, store_key="now-a-passphrase",
                                 public_url=f"http://localhost:{port}/"))
    assert hub.wait_verified(2).callback == first.callback.replace("127.0.0.1", "localhost")
