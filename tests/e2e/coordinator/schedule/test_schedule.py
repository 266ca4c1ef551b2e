"""When polls happen: intervals, failures, pauses and edits."""

import collections
import datetime
import threading
import time

import pytest

from support import Feed, Response
from support.sources import config_for, fired, wait_first_polls

QUICK = {"hosts": {"127.0.0.1": {"min_every": "50ms"}}}


def wait_of(workflow):
    """The time from the last poll to the next."""
    last, due = (datetime.datetime.fromisoformat(workflow[k]) for k in ("last_poll", "next_poll"))
    return (due - last).total_seconds()


def wait_s(running, name="w"):
    return wait_of(running.workflow(name))


def test_polls_come_by_themselves(origin, watching):
    feed = Feed()
    running = watching({"url": origin.serve("/feed", feed), "every": "100ms"}, settings=QUICK)
    feed.add("new")
    assert running.wait_runs(1)[0]["item"]["title"] == "new"


def test_polls_spread_over_their_interval_whatever_bunched_them(origin, coordinator):
    count, every_s = 400, 3600
    origin.fallback = Feed()
    running = coordinator({"workflows": {"w": {
        "trigger": {"rss": {"every": "1h"}},
        "sources": [origin.url(f"/{n}") for n in range(count)]}}})

    def check():
        """The next polls lie in the interval's last three fifths, with none of those empty."""
        rows = running.get("/v1/workflows", limit=count)["workflows"]
        waits = [wait_of(row) for row in rows]
        assert len(waits) == count and 0.39 * every_s < min(waits) and max(waits) <= every_s + 1
        fifths = collections.Counter(int(min(wait / every_s, 0.99) * 5) for wait in waits)
        assert all(count / 5 < fifths[fifth] < count / 2 for fifth in (2, 3, 4)), fifths

    running.wait_until(lambda: running.stats()["polls"]["total"] >= count)
    check()
    running.poll("w")
    check()
    running.restart()
    check()


def test_polls_settle_evenly_over_the_whole_interval(origin, coordinator):
    count, every_s = 100, 2
    origin.fallback = Feed()
    coordinator({"settings": QUICK, "workflows": {"w": {
        "trigger": {"rss": {"every": f"{every_s}s"}},
        "sources": [origin.url(f"/{n}") for n in range(count)]}}})
    thirds = [origin.wait_requests(3, f"/{n}")[2].at for n in range(count)]
    quarters = collections.Counter(int(at % every_s / every_s * 4) for at in thirds)
    assert len(quarters) == 4 and max(quarters.values()) < count / 2


def test_backoff_doubles_up_to_an_hour_and_a_success_resets_it(origin, watching):
    running = watching({"url": origin.serve("/feed", status=500), "every": "5m"}, kind="rss")
    for expected in (600, 1200, 2400, 3600, 3600):
        assert 0.8 * expected < wait_s(running) <= expected + 1
        running.poll("w")
    origin.serve("/feed", Feed())
    assert running.poll("w")["ok"]
    assert 117 < wait_s(running) <= 301
    assert running.workflow("w")["failures"] == 0


def test_next_tick_keeps_the_interval_after_failures(origin, watching):
    running = watching({"url": origin.serve("/feed", status=500), "every": "5m"})
    for _ in range(3):
        assert not running.poll("w")["ok"]
    assert 117 < wait_s(running) <= 301
    assert running.workflow("w")["state"] == "failing"


@pytest.mark.parametrize("asked, expected", [(7200, 7200), (99_999_999, 7 * 86400)])
def test_retry_after_is_honoured_across_a_restart(origin, watching, asked, expected):
    running = watching({"url": origin.serve("/feed", status=503, headers={"Retry-After": asked})})
    assert wait_s(running) == pytest.approx(expected, abs=2)
    running.restart()
    assert wait_s(running) == pytest.approx(expected, abs=2)
    assert len(origin.requests) == 1


def test_a_429_rests_the_whole_host(origin, coordinator):
    origin.serve_in_turn("/a", Response(status=429, headers={"Retry-After": 1}), Feed())
    origin.serve("/b", Feed())
    running = coordinator({"settings": {"hosts": {"127.0.0.1": {"concurrency": 1}}},
                           "workflows": {"w": {"trigger": {"web": {}}, "sources": {
                               "a": origin.url("/a"), "b": origin.url("/b")}}}})
    wait_first_polls(running, "w.b")
    assert origin.received("/b")[0].at - origin.received("/a")[0].at >= 0.99
    assert running.workflow("w.b")["failures"] == 0


def test_a_disabled_trigger_stays_so_until_it_is_resumed(origin, watching):
    url = origin.serve("/feed", status=500)
    running = watching({"url": url, "every": "50ms", "disable_after": 3}, settings=QUICK)
    running.wait_until(lambda: running.workflow("w")["state"] == "disabled")
    running.restart()
    workflow = running.workflow("w")
    assert (workflow["state"], workflow["next_poll"], len(origin.requests)) == ("disabled", None, 3)
    origin.serve("/feed", Feed())
    running.post("/v1/workflows/w/resume")
    origin.wait_requests(5)
    assert running.workflow("w")["state"] == "healthy"


