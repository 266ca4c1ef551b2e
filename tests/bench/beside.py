#!/usr/bin/python3
"""CPU per poll and memory per workflow of this build and another, such as an earlier release.

The two take turns at each figure, as a machine's speed drifts. A figure is the median of the runs,
and a difference is the median of the turns."""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

import compare
import rig
from rig import support

WORK, MEMORY = ["changed", "unchanged", "304"], "memory"


def bytes_per_workflow(folder, port):
    """The growth of all processes from a small config to a large one, each read once."""
    sizes = {}
    for count in (1000, 30_000):
        urls = [f"http://127.0.0.1:{port}/same/{n}" for n in range(count)]
        with support.Coordinator(rig.picket_config(urls, "10s"), folder / str(count)) as running:
            running.wait_until(lambda: running.stats()["polls"]["not_modified"] >= count,
                               interval=0.2, timeout=600)
            sizes[count] = rig.resident_mb(running.family()) * 1e6
    return (sizes[30_000] - sizes[1000]) / 29_000


def measure(key):
    with rig.scratch() as folder:
        authority, port = support.Authority(folder), support.free_port(3)
        tls_ports = port + 1, port + 2
        work, _ = compare.list_work(folder / "www", port, tls_ports, [])
        with rig.nginx(folder, compare.nginx_body(port, tls_ports, [], authority), port):
            if key == MEMORY:
                return bytes_per_workflow(folder, port)
            return compare.measure_picket(work[key], folder / key, authority.ca_file)


def measure_build(build, key):
    done = subprocess.run([sys.executable, __file__, "--only", key], stdout=subprocess.PIPE,
                          env=os.environ | {"PICKET_BUILD": str(build)}, check=True, text=True)
    return float(done.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("other", nargs="?", type=Path, help="the other build's folder")
    parser.add_argument("--runs", type=int, default=7, help="of CPU; memory takes a third")
    parser.add_argument("--only", choices=[*WORK, MEMORY], help="alone, it prints this build's")
    args = parser.parse_args()
    if not args.other:
        print(measure(args.only or parser.error("name the other build")))
        return
    print(f"{'':24}{'other':>10}{'this':>10}")
    for key in [args.only] if args.only else [*WORK, MEMORY]:
        turns = [(measure_build(args.other.resolve(), key), measure_build(support.BUILD, key))
                 for _ in range(-(-args.runs // 3) if key == MEMORY else args.runs)]
        other, this = map(statistics.median, zip(*turns))
        more = statistics.median(this / other - 1 for other, this in turns)
        name = "bytes a workflow" if key == MEMORY else f"{key}, µs a poll"
        print(f"{name:24}{other:10.0f}{this:10.0f}{more:+10.1%}")


if __name__ == "__main__":
    main()
