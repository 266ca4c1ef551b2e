"""A simulated month under `max_every`: month [EVERY [MAX_EVERY [FEEDS]]].

The real engine runs on a simulated clock (month.c), once with `max_every` and once without. The
defaults are the `every` of `rss`, 1m, a `max_every` of 6h, and 20 feeds of each posting rate. A
feed lists 20 items, posts at random, and gives no hint of when to come back."""

import collections
import dataclasses
import json
import statistics
import subprocess
import sys

import rig

DEFAULTS = ("1m", "6h", "20")
EVERY, MAX_EVERY, FEEDS = [*sys.argv[1:], *DEFAULTS[len(sys.argv) - 1:]]
TARGET = 0.1


@dataclasses.dataclass
class Totals:
    plain: int = 0
    slowed: int = 0
    missed: int = 0
    added_minutes: list[float] = dataclasses.field(default_factory=list)

    def add(self, plain: dict, slowed: dict) -> None:
        self.plain += plain["requests"]
        self.slowed += slowed["requests"]
        for before, after in zip(plain["delays_ms"], slowed["delays_ms"], strict=True):
            if min(before, after) < 0:
                self.missed += 1
            else:
                self.added_minutes.append((after - before) / 60000)

    def row(self, name: str) -> str:
        added = sorted(self.added_minutes) or [0.0]
        return (f"{name:9}{len(self.added_minutes) + self.missed:7,}{self.missed:7,}"
                f"{self.plain:11,}{self.slowed:9,}{self.slowed / self.plain:7.1%}"
                f"{statistics.median(added):8.0f}{added[len(added) * 99 // 100]:6.0f}"
                f"{added[-1]:6.0f}")


def run(max_every: str) -> list[dict]:
    done = subprocess.run([rig.support.BUILD / "tests/month", EVERY, max_every, FEEDS],
                          stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def main() -> None:
    by_rate, whole = collections.defaultdict(Totals), Totals()
    for plain, slowed in zip(run("none"), run(MAX_EVERY), strict=True):
        by_rate[plain["rate"]].add(plain, slowed)
        whole.add(plain, slowed)
    print(f"30 days, {FEEDS} feeds of each rate, every: {EVERY}, max_every: {MAX_EVERY}")
    print(f"{'':23}{'requests':>20}{'':7}{'minutes added':>20}")
    print(f"{'rate':9}{'posts':>7}{'missed':>7}{'without':>11}{'with':>9}{'share':>7}"
          f"{'median':>8}{'p99':>6}{'worst':>6}")
    for name, totals in [*by_rate.items(), ("all", whole)]:
        print(totals.row(name))
    met = whole.slowed <= TARGET * whole.plain and whole.missed == 0
    print(f"The target is a tenth of the requests, and no post missed: {rig.verdict(met)}")
    sys.exit(not met)


if __name__ == "__main__":
    main()
