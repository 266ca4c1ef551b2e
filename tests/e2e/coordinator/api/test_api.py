"""The API's routes: lists, commands, reload and `why`."""

import concurrent.futures
import random
import re
import resource
import signal
import time
import urllib.parse

import jsonschema
import pytest

from support import ROOT, Feed, Response, free_port, write_config
from support.hooks import HOOK_TOKEN, hook_workflow, push
from support.websub import Hub, HubFeed, websub_config


def feed_workflow(url, **options):
    return {"trigger": {"rss": {"url": url, "every": "1h", **options}}}


def many_sources(sources):
    return {"sources": sources, "trigger": {"rss": {"every": "1d"}}}


def all_pages(coordinator, path, name, **query):
    entries, after = [], None
    while True:
        page = coordinator.get(path, after=after, **query)
        entries += page[name]
        if not (after := page["next"]):
            return entries


def workflow_names(coordinator, **query):
    workflows = all_pages(coordinator, "/v1/workflows", "workflows", **query)
    return [workflow["name"] for workflow in workflows]


class DescribedApi:
    """Makes requests, and checks each reply against the served OpenAPI file."""

    def __init__(self, coordinator):
        self.coordinator = coordinator
        self.document = coordinator.get("/openapi.json")
        self.untried = {(method, route) for route, methods in self.document["paths"].items()
                        for method in methods}
        self._forbid_undescribed_fields(self.document["components"]["schemas"])

    def _forbid_undescribed_fields(self, schema):
        if isinstance(schema, dict):
            for part in schema.values():
                self._forbid_undescribed_fields(part)
            if "properties" in schema:
                schema["additionalProperties"] = False

    def __call__(self, method, route, subject=None, expect=200, query=None, **options):
        operation = self.document["paths"][route][method]
        path = re.sub(r"\{\w+\}", str(subject), route) + "?" + urllib.parse.urlencode(query or {})
        reply = self.coordinator.request(method.upper(), path, **options)
        assert reply.status == expect, f"{path}: {reply.text}"
        described = operation["responses"].get(
            str(expect), self.document["components"]["responses"]["Problem"])
        if "$ref" in described:
            described = self.document["components"]["responses"][described["$ref"].split("/")[-1]]
        media_type = reply.headers.get_content_type()
        body = reply.json if media_type.endswith("json") else reply.text
        jsonschema.Draft202012Validator({
            **described["content"][media_type]["schema"],
            "components": self.document["components"]}).validate(body)
        if expect < 300:
            self.untried.discard((method, route))
        return body


