"""Every route of the OpenAPI file, with every role and with a prefix."""

import re
import urllib.parse

import pytest

from support import Feed
from support.hooks import hook_workflow, push
from support.stored import LOG, add_sources, feed_workflow, put
from support.tokens import ADMIN, ROLES, audit, guarded_config, holder, tenant, token

OWN = "its subject must be the token's own"
FILTERED = "it keeps to the prefix"
WHOLE = "it concerns the whole coordinator"
NAMELESS = "it tells nothing of any workflow"

# The least role (None if the route needs no API token), what a prefix means to the route, and its
# action in the audit log.
RULES = {
    "GET /": ("read", NAMELESS, None),
    "GET /healthz": (None, NAMELESS, None),
    "GET /readyz": (None, NAMELESS, None),
    "GET /metrics": ("read", FILTERED, None),
    "GET /openapi.json": ("read", NAMELESS, None),
    "POST /hooks/{name}": (None, NAMELESS, None),
    "GET /websub/{token}": (None, NAMELESS, None),
    "POST /websub/{token}": (None, NAMELESS, None),
    "GET /v1/me": ("read", NAMELESS, None),
    **{f"GET /v1/{name}": ("read", FILTERED, None) for name in (
        "stats", "stats/history", "hosts", "channels", "workers", "workflows", "groups", "causes",
        "definitions", "runs", "instances")},
    **{f"GET /v1/{name}": ("read", WHOLE, None) for name in (
        "cluster", "config/versions", "config/versions/{version}")},
    **{f"GET /v1/{name}": ("read", OWN, None) for name in (
        "workflows/{name}", "workflows/{name}/definition", "workflows/{name}/sources",
        "runs/{id}")},
    "POST /v1/workflows/{name}/why": ("read", OWN, None),
    **{f"POST /v1/workflows/{{name}}/{command}": ("operate", OWN, command)
       for command in ("poll", "pause", "resume")},
    **{f"POST /v1/bulk/{command}": ("operate", FILTERED, command)
       for command in ("poll", "pause", "resume")},
    **{f"POST /v1/runs/{run}{command}": ("operate", OWN if run else FILTERED, command)
       for run in ("{id}/", "") for command in ("retry", "replay", "release", "cancel")},
    "POST /v1/workers/{name}/drain": ("operate", WHOLE, "drain"),
    "POST /v1/workflows/{name}/reset": ("edit", OWN, "reset"),
    "POST /v1/workflows/{name}/sources": ("edit", OWN, "add"),
    "POST /v1/workflows/{name}/move": ("edit", OWN, "move"),
    "PUT /v1/workflows/{name}": ("edit", OWN, "put"),
    "DELETE /v1/workflows/{name}": ("edit", OWN, "remove"),
    "POST /v1/bulk/remove": ("edit", FILTERED, "remove"),
    "POST /v1/discover": ("edit", NAMELESS, None),
    "POST /v1/preview": ("edit", NAMELESS, None),
    "GET /v1/audit": ("admin", WHOLE, None),
    "POST /v1/reload": ("admin", WHOLE, "reload"),
    "POST /v1/backup": ("admin", WHOLE, "backup"),
}
THEIRS = "zulu"
MOVING = re.compile(r'"(uptime_s|next_poll)":[^,}]*')


def ask(running, route, query=None, name="nothing", run=0, **options):
    method, path = route.split()
    path = re.sub(r"\{(?!name|id)\w+\}", "1", path).format(name=name, id=run)
    return running.request(method, f"{path}?{urllib.parse.urlencode(query or {})}", **options)


def routes_of(running):
    """Each route, with the names of its query parameters."""
    document = running.get("/openapi.json")
    shared = document["components"]["parameters"]
    routes = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            listed = [shared[entry["$ref"].split("/")[-1]] if "$ref" in entry else entry
                      for entry in operation.get("parameters", [])]
            routes[f"{method.upper()} {path}"] = {p["name"] for p in listed if p["in"] == "query"}
    assert set(routes) == set(RULES), "each route needs a line in RULES"
    return routes


def test_each_route_takes_its_role_and_no_lower_one(coordinator):
    tokens = {name: entry for role in ROLES for name, entry in token(role, role).items()}
    running = coordinator(guarded_config(tokens), workers=0, token=ADMIN)
    for route in routes_of(running):
        least = RULES[route][0]
        stranger = ask(holder(running, "nobody"), route)
        assert (stranger.status == 401) == (least is not None), route
        for role in ROLES:
            reply = ask(holder(running, role), route)
            allowed = least is None or ROLES.index(role) >= ROLES.index(least)
            assert reply.status != 401 and (reply.status != 403) == allowed, (route, role)
    for role in ROLES:
        assert holder(running, role).get("/v1/me") == {"name": role, "role": role, "prefix": None}


