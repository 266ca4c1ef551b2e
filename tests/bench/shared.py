"""Workflows that each filter one URL: shared [WORKFLOWS [EVERY [INTERVALS]]].

The defaults are 200 workflows on three workers, polled every 5 seconds for 12 intervals. Every run
is checked against what its filter should pass."""

import contextlib
import sys

import rig
from rig import support
from support.sharing import watch_one_url

DEFAULTS = (200, 5, 12)
WORKFLOWS, EVERY, INTERVALS = [*map(int, sys.argv[1:]), *DEFAULTS[len(sys.argv) - 1:]]


def main():
    with rig.scratch() as folder, contextlib.ExitStack() as stack:
        origin = support.Origin(support.free_port()).start()
        stack.callback(origin.close)
        requests = watch_one_url(
            origin, lambda config: stack.enter_context(support.Coordinator(config, folder, 3)),
            WORKFLOWS, EVERY, INTERVALS)
    rate = (len(requests) - 1) * EVERY / (requests[-1].at - requests[0].at)
    met = abs(rate - 1) < 0.05
    unchanged = sum(request.status == 304 for request in requests)
    print(f"{WORKFLOWS:,} workflows had the runs that their filters pass, from {len(requests)} "
          f"requests, {unchanged} of them answered 304")
    print(f"{rate:.2f} requests an interval, and 1 is the target: {rig.verdict(met)}")
    sys.exit(not met)


if __name__ == "__main__":
    main()
