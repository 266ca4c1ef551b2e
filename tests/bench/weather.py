"""Healthy feeds beside every kind of bad neighbour: weather [FEEDS [HOSTS [SECONDS [EVERY]]]].

A third of the hosts hang, drip, flap, answer 429 or send oversized bodies. A database hangs, a
receiver is down, and a regex is costly, in a `where` and in a step's `if`. The defaults are 20,000
feeds on 2,000 loopback hosts, polled every 30 seconds for 300.

Lag is measured at the origin. From its third on, a feed's requests are due EVERY apart, and the one
that came earliest for its turn counts as on time. So a poll that is left out makes the next a whole
interval late. The second and third come early, to spread the feeds, at times that the origin cannot
know: they are held to EVERY after the one before, and count toward the worst lag alone."""

import asyncio
import collections
import contextlib
import gzip
import json
import multiprocessing
import random
import resource
import socket
import sys
import time
from pathlib import Path

import rig
from rig import support

DEFAULTS = (20000, 2000, 300, 30)
FEEDS, HOSTS, SECONDS, EVERY = [*map(int, sys.argv[1:]), *DEFAULTS[len(sys.argv) - 1:]]
TROUBLES = ("hang", "drip", "flap", "refuse", "oversize")
EXPECTED_ATTENTION = {"failing", "late", "channel_down"}
COSTLY = "${{ item.summary | matches('.+(urgent|critical).+') }}"
SPREADING_POLLS = 2
PADDING = b" " * 65536
BOMB = gzip.compress(PADDING * 200)


def address(host):
    return f"127.5.{host // 250}.{host % 250 + 1}"


