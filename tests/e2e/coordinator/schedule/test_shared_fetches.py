"""Workflows that make the same request share it, and nothing else."""

import os
import random
import signal
import threading

import pytest

from releases.build import release_build
from support import Daemon, Feed, Response, free_port
from support.sharing import config_of, fired_pairs, watch_one_url
from support.sources import wait_first_polls
from support.stored import feed_workflow, put


def where(pattern):
    return f"${{{{ item.title | matches('{pattern}') }}}}"


class Held:
    """Gives answer, but only while it is open."""

    def __init__(self, answer, cleanup):
        self.answer, self.open = answer, threading.Event()
        cleanup.callback(self.open.set)

    def __call__(self, request):
        self.open.wait()
        return self.answer


def test_workflows_on_one_url_make_one_request_an_interval(origin, coordinator):
    requests = watch_one_url(origin, lambda config: coordinator(config, workers=2), 30, 0.5, 6)
    assert len(requests) <= 2 + (requests[-1].at - requests[0].at) / 0.5
    assert 304 in [request.status for request in requests]


def test_only_the_same_request_is_shared(origin, coordinator):
    url = origin.serve("/feed", lambda request: Feed(
        f"{request.method} {request.headers['Authorization']} {request.text}".strip()))
    differences = {
        "plain": ({}, "GET None"),
        "header-a": ({"headers": {"Authorization": "Key first"}}, "GET Key first"),
        "header-b": ({"headers": {"Authorization": "Key second"}}, "GET Key second"),
        "bearer-a": ({"connectionRef": "a"}, "GET Bearer token-of-a"),
        "bearer-b": ({"connectionRef": "b"}, "GET Bearer token-of-b"),
        "body-a": ({"body": "one"}, "POST None one"),
        "body-b": ({"body": "two"}, "POST None two"),
        "timeout": ({"timeout": "29s"}, "GET None"),
        "limit": ({"max_body": "1MiB"}, "GET None"),
    }
    config = config_of({f"{name}-{n}": {"url": url, "every": "1h", "remember": 100 + n, **options}
                        for name, (options, _) in differences.items() for n in range(3)})
    config["connections"] = {name: {"url": origin.url(), "bearer": f"token-of-{name}"}
                             for name in "ab"}
    running = coordinator(config)
    running.wait_runs(len(config["workflows"]))
    assert fired_pairs(running) == sorted(
        (f"{name}-{n}", title) for name, (_, title) in differences.items() for n in range(3))
    assert len(origin.requests) == len(differences)


def test_a_stored_workflow_shares_with_none_of_the_file(origin, coordinator):
    url = origin.serve("/feed", Feed("private"))
    config = config_of({"file": {"url": url, "every": "200ms"}})
    config["settings"]["allow_private"] = ["127.0.0.1"]
    running = coordinator(config)
    put(running, "stored", feed_workflow(url, trigger={"every": "200ms"}))
    running.wait_runs(2)
    before = len(origin.requests), running.stats()["polls"]["total"]
    running.wait_until(lambda: running.stats()["polls"]["total"] >= before[1] + 12)
    assert len(origin.requests) - before[0] >= 10


def test_the_releases_worker_fetches_for_each_and_a_newer_one_for_all(
        origin, picket, coordinator, remote_worker, supervise, tmp_path):
    endpoint, url = f"tcp://127.0.0.1:{free_port()}", origin.serve("/feed", Feed("one"))
    picket("keygen", "keys")
    running = coordinator(config_of({name: {"url": url, "every": "1h"} for name in "abc"}),
                          workers=0, args=["--fleet", endpoint, "--keys", "keys"])
    supervise(Daemon([release_build() / "picket-worker", "--join", endpoint, "--key",
                      "keys/worker.key"], tmp_path, "old")).start()
    running.wait_runs(3)
    assert len(origin.requests) == 3
    remote_worker(endpoint, "keys/worker.key")
    running.wait_until(lambda: len(running.stats()["workers"]) == 2)
    url = origin.serve("/moved", Feed("two"))
    running.reload(config_of({name: {"url": url, "every": "1h"} for name in "abc"}))
    running.wait_runs(6)
    assert len(origin.received("/moved")) == 1


def test_a_worker_that_dies_with_the_fetch_costs_one_more_request(origin, coordinator, cleanup):
    held = Held(Feed("one"), cleanup)
    url = origin.serve_in_turn("/feed", held, Feed("one"))
    running = coordinator(config_of({name: {"url": url, "every": "1h"} for name in "abc"}))
    origin.wait_requests(1)
    os.kill(running.family()[1], signal.SIGKILL)
    running.wait_runs(3)
    assert len(origin.requests) == 2


