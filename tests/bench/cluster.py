#!/usr/bin/python3
"""A cluster beside a single coordinator: a burst of runs, polls that find nothing, the size of the
database under churn, and an empty node that takes in a large store. PostgreSQL syncs as usual."""

import argparse
import base64
import contextlib
import json
import math
import os
import signal
import sys
import time

import rig
from rig import support
from support.cluster import Cluster, cluster_url, create_database, database_bytes, metric
from support.databases import Postgres

ITEMS = 200
FEEDS = 25
NOISE_BYTES = 100_000
BODY = ("server {{ listen 127.0.0.1:{}; location /in {{ return 200; }} "
        "location /feed/ {{ try_files /feed.xml =404; }} }}")


class SyncingPostgres(Postgres):
    def initialise(self):
        super().initialise()
        self.daemon.argv.remove("-F")


class Bench:
    def __init__(self, stack):
        self.stack, self.port, self.version = stack, support.free_port(), 0
        self.folder = stack.enter_context(rig.scratch())
        self.postgres = stack.enter_context(SyncingPostgres())
        self.serve("feed.xml", rig.generated_feed(0, 0))
        stack.enter_context(rig.nginx(self.folder, BODY.format(self.port), self.port))

    def serve(self, name, body):
        self.version += 1
        rig.put(self.folder / "www" / name, body, self.version)

    def urls(self, count):
        return [f"http://127.0.0.1:{self.port}/feed/{n}" for n in range(count)]

    @contextlib.contextmanager
    def cluster(self, name):
        database = create_database(self.postgres)
        with contextlib.ExitStack() as stack:
            yield Cluster(cluster_url(database.name, self.postgres.port), self.folder / name,
                          lambda node: stack.callback(node.kill) and node), database
        self.postgres.admin.execute(f"DROP DATABASE {database.name} (FORCE)")

    def noisy_config(self, **settings):
        """`noise` fires what add_noise serves, and the feeds are polled beside it."""
        return {
            "settings": {"hosts": {"127.0.0.1": {"concurrency": 16, "min_every": "100ms"}},
                         **settings},
            "channels": {"hook": {"type": "webhook", "url": f"http://127.0.0.1:{self.port}/in"}},
            "workflows": {
                "noise": {"trigger": {"web": {
                    "url": f"http://127.0.0.1:{self.port}/noise.json", "mode": "json",
                    "every": "1h", "history": "fire", "max_per_poll": 100_000,
                    "max_body": "32MiB"}},
                    "steps": [{"notify": {"channel": "hook", "message": "x"}}]},
                "quiet": {"sources": {f"f{n}": url for n, url in enumerate(self.urls(FEEDS))},
                          "trigger": {"rss": {"every": "250ms"}},
                          "steps": [{"notify": {"channel": "hook", "message": "x"}}]}}}

    def serve_noise(self, count):
        """Items that do not compress. They are large, so that few runs make a large store."""
        items = [{"noise": base64.b64encode(os.urandom(NOISE_BYTES * 3 // 4)).decode()}
                 for _ in range(count)]
        self.serve("noise.json", json.dumps(items).encode())

    def add_noise(self, node, count):
        self.serve_noise(count)
        result = node.poll("noise")
        assert result["ok"], result


def runs_per_s(bench, start, workflows):
    bench.serve("feed.xml", rig.generated_feed(0, 0))
    running = start(rig.picket_config(bench.urls(workflows), "1h", max_per_poll=ITEMS))
    running.wait_until(lambda: running.stats()["polls"]["total"] >= workflows)
    bench.serve("feed.xml", rig.generated_feed(0, ITEMS))
    began = time.monotonic()
    assert running.post("/v1/workflows/w/poll", timeout=600)["fired"] == workflows * ITEMS
    rate = workflows * ITEMS / (time.monotonic() - began)
    running.kill()
    bench.serve("feed.xml", rig.generated_feed(0, 0))
    return rate


def burst(bench, options):
    cores = os.cpu_count()
    single = runs_per_s(bench, lambda config: bench.stack.enter_context(
        support.Coordinator(config, bench.folder / "single", cores)), options.workflows)
    with bench.cluster("burst") as (cluster, _):
        clustered = runs_per_s(bench, lambda config: cluster.add(config, workers=cores),
                               options.workflows)
    met = clustered >= 0.6 * single
    print(f"a burst of {options.workflows * ITEMS:,} runs: {single:,.0f} a second alone, and "
          f"{clustered:,.0f} as a leader, {clustered / single:.0%}: {rig.verdict(met)}")
    return met


def count_polls(node):
    name = 'polls_total{outcome="not_modified"}'
    before = metric(node, name)
    time.sleep(1.5)
    return metric(node, name) - before


def quiet(bench, _):
    """For less than a lease, the database is frozen."""
    bench.serve_noise(0)
    with bench.cluster("quiet") as (cluster, _):
        node = cluster.add(bench.noisy_config())
        node.wait_until(lambda: node.stats()["polls"]["total"] >= 200)
        usual, backends = count_polls(node), bench.postgres.daemon.children()
        try:
            for pid in backends:
                os.kill(pid, signal.SIGSTOP)
            frozen = count_polls(node)
        finally:
            for pid in backends:
                os.kill(pid, signal.SIGCONT)
    met = frozen >= 0.8 * usual > 0
    print(f"in 1.5 s, {usual:.0f} polls that found nothing finished, and {frozen:.0f} with the "
          f"database frozen: {rig.verdict(met)}")
    return met


def store_bytes(node):
    """On disk, and now: the figure in the stats is up to a second old."""
    total = 0
    for file in (node.data / "store").iterdir():
        with contextlib.suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def churn(bench, options):
    bench.serve_noise(0)
    with bench.cluster("churn") as (cluster, database):
        config = bench.noisy_config(keep_runs="10s")
        leader, follower = cluster.add(config), cluster.add(config)
        until, sizes, written = time.monotonic() + options.churn_s, [], 0
        while time.monotonic() < until:
            bench.add_noise(leader, 20)
            written += 20 * NOISE_BYTES
            sizes.append((database_bytes(database), store_bytes(leader)))
            time.sleep(0.2)
        assert "anew" not in follower.log, "the trim overtook a follower"
        kept = leader.stats()["runs"]["succeeded"] * NOISE_BYTES
        assert kept < written / 2, "too few runs expired for this to be churn"
    share, used, store = max((used / (3 * store + 64e6), used, store) for used, store in sizes)
    print(f"churn of {written / 1e6:,.0f} MB: at worst the database had {used / 1e6:.0f} MB for a "
          f"store of {store / 1e6:.0f} MB, {share:.0%} of the bound: {rig.verdict(share <= 1)}")
    return share <= 1


def fill(bench, node, size_mb):
    for _ in range(math.ceil(size_mb * 1e6 / (100 * NOISE_BYTES))):
        bench.add_noise(node, 100)
    node.wait_until(lambda: node.stats()["runs"]["pending"] == 0, timeout=600)


def is_ready(node):
    with contextlib.suppress(ConnectionError):
        return node.request("GET", "/readyz").status == 200


def catch_up(bench, options):
    bench.serve_noise(0)
    with bench.cluster("catch-up") as (cluster, _):
        config = bench.noisy_config()
        # Most of the store is in the snapshot, and its last tenth in the journal.
        with support.Coordinator(config, bench.folder / "filled") as single:
            fill(bench, single, 0.9 * options.store_mb)
            single.stop()
        leader = cluster.add(config, start=False, data=single.data).start(wait=False)
        leader.wait_until(lambda: is_ready(leader), timeout=600)
        fill(bench, leader, 0.11 * options.store_mb)
        lag, began, peak_mb = rig.lag_buckets(leader), time.monotonic(), [0]
        node = cluster.add(config, start=False, workers=0).start(wait=False)

        def has_caught_up():
            peak_mb.append(rig.resident_mb([node.pid]))
            return is_ready(node)

        node.wait_until(has_caught_up, timeout=600)
        took_s, store = time.monotonic() - began, store_bytes(node)
        assert store >= options.store_mb * 1e6, f"the node's store has only {store:,} bytes"
        leader.wait_until(lambda: rig.lag_buckets(leader)[math.inf] >= lag[math.inf] + FEEDS)
        lag_s = rig.lag_p99_s(lag, rig.lag_buckets(leader))
        total = leader.stats()["runs"]["succeeded"]
        leader.stop()
        assert cluster.leader().stats()["runs"]["succeeded"] >= total
    met = took_s < 60 and max(peak_mb) < 300 and lag_s < 1
    print(f"an empty node took in {store / 1e6:,.0f} MB in {took_s:.1f} s with {max(peak_mb):.0f} "
          f"MB of memory, and 99% of the leader's polls were within {lag_s:.2g} s of their "
          f"time: {rig.verdict(met)}")
    return met


def main():
    parts = {part.__name__: part for part in (burst, quiet, churn, catch_up)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--workflows", type=int, default=1000)
    parser.add_argument("--churn-s", type=int, default=60)
    parser.add_argument("--store-mb", type=int, default=1000)
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        bench = Bench(stack)
        return not all([parts[name](bench, options) for name in options.parts])


if __name__ == "__main__":
    sys.exit(main())
