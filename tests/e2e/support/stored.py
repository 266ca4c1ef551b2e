"""Stored workflows and sources, as a test writes them."""

from .programs import run_program, write_config

LOG = {"notify": {"channel": "log", "message": "${{ item.title }}"}}


def open_config(workflows=None, allow=("127.0.0.1",), **more):
    """A config with the channel `log`, whose stored workflows may reach the addresses in allow."""
    return {"settings": {"allow_private": list(allow), **more.pop("settings", {})},
            "channels": {"log": {"type": "file", "path": "events.jsonl"},
                         **more.pop("channels", {})},
            "workflows": workflows or {}, **more}


def feed_workflow(url=None, steps=(LOG,), trigger=None, **options):
    """With no url it has an empty `sources`."""
    rss = {**({"url": url} if url else {}), "every": "1h", **(trigger or {})}
    return {"trigger": {"rss": rss}, **({} if url else {"sources": []}), "steps": list(steps),
            **options}


def send(running, method, path, body=None, expect=200, **headers):
    """body is text, bytes or data. Gives the Reply."""
    content = {"body": body} if isinstance(body, (str, bytes)) else {"json": body}
    reply = running.request(method, f"/v1/workflows/{path}", **content,
                            headers={k.replace("_", "-"): v for k, v in headers.items()})
    assert reply.status == expect, f"{method} {path} gave {reply.status}: {reply.body[:2000]}"
    return reply


def put(running, name, definition, expect=201, **headers):
    return send(running, "PUT", name, definition, expect, **headers)


def add_sources(running, name, sources, expect=201):
    return send(running, "POST", f"{name}/sources", sources, expect).json


def faults(reply):
    """Each pointer of a 422, with its message."""
    return {error.get("pointer"): error["message"] for error in reply.json["errors"]}


def workflow_names(running):
    return [workflow["name"] for workflow in running.get("/v1/workflows", limit=1000)["workflows"]]


def fired(running, name):
    """Polls, and gives the titles of all the workflow's runs so far."""
    assert running.poll(name)["ok"]
    return [run["item"]["title"] for run in running.runs(name)]


def refused_start(stopped, config):
    """What a coordinator says that will not start with config."""
    write_config(stopped.config_path, config)
    done = run_program(*stopped.argv, expect=None)
    assert done.returncode != 0
    return done.stderr


def site(origin, feed):
    """Serves a home page that links to feed, and gives the page's URL."""
    origin.serve("/posts.xml", feed)
    return origin.serve("/", '<html><link rel=alternate type=application/rss+xml href=posts.xml>')
