"""Pools: which workers get a job and its secrets, and what happens while none may."""

import re
import sqlite3
import threading

import msgpack
import pytest
import zmq

from releases.build import release_build
from support import Daemon, Feed, free_port, wait_for, write_config
from support.hooks import hook_workflow, push
from support.neighbours import NEVER, QUICK, goes_on, healthy, hung_addresses, many
from support.sources import wait_first_polls
from support.stored import faults, feed_workflow, fired, open_config, put

HELLO = 1


class PooledFleet:
    """A bare coordinator with the keys plain, edge (in the pool dmz) and bench (in lab)."""

    def __init__(self, tmp_path, picket, coordinator, remote_worker):
        self.keys, self.endpoint = tmp_path / "keys", f"tcp://127.0.0.1:{free_port()}"
        self._coordinator, self._remote_worker = coordinator, remote_worker
        picket("keygen", self.keys, "plain")
        picket("keygen", self.keys, "edge", "--pool", "dmz")
        picket("keygen", self.keys, "bench", "--pool", "lab")

    def start(self, config, workers=0):
        self.running = self._coordinator(config, workers=workers, args=[
            "--fleet", self.endpoint, "--keys", self.keys])
        return self.running

    def join(self, name, key=None, **options):
        worker = self._remote_worker(self.endpoint, key or self.keys / f"{name}.key", name=name,
                                     **options)
        worker.wait_until(lambda: name in self.workers())
        return worker

    def workers(self):
        return {worker["name"]: worker for worker in self.running.get("/v1/workers")["workers"]}

    def stranded(self):
        return sum(entry["count"] for entry in self.running.stats()["attention"]
                   if entry["kind"] == "stranded")


@pytest.fixture
def fleet(tmp_path, picket, coordinator, remote_worker):
    return PooledFleet(tmp_path, picket, coordinator, remote_worker)


class Recorder:
    """Joins with a key as a worker of 0.2.0 would, does no job, and keeps all that it is sent."""

    def __init__(self, fleet, name, cleanup):
        lines = (fleet.keys / f"{name}.key").read_text().splitlines()
        key = dict(line.split(" = ") for line in lines if not line.startswith("#"))
        self.socket = cleanup.enter_context(cleanup.enter_context(zmq.Context()).socket(zmq.DEALER))
        self.socket.linger = 0
        self.socket.curve_serverkey = key["coordinator"].encode()
        self.socket.curve_publickey = key["public"].encode()
        self.socket.curve_secretkey = key["secret"].encode()
        self.socket.connect(fleet.endpoint)
        self.heard, done = b"", threading.Event()
        thread = threading.Thread(target=self._listen, args=[name, done])
        thread.start()
        cleanup.callback(thread.join)
        cleanup.callback(done.set)
        wait_for(lambda: name in fleet.workers())

    def _listen(self, name, done):
        hello = [HELLO, 0, name.encode(), b"0.2.0", True, 1000, 99]
        while not done.is_set():
            self.socket.send(msgpack.packb([1, 7]) + msgpack.packb(hello))
            done.wait(0.2)
            while self.socket.poll(0):
                self.heard += self.socket.recv()


def say(channel, **options):
    return {"notify": {"channel": channel, "message": "${{ item.title }}"}, **options}