def test_a_worker_that_drains_finishes_the_fetch_for_all(origin, coordinator, cleanup):
    held = Held(Feed("one"), cleanup)
    url = origin.serve("/feed", held)
    running = coordinator(config_of({name: {"url": url, "every": "1h"} for name in "abc"}),
                          workers=2)
    origin.wait_requests(1)
    busy, = [worker for worker in running.get("/v1/workers")["workers"] if worker["in_flight"]]
    running.wait_until(lambda: len(running.stats()["workers"]) == 2)
    running.post(f"/v1/workers/{busy['name']}/drain")
    held.open.set()
    running.wait_runs(3)
    assert len(origin.requests) == 1


def test_many_on_a_url_that_hangs_hold_one_slot_of_its_host(origin, coordinator, cleanup):
    held = Held(Feed(), cleanup)
    url = origin.serve("/hangs", held)
    running = coordinator(config_of({
        **{f"a{n}": {"url": url, "every": "1h"} for n in range(600)},
        "well": {"url": origin.serve("/feed", Feed()), "every": "100ms"}}, concurrency=2))
    origin.wait_requests(3, "/feed")
    held.open.set()
    wait_first_polls(running, "a0", "a599")
    assert len(origin.received("/hangs")) == 1


def test_a_poll_on_request_fetches_afresh(origin, coordinator):
    url = origin.serve_in_turn("/feed", Feed("old"), Feed("old", "new"))
    config = config_of({"w": {"every": "1h"}})
    config["workflows"]["w"]["sources"] = {name: url for name in "abc"}
    running = coordinator(config)
    running.wait_runs(3)
    assert running.poll("w")["fired"] == 3 and len(origin.requests) == 1 + 3


def test_a_304_settles_only_those_that_read_that_version(origin, coordinator):
    feed = Feed("first", etag=True)
    url = origin.serve("/feed", feed)
    running = coordinator(config_of({name: {"url": url, "every": "300ms"} for name in "abc"}))
    running.wait_runs(3)
    for number, late in enumerate("abc", 1):
        running.post(f"/v1/workflows/{late}/pause")
        feed.add(f"without {late}")
        running.wait_runs(3 * number + 2)
        running.post(f"/v1/workflows/{late}/resume")
        running.wait_runs(3 * number + 3)
    before = len(origin.requests)
    running.wait_until(lambda: 304 in [request.status for request in origin.requests[before:]])


def test_a_member_that_fails_fails_alone(origin, coordinator):
    url = origin.serve("/feed", Feed("one"))
    troubles = {"a": {"min_items": 5}, "b": {}, "c": {"mode": "json"}, "d": {}}
    running = wait_first_polls(coordinator(config_of(
        {name: {"url": url, "every": "1h", **options} for name, options in troubles.items()})),
        *troubles)
    assert [running.workflow(name)["failures"] for name in troubles] == [1, 0, 1, 0]
    running.wait_runs(2)
    assert fired_pairs(running) == [("b", "one"), ("d", "one")] and len(origin.requests) == 1


def test_a_costly_filter_holds_up_no_other(origin, coordinator):
    feed = Feed()
    for number in range(300):
        feed.add(f"{number}", summary="The release of this patch adds a fix to the server. " * 60)
    costly = {"where": "${{ item.summary | matches('.+(urgent|critical).+') }}"}
    options = {"a": costly, "b": {"where": where("^7$")}, "c": costly}
    url = origin.serve("/feed", feed)
    running = coordinator(config_of({name: {"url": url, "every": "1h", **own}
                                     for name, own in options.items()}))
    running.wait_runs(1, "b")
    assert [running.workflow(name)["last_poll"] for name in "ac"] == [None, None]
    assert len(origin.requests) == 1
    for name in "ac":
        running.post(f"/v1/workflows/{name}/pause")


def test_all_fail_and_come_back_together(origin, coordinator):
    url = origin.serve_in_turn("/feed", Response(status=503), Response(status=503), Feed("one"))
    running = coordinator(config_of({f"w{n}": {"url": url, "every": "300ms"} for n in range(10)}))
    running.wait_runs(10)
    for n in range(10):
        outcomes = [poll["outcome"] for poll in running.workflow(f"w{n}")["polls"]]
        assert outcomes.count("failed") == 2


