"""Writes a small store with one of everything, which every later version must open.

Run `python3 -m stores.make N` in tests/e2e once, when store format N is first released. An archive
that has been released is never written again."""

import contextlib
import sys
import tarfile
import tempfile
from pathlib import Path

from support import Coordinator, Feed, Origin, free_port, run_picket
from support.sources import wait_first_polls
from support.tokens import ADMIN, audit, holder, token
from support.websub import Hub, HubFeed


class Sources:
    """The sources as the store last saw them. The port is a secret, so that it is no edit."""

    TOKEN = None
    POLLED = ["feed", "rows", "list"]
    RUNS = [("feed", "succeeded")] * 7 + [("feed", "held")] * 5 + [
        ("rows", "waiting"), ("pushed", "failed"), ("gathered", "waiting")]

    def __init__(self, origin):
        self.origin = origin
        self.env = {"ORIGIN": origin.url("")}
        self.feed = Feed(*"abcde")
        for title in "xy":
            self.feed.add(title, guid="shared")
        origin.serve("/feed", self.feed)
        origin.serve("/rows", [{"id": 1, "state": "open"}])
        feed, rows = "${{ env.ORIGIN }}/feed", "${{ env.ORIGIN }}/rows"
        hook = {"webhook": {"token": "sender-token"}}
        self.config = {"settings": {"keep_runs": "36500d"}, "workflows": {
            "feed": {"trigger": {"rss": {"url": feed, "every": "1h"}}},
            "rows": {"steps": [{"wait": "36500d"}], "trigger": {"web": {
                "url": rows, "mode": "json", "idempotency_key": "id", "on_edit": "fire",
                "correlationExpression": "$.id", "history": "fire"}}},
            "list": {"trigger": {"web": {"url": rows, "mode": "json", "changed": True}}},
            "pushed": {"trigger": hook, "steps": [{"exec": ["false"]}]},
            "gathered": {"trigger": hook, "digest": {"every": "36500d"}},
            "paused": {"trigger": {"web": {"url": feed}}},
            "broken": {"trigger": {"web": {"url": "${{ env.ORIGIN }}/gone", "disable_after": 1}}},
        }}

    def push(self, running, workflow="pushed"):
        return running.request("POST", f"/hooks/{workflow}", json={"n": 1},
                               headers={"Authorization": "Bearer sender-token"})

    def change(self):
        self.feed.add("z", guid="shared")
        self.origin.serve("/rows", [{"id": 1, "state": "closed"}])

    def writing(self):
        """Runs what only the writing of the archive needs."""
        return contextlib.nullcontext()

    def add(self, running):
        """Stores what a later format has beyond the first."""

    def check(self, running):
        """Asserts that all that is still there."""


class SourcesOfFormat2(Sources):
    """Adds deferred items, a stored workflow with its key file, the audit log, the index of a
    prefix, a restore, a WebSub callback, and what `max_every` has learnt."""

    TOKEN = ADMIN
    # A URL with a secret gets no callback, so this one is fixed. Only the writing may reach it.
    HUB_PORT = 9372
    HUB_ORIGIN = f"http://127.0.0.1:{HUB_PORT}"
    RUNS = Sources.RUNS + [("backlog", "succeeded")]

    def __init__(self, origin):
        super().__init__(origin)
        origin.serve("/backlog", [])
        self.config["settings"].update(api_token=ADMIN, tokens=token("team", prefix="fe"))
        self.config["workflows"]["backlog"] = {"trigger": {"web": {
            "url": "${{ env.ORIGIN }}/backlog", "mode": "json", "every": "1h", "max_per_poll": 1}}}
        self.config["settings"].update(public_url="https://picket.example",
                                       hosts={"127.0.0.1": {"min_every": "100ms"}})
        self.config["workflows"]["quiet"] = {"trigger": {"rss": {
            "url": self.HUB_ORIGIN + "/feed", "every": "100ms", "max_every": "6h"}}}

    @contextlib.contextmanager
    def writing(self):
        self.config["settings"]["allow_private"] = ["127.0.0.0/8"]
        with contextlib.closing(Origin(self.HUB_PORT).start()) as origin:
            self.hub = Hub(origin, lease_s=None)
            origin.serve("/feed", HubFeed(self.hub.url, origin.url("/feed")))
            yield

    def subscribe(self, running):
        subscriber = running.wait_until(lambda: self.hub.asked)[-1]
        subscriber.callback = subscriber.callback.replace("https://picket.example", running.url)
        assert subscriber.ask().status == 200
        running.wait_until(lambda: running.workflow("quiet")["interval_s"] > 0.1)
        running.post("/v1/workflows/quiet/pause")

    def add(self, running):
        self.subscribe(running)
        wait_first_polls(running, "backlog")
        self.origin.serve("/backlog", [{"id": n} for n in range(3)])
        assert running.poll("backlog")["deferred"] == 2
        running.post("/v1/workflows/backlog/pause")
        stored = {"trigger": {"webhook": {"token": "sender-token"}}}
        assert running.request("PUT", "/v1/workflows/stored", json=stored).status == 201
        holder(running, "team").post("/v1/reload", expect=403)

    def check(self, running):
        entries = [(e["token"], e["action"], e["workflow"], e["status"]) for e in audit(running)]
        assert ("api_token", "put", "stored", 201) in entries
        assert ("team", "refused", None, 403) in entries
        team = holder(running, "team")
        running.wait_until(lambda: team.stats()["runs"]["succeeded"] == len(
            team.runs(state="succeeded")) == len(running.runs("feed", "succeeded")) >= 7)
        assert running.stats()["store"]["restored"]["cause"] == "backup"
        assert self.push(running, "stored").status == 202
        quiet = running.workflow("quiet")
        assert quiet["websub"]["hub"] == self.HUB_ORIGIN + "/hub" and quiet["interval_s"] > 0.1
        assert running.workflow("backlog")["deferred"] == 2
        running.post("/v1/workflows/backlog/resume")
        running.wait_until(lambda: running.poll("backlog") and len(running.runs("backlog")) == 3)


SOURCES_BY_FORMAT = {1: Sources, 2: SourcesOfFormat2}


def fill(running, sources):
    wait_first_polls(running, "paused", "broken", *sources.POLLED)
    for item in sources.feed.items[2:]:
        item["guid"] += "-changed"
    running.poll("feed")
    running.post("/v1/workflows/paused/pause")
    sources.add(running)
    sources.push(running)
    sources.push(running, "gathered")
    running.wait_until(lambda: sorted(
        (run["workflow"], run["state"]) for run in running.runs()) == sorted(sources.RUNS))


def write_archive(version, archive):
    sources = SOURCES_BY_FORMAT[version](Origin(free_port()).start())
    with tempfile.TemporaryDirectory() as name, sources.writing():
        folder, data = Path(name), Path(name) / "restored"
        with Coordinator(sources.config, folder, env=sources.env, token=sources.TOKEN) as running:
            fill(running, sources)
            running.cli("backup", "backup")
        # This leaves both a table and a log, so that the archive has each form.
        run_picket("restore", folder / "backup", "--data", data)
        with Coordinator(sources.config, folder, env=sources.env, token=sources.TOKEN,
                         data=data) as running:
            running.stop()
        with tarfile.open(archive, "x:gz") as tar:
            for file in sorted([*data.glob("store/*"), *data.glob("store.key")]):
                if not file.name.startswith(("LOG", "OPTIONS")):
                    tar.add(file, "data" / file.relative_to(data))
    sources.origin.close()


if __name__ == "__main__":
    write_archive(int(sys.argv[1]), Path(__file__).parent / f"format-{sys.argv[1]}.tar.gz")
