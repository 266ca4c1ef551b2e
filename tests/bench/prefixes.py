#!/usr/bin/python3
"""Measures the lists of a token with a prefix, alone and beside a large other prefix."""

import argparse
import concurrent.futures
import statistics
import sys
import time

import rig
from rig import support
from support.hooks import hook_workflow, push
from support.stored import put
from support.tokens import ADMIN, guarded_config, holder, tenant

OWN, SAMPLES = 100, 50
PATHS = ["/v1/runs?order=newest", "/v1/runs?state=failed", "/v1/runs?q=absent", "/v1/instances",
         "/v1/workflows", "/v1/workflows?q=absent", "/v1/definitions", "/v1/hosts", "/v1/stats",
         "/metrics"]


def fill(running, name, workflows, runs):
    own = holder(running, name)
    definition = hook_workflow(trigger={"correlationExpression": "$.id"})
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: put(own, f"{name}.w{n}", definition), range(workflows)))
        list(pool.map(lambda n: push(own, f"{name}.w{n % workflows}", {"id": n}), range(runs)))
    running.wait_until(lambda: own.stats()["runs"]["succeeded"] == runs, timeout=600)


def median_ms(own, path):
    times = []
    for _ in range(SAMPLES):
        began = time.perf_counter()
        assert own.request("GET", path).status == 200
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workflows", type=int, default=20_000)
    parser.add_argument("--runs", type=int, default=200_000)
    options = parser.parse_args()
    config = guarded_config({**tenant("acme"), **tenant("zulu")})
    with rig.scratch() as folder, support.Coordinator(config, folder, token=ADMIN) as running:
        acme = holder(running, "acme")
        fill(running, "acme", OWN, OWN)
        alone = [median_ms(acme, path) for path in PATHS]
        fill(running, "zulu", options.workflows, options.runs)
        beside = [median_ms(acme, path) for path in PATHS]
        assert len(acme.get("/v1/runs", order="newest")["runs"]) == OWN
    print(f"beside {options.workflows:,} workflows and {options.runs:,} runs and instances "
          "(target: at most twice)")
    for path, before, after in zip(PATHS, alone, beside):
        print(f"{path}: {before:.2f} ms, then {after:.2f} ms: {rig.verdict(after <= 2 * before)}")
    return int(any(after > 2 * before for before, after in zip(alone, beside)))


if __name__ == "__main__":
    sys.exit(main())
