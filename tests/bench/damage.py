#!/usr/bin/python3
"""Damages each kind of file in a store many times, by a flipped bit, a cut or removal.

Each time Picket must keep every acknowledged run or name the damage, and delete no intact file.
`picket verify` must agree, and its repair must be sound."""

import argparse
import collections
import importlib
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
damage = importlib.import_module("support.damage")

# No trial depends on a sync, and on a disk they take most of its time.
SCRATCH = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def try_one(specimen, kind, seed):
    """Gives the outcome, and the share of the runs that a repair saved."""
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        try:
            return specimen.trial(Path(folder), kind, seed), specimen.saved / len(specimen.items)
        except AssertionError as fault:
            print(f"{kind}, seed {seed}: {fault}", flush=True)
            return "wrong", 0


def try_kind(pool, specimens, kind, times):
    results = pool.starmap(try_one, [(specimens[seed % len(specimens)], kind, seed)
                                     for seed in range(times)], chunksize=1)
    outcomes = collections.Counter(outcome for outcome, _ in results)
    saved = sum(share for _, share in results)
    print(f"{kind:9}", *(f"{outcomes[name]:4} {name}" for name in
                         ("whole", "refused", "named", "wrong")),
          f"  a repair saved {saved / times:.0%} of the runs", flush=True)
    return outcomes["wrong"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=200, help="for each kind of file")
    parser.add_argument("--kind", choices=damage.FILES, action="append")
    args = parser.parse_args()
    with multiprocessing.Pool(2 * os.cpu_count()) as pool, tempfile.TemporaryDirectory() as folder:
        specimens = [damage.Specimen(Path(folder) / name, clean_stop=name == "stopped")
                     for name in ("stopped", "killed")]
        return sum(try_kind(pool, specimens, kind, args.times)
                   for kind in args.kind or damage.FILES) > 0


if __name__ == "__main__":
    sys.exit(main())