def test_a_paused_workflow_is_not_polled_and_misses_nothing(origin, coordinator):
    feed = Feed()
    running = wait_first_polls(coordinator({"settings": QUICK, "workflows": {
        name: {"trigger": {"web": {"url": origin.serve(f"/{name}", feed), "every": "50ms"}}}
        for name in ("w", "clock")}}), "w", "clock")
    running.post("/v1/workflows/w/pause")
    running.restart()
    feed.add("meanwhile")
    before = len(origin.received("/w"))
    origin.wait_requests(len(origin.received("/clock")) + 5, "/clock")
    assert (len(origin.received("/w")), running.workflow("w")["state"]) == (before, "paused")
    running.post("/v1/workflows/w/resume")
    running.wait_runs(1, "w")


def test_a_restart_does_not_poll_what_is_not_due(origin, watching):
    running = watching({"url": origin.serve("/feed", Feed()), "every": "1h"})
    before = wait_s(running)
    running.restart()
    assert 1400 < wait_s(running) == pytest.approx(before, abs=2)
    assert len(origin.requests) == 1


def test_a_removed_workflow_comes_back_with_what_it_saw(origin, watching):
    feed = Feed("old")
    trigger = {"url": origin.serve("/feed", feed)}
    running = watching(trigger)
    other = {"workflows": {"other": {"trigger": {"web": trigger}}}}
    assert running.reload(other)["removed"] == ["w"]
    feed.add("meanwhile")
    running.restart()
    assert running.reload(config_for(trigger))["added"] == ["w"]
    running.poll("w")
    assert fired(running, "title") == ["meanwhile"]


def test_a_removed_workflow_is_forgotten_after_keep_runs(origin, watching):
    feed, settings = Feed("old"), {"keep_runs": "1s"}
    trigger = {"url": origin.serve("/feed", feed)}
    running = watching(trigger, settings=settings)
    running.reload({"settings": settings, "workflows": {"other": {"trigger": {"web": trigger}}}})
    running.wait_for_log("w: forgotten")
    feed.add("part of the new baseline")
    running.reload(config_for(trigger, settings=settings))
    running.poll("w")
    assert running.runs("w") == []


class Crowd:
    """Answers slowly, and notes the most requests that it ever had in hand."""

    def __init__(self, delay_s):
        self.delay_s, self.in_hand, self.most, self._lock = delay_s, 0, 0, threading.Lock()

    def __call__(self, request):
        with self._lock:
            self.in_hand += 1
            self.most = max(self.most, self.in_hand)
        time.sleep(self.delay_s)
        with self._lock:
            self.in_hand -= 1
        return Feed()


def poll_500_feeds_of_one_host(origin, coordinator, crowd, limits):
    """Lets three workers poll each feed, while an operator asks for the same."""
    running = coordinator({
        "settings": {"hosts": {origin.host: limits}},
        "workflows": {"w": {"sources": [origin.serve(f"/{n}", crowd) for n in range(500)],
                            "trigger": {"rss": {"every": "1h"}}}}}, workers=3)
    assert running.poll("w")["ok"]
    assert len({request.path for request in origin.requests}) == 500
    assert [worker["polls"] > 0 for worker in running.stats()["workers"]] == [True] * 3


def test_a_hosts_concurrency_holds_across_the_fleet(origin, coordinator):
    crowd = Crowd(0.01)
    poll_500_feeds_of_one_host(origin, coordinator, crowd, {"concurrency": 5})
    assert 1 < crowd.most <= 5


def test_a_hosts_rate_holds_across_the_fleet(origin, coordinator):
    poll_500_feeds_of_one_host(origin, coordinator, Crowd(0), {"concurrency": 50, "rate": "150/s"})
    times = sorted(request.at for request in origin.requests)
    assert min(late - early for early, late in zip(times, times[150:])) >= 1


def test_a_poll_is_due_a_second_after_a_reset(origin, watching):
    running = watching({"url": origin.serve("/feed", Feed("a")), "every": "1h"}, kind="rss")
    before = time.monotonic()
    running.post("/v1/workflows/w/reset")
    assert origin.wait_requests(2)[1].at - before > 0.99


def test_an_edit_is_polled_a_second_later_and_not_at_the_next_tick(origin, watching):
    running = watching({"url": origin.serve("/old", Feed()), "every": "1h"})
    before = time.monotonic()
    running.reload(config_for({"url": origin.serve("/new", Feed()), "every": "1h"}))
    assert origin.wait_requests(1, "/new")[0].at - before > 0.99


def test_a_poll_on_request_replaces_one_that_has_stalled(origin, coordinator):
    url = origin.serve_in_turn("/feed", lambda request: origin.stopped.wait() and "", Feed("a"))
    running = coordinator(config_for({"url": url, "timeout": "1h"}, "rss"))
    origin.wait_requests(1)
    assert running.poll("w")["fired"] == 1