def test_a_pool_s_jobs_and_secrets_reach_no_other_worker(fleet, origin, tmp_path, cleanup):
    database = cleanup.enter_context(sqlite3.connect(tmp_path / "sesame.db", isolation_level=None))
    database.execute("CREATE TABLE t(id)")
    hook = origin.serve("/sesame-hook", "ok")
    page = origin.serve("/page", "<p>words</p>", headers={"Content-Type": "text/html"})
    secret = {"headers": {"X-Key": "sesame-header"}}
    steps = [say("pooled"), say("common", pool="dmz"),
             {"http": {"url": page, "connectionRef": "api"}},
             {"sql": {"connectionRef": "db", "query": "INSERT INTO t VALUES (1)"}},
             {"pool": "dmz", "steps": [{"read": {"url": page, **secret}},
                                       {"exec": ["true", "sesame-argument"]}]}]
    running = fleet.start({
        "connections": {"api": {"bearer": "sesame-bearer", "pool": "dmz"},
                        "db": {"url": f"sqlite:{tmp_path}/sesame.db", "writable": True,
                               "pool": "dmz"}},
        "channels": {"pooled": {"type": "webhook", "url": hook, "pool": "dmz"},
                     "common": {"type": "webhook", "url": hook},
                     "ops": {"type": "webhook", "url": origin.serve("/sesame-alert", "ok"),
                             "pool": "dmz"}},
        "alerts": {"channel": "ops", "after_failures": 1},
        "workflows": {
            "w": feed_workflow(origin.serve("/feed", Feed("a")), steps,
                               {"pool": "dmz", "history": "fire", **secret}),
            "rows": {"trigger": {"polling": {"connectionRef": "db", "query": "SELECT id FROM t",
                                             "history": "fire"}}},
            "live": {"trigger": {"stream": {"url": f"ws://{origin.address}/sesame-stream",
                                            "pool": "dmz"}}},
            "open": feed_workflow(origin.url("/for-plain"), []),
            "lab": feed_workflow(origin.url("/for-bench"), [], {"pool": "lab"})}})
    plain, bench = (Recorder(fleet, name, cleanup) for name in ["plain", "bench"])
    running.wait_until(lambda: fleet.stranded() == 3)
    assert running.workflow("live")["warnings"] == ["its stream waits, as pool dmz has no worker"]

    fleet.join("edge", args=["--allow-exec"])
    running.wait_runs(1, "w")
    assert "seen before" in running.cli("why", "w").stdout and running.poll("rows")["items"] == 1
    origin.wait_requests(1, "/sesame-stream")
    origin.wait_requests(1, "/sesame-alert")
    assert len(origin.received("/sesame-hook")) == 2 and len(origin.received("/page")) == 2
    wait_for(lambda: b"/for-plain" in plain.heard and b"/for-bench" in bench.heard)
    assert b"sesame" not in plain.heard + bench.heard
    assert b"/for-bench" not in plain.heard and b"/for-plain" not in bench.heard
    assert not origin.received("/for-plain") + origin.received("/for-bench")
    assert {name: (worker["key"], worker["pool"], worker["workflows"])
            for name, worker in fleet.workers().items()} == {
        "plain": ("plain", None, 1), "bench": ("bench", "lab", 1), "edge": ("edge", "dmz", 3)}
    assert ["edge", "dmz"] in [line.split()[-2:]
                               for line in running.cli("workers").stdout.splitlines()]
    running.kill()


def test_a_pool_s_hosts_are_told_to_that_pool_alone(fleet, cleanup):
    def url(name):
        return f"http://{name}.invalid/"

    fleet.start({
        "settings": {"hosts": {"feed.dmz.invalid": {"concurrency": 1}}},
        "connections": {"api": {"url": url("api.dmz"), "pool": "dmz"}},
        "channels": {"hook": {"type": "webhook", "url": url("hook.dmz"), "pool": "dmz"}},
        "workflows": {
            "w": feed_workflow(url("feed.dmz"), [
                {"pool": "dmz", "steps": [{"http": {"url": url("step.dmz")}}]},
                {"pool": "lab", "http": {"url": url("step.lab")}},
                {"pool": "lab", "http": {"url": url("step.all")}},
                {"http": {"url": url("step.all")}}], {"pool": "dmz"})}})
    dmz = {b"api.dmz", b"hook.dmz", b"feed.dmz", b"step.dmz"}
    for name, own in ("plain", set()), ("bench", {b"step.lab"}), ("edge", dmz):
        worker = Recorder(fleet, name, cleanup)
        wait_for(lambda: b'"hosts"' in worker.heard)
        assert set(re.findall(rb"(\w+\.\w+)\.invalid", worker.heard)) == own | {b"step.all"}


def test_a_redirect_to_a_pool_s_host_is_followed_in_that_pool_and_by_preview(fleet, origin, picket):
    feed = origin.serve("/feed", Feed("a"))
    origin.serve("/moved", "", status=302, headers={"Location": feed})
    moved = f"http://localhost:{origin.port}/moved"
    running = fleet.start({
        "channels": {"hook": {"type": "webhook", "url": origin.url("/in"), "pool": "dmz"}},
        "workflows": {"inside": feed_workflow(moved, [], {"pool": "dmz"}),
                      "outside": feed_workflow(moved, [])}})
    fleet.join("edge"), fleet.join("plain")
    assert running.poll("inside")["ok"]
    assert "private address" in running.poll("outside")["error"]
    picket("preview", "inside", "-c", running.config_path)


def test_the_coordinator_s_copy_of_a_key_says_which_pool(fleet, origin, tmp_path):
    running = fleet.start({"workflows": {"w": feed_workflow(origin.serve("/feed", Feed()), [],
                                                            {"pool": "dmz"})}})
    key, own = fleet.keys / "plain.key", tmp_path / "own.key"
    own.write_text(key.read_text() + "pool = dmz\n")
    worker = fleet.join("edge", key=own)
    running.wait_until(fleet.stranded)
    assert (fleet.workers()["edge"]["key"], fleet.workers()["edge"]["pool"]) == ("plain", None)
    assert not origin.requests

    key.write_text(key.read_text() + "pool=dmz\r\n")
    running.reload()
    origin.wait_requests(1)
    assert fleet.workers()["edge"]["pool"] == "dmz"

    key.write_text(key.read_text().replace("pool=dmz", "pool: dmz"))
    running.reload()
    assert fleet.workers() == {} and "the pool in" in running.log and worker.wait() == 1