def test_every_route_answers_as_the_openapi_file_says(coordinator, origin, tmp_path):
    feed = Feed("one", "two")
    hub, port = Hub(origin), free_port()
    config = {"settings": websub_config(port, {})["settings"], "workflows": {
        "feed": feed_workflow(origin.serve("/feed", feed)),
        "pushed": feed_workflow(origin.serve("/pushed", HubFeed(hub.url, "https://a.test/"))),
        "broken": feed_workflow(origin.url("/missing")),
        "group": many_sources({"a": origin.url("/feed")}),
        "orders": hook_workflow([{"id": "call", "http": {"url": origin.url("/gone")}}],
                                trigger={"correlationExpression": "$.id"}),
        "slow": hook_workflow([{"wait": "1h"}]),
    }}
    picket = coordinator(config, port=port)
    api, bearer = DescribedApi(picket), {"Authorization": f"Bearer {HOOK_TOKEN}"}

    token = hub.wait_verified().callback.split("/")[-1]
    api("get", "/websub/{token}", token,
        query={"hub.mode": "subscribe", "hub.topic": "https://a.test/", "hub.challenge": "c"})
    api("post", "/websub/{token}", token, 202, body="news")
    assert api("get", "/v1/workflows/{name}", "pushed")["websub"]
    for name in ("feed", "broken", "group"):
        for command in ("poll", "why", "pause", "resume", "reset"):
            api("post", "/v1/workflows/{name}/" + command, name)
        api("get", "/v1/workflows/{name}", name)
    failed = api("post", "/hooks/{name}", "orders", 202, json={"id": 1}, headers=bearer)["id"]
    api("post", "/hooks/{name}", "orders", 200, json={"id": 1}, headers=bearer)
    for command in ("retry", "replay"):
        assert api("get", "/v1/runs/{id}", failed, query={"wait": 60})["state"] == "failed"
        api("post", "/v1/runs/{id}/" + command, failed)

    held = push(picket, "slow", {})["id"]
    write_config(picket.config_path, {"workflows": {"feed": config["workflows"]["feed"]}})
    api("post", "/v1/reload")
    assert picket.run(held)["state"] == "held"
    picket.reload(config)
    api("post", "/v1/runs/{id}/release", push(picket, "slow", {"n": 2})["id"], 409)
    api("post", "/v1/runs/{id}/release", held)
    api("post", "/v1/runs/{id}/cancel", held)
    for command in ("retry", "replay", "release", "cancel"):
        api("post", "/v1/runs/" + command, query={"workflow": "orders"})

    named = "/v1/workflows/{name}"
    for expect in (201, 200):
        api("put", named, "kept", expect, json=many_sources([]))
        api("post", named + "/sources", "kept", expect, json={"url": origin.url("/"), "name": "a"})
    api("put", named, "kept", 422, json={"steps": 1})
    api("post", named + "/move", "kept.a", json={"url": origin.url("/feed")})
    for part in ("/definition", "/sources"):
        api("get", named + part, "kept")
    api("get", "/v1/definitions")
    api("get", "/v1/causes")
    for verb in ("poll", "pause", "resume", "remove"):
        api("post", f"/v1/bulk/{verb}", query={"state": "healthy", "dry_run": "true"})
    api("post", "/v1/discover", json={"url": origin.url("/feed")})
    api("post", "/v1/preview", json={"trigger": {"rss": {"url": origin.url("/feed")}}})
    api("post", "/v1/reload", query={"dry_run": "true"})
    api("delete", named, "kept", query={"purge": "true"})

    api("get", "/v1/config/versions/{version}", 1)
    api("post", "/v1/backup", json={"path": str(tmp_path / "backup")})
    api("get", "/v1/workflows/{name}", "nothing", 404)
    picket.wait_until(lambda: picket.get("/v1/stats/history")["samples"])
    api("get", "/readyz")
    api("post", "/v1/workers/{name}/drain", picket.stats()["workers"][0]["name"])
    for method, route in sorted(api.untried):
        assert method == "get" and "{" not in route, f"{route} was not tried"
        api(method, route, expect=404 if route == "/v1/cluster" else 200)


def test_the_openapi_file_has_every_route_and_parameter_of_the_route_table(coordinator):
    document = coordinator({"workflows": {"hook": hook_workflow()}}, workers=0).get("/openapi.json")

    def query_names(operation):
        shared = document["components"]["parameters"]
        listed = (shared[entry["$ref"].split("/")[-1]] if "$ref" in entry else entry
                  for entry in operation.get("parameters", []))
        return {entry["name"] for entry in listed if entry["in"] == "query"}

    described = {(method.upper(), re.sub(r"\{\w+\}", "*", route)): query_names(operation)
                 for route, methods in document["paths"].items()
                 for method, operation in methods.items()}
    rows = re.findall(r'\{"([A-Z]+)", "([^"]+)", "([^"]*)"',
                      (ROOT / "coordinator/api/routes.c").read_text())
    assert described == {(method, route): set(names.split()) for method, route, names in rows}


def test_a_method_that_a_path_lacks_is_refused_with_those_it_has(coordinator):
    picket = coordinator({"workflows": {"hook": hook_workflow()}}, workers=0)
    for route, operations in picket.get("/openapi.json")["paths"].items():
        allowed = {method.upper() for method in operations}
        allowed |= {"HEAD"} if "GET" in allowed else set()
        for method in {"GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"} - allowed:
            reply = picket.request(method, re.sub(r"\{\w+\}", "1", route))
            assert reply.status == 405, (method, route)
            assert set(reply.headers["Allow"].split(", ")) == allowed, (method, route)


