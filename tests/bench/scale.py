#!/usr/bin/python3
"""Many feeds, with the origin on the same cores: in each interval 5% have a new item, and the rest
answer 304. Prints start-up time, CPU per poll, schedule lag and memory."""

import argparse
import dataclasses
import os
import time

import rig
from rig import support

GROUPS, HOSTS = 20, 100


@dataclasses.dataclass
class Mark:
    at: float
    polls: int
    cpu_s: float
    coordinator_cpu_s: float
    lag: dict


@dataclasses.dataclass
class Result:
    start_s: float
    first_read_s: float
    cpu_us: float
    coordinator_cpu_us: float
    lag_p99_s: float
    first_mb: float
    last_mb: float
    peak_mb: float


class Watch:
    def __init__(self, running):
        self.running, self.pids, self.peak_mb = running, running.family(), 0

    def mark(self):
        return Mark(time.monotonic(), self.running.stats()["polls"]["total"], rig.cpu_s(self.pids),
                    rig.cpu_s([self.running.pid]), rig.lag_buckets(self.running))

    def memory_mb(self):
        now = rig.resident_mb(self.pids)
        self.peak_mb = max(self.peak_mb, now)
        return now

    def until(self, condition):
        self.running.wait_until(lambda: self.memory_mb() and condition(), interval=0.5,
                                timeout=7200)
        return self.mark()


def measure(feeds, every_s, intervals, workers=os.cpu_count(), chatty=False):
    """intervals may end in a fraction. The first read of every feed comes before them."""
    with rig.scratch() as folder:
        port = support.free_port()
        for group in range(GROUPS):
            rig.put(folder / "www" / f"{group}.xml", rig.generated_feed(0))
        hosts = [f"127.0.0.{n + 1}" for n in range(HOSTS)]
        body = ("server { " + "".join(f"listen {host}:{port}; " for host in hosts)
                + r"rewrite ^/(\d+)/ /$1.xml break; }")
        urls = [f"http://{hosts[n // GROUPS % HOSTS]}:{port}/{n % GROUPS}/{n}"
                for n in range(feeds)]
        running = support.Coordinator(rig.picket_config(urls, f"{every_s}s"), folder, workers)
        with rig.nginx(folder, body, port):
            began = time.monotonic()
            with running:
                return follow(Watch(running), folder / "www", feeds, every_s, intervals,
                              time.monotonic() - began, chatty)


def follow(watch, www, feeds, every_s, intervals, start_s, chatty):
    def tell(label, before, after):
        polls = after.polls - before.polls
        if chatty:
            print(f"  {label:11} {polls:8} polls in {after.at - before.at:4.0f} s, "
                  f"{(after.cpu_s - before.cpu_s) / polls * 1e6:4.0f} us each, p99 lag under "
                  f"{rig.lag_p99_s(before.lag, after.lag):.3f} s, {watch.memory_mb():.0f} MB",
                  flush=True)

    def reads():
        """Second polls can overtake the last first ones, so the total would not do."""
        polls = running.stats()["polls"]
        return polls["total"] - polls["not_modified"]

    running = watch.running
    zero = watch.mark()
    first = last = watch.until(lambda: reads() >= feeds)
    tell("first read", zero, first)
    first_mb, number = None, 0
    while number < intervals:
        feed = rig.generated_feed(1 + number // GROUPS)
        rig.put(www / f"{number % GROUPS}.xml", feed, number + 1)
        number += 1
        end = first.at + min(number, intervals) * every_s
        before, last = last, watch.until(lambda: time.monotonic() >= end)
        tell(f"interval {number}", before, last)
        first_mb = first_mb or watch.memory_mb()
    polls, last_mb = last.polls - first.polls, watch.memory_mb()
    if number == intervals:
        expected = sum(len(range(group % GROUPS, feeds, GROUPS)) for group in range(number))
        running.wait_until(lambda: running.stats()["runs"]["succeeded"] >= expected,
                           f"{expected} runs", timeout=2 * every_s + 60, interval=0.5)
        assert sum(running.stats()["runs"].values()) == expected, "one run for each new item"
    assert running.stats()["polls"]["failed"] == 0, running.log[-2000:]
    return Result(start_s, first.at - zero.at, (last.cpu_s - first.cpu_s) / polls * 1e6,
                  (last.coordinator_cpu_s - first.coordinator_cpu_s) / polls * 1e6,
                  rig.lag_p99_s(first.lag, last.lag), first_mb, last_mb, watch.peak_mb)


def hundred_thousand(args):
    minutes = args.minutes or 10
    print(f"100,000 feeds every minute, for {minutes} minutes")
    large = measure(100_000, 60, minutes, chatty=True)
    print(f"p99 lag under {large.lag_p99_s:.3f} s: {rig.verdict(large.lag_p99_s < 1)}")
    print(f"memory {large.first_mb:.0f} MB after the first interval, {large.last_mb:.0f} MB after "
          f"the last, {large.peak_mb:.0f} MB at most: {rig.verdict(large.peak_mb < 500)}")
    small = measure(10_000, 60, 1)
    growth = large.cpu_us / small.cpu_us
    print(f"CPU per poll {small.cpu_us:.0f} us at 10,000 feeds and {large.cpu_us:.0f} us at "
          f"100,000, {growth:.2f} times: {rig.verdict(growth <= 1.3)}")
    print(f"start-up {small.start_s:.2f} s and {large.start_s:.2f} s: "
          f"{rig.verdict(large.start_s <= 10 * small.start_s)}")


def million(args):
    minutes = args.minutes or 15
    print(f"1,000,000 feeds every 5 minutes: the first read, then {minutes} minutes")
    result = measure(1_000_000, 300, minutes / 5, chatty=True)
    print(f"start-up {result.start_s:.1f} s, first read {result.first_read_s:.0f} s: "
          f"{rig.verdict(result.start_s + result.first_read_s < 600)}")
    print(f"p99 lag under {result.lag_p99_s:.3f} s: {rig.verdict(result.lag_p99_s < 1)}")
    print(f"{result.peak_mb:.0f} MB at most: {rig.verdict(result.peak_mb < 2000)}")


def workers(_):
    print("5,000 feeds at 100,000 polls a minute")
    for count in (1, 2, 4, 32):
        cost_us = measure(5000, 3, 4, count).coordinator_cpu_us
        print(f"{count:3} workers: the coordinator takes {cost_us:.1f} us a poll, so one core "
              f"of it is full at {60e6 / cost_us:,.0f} polls a minute", flush=True)


if __name__ == "__main__":
    benchmarks = {"100k": hundred_thousand, "million": million, "workers": workers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--minutes", type=int)
    arguments = parser.parse_args()
    benchmarks[arguments.benchmark](arguments)