def test_a_release_s_worker_serves_a_pool_but_not_what_it_would_misread(fleet, origin, supervise,
                                                                        tmp_path):
    url = origin.serve("/feed", Feed("a"))
    running = fleet.start(open_config({
        "w": feed_workflow(url, trigger={"pool": "dmz", "history": "fire"}),
        "newer": feed_workflow(url, trigger={"pool": "dmz", "accept": [404]})}), workers=1)
    supervise(Daemon([release_build() / "picket-worker", "--join", fleet.endpoint, "--key",
                      fleet.keys / "edge.key", "--name", "old"], tmp_path, "old")).start()
    running.wait_runs(1, "w")
    running.wait_until(lambda: running.workflow("newer")["warnings"] == [
        "its poll waits, as every worker of pool dmz is too old for it"])
    running.wait_until(lambda: fleet.stranded() == 1)
    fleet.join("edge")
    wait_first_polls(running, "newer")
    running.wait_until(lambda: fleet.stranded() == 0)


def test_steps_wait_for_their_pool_across_a_restart_and_follow_an_edit(fleet, receiver):
    def config(pool):
        return open_config({"w": hook_workflow([
            {"http": {"url": receiver.url("/lab")}, "pool": "lab"},
            {"http": {"url": receiver.url("/last")}, "pool": pool}])})

    running = fleet.start(config("dmz"))
    fleet.join("bench")
    for n in range(3):
        push(running, "w", {"n": n})
    running.wait_runs(3, state="waiting")
    running.restart()
    running.wait_until(lambda: "bench" in fleet.workers() and fleet.stranded() == 3)
    assert all("pool dmz has no worker" in run["reason"] for run in running.runs())
    assert not receiver.received("/last")
    running.reload(config("lab"))
    running.wait_runs(3)
    assert [len(receiver.received(path)) for path in ["/lab", "/last"]] == [3, 3]


def test_a_step_whose_pool_is_lost_says_so_and_raises_an_alert(fleet, origin):
    url = origin.serve("/step", lambda request: origin.stopped.wait() and b"")
    running = fleet.start(open_config({"w": hook_workflow([{"http": {"url": url}, "pool": "dmz"}])},
                                      alerts={"channel": "log"}), workers=1)
    worker = fleet.join("edge")
    push(running, "w", {"n": 1})
    origin.wait_requests(1)
    worker.kill()
    [run] = running.wait_runs(1, state="waiting")
    assert "pool dmz has no worker" in run["reason"] and len(origin.requests) == 1
    running.wait_until(lambda: "pool dmz has no worker" in str(running.events()))


def test_a_full_pool_and_an_empty_one_hold_up_no_other(fleet, origin, cleanup):
    hung = (f"http://{address}/" for address in hung_addresses(cleanup, 100))
    pooled = healthy(origin.serve("/pooled", Feed()))
    next(iter(pooled["trigger"].values()))["pool"] = "dmz"
    running = fleet.start({"settings": QUICK, "workflows": {
        "hung": many(hung, pool="lab"), "w": pooled,
        "homeless": feed_workflow(origin.url("/none"), [], {"timeout": NEVER})}})
    cleanup.callback(running.kill)
    cleanup.callback(fleet.join("bench", prefix=["prlimit", "--nofile=256"]).kill)
    running.wait_until(lambda: running.stats()["polls"]["put_back"] > 0)
    fleet.join("edge")
    goes_on(origin, "/pooled")
    assert fleet.workers()["bench"]["in_flight"] <= 64
    assert running.workflow("homeless")["warnings"] == [
        "its poll waits, as every worker is in a pool, and it is in none"]


def test_adding_a_pool_fires_nothing_again(fleet, origin):
    feed = Feed("a", "b")
    url = origin.serve("/feed", feed)

    def config(**pool):
        return open_config({"w": feed_workflow(url, [
            {"http": {"url": origin.serve("/step", "ok")}, **pool}, {"wait": "1h"}],
            {"history": "fire", **pool})})

    running = fleet.start(config(), workers=1)
    fleet.join("edge")
    running.wait_runs(2, state="waiting")
    running.reload(config(pool="dmz"))
    feed.add("c")
    assert sorted(fired(running, "w")) == ["a", "b", "c"]
    running.wait_runs(3, state="waiting")
    assert len(origin.received("/step")) == 3 and running.workflow("w")["worker"] == "edge"


