"""Sources that hang or are refused do not hold up those that answer."""

import os
import signal
import sqlite3
import threading

import pytest

from support import Feed, Response
from support.neighbours import (NEVER, QUICK, few_files, goes_on, healthy, host_row,
                                hung_addresses, many)


@pytest.fixture
def running(coordinator, cleanup):
    """A stop would wait for the polls that hang."""
    def start(config, **options):
        started = coordinator({"settings": QUICK, **config}, **options)
        cleanup.callback(started.kill)
        return started

    return start


def rows(connection, **options):
    return {"trigger": {"polling": {"connectionRef": connection, "query": "SELECT id FROM t",
                                    "timeout": NEVER, **options}}}


def test_more_hung_hosts_than_slots_leave_room_for_known_and_new_sources(running, origin, cleanup):
    picket = running({"workflows": {
        "first": healthy(origin.serve("/first", Feed())),
        "hung": many(f"http://{address}/" for address in hung_addresses(cleanup, 100)),
        "last": healthy(origin.serve("/last", Feed()))}}, **few_files(256))
    goes_on(origin, "/last")
    goes_on(origin, "/first")
    stats = picket.stats()
    assert stats["polls"]["put_back"] > 0
    assert stats["polls"]["failed"] == 0, "a poll that gives way has not failed"
    assert stats["workers"][0]["in_flight"] <= 64


def test_no_source_is_blamed_for_a_worker_that_is_behind(running, origin):
    settings = {"hosts": {"127.0.0.1": {"min_every": "50ms", "concurrency": 200}}}
    workflows = {"ok": healthy(origin.serve("/ok", Feed()))}
    picket = running({"settings": settings, "workflows": workflows}, **few_files(256))
    goes_on(origin, "/ok", 25)
    [worker] = picket.children()
    os.kill(worker, signal.SIGSTOP)
    workflows["new"] = many(origin.serve("/new", Feed()) + f"?{n}" for n in range(80))
    picket.reload({"settings": settings, "workflows": workflows})
    picket.wait_until(lambda: picket.stats()["schedule_lag_ms"]["longest_wait"] > 1200
                      or picket.stats()["polls"]["put_back"])
    assert picket.stats()["polls"]["put_back"] == 0
    os.kill(worker, signal.SIGCONT)
    origin.wait_requests(80, "/new")


def test_stalled_sources_keep_to_half_of_the_slots_after_a_restart(running, cleanup):
    hosts = {address: {"min_every": "1s"} for address in hung_addresses(cleanup, 40)}
    urls = [f"http://{address}/" for address in hosts]

    def config(timeout):
        return {"settings": {"hosts": hosts},
                "workflows": {"w": many(urls, timeout=timeout, every="1s")}}

    picket = running(config("1200ms"), **few_files(256))
    picket.wait_until(lambda: picket.stats()["workflows"]["failing"] == 40)
    picket.restart(config(NEVER))
    picket.wait_until(lambda: picket.stats()["schedule_lag_ms"]["longest_wait"] > 500
                      and picket.stats()["polls"]["waiting"] == 8, timeout=20)
    assert picket.stats()["workers"][0]["in_flight"] == 32


def test_hung_databases_keep_to_their_concurrency_and_show_their_lag(running, cleanup, tmp_path):
    database = cleanup.enter_context(sqlite3.connect(tmp_path / "a.db", isolation_level=None))
    database.execute("CREATE TABLE t(id)")
    hung = {f"c{n}": {"url": f"postgres://u@{address}/db"}
            for n, address in enumerate(hung_addresses(cleanup, 12))}
    hung["c0"]["concurrency"] = 2
    picket = running({
        "channels": {"ops": {"type": "file", "path": "events.jsonl"}}, "alerts": {"channel": "ops"},
        "connections": {**hung, "ok": {"url": f"sqlite:{tmp_path}/a.db"}},
        "workflows": {"w": rows("ok", every="1s", history="fire"),
                      **{f"{name}-{n}": rows(name) for name in hung for n in range(5)}}})
    picket.wait_until(lambda: {"kind": "late", "count": 3 + 11} in picket.stats()["attention"])
    database.execute("INSERT INTO t VALUES (1)")
    picket.wait_runs(1, "w")

    lag = picket.stats()["schedule_lag_ms"]
    assert lag["p99"] >= 3000 and lag["longest_wait"] >= 3000
    assert "picket_polls_waiting 14\n" in picket.request("GET", "/metrics").text
    fields = ("sources", "waiting", "in_flight", "concurrency")
    assert [host_row(picket, "connection c0")[name] for name in fields] == [5, 3, 2, 2]
    assert [host_row(picket, "connection c1")[name] for name in fields] == [5, 1, 4, 4]
    picket.wait_until(picket.events)
    assert [entry["kind"] for entry in picket.events()[0]["data"]["item"]["items"]] == ["late"]


