"""Many workflows on one URL, for a test and for the same at full size."""

import time

from .feeds import Feed

STEPS = [{"notify": {"channel": "log", "message": "m"}}]


def config_of(triggers, kind="rss", **host):
    """triggers maps each workflow's name to its trigger's options."""
    return {"settings": {"hosts": {"127.0.0.1": {"min_every": "50ms", **host}}},
            "channels": {"log": {"type": "file", "path": "events.jsonl"}},
            "workflows": {name: {"trigger": {kind: trigger}, "steps": STEPS}
                          for name, trigger in triggers.items()}}


def fired_pairs(running):
    """The workflow and title of each run that has been delivered."""
    return sorted((event["data"]["workflow"], event["data"]["item"]["title"])
                  for event in running.events())


def watch_one_url(origin, start, count, every_s, rounds):
    """Has count workflows filter one feed, whose host allows four requests an interval. Once they
    have fallen into step, it gains items at every other request. start takes a config and gives a
    Coordinator that runs. Checks the runs, and gives the requests of those rounds."""
    feed, script = Feed(etag=True), []

    def answer(request):
        for title in script.pop(0) if script else ():
            feed.add(title)
        return feed

    url = origin.serve("/feed", answer)
    running = start(config_of(
        {f"w{n}": {"url": url, "every": f"{int(every_s * 1000)}ms", "history": "fire",
                   "where": f"${{{{ item.title | matches('^(all|{n})-') }}}}"}
         for n in range(count)}, rate=f"4/{int(every_s * 1000)}ms"))
    timeout = 30 + 2 * (rounds + 4) * every_s
    running.wait_until(lambda: running.stats()["polls"]["total"] >= 3 * count, timeout=timeout)
    began, changes = time.monotonic(), range(0, rounds, 2)
    script += [() if turn % 2 else (f"all-{turn}", f"{turn % count}-{turn}", f"none-{turn}")
               for turn in range(rounds)]
    expected = sorted([(f"w{n}", f"all-{turn}") for n in range(count) for turn in changes]
                      + [(f"w{turn % count}", f"{turn % count}-{turn}") for turn in changes])
    running.wait_until(lambda: not script and len(running.events()) >= len(expected),
                       timeout=timeout)
    assert fired_pairs(running) == expected
    return [request for request in origin.requests if request.at > began]
