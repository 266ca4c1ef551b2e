#!/usr/bin/python3
"""Measures the filters, /v1/causes and the bulk commands over many broken sources, and the longest
that each makes another request wait."""

import argparse
import concurrent.futures
import http.client
import sys
import time

import rig
from rig import support
from support.stored import add_sources, feed_workflow, open_config, put

BATCH, WAIT_MS = 1000, 100


def beside_pings(running, method, path):
    """Gives the answer, its seconds, and the milliseconds of the slowest /healthz meanwhile."""
    connection, slowest = http.client.HTTPConnection(running.address), 0

    def ask():
        began = time.perf_counter()
        reply = running.request(method, path, timeout=3600)
        assert reply.status == 200, reply.text
        return reply.json, time.perf_counter() - began

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        asked = pool.submit(ask)
        while True:
            began = time.perf_counter()
            connection.request("GET", "/healthz")
            connection.getresponse().read()
            slowest = max(slowest, time.perf_counter() - began)
            if concurrent.futures.wait([asked], 0.002).done:
                return *asked.result(), slowest * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=int, default=100_000)
    count, port = parser.parse_args().sources, support.free_port()
    steps = [("POST", "/v1/bulk/poll?category=Old", "failed", count),
             ("GET", "/v1/causes", "total", count),
             ("GET", "/v1/causes?q=absent", "total", 0),
             ("GET", "/v1/workflows?cause=absent", "workflows", []),
             ("POST", "/v1/bulk/remove?error=404&dry_run=true", "workflows", count),
             ("POST", "/v1/bulk/pause?error=404", "workflows", count),
             ("POST", "/v1/bulk/resume?state=paused", "workflows", count),
             ("POST", "/v1/bulk/remove?category=Old", "workflows", count)]
    server, all_met = f"server {{ listen 127.0.0.1:{port}; return 404; }}", True
    with rig.scratch() as folder, rig.nginx(folder, server, port), \
            support.Coordinator(open_config(), folder) as running:
        put(running, "news", feed_workflow(trigger={"every": "24h"}))
        for first in range(0, count, BATCH):
            add_sources(running, "news", [{"url": f"http://127.0.0.1:{port}/{n}", "category": "Old"}
                                          for n in range(first, min(first + BATCH, count))])
        print(f"{count:,} sources (target: no other request waits {WAIT_MS} ms)")
        for method, path, field, expected in steps:
            answer, seconds, wait_ms = beside_pings(running, method, path)
            assert answer[field] == expected, answer
            all_met &= wait_ms < WAIT_MS
            print(f"{method} {path}: {seconds:.2f} s, and others waited up to {wait_ms:.0f} ms: "
                  f"{rig.verdict(wait_ms < WAIT_MS)}")
        assert running.stats()["workflows"]["total"] == 0
    return int(not all_met)


if __name__ == "__main__":
    sys.exit(main())