def trouble_of(host):
    return TROUBLES[host // 3 % len(TROUBLES)] if host % 3 == 1 else None


def feed_text(feed, newest, count=10, summary="News"):
    items = "".join(f"<item><title>{feed}/{n}</title><guid>{feed}/{n}</guid>"
                    f"<description>{summary}</description></item>"
                    for n in range(newest, newest - count, -1))
    return f'<rss version="2.0"><channel><title>F</title>{items}</channel></rss>'.encode()


def head(status, *lines):
    return "\r\n".join([f"HTTP/1.1 {status} X", *lines, "", ""]).encode()


def whole(body, *lines):
    return head(200, f"Content-Length: {len(body)}", *lines) + body


async def listen(hosts, port, answer):
    async def serve(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(
                OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                request, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")
                headers = dict(line.lower().split(": ", 1) for line in lines if line)
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                await answer(request.split()[1][1:], headers, body, reader, writer)

    return await asyncio.start_server(serve, [address(host) for host in hosts], port)


async def answer_badly(path, headers, body, reader, writer):
    feed = int(path)
    trouble, variant = trouble_of(feed % HOSTS), feed // HOSTS % 10
    phase = int(time.monotonic() / (1.5 * EVERY) + feed % HOSTS) % 4
    if trouble == "hang" or trouble == "flap" and phase == 1:
        await reader.read()
    elif trouble == "flap" and phase == 3:
        raise ConnectionResetError
    elif trouble == "flap":
        writer.write(whole(feed_text(feed, 0)))
    elif trouble == "refuse":
        writer.write(head(429, "Content-Length: 0", f"Retry-After: {EVERY}"))
    elif trouble == "oversize" and variant == 1:
        writer.write(whole(BOMB, "Content-Encoding: gzip"))
    elif trouble == "oversize":
        length = "Connection: close" if variant == 0 else "Content-Length: 50000000"
        writer.write(head(200, length))
        while True:
            writer.write(PADDING)
            await writer.drain()
            await asyncio.sleep(0.001)
    else:
        writer.write(head(200, "Content-Length: 5000000") + PADDING * (32 if variant == 0 else 2))
        while True:
            await writer.drain()
            await asyncio.sleep(1)
            writer.write(b" ")


class Healthy:
    """The feeds that answer, and their receiver. Each gains an item at one poll in four."""

    def __init__(self, calm):
        self.calm, self.random = calm, random.Random(1)
        self.arrivals, self.newest = collections.defaultdict(list), collections.Counter()
        self.delivered = collections.Counter()

    async def answer(self, path, headers, body, reader, writer):
        if path == "receive":
            self.delivered[json.loads(body)["data"]["item"]["title"]] += 1
            writer.write(whole(b""))
        elif not path.isdigit():
            self.newest[path] += 20
            summary = "The release of this patch adds a fix to the server and its client. " * 30
            writer.write(whole(feed_text(path, self.newest[path], 30, summary)))
        else:
            self.answer_feed(int(path), headers, writer)

    def answer_feed(self, feed, headers, writer):
        if not self.calm.is_set():
            self.newest[feed] += bool(self.arrivals[feed]) and self.random.random() < 0.25
            self.arrivals[feed].append(time.monotonic())
        tag = f'"{self.newest[feed]}"'
        writer.write(head(304) if headers.get("if-none-match") == tag
                     else whole(feed_text(feed, self.newest[feed]), f"ETag: {tag}"))

    def report(self):
        return self.arrivals, self.delivered, {f"{feed}/{n + 1}" for feed in self.arrivals
                                               for n in range(self.newest[feed])}


def run_origin(healthy, port, calm, pipe):
    """The bad hosts have a process of their own, so that they do not delay the measurement."""
    async def main():
        origin = Healthy(calm)
        hosts = [host for host in range(HOSTS) if (trouble_of(host) is None) == healthy]
        async with await listen(hosts, port, origin.answer if healthy else answer_badly):
            pipe.send(None)
            while await asyncio.to_thread(pipe.recv):
                pipe.send(origin.report())

    asyncio.run(main())


@contextlib.contextmanager
def origin_process(healthy, port, calm):
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=run_origin, args=(healthy, port, calm, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        yield lambda: (ours.send(True), ours.recv())[1]
    finally:
        process.kill()


def config(port, database_port, closed_port):
    def feed(path, **options):
        url = f"http://{address(0)}:{port}/{path}"
        return {"rss": {"url": url, "every": f"{EVERY}s", **options}}

    def notify(channel):
        return [{"notify": {"channel": channel, "message": "m"}}]

    rows = {"polling": {"connectionRef": "hung", "query": "SELECT id FROM t",
                        "history": "baseline"}}
    return {
        "settings": {"hosts": {address(host): {"min_every": "1s"} for host in range(HOSTS)}},
        "alerts": {"channel": "ops", "down_after": "10s"},
        "channels": {"ok": {"type": "webhook", "url": f"http://{address(0)}:{port}/receive"},
                     "down": {"type": "webhook", "url": f"http://127.0.0.1:{closed_port}/"},
                     "ops": {"type": "file", "path": "events.jsonl"}},
        "connections": {"hung": {"url": f"postgres://u@127.0.0.1:{database_port}/db"}},
        "workflows": {
            "costly-where": {"trigger": feed("where", where=COSTLY)},
            "costly-if": {"trigger": feed("if"), "steps": [{"if": COSTLY, "wait": "1s"}]},
            "undelivered": {"trigger": feed("undelivered"), "steps": notify("down")},
            **{f"database-{n}": {"trigger": rows} for n in range(100)},
            "feeds": {"trigger": {"rss": {"every": f"{EVERY}s", "history": "baseline"}},
                      "steps": notify("ok"),
                      "sources": {f"f{n:07}": f"http://{address(n % HOSTS)}:{port}/{n}"
                                  for n in range(FEEDS)}}}}


def family(pid):
    children = [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children")
                for child in path.read_text().split()]
    return [pid, *children]


def watch(running):
    """Gives the peak of the processes' summed memory, and every kind that needed attention."""
    peak_mb, kinds, end = 0, set(), time.monotonic() + SECONDS
    while time.monotonic() < end:
        with contextlib.suppress(FileNotFoundError):
            peak_mb = max(peak_mb, rig.resident_mb(family(running.process.pid)))
        kinds |= {entry["kind"] for entry in running.stats()["attention"]}
        time.sleep(0.25)
    return peak_mb, kinds


def lags_s(times, end):
    times = times[SPREADING_POLLS:]
    if not times:
        return []
    offsets = [at - turn * EVERY for turn, at in enumerate(times)]
    due = min(offsets)
    still_waiting = end - len(times) * EVERY - due
    return [offset - due for offset in offsets] + [still_waiting] * (still_waiting > 0)


def spreading_lag_s(times, end):
    early = [*times, end][:SPREADING_POLLS + 1]
    return max(after - before - EVERY for before, after in zip(early, early[1:]))


def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    port, calm = support.free_port(), multiprocessing.Event()
    with (origin_process(True, port, calm) as report, origin_process(False, port, calm),
          socket.create_server(("127.0.0.1", 0)) as database, rig.scratch() as folder,
          support.Coordinator(config(port, database.getsockname()[1], support.free_port()), folder,
                              workers=2) as running):
        peak_mb, kinds = watch(running)
        end = time.monotonic()
        calm.set()
        stats = running.stats()
        with contextlib.suppress(AssertionError):
            support.wait_for(lambda: (seen := report())[2] <= set(seen[1]), timeout=10, interval=1)
        arrivals, delivered, published = report()

    healthy = sum(trouble_of(feed % HOSTS) is None for feed in range(FEEDS))
    lags = sorted(lag for times in arrivals.values() for lag in lags_s(times, end))
    p99 = lags[int(0.99 * len(lags))]
    worst = max(lags[-1], *(spreading_lag_s(times, end) for times in arrivals.values()))
    once = sum(delivered[title] == 1 for title in published)
    print(f"{FEEDS:,} feeds on {HOSTS:,} hosts, every {EVERY} s for {SECONDS} s: {stats['polls']}")
    results = {
        f"{len(arrivals):,} of {healthy:,} healthy feeds polled": len(arrivals) == healthy,
        f"p99 lag of their {len(lags):,} polls {p99:.3f} s, under 1 s": p99 < 1,
        f"worst lag {worst:.3f} s, under 3 s": worst < 3,
        f"{once:,} of {len(published):,} items delivered once, in {delivered.total():,} deliveries":
            0 < once == len(published) == delivered.total(),
        f"all processes together at most {peak_mb:.0f} MB, under 500 MB": peak_mb < 500,
        f"attention named {', '.join(sorted(kinds))}": EXPECTED_ATTENTION <= kinds,
    }
    for text, met in results.items():
        print(f"{text}: {rig.verdict(met)}")
    sys.exit(not all(results.values()))


if __name__ == "__main__":
    main()
