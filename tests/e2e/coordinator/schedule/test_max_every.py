"""`max_every`: a quiet source slows down, and news brings it back."""

import datetime
import time

import pytest

from releases.build import release_build
from support import Daemon, Feed, Response, free_port
from support.sharing import config_of, fired_pairs
from support.sources import wait_first_polls
from support.websub import Hub, HubFeed, websub_config

HOUR = 3600


def long_feed(**options):
    """It lists so many items that one more is no rush."""
    return Feed(*(f"old {n}" for n in range(100)), **options)


def slow_config(triggers, every="50ms", max_every="1h"):
    return config_of({name: {"every": every, "max_every": max_every, "history": "baseline", **own}
                      for name, own in triggers.items()})


def wait_interval(running, least_s, name="w"):
    running.wait_until(lambda: running.workflow(name)["interval_s"] >= least_s,
                       f"{name} to slow to {least_s}s")


def seconds_to_next_poll(workflow):
    return datetime.datetime.fromisoformat(workflow["next_poll"]).timestamp() - time.time()


def cached(answer, **headers):
    def with_headers(request):
        response = answer(request)
        response.headers.update({"Cache-Control": "max-age=86400", **headers})
        return response
    return with_headers


def test_workflows_on_a_quiet_feed_slow_together_and_any_new_item_brings_them_back(
        origin, coordinator):
    feed = long_feed(etag=True)
    url = origin.serve("/feed", feed)
    running = coordinator(slow_config(
        {"all": {"url": url}, "none": {"url": url, "where": "${{ item.title == 'x' }}"}},
        every="100ms", max_every="400ms"))
    for name in "all", "none":
        wait_interval(running, 0.4, name)
    settled = len(origin.requests) + 2
    requests = origin.wait_requests(settled + 4)[settled:]
    assert (requests[-1].at - requests[0].at) / (len(requests) - 1) > 0.25
    for name in "all", "none":
        running.post(f"/v1/workflows/{name}/pause")
    feed.add("new")
    for name in "all", "none":
        running.poll(name)
        assert running.workflow(name)["interval_s"] == 0.1
    running.wait_runs(1)
    assert fired_pairs(running) == [("all", "new")]


def test_what_the_source_asks_counts_and_lasts_through_a_restart(origin, coordinator):
    def with_ttl(request):
        return Response(Feed().text().replace("<link>", "<ttl> 20 </ttl><link>"))

    urls = {"day": origin.serve("/day", cached(Feed(etag=True))),
            "aged": origin.serve("/aged", cached(Feed(), Age=86400 - 600)),
            "ttl": origin.serve("/ttl", with_ttl)}
    running = coordinator(slow_config({name: {"url": url} for name, url in urls.items()}))
    expected = {"day": HOUR, "aged": 0.05 * 2 ** 14, "ttl": 0.05 * 2 ** 15}
    for restarts in False, True:
        if restarts:
            running.restart()
        for name, interval_s in expected.items():
            wait_interval(running, 600, name)
            workflow = running.workflow(name)
            assert workflow["interval_s"] == pytest.approx(interval_s)
            assert 0.35 * interval_s < seconds_to_next_poll(workflow) <= interval_s
        assert running.stats()["attention"] == []
        shown = running.cli("workflows", "day").stdout.split()
        assert shown[shown.index("interval") + 1] == "1h"


def test_a_feed_that_has_turned_over_fast_stays_quick_through_a_restart(origin, coordinator):
    rushed = long_feed()
    feeds = {"rushed": rushed, "calm": long_feed()}
    running = wait_first_polls(coordinator(slow_config(
        {name: {"url": origin.serve(f"/{name}", cached(feed)), "where": "${{ item.title == 'x' }}"}
         for name, feed in feeds.items()})), *feeds)
    rushed.items = Feed(*(f"new {n}" for n in range(100))).items
    running.poll("rushed")
    running.restart()
    wait_interval(running, 1, "calm")
    origin.wait_requests(len(origin.received("/rushed")) + 3, "/rushed")
    assert running.workflow("rushed")["interval_s"] == 0.05


def test_dates_tell_of_a_rush_before_the_first_poll(origin, coordinator):
    feeds = {"minutes": Feed(), "days": Feed()}
    for n in range(2000, 0, -1):
        feeds["minutes"].add(f"{n}", date=time.time() - HOUR - n * 0.06)
        feeds["days"].add(f"{n}", date=time.time() - n * HOUR)
    running = coordinator(slow_config({name: {"url": origin.serve(f"/{name}", cached(feed))}
                                       for name, feed in feeds.items()}, every="500ms"))
    wait_interval(running, 128, "days")
    wait_interval(running, 1, "minutes")
    assert running.workflow("minutes")["interval_s"] == 16


def test_a_backlog_keeps_it_quick(origin, coordinator):
    """With `pages` there is no window, so the header alone would stop it for an hour."""
    running = coordinator(slow_config({"w": {
        "url": origin.serve("/feed", cached(Feed(*"abcdefgh"))), "history": "fire",
        "max_per_poll": 1, "pages": {"next": "link_header"}}}))
    running.wait_runs(8)
    wait_interval(running, HOUR)


def test_setting_or_removing_it_is_no_edit(origin, coordinator):
    feed = Feed(etag=True)
    url = origin.serve("/feed", cached(feed))
    plain = config_of({"w": {"url": url, "every": "50ms", "history": "baseline"}})
    running = wait_first_polls(coordinator(plain))
    assert running.workflow("w")["max_every_s"] is None
    running.reload(slow_config({"w": {"url": url}}))
    wait_interval(running, HOUR)
    assert {request.status for request in origin.requests[1:]} == {304}
    feed.add("new")
    running.reload(plain)
    running.wait_runs(1)
    assert running.workflow("w")["interval_s"] == 0.05


def test_the_releases_worker_serves_it_without_hints(
        origin, picket, coordinator, supervise, tmp_path):
    endpoint, feed = f"tcp://127.0.0.1:{free_port()}", Feed()
    picket("keygen", "keys")
    running = coordinator(slow_config({"w": {"url": origin.serve("/feed", cached(feed))}}),
                          workers=0, args=["--fleet", endpoint, "--keys", "keys"])
    supervise(Daemon([release_build() / "picket-worker", "--join", endpoint, "--key",
                      "keys/worker.key"], tmp_path, "old")).start()
    wait_interval(running, 0.1)
    feed.add("new")
    running.wait_runs(1)


def test_a_push_brings_a_slowed_feed_back_even_if_its_poll_gets_a_stale_copy(origin, coordinator):
    hub, port = Hub(origin), free_port()
    feed = HubFeed(hub.url, "https://example.com/feed")
    for n in range(200):
        feed.add(f"old {n}")
    running = coordinator(websub_config(port, {"w": {
        "url": origin.serve("/feed", cached(feed)), "every": "100ms", "max_every": "1h",
        "history": "baseline"}}), port=port)
    pusher, intervals = hub.wait_verified(), []
    wait_interval(running, 50)

    def fresh(request):
        intervals.append(running.workflow("w")["interval_s"])
        return feed(request)

    def stale_once(request):
        answer = feed(request)
        feed.add("news")
        origin.serve("/feed", fresh)
        return answer

    origin.serve("/feed", cached(stale_once))
    pusher.push()
    running.wait_runs(1)
    assert intervals[0] == 0.1