def populate(running, name, origin):
    """Something in each list and count. Gives the ids of a failed and a waiting run."""
    own = holder(running, name)
    feed = origin.serve(f"/{name}-feed", Feed(f"{name}-title"))
    put(own, f"{name}.feed", feed_workflow(feed, trigger={"category": f"{name}-kind"}))
    put(own, f"{name}.broken", feed_workflow(origin.url(f"/{name}-missing")))
    put(own, f"{name}.group", feed_workflow())
    add_sources(own, f"{name}.group", {"url": feed + "?2", "name": "a"})
    put(own, f"{name}.fails", hook_workflow([{"http": {"url": origin.url("/gone")}, "retry": []}],
                                            {"correlationExpression": "$.id"}))
    put(own, f"{name}.waits", hook_workflow([{"wait": "1h"}, LOG]))
    for workflow in ("feed", "broken", "group"):
        own.poll(f"{name}.{workflow}")
    runs = [push(own, f"{name}.{hook}", {"id": f"{name}-item"})["id"]
            for hook in ("fails", "waits")]
    for state, count in [("succeeded", 2), ("failed", 1), ("waiting", 1)]:
        own.wait_runs(count, state=state)
    for workflow in ("feed", "broken", "group"):
        own.post(f"/v1/workflows/{name}.{workflow}/pause")
    return runs


@pytest.fixture
def shared(coordinator, origin):
    """A coordinator for two tenants, of which `acme` has all that a role can give."""
    config = guarded_config({**tenant("acme", "admin"), **tenant(THEIRS)},
                            channels={f"{THEIRS}-chat": {"type": "stdout"}})
    running = coordinator(config, token=ADMIN)
    return running, holder(running, "acme"), populate(running, "acme", origin)


def queries(parameters):
    tried = [{"workflow": f"{THEIRS}.fails"}, {"workflow": f"{THEIRS}.feeds"}, {"workflow": THEIRS},
             {"name": f"{THEIRS}.fails"}, {"q": THEIRS}, {"q": "item"}, {"state": "failed"},
             {"state": "paused"}, {"state": "failing"}, {"category": f"{THEIRS}-kind"},
             {"error": "404"}, {"since": "1h"}, {"order": "newest"}, {"limit": 1},
             {"after": "acme.waits"}, {"cause": "the server answered HTTP 404 (Not Found)"}]
    return [{}] + [query for query in tried if set(query) <= parameters]


def test_nothing_that_a_prefixed_token_reads_depends_on_another_prefix(shared, make_origin):
    running, acme, (own_run, _) = shared
    routes = routes_of(running)

    def view(asker=acme, rules=(OWN, FILTERED, WHOLE, NAMELESS)):
        seen = {}
        for route, parameters in routes.items():
            dry = {"dry_run": "true"} if "dry_run" in parameters else {}
            reads = route.startswith("GET") or route.endswith("/why") or dry
            if not reads or RULES[route][1] not in rules:
                continue
            # The ids after its own will be the other's.
            subjects = [{}] if "{" not in route else [
                {"name": name, "run": int(own_run) + step} for step, name in enumerate(
                    ["acme.fails", "acme.group", f"{THEIRS}.feed", f"{THEIRS}.feeds",
                     f"{THEIRS}.group", f"acme.{THEIRS}.fails", "acme.broke"])]
            for subject in subjects:
                for query in queries(parameters):
                    reply = ask(asker, route, {**query, **dry}, **subject)
                    seen[route, str(subject), str(query)] = reply.status, MOVING.sub("", reply.text)
        return seen

    before = view()
    elsewhere = make_origin()
    populate(running, THEIRS, elsewhere)
    running.post(f"/v1/workflows/{THEIRS}.broken/resume")
    running.poll(f"{THEIRS}.broken")
    running.wait_until(lambda: running.get("/v1/stats/history")["samples"])
    after = view()
    assert {key: (before[key], after[key]) for key in before if before[key] != after[key]} == {}
    for (route, subject, query), (status, text) in after.items():
        assert (status == 403) == (RULES[route][1] == WHOLE), route
        assert THEIRS not in text or THEIRS in subject + query, route
    # A route could leak unseen if populate() or queries() gave it nothing to hide.
    hiding = {key[0] for key, whole in view(running, [FILTERED]).items()
              if whole != after[key] and whole[0] == after[key][0] == 200}
    assert hiding == {route for route in routes if RULES[route][1] == FILTERED}

    stats = acme.stats()
    assert stats["workflows"]["total"] == 5
    assert {state: n for state, n in stats["runs"].items() if n} == {
        "succeeded": 2, "failed": 1, "waiting": 1}
    assert stats["attention"] == [{"kind": "runs_failed", "count": 1}]
    assert 'picket_runs{state="failed"} 1\n' in acme.request("GET", "/metrics").text
    assert [host["sources"] for host in acme.get("/v1/hosts")["hosts"]] == [3]
    assert [channel["name"] for channel in acme.get("/v1/channels")["channels"]] == ["log"]
    assert [each["name"] for each in acme.get("/v1/instances")["instances"]] == ["acme.fails"]
    put(running, "acmf.long-name-of-a-feed2", hook_workflow())
    assert "acmf" in running.get("/v1/workflows/acme.long-name-of-a-feed2", expect=404)["hint"]
    assert "acmf" not in acme.get("/v1/workflows/acme.long-name-of-a-feed2", expect=404)["hint"]
    assert "acme.feed" in acme.get("/v1/workflows/acme.feeds", expect=404)["hint"]
    misspelt = feed_workflow(elsewhere.url(), [{"notify": {"channel": "zuul-chat"}}])
    assert THEIRS in running.request("POST", "/v1/preview", json=misspelt).text
    assert THEIRS not in acme.request("POST", "/v1/preview", json=misspelt).text