def test_an_http_connection_keeps_to_a_concurrency_that_it_names(running, cleanup):
    urls = [f"http://{address}/" for address in hung_addresses(cleanup, 5)]
    picket = running({"connections": {"api": {"bearer": "sesame-token", "concurrency": 2}},
                      "workflows": {"w": many(urls, connectionRef="api")}})
    picket.wait_until(lambda: picket.stats()["polls"]["waiting"] == 3)
    assert host_row(picket, "connection api")["in_flight"] == 2


def test_slow_feeds_leave_a_slot_for_a_prompt_one_on_their_host(running, origin):
    """All are prompt at first, so nothing warns of them."""
    slow = threading.Event()

    def answer(request):
        if slow.is_set():
            origin.stopped.wait()
        return Feed()

    origin.serve("/slow", answer)
    picket = running({"workflows": {
        "ok": healthy(origin.serve("/ok", Feed())),
        "slow": many((origin.url(f"/slow?{n}") for n in range(5)), every="100ms")}})
    origin.wait_requests(10, "/slow")
    slow.set()
    picket.wait_until(lambda: picket.stats()["polls"]["put_back"] >= 2)
    goes_on(origin, "/ok", 10)
    picket.wait_until(lambda: host_row(picket, origin.host)["in_flight"] == 3)


def test_a_source_that_alone_is_refused_rests_alone(running, origin):
    picket = running({"workflows": {
        "a": healthy(origin.serve("/refused", status=429, headers={"Retry-After": 600})),
        "b": healthy(origin.serve("/refused-often", Feed())),
        "c": healthy(origin.serve("/ok", Feed()))}})
    # Two refusals with no success between them would rest the host.
    picket.wait_until(lambda: picket.stats()["polls"]["failed"] == 1)
    goes_on(origin, "/ok")
    origin.serve("/refused-often", status=429)
    goes_on(origin, "/refused-often")
    goes_on(origin, "/ok", 10)
    assert len(origin.received("/refused")) == 1
    assert host_row(picket, origin.host)["rest_s"] == 0


def test_a_host_that_refuses_all_rests_and_says_so(running, origin):
    origin.fallback = Response(status=429, headers={"Retry-After": 600})
    picket = running({"settings": {"hosts": {origin.address: {"concurrency": 1, "rate": "600/m"}}},
                      "workflows": {"w": many(origin.url(f"/{n}") for n in range(9))}})
    picket.wait_until(lambda: host_row(picket, origin.address)["rest_s"] > 30)
    row = host_row(picket, origin.address)
    assert (row["sources"], row["waiting"], row["rate"], len(origin.requests)) == (9, 7, "600/m", 2)
    header, line = picket.cli("hosts").stdout.splitlines()
    assert header.split()[:3] == ["HOST", "SOURCES", "WAITING"]
    assert line.split()[:3] == [origin.address, "9", "7"]


def test_hosts_are_listed_in_pages_as_their_limits_count_them(running):
    urls = ["http://c.test/", "http://a.test:81/", "http://b.test:81/", "http://a.test/"]
    picket = running({"settings": {"hosts": {"a.test": {"concurrency": 7}}},
                      "workflows": {"w": many(urls)}}, workers=0)
    page = picket.get("/v1/hosts", limit=2)
    assert [(row["name"], row["sources"], row["concurrency"]) for row in page["hosts"]] == [
        ("a.test", 2, 7), ("b.test:81", 1, 4)]
    rest = picket.get("/v1/hosts", after=page["next"])
    assert ([row["name"] for row in rest["hosts"]], rest["next"]) == (["c.test"], None)
