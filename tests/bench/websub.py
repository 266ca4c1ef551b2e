"""From a hub's push to the delivery, and floods of pushes: websub [PUSHES [FLOOD_SECONDS]].

The defaults are 100 pushes, and floods of 10 seconds. The feeds are polled once a day, so only a
push can bring an item."""

import concurrent.futures
import contextlib
import statistics
import sys
import time

import rig
from rig import support
from support.websub import Hub, HubFeed, websub_config

DEFAULTS = (100, 10)
PUSHES, FLOOD_S = [*map(int, sys.argv[1:]), *DEFAULTS[len(sys.argv) - 1:]]
RATE, BURST, MIN_EVERY_S, SENDERS = 2, 5, 30, 4


def flood(subscriber, **options):
    until = time.monotonic() + FLOOD_S

    def send(_):
        count = 0
        while time.monotonic() < until:
            assert subscriber.push(**options) == 202
            count += 1
        return count

    with concurrent.futures.ThreadPoolExecutor(SENDERS) as pool:
        return sum(pool.map(send, range(SENDERS)))


def report(met, text):
    print(f"{text}: {rig.verdict(met)}")
    return met


def measure_delay(feeds, subscribers, receiver):
    """Each feed is pushed to once, under the default limits."""
    delays = []
    for name, feed in feeds.items():
        feed.add(name)
        pushed_at = time.monotonic()
        subscribers[name].push(feed.text().encode())
        delivery = receiver.wait_requests(len(delays) + 1, interval=0.002)[-1]
        assert delivery.json["data"]["item"]["title"] == name
        delays.append(delivery.at - pushed_at)
    return report(max(delays) < 1, f"{len(delays)} pushes were delivered in a median of "
                  f"{statistics.median(delays) * 1000:.0f} ms and at most "
                  f"{max(delays) * 1000:.0f} ms; the target is under 1 s")


def measure_flood(running, subscriber, origin, what, limit, **options):
    before, before_mb = len(origin.requests), rig.resident_mb([running.pid])
    pushes = flood(subscriber, **options)
    polls = len(origin.requests) - before
    grown_mb = rig.resident_mb([running.pid]) - before_mb
    return report(min(limit, 1) <= polls <= limit and grown_mb < 10,
                  f"{pushes:,} pushes {what} made {polls} requests, of {limit} allowed, and the "
                  f"coordinator grew by {grown_mb:.1f} MB")


def main():
    with rig.scratch() as folder, contextlib.ExitStack() as stack:
        def serve(host="127.0.0.1", **options):
            made = support.Origin(support.free_port(), host, **options).start()
            stack.callback(made.close)
            return made

        hub, receiver = Hub(serve()), serve(fallback=support.Response("ok"))
        origins = {"forged": serve(), "flooded": serve(), "refusing": serve("127.0.0.2"),
                   "rated": serve("127.0.0.3")}
        timed = [f"feed{n}" for n in range(PUSHES)]
        origins |= dict.fromkeys(timed, serve())
        feeds = {name: HubFeed(hub.url, f"https://example.com/{name}") for name in origins}
        port = support.free_port()
        config = websub_config(port, {name: {"url": origins[name].serve(f"/{name}", feed)}
                                      for name, feed in feeds.items()})
        config["settings"]["hosts"] = {"127.0.0.2": {"min_every": "10ms"},
                                       "127.0.0.3": {"min_every": "10ms", "rate": f"{RATE}/s"}}
        config["channels"] = {"out": {"type": "webhook", "url": receiver.url()}}
        for workflow in config["workflows"].values():
            workflow["steps"] = [{"notify": {"channel": "out", "message": "news"}}]
        running = stack.enter_context(support.Coordinator(config, folder, port=port))
        hub.wait_verified(len(feeds))
        subscribers = {each.topic.split("/")[-1]: each for each in hub.verified}
        origins["refusing"].serve("/refusing", "later", 429, {"Retry-After": "3600"})
        met = [measure_delay({name: feeds[name] for name in timed}, subscribers, receiver)]
        for name, what, limit, options in [
            ("forged", "with a bad signature", 0, {"secret": "wrong"}),
            ("flooded", "under the default limits", BURST + FLOOD_S // MIN_EVERY_S, {}),
            ("rated", f"at a host with a rate of {RATE}/s", RATE * (FLOOD_S + 1), {}),
            ("refusing", "at a source that answers with Retry-After", 1, {}),
        ]:
            met.append(measure_flood(running, subscribers[name], origins[name], what, limit,
                                     **options))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
