"""The program in deploy/examples/trigger-service, against the config beside it."""

import json
import sys

from support import ROOT, Feed, free_port
from support.hooks import SIGNING_SECRET, signed_headers
from support.net import http_request
from support.programs import Daemon

EXAMPLE = ROOT / "deploy/examples/trigger-service"


def test_it_creates_triggers_and_takes_only_signed_events(coordinator, origin, tmp_path):
    port, feed = free_port(), Feed("first")
    config = (EXAMPLE / "picket.yaml").read_text().replace(":8080", f":{port}").replace(
        "settings:", "settings:\n  allow_private: [127.0.0.1]")
    env = {"ACME_TOKEN": "the-token-of-acme", "ACME_SECRET": SIGNING_SECRET}
    running = coordinator(config, env={**env, "PICKET_TOKEN": "the-admin"}, token="the-admin")
    program = Daemon([sys.executable, EXAMPLE / "triggers.py", port,
                      "news=" + origin.serve("/feed", feed)],
                     tmp_path, "triggers", {**env, "PICKET_API": running.address})
    program.start()
    try:
        program.wait_until(lambda: "watching acme.news" in program.stdout)
        running.poll("acme.news")
        feed.add("second")
        running.poll("acme.news")
        running.wait_runs(2)
        body = json.dumps({"id": "x", "data": {"workflow": "by-hand", "message": "third"}})
        statuses = [http_request("POST", f"http://127.0.0.1:{port}/events", body,
                                 headers=signed_headers("x", body, **options)).status
                    for options in ({"key": b"another"}, {"age_s": 3600}, {}, {})]
        assert statuses == [401, 401, 204, 204]
        assert program.stdout.splitlines()[1:] == [
            "acme.news: first", "acme.news: second", "by-hand: third"]
    finally:
        program.kill()