def test_a_mistake_is_a_problem_that_suggests_the_nearest_name(coordinator, origin):
    picket = coordinator({"workflows": {"releases": many_sources({"curl": origin.url()})}},
                         workers=0)
    for method, path, status, words in [
        ("GET", "/v1/workflows/relaeses", 404, '"releases"'),
        ("POST", "/v1/workflows/releases.crul/poll", 404, '"releases.curl"'),
        ("POST", "/v1/workflows/releases/puase", 404, "/v1/workflows/releases/pause"),
        ("GET", "/v1/stat", 404, "/v1/stats"),
        ("GET", "/v1/runs?state=faild", 400, '"failed"'),
        ("POST", "/v1/runs/cancel?workflow=releases&stat=held", 400, '"state"'),
        ("POST", "/v1/runs/cancel", 400, "?workflow="),
        ("GET", "/v1/runs?limit=0", 400, "limit"),
        ("GET", "/v1/runs?after=-1", 400, "after"),
        ("GET", "/v1/runs?wait=soon", 400, "wait"),
        ("GET", "/v1/runs/99", 404, "99"),
        ("POST", "/v1/runs/99/retry", 404, "99"),
        ("GET", "/v1/config/versions/2", 404, "version 2"),
        ("GET", "/v1/workflows/releases%00", 404, "route"),
        ("GET", "/v1/reload", 405, "POST"),
        ("DELETE", "/v1/runs/1", 405, "GET"),
        ("POST", "/v1/backup", 400, "path"),
        ("GET", "/readyz", 503, "worker"),
    ]:
        reply = picket.request(method, path)
        assert (reply.status, reply.json["status"]) == (status, status), path
        assert reply.headers["Content-Type"] == "application/problem+json"
        assert words in f"{reply.json['detail']} {reply.json.get('hint')}", reply.text


def test_filtered_pages_of_workflows_agree_with_a_plain_search(coordinator, origin):
    chance = random.Random(7)
    urls = {f"s{n}": origin.url("/" + "".join(chance.choices("abcdeFGH-", k=12)))
            for n in range(5000)}
    picket = coordinator({"workflows": {
        "all": many_sources(urls), "all-other": feed_workflow(origin.url("/z"))}}, workers=0)
    paused = {f"all.{name}" for name in chance.sample(sorted(urls), 20)}
    for name in paused:
        picket.post(f"/v1/workflows/{name}/pause")
    known = {"all-other": origin.url("/z"), **{f"all.{name}": url for name, url in urls.items()}}

    assert workflow_names(picket, limit=5000) == sorted(known)
    assert len(picket.get("/v1/workflows", limit=5000)["workflows"]) == 1000
    assert workflow_names(picket, state="paused", limit=7) == sorted(paused)
    assert picket.get("/v1/workflows", state="paused", limit=20)["next"] is None
    assert len(workflow_names(picket, workflow="all", limit=1000)) == 5000
    url_ends = [url[-5:] for url in chance.sample(list(urls.values()), 12)]
    for text in ["S4999", "z", "fgh-", "nowhere", *url_ends]:
        expected = [name for name, url in sorted(known.items())
                    if text.lower() in name or text.lower() in url.lower()]
        assert workflow_names(picket, q=text, limit=3) == expected
    assert workflow_names(picket, q="s1", state="paused") == sorted(
        name for name in paused if "s1" in name)

    picket.reload({"workflows": {"all": many_sources({"fresh": origin.url("/nowhere")})}})
    assert workflow_names(picket, q="nowhere") == ["all.fresh"]


def test_a_command_for_a_workflow_with_sources_reaches_all_of_them(coordinator, origin):
    feed = Feed()
    sources = {f"s{n}": origin.serve("/feed", feed) + f"?n={n}" for n in range(300)}
    picket = coordinator({"workflows": {
        "news": many_sources({**sources, "lost": origin.url("/lost")}),
        "newsletter": feed_workflow(origin.url("/feed"))}})

    result = picket.poll("news")
    assert (result["workflows"], result["failed"], result["ok"]) == (301, 1, False)
    assert re.match(r"news\.lost: .*404", result["error"])
    feed.add("story")
    assert picket.poll("news")["items"] == 300
    assert len(picket.runs("news")) == 300
    summary = picket.workflow("news")
    assert (summary["state"], summary["source"]) == ("failing", "news.lost")
    assert summary["sources"]["healthy"] == 300

    assert picket.post("/v1/workflows/news/pause")["workflows"] == 301
    picket.restart()
    assert workflow_names(picket, state="healthy") == ["newsletter"]
    picket.post("/v1/workflows/news/resume")
    assert picket.stats()["workflows"]["paused"] == 0