def test_a_stored_workflow_inherits_a_pool_and_may_name_none(fleet, origin, receiver):
    running = fleet.start(open_config(
        channels={"inside": {"type": "webhook", "url": receiver.url(), "pool": "dmz"}},
        connections={"site": {"url": origin.url(), "pool": "dmz"}}), workers=1)
    url = origin.serve("/feed", Feed("a"))
    refused = faults(put(running, "w", feed_workflow(url, [say("inside", pool="dmz")],
                                                     {"pool": "dmz"}), expect=422))
    assert refused.keys() == {"/trigger/rss/pool", "/steps/0/pool"}
    assert all("may not name a pool" in message for message in refused.values())
    put(running, "polled", feed_workflow(url, [], {"connectionRef": "site", "history": "fire"}))
    put(running, "sent", feed_workflow(url, [say("inside")], {"history": "fire"}))
    running.wait_until(lambda: fleet.stranded() == 2)
    assert len(origin.requests) == 1 and not receiver.requests
    fleet.join("edge")
    running.wait_runs(2)


def test_drain_waits_for_a_worker_s_jobs_and_gives_it_no_more(fleet, origin):
    answer = threading.Event()
    url = origin.serve("/feed", lambda request: answer.wait() and Feed("a"))
    running = fleet.start(open_config({
        "w": feed_workflow(url, trigger={"pool": "dmz", "history": "fire"}),
        "live": {"trigger": {"stream": {"url": f"ws://{origin.address}/live", "pool": "dmz"}}}}))
    origin.serve("/live", lambda request: origin.stopped.wait() and b"")
    fleet.join("edge")
    running.wait_until(lambda: fleet.workers()["edge"]["in_flight"] == 2)
    done = []
    thread = threading.Thread(target=lambda: done.append(running.cli("drain", "edge")))
    thread.start()
    running.wait_until(lambda: fleet.workers()["edge"]["draining"])
    assert fleet.workers()["edge"]["in_flight"] == 1 and not done
    answer.set()
    thread.join()
    assert "Drained edge" in done[0].stdout and fleet.workers()["edge"]["in_flight"] == 0
    running.wait_runs(1)

    fleet.join("spare", key=fleet.keys / "edge.key")
    assert running.poll("w")["ok"] and fleet.workers()["edge"]["polls"] == 1
    running.wait_until(lambda: running.workflow("live")["worker"] == "spare")
    assert "there is no worker nobody" in running.cli("drain", "nobody", expect=1).stderr


RSS = "rss: {url: 'http://a.test/'"


@pytest.mark.parametrize("workflow, message", [
    (f"trigger: {{{RSS}, connectionRef: api, pool: lab}}}}",
     'the trigger is in pool lab, but its connection "api" is in pool dmz'),
    (f"trigger: {{{RSS}}}}}, steps: [{{notify: {{channel: hook}}, pool: lab}}]",
     'the step is in pool lab, but its channel "hook" is in pool dmz'),
    (f"trigger: {{{RSS}}}}}, steps: [{{pool: lab, steps: [{{read: {{connectionRef: api}}}}]}}]",
     'the step is in pool lab, but its connection "api" is in pool dmz'),
    (f"trigger: {{{RSS}}}}}, steps: [{{wait: 1s, pool: lab}}]", "this step takes no pool"),
    (f"trigger: {{{RSS}}}}}, steps: [{{notify: {{channel: log}}, pool: lab}}]",
     "this step takes no pool"),
    (f"trigger: {{{RSS}, pool: [a, b]}}}}", "pool must be the name of one pool"),
    (f"trigger: {{{RSS}, pool: }}}}", "pool must be the name of one pool"),
    ("trigger: {webhook: {token: not-a-secret, pool: lab}}", '"pool" is not an option of'),
])
def test_a_pool_that_cannot_hold_is_a_fault(picket, tmp_path, workflow, message):
    path = write_config(tmp_path / "picket.yaml", (
        "connections: {api: {url: 'http://a.test/', pool: dmz}}\n"
        "channels: {hook: {type: webhook, url: 'http://a.test/', pool: dmz}, log: {type: stdout}}\n"
        f"workflows: {{w: {{{workflow}}}}}\n"))
    done = picket("check", path, expect=None)
    assert done.returncode != 0 and message in done.stdout + done.stderr


def test_keygen_keeps_a_key_in_its_pool(fleet, picket):
    assert "kept" in picket("keygen", fleet.keys, "edge").stdout
    assert "is not in pool lab" in picket("keygen", fleet.keys, "edge", "--pool", "lab",
                                          expect=1).stderr
    assert "cannot be the name" in picket("keygen", fleet.keys, "--pool", "a b", expect=2).stderr
    assert "pool = dmz\n" in (fleet.keys / "edge.key").read_text()
    assert "pool" not in (fleet.keys / "coordinator.key").read_text().split()