@pytest.mark.parametrize("how", ["pause", "edit", "remove"])
def test_members_may_leave_while_the_request_is_out(origin, coordinator, cleanup, how):
    """Whichever made the request, it leaves in one of the two rounds."""
    held = Held(Feed("one"), cleanup)
    triggers = {name: {"url": origin.serve("/feed", held), "every": "1h"} for name in "abcd"}
    elsewhere = {"url": origin.serve("/other", Feed()), "every": "1h"}
    for leaving, staying in ("ab", "cd"), ("cd", "ab"):
        held.open.clear()
        before = len(origin.received("/feed"))
        running = coordinator(config_of(triggers))
        origin.wait_requests(before + 1, "/feed")
        if how == "pause":
            for name in leaving:
                running.post(f"/v1/workflows/{name}/pause")
        else:
            running.reload(config_of({**{name: triggers[name] for name in staying},
                                      **{name: elsewhere for name in leaving if how == "edit"}}))
        held.open.set()
        running.wait_runs(2)
        assert fired_pairs(running) == [(name, "one") for name in staying]
        assert [running.workflow(name)["failures"] for name in staying] == [0, 0]
        running.stop()


def test_a_secret_that_changes_while_polls_wait_parts_them(origin, coordinator, cleanup, tmp_path):
    held = Held(Feed(), cleanup)
    url = origin.serve("/feed", lambda request: Feed(request.headers["X-Key"][::-1]))
    blocker = {"blocker": {"url": origin.serve("/slow", held), "every": "1h"}}

    def config(**keys):
        for name, key in keys.items():
            (tmp_path / name).write_text(key)
        return config_of({**blocker, **{
            name: {"url": url, "every": "1h", "headers": {"X-Key": f"${{{{ file('{name}') }}}}"}}
            for name in keys}}, concurrency=1)

    running = coordinator(config(x="same-for-both", y="same-for-both"))
    origin.wait_requests(1, "/slow")
    running.reload(config(x="same-for-both", y="now-its-own"))
    held.open.set()
    running.wait_runs(2)
    assert fired_pairs(running) == [("x", "same-for-both"[::-1]), ("y", "now-its-own"[::-1])]


@pytest.mark.parametrize("seed", [1, 2])
def test_shared_fetches_give_the_runs_of_the_plain_path(origin, coordinator, seed):
    """Each workflow has a twin whose header keeps it from sharing."""
    rng, feed = random.Random(seed), Feed("0 start", etag=True)
    served = [Feed(etag=True)]
    url = origin.serve("/feed", lambda request: served[0])
    options = [{"url": url, "every": "100ms", "history": "fire", "on_failure": "next_tick",
                **rng.choice([{}, {"where": where(f"^[{rng.randrange(3)}3]")}]),
                **rng.choice([{}, {"on_edit": "fire"}]),
                **rng.choice([{}, {}, {"max_per_poll": 2}, {"min_items": 4}])} for _ in range(6)]
    running = coordinator(config_of({
        **{f"shared-{n}": own for n, own in enumerate(options)},
        **{f"plain-{n}": {**own, "headers": {"X-Twin": f"{n}"}} for n, own in enumerate(options)},
    }), workers=2)
    twins = [(f"shared-{n}", f"plain-{n}") for n in range(len(options))]

    def all_have_read(names):
        """A second poll began after the change, and none has items left to fire."""
        for _ in range(2):
            last = {name: running.workflow(name)["last_poll"] for name in names}
            running.wait_until(lambda: all((state := running.workflow(name))["last_poll"] != at
                                           and not state["deferred"] for name, at in last.items()))

    for turn in range(8):
        paused = rng.choice(twins) if turn % 3 == 1 else ()
        for name in paused:
            running.post(f"/v1/workflows/{name}/pause")
        for n in range(rng.randrange(4)):
            feed.add(f"{rng.randrange(4)} item {turn}.{n}")
        feed.items = [{**item, "summary": f"edit {turn}"} if rng.random() < 0.2 else item
                      for item in feed.items[:8]]
        version = Feed(etag=rng.random() < 0.8)
        version.items = feed.items
        served[0] = Response(status=500) if turn == 4 else version
        for name in paused:
            running.post(f"/v1/workflows/{name}/resume")
        all_have_read([name for pair in twins for name in pair])

    def items(name):
        return [(run["item"]["title"], run["item"].get("summary")) for run in running.runs(name)]

    assert [items(shared) for shared, _ in twins] == [items(plain) for _, plain in twins]
    assert len(running.runs()) > 30
    alone = sum(request.headers["X-Twin"] is not None for request in origin.requests)
    assert len(origin.requests) - alone < alone / 2