def test_runs_page_in_both_directions_and_by_every_filter(coordinator):
    picket = coordinator({"workflows": {"done": hook_workflow(),
                                        "slow": hook_workflow([{"wait": "1h"}])}})
    ids = [push(picket, "slow" if n % 3 == 0 else "done", {"title": f"Story {n}."})["id"]
           for n in range(20)]
    picket.wait_runs(13)
    picket.wait_runs(7, state="waiting")

    def listed(**query):
        return [run["id"] for run in all_pages(picket, "/v1/runs", "runs", limit=3, **query)]

    assert listed() == listed(workflow="", state="") == ids
    assert listed(order="newest") == ids[::-1]
    assert listed(workflow="slow") == listed(state="waiting") == ids[::3]
    assert listed(state="succeeded", order="newest") == [
        run for run in ids[::-1] if run not in ids[::3]]
    assert listed(q="story 1") == [ids[1], *ids[10:]]


def test_a_long_poll_waits_for_a_run_or_for_its_time(coordinator):
    picket = coordinator({"workflows": {"hook": hook_workflow([{"wait": "1h"}]),
                                        "other": hook_workflow()}})
    started = time.monotonic()
    assert picket.get("/v1/runs", wait="300ms") == {"runs": [], "next": None}
    assert time.monotonic() - started >= 0.29

    with concurrent.futures.ThreadPoolExecutor() as pool:
        page = pool.submit(picket.get, "/v1/runs", workflow="hook", wait=300)
        push(picket, "other", {})
        picket.wait_runs(1)
        assert not page.done()
        run_id = push(picket, "hook", {})["id"]
        assert [run["id"] for run in page.result()["runs"]] == [run_id]

        ending = pool.submit(picket.get, f"/v1/runs/{run_id}", wait="5m")
        picket.wait_runs(1, state="waiting")
        assert not ending.done()
        picket.post(f"/v1/runs/{run_id}/cancel")
        assert ending.result()["state"] == "cancelled"


def test_a_bulk_command_takes_each_run_that_fits_once(coordinator, origin):
    items = origin.serve("/items", [{"n": n} for n in range(250)])

    def workflow(step):
        return {"trigger": {"web": {"url": items, "mode": "json", "history": "fire"}},
                "steps": [step], "concurrency": 4}

    picket = coordinator({"workflows": {"calls": workflow({"http": {"url": origin.url("/in")}}),
                                        "waits": workflow({"wait": "1h"})}})
    picket.poll("calls")
    picket.poll("waits")
    picket.wait_runs(250, state="failed")
    assert picket.post("/v1/runs/retry?workflow=waits&state=waiting")["changed"] == 0

    origin.serve("/in", "ok")
    assert picket.post("/v1/runs/retry?workflow=calls") == {"changed": 250, "skipped": 0}
    picket.wait_runs(250)
    assert len(origin.received("/in")) == 500
    assert picket.post("/v1/runs/cancel?workflow=waits")["changed"] == 250
    assert picket.stats()["runs"] == {"pending": 0, "running": 0, "waiting": 0, "held": 0,
                                      "succeeded": 250, "failed": 0, "cancelled": 250}
    page = picket.get("/v1/runs", limit=450)
    assert len({run["id"] for run in page["runs"]}) == 450
    assert len(picket.get("/v1/runs", after=page["next"], limit=450)["runs"]) == 50
    assert len(all_pages(picket, "/v1/runs", "runs", q="249", order="newest")) == 2


def test_why_gives_each_items_verdict_and_changes_nothing(coordinator, origin):
    feed = Feed("Fired story", "Sponsored story")
    feed.add("Ancient story", date=86400)
    picket = coordinator({"workflows": {
        "news": feed_workflow(origin.serve("/feed", feed),
                              where="${{ 'Sponsored' not in item.title }}"),
        "hook": hook_workflow()}})
    picket.poll("news")
    [run] = picket.wait_runs(1)
    feed.add("Fresh story")

    answer = picket.post("/v1/workflows/news/why")
    verdicts = {entry["item"]["title"]: entry for entry in answer["poll"]["items"]}
    assert [found["id"] for found in answer["runs"]] == [run["id"]]
    assert verdicts["Fired story"]["run"] == run["id"]
    assert verdicts["Sponsored story"]["verdict"] == "filtered"
    assert verdicts["Ancient story"]["verdict"] == "too old"
    assert verdicts["Fresh story"]["run"] is None

    narrowed = picket.post("/v1/workflows/news/why", json={"text": "sponsored"})
    assert narrowed == picket.post("/v1/workflows/news/why?text=sponsored")
    assert narrowed["runs"] == [] and len(narrowed["poll"]["items"]) == 1
    picket.post("/v1/workflows/news/why", json={"txet": "x"}, expect=400)
    assert picket.poll("news")["fired"] == 1

    pushed = push(picket, "hook", {"title": "Pushed story"})
    answer = picket.post("/v1/workflows/hook/why", json={"text": "Pushed"})
    assert ([found["id"] for found in answer["runs"]], answer["poll"]) == ([pushed["id"]], None)