def test_a_prefixed_token_changes_nothing_of_another_prefix(shared, origin):
    running, acme, _ = shared
    runs = populate(running, THEIRS, origin)
    theirs = holder(running, THEIRS)

    def state():
        workflows = [running.workflow(f"{THEIRS}.{name}")["state"]
                     for name in ("feed", "broken", "group", "fails", "waits")]
        lists = [theirs.get(f"/v1/{name}") for name in ("definitions", "runs", "instances")]
        return workflows, lists, len(origin.received(f"/{THEIRS}-feed"))

    before = state()
    for route, parameters in routes_of(running).items():
        _, rule, action = RULES[route]
        if rule == OWN:
            for name, run in zip(("feed", "group", "group.a"), [*runs, runs[0]]):
                reply = ask(acme, route, {"purge": "true"} if "purge" in parameters else {},
                            f"{THEIRS}.{name}", run, json={"url": origin.url("/new")})
                assert reply.status == (403 if route.startswith("PUT") else 404), route
        elif rule == WHOLE:
            assert ask(acme, route).status == 403, route
        elif action:
            for query in queries(parameters):
                assert ask(acme, route, query).status in (200, 400, 404), route
    reply = put(acme, "acme.thief", {**hook_workflow(), "was": f"{THEIRS}.waits"}, 422)
    assert "only names that start" in reply.text
    assert state() == before
    assert acme.stats()["runs"]["cancelled"] > 0


def test_each_route_that_changes_something_is_audited(coordinator, origin, tmp_path):
    running = coordinator(guarded_config(tenant("acme")), token=ADMIN)
    failed, waiting = populate(running, "acme", origin)
    put(running, "acme.gone", hook_workflow([{"wait": "1h"}]))
    held = push(running, "acme.gone", {})["id"]
    running.request("DELETE", "/v1/workflows/acme.gone")
    put(running, "acme.gone", hook_workflow([{"wait": "1h"}]))
    special = {
        "POST /v1/runs/{id}/retry": {"run": failed},
        "POST /v1/runs/{id}/replay": {"run": running.runs("acme.feed")[0]["id"]},
        "POST /v1/runs/{id}/release": {"run": held},
        "POST /v1/runs/{id}/cancel": {"run": waiting},
        "POST /v1/workflows/{name}/sources": {"name": "acme.group", "json": [origin.url("/b")]},
        "POST /v1/workflows/{name}/move": {"json": {"url": origin.url("/c")}},
        "PUT /v1/workflows/{name}": {"name": "acme.new", "json": hook_workflow()},
        "DELETE /v1/workflows/{name}": {"name": "acme.new"},
        "POST /v1/bulk/remove": {"query": {"workflow": "acme.broken"}},
        "POST /v1/backup": {"json": {"path": str(tmp_path / "backup")}},
        "POST /v1/workers/{name}/drain": {"name": "local-1"},
    }
    routes = routes_of(running)
    for route in sorted(routes, key=lambda route: ("drain" in route, list(RULES).index(route))):
        last = audit(running, order="newest", limit=1000)[0]["id"]
        action = RULES[route][2]
        query = {"workflow": "acme.feed"} if action and "workflow" in routes[route] else {}
        reply = ask(running, route, **{"name": "acme.feed", "query": query,
                                       **special.get(route, {})})
        new = running.get("/v1/audit", after=last)["entries"]
        assert not action or reply.status < 300, f"{route}: {reply.text}"
        assert [(entry["token"], entry["action"], entry["status"]) for entry in new] == (
            [("api_token", action, reply.status)] if action else []), route
