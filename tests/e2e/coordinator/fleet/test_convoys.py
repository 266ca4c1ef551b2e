"""Polls of one host that fall due together go to one local worker, and give the same runs."""

import collections
import os
import random
import signal

import pytest

from support import Feed
from support.sharing import config_of, fired_pairs

NAMES = [f"w{n}" for n in range(24)]


def start_on_two_workers(origin, coordinator):
    """Gives the coordinator and the feeds, once a convoy has gone."""
    feeds = {name: Feed(etag=True) for name in NAMES}
    running = coordinator(config_of({
        name: {"url": origin.serve(f"/{name}", feed), "every": "200ms", "history": "fire"}
        for name, feed in feeds.items()}), workers=2)
    running.wait_until(lambda: sum(
        worker["workflows"] > 0 for worker in running.stats()["workers"]) == 2)
    owners = {f"/{name}": running.workflow(name)["worker"] for name in NAMES}
    before = origin.wait_requests(len(origin.requests) + 2 * len(NAMES))

    def one_connection_serves_both_shards():
        shards = collections.defaultdict(set)
        for request in origin.requests[len(before):]:
            shards[request.peer].add(owners[request.path])
        return any(len(names) == 2 for names in shards.values())

    running.wait_until(one_connection_serves_both_shards, "a convoy")
    return running, feeds


@pytest.mark.parametrize("seed", [1, 2])
def test_convoys_give_the_runs_of_the_plain_path(origin, coordinator, seed):
    """A coordinator with one worker reads the same feeds."""
    running, feeds = start_on_two_workers(origin, coordinator)
    plain = coordinator(config_of({
        name: {"url": origin.serve(f"/plain/{name}", feed), "every": "200ms", "history": "fire"}
        for name, feed in feeds.items()}))
    rng, added = random.Random(seed), []
    for turn in range(5):
        for n, name in enumerate(rng.choices(NAMES, k=12)):
            added.append((name, f"{turn}.{n}"))
            feeds[name].add(added[-1][1])
        if turn == 2:
            os.kill(rng.choice(running.children()), signal.SIGKILL)
        for each in running, plain:
            each.wait_runs(len(added))
    assert fired_pairs(running) == fired_pairs(plain) == sorted(added)


def test_the_convoys_of_a_frozen_worker_are_read_by_another(origin, coordinator):
    running, feeds = start_on_two_workers(origin, coordinator)
    os.kill(running.children()[0], signal.SIGSTOP)
    for feed in feeds.values():
        feed.add("news")
    running.wait_runs(len(NAMES))
    assert fired_pairs(running) == sorted((name, "news") for name in NAMES)
    assert [running.workflow(name)["failures"] for name in NAMES] == [0] * len(NAMES)
