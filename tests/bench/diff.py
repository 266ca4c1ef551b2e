#!/usr/bin/python3
"""Measures polls that find pages changed: the coordinator's whole CPU time, and the longest hold of
its loop, which is the most CPU time that the loop spends between two answers to /healthz. It fails
if a change does not fire once, or if a page of 2MiB takes a second or holds the loop too long."""

import argparse
import random
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from support import Coordinator, Origin, free_port  # noqa: E402

MIB, WORD_BYTES = 2**20, 8
SMALL_MIB, MAX_SMALL_S = 2, 1
# The loop still writes the batch: the list, and the run's `items`, `added` and `removed`. That is
# twice as much for unrelated pages. An answer takes two passes of the loop, so where several pages
# change it may wait for two batches.
MAX_HOLD_S = {"unrelated": 0.08, "both ends edited": 0.04}


def page(words, in_line):
    return "\n".join(" ".join(words[at:at + in_line]) for at in range(0, len(words), in_line))


def cpu_s(pid, thread="*"):
    files = Path(f"/proc/{pid}/task").glob(f"{thread}/schedstat")
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def poll_all(running, names):
    """Gives the results, and the longest hold."""
    with ThreadPoolExecutor(len(names)) as pool:
        last, longest = cpu_s(running.pid, running.pid), 0
        polls = [pool.submit(running.poll, name) for name in names]
        while True:
            is_done = all(poll.done() for poll in polls)
            running.request("GET", "/healthz")
            now = cpu_s(running.pid, running.pid)
            last, longest = now, max(longest, now - last)
            if is_done:
                return [poll.result() for poll in polls], longest


def measure(site, before, after, count):
    trigger = {"url": site.serve("/", before), "mode": "text", "changed": True, "every": "1h",
               "max_body": "64MiB"}
    names = [f"w{n}" for n in range(count)]
    config = {"workflows": {name: {"trigger": {"web": dict(trigger)}} for name in names}}
    with tempfile.TemporaryDirectory() as folder:
        running = Coordinator(config, Path(folder))
        try:
            running.start()
            first = [running.poll(name) for name in names]
            site.serve("/", after)
            began = cpu_s(running.pid)
            second, hold = poll_all(running, names)
            took = cpu_s(running.pid) - began
        finally:
            running.close()
    if not all(poll["ok"] for poll in first) or any(poll["fired"] != 1 for poll in second):
        sys.exit(f"the change did not fire once: {first}, {second}")
    return took, hold


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=30, help="the size of the larger pages")
    parser.add_argument("--pages", type=int, default=20, help="of 2MiB that change at once")
    arguments = parser.parse_args()
    site, rng, is_slow = Origin(free_port()), random.Random(1), False
    site.start()
    for mib, count in dict.fromkeys([(SMALL_MIB, 1), (SMALL_MIB, arguments.pages),
                                     (arguments.mib, 1)]):
        old, new = ([f"{rng.getrandbits(28):07x}" for _ in range(mib * MIB // WORD_BYTES)]
                    for _ in range(2))
        for name, words in ("unrelated", new), ("both ends edited", ["a", *old[1:-1], "z"]):
            for in_line in 50, 50_000:
                took, hold = measure(site, page(old, in_line), page(words, in_line), count)
                print(f"{count} of {mib}MiB, {name}, {in_line:,} words a line: {took:.2f}s in all, "
                      f"the loop held {1000 * hold:.0f}ms")
                is_slow |= mib == SMALL_MIB and (took >= count * MAX_SMALL_S or
                                                 hold >= min(count, 2) * MAX_HOLD_S[name])
    site.close()
    sys.exit(is_slow)


if __name__ == "__main__":
    main()