def test_why_reports_a_source_that_cannot_be_read(coordinator, origin):
    picket = coordinator({"workflows": {
        "news": feed_workflow(origin.serve("/feed", Response("no", 500)))}})
    poll = picket.post("/v1/workflows/news/why")["poll"]
    assert not poll["ok"] and "500" in poll["error"]


def test_a_broken_store_is_a_503_with_the_cause_while_stats_still_answer(coordinator):
    picket = coordinator({"workflows": {"hook": hook_workflow()}})
    push(picket, "hook", {"n": 1})
    picket.wait_runs(1)
    limits = resource.prlimit(picket.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(picket.pid, resource.RLIMIT_FSIZE, (1, limits[1]))

    push(picket, "hook", {"n": 2}, expect=503)
    cause = picket.wait_until(lambda: picket.stats()["store"].get("error"))
    assert "too large" in cause and picket.stats()["runs"]["succeeded"] >= 1
    for path in ("/readyz", "/v1/runs", "/v1/workflows", "/v1/workflows/hook", "/v1/instances"):
        assert "too large" in picket.get(path, expect=503)["detail"]
    assert "\npicket_store_up 0\n" in picket.request("GET", "/metrics").text
    assert picket.get("/healthz") == {"ok": True}

    resource.prlimit(picket.pid, resource.RLIMIT_FSIZE, limits)
    picket.wait_ready()
    push(picket, "hook", {"n": 2})
    assert "error" not in picket.stats()["store"]


@pytest.fixture
def three_feeds(coordinator, origin):
    workflows = {name: feed_workflow(origin.serve(f"/{name}", Feed("story")))
                 for name in ("kept", "edited", "dropped")}
    picket = coordinator({"workflows": workflows})
    for name in workflows:
        picket.poll(name)
    return picket, workflows


def test_a_reload_reports_its_changes_and_disturbs_nothing_else(three_feeds, origin):
    picket, workflows = three_feeds
    polls_before = len(origin.received("/kept"))
    result = picket.reload({"workflows": {
        "kept": workflows["kept"],
        "edited": feed_workflow(origin.url("/edited"), every="2h"),
        "new": feed_workflow(origin.serve("/new", Feed()) + "?key=unlisted")}})

    assert (result["added"], result["changed"], result["removed"]) == (
        ["new"], ["edited"], ["dropped"])
    assert picket.poll("edited")["fired"] == 0 and picket.poll("new")["ok"]
    assert len(origin.received("/kept")) == polls_before
    assert workflow_names(picket) == ["edited", "kept", "new"]
    versions = all_pages(picket, "/v1/config/versions", "versions", limit=1)
    assert [entry["version"] for entry in versions] == [1, 2] and result["version"] == 2
    first, second = (picket.request("GET", f"/v1/config/versions/{n}").text for n in (1, 2))
    assert "dropped" in first and "dropped" not in second
    assert "/new" in second and "unlisted" not in second


def test_a_bad_reload_lists_every_fault_and_changes_nothing(three_feeds, origin):
    picket, workflows = three_feeds
    problem = picket.reload({"workflows": {
        "fine": feed_workflow(origin.url("/fine")),
        "kept": feed_workflow(origin.url("/kept"), evry="1m"),
        "edited": feed_workflow(origin.url("/edited"), every="often")}}, expect=422)
    assert len(re.findall(r"picket\.yaml:\d+:\d+", problem["detail"])) == 2
    assert workflow_names(picket) == sorted(workflows)
    assert len(picket.get("/v1/config/versions")["versions"]) == 1


def test_sighup_reloads(three_feeds):
    picket, workflows = three_feeds
    write_config(picket.config_path, {"workflows": {"kept": workflows["kept"]}})
    picket.signal(signal.SIGHUP)
    picket.wait_until(lambda: workflow_names(picket) == ["kept"])
