"""Polls of one host that fall due together go to one local worker, and give the same runs."""

import collections
import os
import random
import signal

import pytest

from support import Feed
from support.sharing import config_of, fired_pairs

NAMES = [f"w{n}" for n in range(24)]


def triggers_for(origin, feeds, folder=""):
    """There are more of them than wake-ups in an interval, so some fall due together."""
    return {name: {"url": origin.serve(f"{folder}/{name}", feed), "every": "1s", "history": "fire"}
            for name, feed in feeds.items()}


def await_convoy(running, origin):
    running.wait_until(lambda: sum(
        worker["workflows"] > 0 for worker in running.stats()["workers"]) == 2, "two workers")
    owners = {f"/{name}": running.workflow(name)["worker"] for name in NAMES}
    settled = len(origin.wait_requests(len(origin.requests) + len(NAMES)))

    def one_connection_serves_both_shards():
        shards = collections.defaultdict(set)
        for request in origin.requests[settled:]:
            if request.path in owners:
                shards[request.peer].add(owners[request.path])
        return any(len(names) == 2 for names in shards.values())

    running.wait_until(one_connection_serves_both_shards, "a convoy")


@pytest.mark.parametrize("seed, fault", [(1, signal.SIGKILL), (2, signal.SIGSTOP)])
def test_convoys_give_the_runs_of_the_plain_path(origin, coordinator, seed, fault):
    """A coordinator with one worker reads the same feeds. Of the other's, one dies or freezes."""
    feeds = {name: Feed(etag=True) for name in NAMES}
    running = coordinator(config_of(triggers_for(origin, feeds)), workers=2)
    await_convoy(running, origin)
    plain = coordinator(config_of(triggers_for(origin, feeds, "/plain")))
    rng, added = random.Random(seed), []
    for turn in range(3):
        if turn == 1:
            os.kill(rng.choice(running.children()), fault)
        for n, name in enumerate(rng.choices(NAMES, k=20)):
            added.append((name, f"{turn}.{n}"))
            feeds[name].add(added[-1][1])
        for each in running, plain:
            each.wait_runs(len(added))
    assert fired_pairs(running) == fired_pairs(plain) == sorted(added)
    assert running.stats()["polls"]["failed"] == 0


def test_a_source_with_a_token_keeps_to_its_own_worker(origin, coordinator):
    """Each has a client of its own, so a second worker would ask for a second token. So might a
    poll that gave way, which is why the host has a slot for each."""
    token_url = origin.serve("/token", {"access_token": "t0ken-t0ken", "expires_in": 3600})
    config = config_of(triggers_for(origin, {name: Feed() for name in NAMES}),
                       concurrency=len(NAMES))
    running = coordinator(config, workers=2)
    await_convoy(running, origin)
    config["connections"] = {name: {"url": origin.url(), "oauth2": {
        "token_url": token_url, "client_id": name, "client_secret": "s3cr3t-s3cr3t"}}
        for name in NAMES}
    for name, workflow in config["workflows"].items():
        workflow["trigger"]["rss"]["connectionRef"] = name
    running.reload(config)
    origin.wait_requests(len(NAMES), "/token")
    origin.wait_requests(len(origin.requests) + 4 * len(NAMES))
    assert len(origin.received("/token")) == len(NAMES)
