#!/usr/bin/python3
"""CPU per poll of Picket and of small pollers on Go, Node and Python, against one nginx.

A peer is called as `PEER URLS ROUNDS OUT`. It polls each URL once, prints "ready" and waits for a
line; polls them all ROUNDS times, writing [url, title] to OUT for each new item; then prints "done"
and waits again. Picket runs by its own schedule, at 100,000 polls a minute, or a tenth of that
with new connections. Only the rounds are measured, and the slower peers poll fewer feeds.

nginx answers a request that has the ETag of one version with the next, so that every poll of every
poller finds exactly one new item. A peer parses a changed feed whole, so that is also what its
first read costs, without its start and its warming up."""

import argparse
import dataclasses
import gzip
import json
import os
import statistics
import subprocess
from pathlib import Path

import rig
from rig import support

PEERS = Path(__file__).parent / "peers"
FEEDS, ROUNDS, SETTLING_ROUNDS = 1000, 8, 2
LAST_VERSION = ROUNDS + SETTLING_ROUNDS
FIRST_READS = 6000


@dataclasses.dataclass
class Peer:
    argv: list
    feeds: int
    rounds: int
    parses: bool = True


@dataclasses.dataclass
class Work:
    name: str
    urls: list
    title_of: object  # from a version to its new item's title; None if nothing is ever new
    against: str
    most: float  # the target: Picket's CPU as a part of that peer's
    polls_a_minute: int = 100_000
    first_read: bool = False


def write_versions(www, name, make, compressed=False):
    for version in range(LAST_VERSION + 1):
        body = make(version)
        rig.put(www / name / f"{version}.xml", body)
        if compressed:
            rig.put(www / name / f"{version}.xml.gz", gzip.compress(body))


def grow(body, version):
    """A real feed with one item more for each version."""
    entry = b"<item>" not in body
    added = "".join(
        f"<entry><id>added-{n}</id><title>Added {n}</title></entry>" if entry else
        f"<item><guid>added-{n}</guid><title>Added {n}</title></item>"
        for n in range(version, 0, -1))
    tag = b"<entry>" if entry else b"<item>"
    return body.replace(tag, added.encode() + tag, 1)


def real_feeds():
    """The well-formed RSS and Atom feeds in UTF-8, which every peer can read."""
    folder = support.environment.CORPORA / "feeds"
    if not folder.exists():
        print(f"Skipping the real feeds: {folder} is missing")
        return []
    listed = map(json.loads, (folder / "expected.jsonl").read_text().splitlines())
    bodies = [(folder / feed["file"]).read_bytes() for feed in listed
              if feed["well_formed"] and feed["format"] != "jsonfeed"]
    return [body for body in bodies if body.decode(errors="replace").encode() == body
            and (b"<rss" in body[:2000] or b"<feed" in body[:2000]) and grow(body, 1) != body]


def nginx_body(port, tls_ports, hosts, authority):
    steps = "".join(f"""'"v{n}"' {n + 1}; """ for n in range(LAST_VERSION))
    chain = (f"""if ($http_if_none_match = '"v{LAST_VERSION}"') {{ return 304; }} """
             """etag off; add_header ETag '"v$next"'; add_header Last-Modified ''; """
             "rewrite ^/chain/([^/]+)/.* /$1/$next.xml break;")
    body = f"""
        map $http_if_none_match $next {{ default 0; {steps} }}
        server {{
          listen 127.0.0.1:{port};
          location /chain/ {{ {chain} }}
          location /bare/ {{ etag off; add_header Last-Modified ''; try_files /plain/0.xml =404; }}
          location /same/ {{ try_files /plain/0.xml =404; }}
        }}
        ssl_protocols TLSv1.2 TLSv1.3;"""
    for host in hosts:
        certificate, key = authority.issue(host)
        body += (f"server {{ listen {host}:{tls_ports[0]} ssl; listen {host}:{tls_ports[1]} ssl; "
                 f"ssl_certificate {certificate}; ssl_certificate_key {key}; "
                 f"location /chain/ {{ {chain} }} "
                 "location /close/ { keepalive_timeout 0; " + chain.replace("/chain/", "/close/")
                 + "} }\n")
    return body


def check(name, work, found, expected):
    if sorted(found) != sorted(expected):
        odd = list(set(found) ^ set(expected))[:3]
        raise SystemExit(f"{name} found other items than expected in '{work.name}': "
                         f"{len(found)} for {len(expected)}, such as {odd}")


def expected_items(work, urls, rounds):
    versions = range(1, rounds + 1) if work.title_of else []
    return [(url, work.title_of(version)) for url in urls for version in versions]


def measure_peer(name, peer, work, folder, ca_file):
    urls = work.urls[:peer.feeds]
    (folder / "urls").write_text("\n".join(urls) + "\n")
    out = folder / "found"
    out.write_text("")
    env = support.environment.child_environment(
        {"SSL_CERT_FILE": ca_file, "NODE_EXTRA_CA_CERTS": ca_file})
    with subprocess.Popen([*peer.argv, folder / "urls", str(peer.rounds), out], env=env, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        marks = []
        for word in ("ready", "done"):
            if process.stdout.readline().strip() != word:
                raise SystemExit(f"{name} failed in '{work.name}'")
            marks.append(rig.cpu_s([process.pid]))
            print(file=process.stdin, flush=True)
    if peer.parses:
        check(name, work, [tuple(pair) for pair in support.json_lines(out.read_text())],
              expected_items(work, urls, peer.rounds))
    return (marks[1] - marks[0]) / (len(urls) * peer.rounds) * 1e6


def mark(running, pids, total):
    """The polls, the CPU and the 304s, once there have been so many polls."""
    def polls():
        counts = running.stats()["polls"]
        return counts["total"] >= total and (
            counts["total"], rig.cpu_s(pids), counts["not_modified"])
    return running.wait_until(polls, interval=0.1, timeout=600)


def us_a_poll(first, last):
    return (last[1] - first[1]) / (last[0] - first[0]) * 1e6


def measure_first_reads(work, folder):
    """There are enough of them that the store flushes meanwhile."""
    urls = [f"{work.urls[n % len(work.urls)]}/{n}" for n in range(FIRST_READS)]
    with support.Coordinator(rig.picket_config(urls, "1h"), folder, os.cpu_count()) as running:
        pids = running.family()
        first, last = mark(running, pids, 100), mark(running, pids, len(urls))
        if running.stats()["polls"]["failed"] or running.workflow("w.f0")["polls"][0][
                "items"] != 50:
            raise SystemExit(f"Picket did not read the feeds:\n{running.log[-2000:]}")
    return us_a_poll(first, last)


def measure_picket(work, folder, ca_file):
    if work.first_read:
        return measure_first_reads(work, folder)
    every = f"{len(work.urls) * 60_000 // work.polls_a_minute}ms"
    config = rig.picket_config(work.urls, every, ca_file=str(ca_file))
    with support.Coordinator(config, folder, workers=os.cpu_count()) as running:
        pids = running.family()
        first, last = (mark(running, pids, rounds * len(work.urls))
                       for rounds in (SETTLING_ROUNDS, LAST_VERSION))
        expected = expected_items(work, work.urls, LAST_VERSION)
        if expected and last[2] > len(work.urls) // 10:
            raise SystemExit(f"Picket fell behind in '{work.name}': is the machine idle?")
        running.wait_until(lambda: running.stats()["runs"]["succeeded"] >= len(expected))
        events = [event["data"] for event in running.events()]
        check("Picket", work, [(work.urls[int(data["workflow"][3:])], data["message"])
                               for data in events], expected)
        if running.stats()["polls"]["failed"]:
            raise SystemExit(f"Picket failed polls in '{work.name}':\n{running.log[-2000:]}")
    return us_a_poll(first, last)


def measure_all(work, peers, folder, ca_file):
    return {"Picket": measure_picket(work, folder, ca_file)} | {
        name: measure_peer(name, peer, work, folder, ca_file) for name, peer in peers.items()}


def report(work, runs):
    """Each cost is the median of the runs, and so is the ratio."""
    costs = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    parsers = {name: cost for name, cost in costs.items() if name not in ("Picket", "libcurl")}
    line = f"{work.name:28}" + "".join(f"{cost:10.0f}" for cost in costs.values())
    against = min(parsers, key=parsers.get, default=None) if work.against == "fastest" else "Go"
    if against in costs:
        ratio = statistics.median(run["Picket"] / run[against] for run in runs)
        line += (f"   {1 / ratio:.1f} times less than {against}" if ratio < 1 else
                 f"   {ratio:.2f} times {against}'s") + f": {rig.verdict(ratio <= work.most)}"
    print(line, flush=True)


def list_work(www, port, tls_ports, hosts):
    def urls(path):
        return [f"http://127.0.0.1:{port}/{path}/{n}" for n in range(FEEDS)]

    def post(version):
        return f"Post {version + 50}"

    write_versions(www, "plain", rig.generated_feed)
    write_versions(www, "packed", rig.generated_feed, compressed=True)
    real = real_feeds()
    for n, body in enumerate(real):
        write_versions(www, f"real{n}", lambda version: grow(body, version))
    real_urls = [f"http://127.0.0.1:{port}/chain/real{n % len(real)}/{n}"
                 for n in range(FEEDS // len(real) * len(real))] if real else []
    return {
        "changed": Work("changed, one new item", urls("chain/plain"), post, "fastest", 1 / 10),
        "real": Work(f"changed, {len(real)} real feeds", real_urls, "Added {}".format,
                     "fastest", 1 / 10),
        "first": Work("first read", urls("chain/plain"), post, "fastest", 1 / 5, first_read=True),
        "unchanged": Work("unchanged, no validators", urls("bare"), None, "fastest", 1 / 26),
        "304": Work("304", urls("same"), None, "Go", 2),
        "https": Work("HTTPS and gzip, reused", [
            f"https://{host}:{tls_ports[0]}/chain/packed/x" for host in hosts], post,
            "fastest", 1 / 3),
        "handshakes": Work("HTTPS and gzip, new", [
            f"https://{host}:{tls_ports[1]}/close/packed/x" for host in hosts], post, "Go", 1,
            polls_a_minute=10_000),
    }, len(real)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("work", nargs="*",
                        help="changed, real, first, unchanged, 304, https, handshakes")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="measure Picket and libcurl only")
    args = parser.parse_args()
    with rig.scratch() as folder:
        authority, port = support.Authority(folder), support.free_port(3)
        tls_ports = port + 1, port + 2
        hosts = [f"127.1.{n // 250}.{n % 250 + 1}" for n in range(FEEDS)]
        everything, real_count = list_work(folder / "www", port, tls_ports, hosts)
        # Whole sets of the real feeds, so that each peer reads the same mix.
        peers = {"libcurl": Peer([support.BUILD / "tests" / "floor_poller"], FEEDS, ROUNDS, False)}
        if not args.alone:
            peers["Go"] = Peer([support.BUILD / "tests" / "go_poller"], FEEDS, 3)
            peers["Node"] = Peer(["node", PEERS / "poller.js"], 3 * real_count or 300, 3)
            peers["Python"] = Peer(["/usr/bin/python3", PEERS / "poller.py"], real_count or 100, 1)
        print("CPU per poll, microseconds  " + "".join(f"{n:>10}" for n in ["Picket", *peers]))
        with rig.nginx(folder, nginx_body(port, tls_ports, hosts, authority), port):
            for key, work in everything.items():
                if work.urls and key in (args.work or everything):
                    report(work, [measure_all(work, peers, folder / f"{key}{n}", authority.ca_file)
                                  for n in range(args.runs)])


if __name__ == "__main__":
    main()
