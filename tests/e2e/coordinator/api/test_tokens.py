"""Named tokens: their limits, rotation and revocation, and the index of a prefix."""

import concurrent.futures
import contextlib
import http.client
import json
import tarfile

import pytest

from stores.make import Sources
from support import ROOT, run_picket, write_config
from support.hooks import hook_workflow, push
from support.stored import LOG, add_sources, faults, feed_workflow, open_config, put, send
from support.tokens import ADMIN, guarded_config, holder, tenant, token


def test_me_answers_with_and_without_tokens(coordinator):
    running = coordinator(open_config(), workers=0)
    assert running.get("/v1/me") == {"name": None, "role": "admin", "prefix": None}
    running.reload(open_config(settings={"tokens": tenant("acme"), "read_token": "value-of-r"}))
    running.get("/v1/me", expect=401)
    assert holder(running, "r").get("/v1/me")["name"] == "read_token"
    assert holder(running, "acme").get("/v1/me") == {
        "name": "acme", "role": "edit", "prefix": "acme."}


@pytest.mark.parametrize("tokens, words", [
    ({"a": {"token": "value-1"}}, "role"),
    (token("a", "owner"), "read, operate, edit or admin"),
    (token("a", token=[]), "is empty"),
    (token("a", token=ADMIN), "a is the same as api_token"),
    ({**token("a"), **token("b", token=["value-2", "value-of-a"])}, "b is the same as a"),
    (token("api_token", token="value-3"), "is the name of"),
    (token("a", prefix=""), "prefix"),
    (token("a", prefix=None), "prefix"),
    (token("a", prefix="a/*"), "prefix"),
    (token("a", channels=["lag"]), 'Did you mean "log"?'),
    (token("a", connections="db"), "not one of the connections"),
])
def test_a_faulty_token_is_named(tmp_path, tokens, words):
    done = run_picket("check", write_config(tmp_path / "p.yaml", guarded_config(tokens)), expect=2)
    assert words in done.stdout + done.stderr and "value-" not in done.stdout + done.stderr


def test_a_token_uses_only_what_it_lists(coordinator, origin):
    connections = {name: {"url": origin.url("/"), "bearer": f"key-of-{name}"}
                   for name in ("mine", "payroll")}
    tokens = {**tenant("acme", connections=["mine"], max_workflows=3),
              **token("bare", prefix="bare."), **token("free")}
    running = coordinator(guarded_config(tokens, channels={"pager": {"type": "stdout"}},
                                         connections=connections), workers=0, token=ADMIN)
    acme = holder(running, "acme")

    def notify(channel):
        return hook_workflow([{"notify": {"channel": channel, "message": "m"}}])

    def connected(name):
        return feed_workflow(origin.url("/feed"), trigger={"connectionRef": name})

    step = hook_workflow([{"http": {"url": "/x", "connectionRef": "payroll"}}])
    for definition, pointer in [(notify("pager"), "/steps/0/notify/channel"),
                                (connected("payroll"), "/trigger/rss/connectionRef"),
                                (step, "/steps/0/http/connectionRef")]:
        assert "is not defined" in faults(put(acme, "acme.w", definition, 422))[pointer]
        put(holder(running, "free"), "w", definition, 200 if "onn" in pointer else 201)
    assert "pager" not in put(acme, "acme.w", notify("pagers"), 422).text.replace("pagers", "")
    assert "payroll" not in put(acme, "acme.w", connected("payrol"), 422).text
    acme.post("/v1/preview", {"trigger": connected("payroll")["trigger"]}, 422)
    put(holder(running, "bare"), "bare.w", notify("log"), 422)
    put(holder(running, "bare"), "bare.w", {**hook_workflow(), "was": True}, 422)
    assert origin.received() == []

    put(acme, "acme.w", connected("mine"))
    put(acme, "acme.group", feed_workflow())
    add_sources(acme, "acme.group", [origin.url(f"/{n}") for n in range(3)], 403)
    add_sources(acme, "acme.group", [origin.url(f"/{n}") for n in range(2)])
    assert "max_workflows" in put(acme, "acme.more", notify("log"), 403).text
    put(acme, "acme.w", notify("log"), 200)


def test_groups_and_instances_are_not_shared_across_prefixes(coordinator):
    running = coordinator(guarded_config({**tenant("a"), **tenant("b")}), token=ADMIN)
    for name in "ab":
        own = holder(running, name)
        for hook in "12":
            put(own, f"{name}.{hook}", hook_workflow(trigger={
                "dedupe_group": "a.seen", "instances": "orders", "correlationExpression": "$.id"}))
        assert push(own, f"{name}.1", {"id": 1})["status"] == "created"
        assert push(own, f"{name}.2", {"id": 1}, 200)["status"] == "repeat"
        assert [each["name"] for each in own.get("/v1/instances")["instances"]] == [
            f"{name}.orders"]


def test_rotation_keeps_a_long_poll_and_revocation_ends_it(coordinator):
    def with_values(*values):
        return guarded_config({**tenant("acme", token=[f"value-of-{v}" for v in values]),
                               **tenant("other")})

    running = coordinator(with_values("old", "new"), token=ADMIN)
    for name in ("acme.w", "other.w"):
        put(running, name, hook_workflow([LOG]))
    old, new = (http.client.HTTPConnection(running.address, timeout=60) for _ in range(2))
    with contextlib.closing(old), contextlib.closing(new):
        for connection, value in [(old, "value-of-old"), (new, "value-of-new")]:
            connection.request("GET", "/v1/runs?wait=5m", None,
                               {"Authorization": f"Bearer {value}"})
        push(running, "other.w", {"title": "theirs"})
        running.wait_runs(1)
        running.reload(with_values("new"))
        ended = old.getresponse()
        assert ended.status == 401 and "while the request waited" in json.load(ended)["detail"]
        own = push(running, "acme.w", {"title": "own"})["id"]
        assert [run["id"] for run in json.load(new.getresponse())["runs"]] == [own]


def test_a_prefix_that_comes_later_has_the_runs_from_before(coordinator):
    def counts(own):
        return (own.stats()["runs"]["succeeded"], len(own.runs()),
                len(own.get("/v1/instances", limit=1000)["instances"]))

    both = guarded_config({**tenant("a"), **token("narrow", prefix="a.x-")})
    running = coordinator(guarded_config(tenant("b")), token=ADMIN)
    for name in ("a.x-1", "a.y", "b.w"):
        put(running, name, hook_workflow(trigger={"correlationExpression": "$.id"}))
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: push(running, ("a.x-1", "a.y", "b.w")[n % 3], {"id": n}),
                         range(240)))
    running.wait_runs(240)
    running.reload(both)
    a, narrow = holder(running, "a"), holder(running, "narrow")
    running.wait_until(lambda: counts(a) == (160, 160, 160))
    assert counts(narrow) == (80, 80, 80)
    # With its own index, a page is full however many runs of others lie between.
    assert len(narrow.get("/v1/runs", limit=50, order="newest")["runs"]) == 50

    put(running, "a.z", {**hook_workflow(trigger={"correlationExpression": "$.id"}),
                         "was": "a.x-1"})
    send(running, "DELETE", "a.y?purge=true")
    running.restart()
    assert (counts(a), counts(narrow)) == ((80, 80, 80), (0, 0, 0))

    running.reload(guarded_config(tenant("b")))
    push(running, "a.z", {"id": "between"})
    running.wait_runs(81, "a.z")
    running.reload(both)
    running.wait_until(lambda: counts(a) == (81, 81, 81))
    running.stop()
    run_picket("verify", "--data", running.data)


def test_a_move_changes_only_a_url_and_only_under_the_prefix(coordinator):
    running = coordinator(guarded_config({**tenant("a"), **tenant("b")}), workers=0, token=ADMIN)
    grouped = feed_workflow(sources={"x": "https://a.test/x"}, trigger={"dedupe_group": "all"})
    for name in ("a", "b.w"):
        put(running, name, grouped)
    moved = {"url": "https://a.test/y"}
    send(holder(running, "a"), "POST", "a.x/move", moved, 403)
    send(holder(running, "a"), "DELETE", "a.x", expect=403)
    send(holder(running, "b"), "POST", "b.w.x/move", moved)
    assert [row["definition"] for row in running.get("/v1/definitions")["definitions"]] == [
        grouped, {**grouped, "sources": {"x": moved["url"]}}]


def test_a_store_of_the_first_release_gets_the_index_of_a_prefix(coordinator, origin, tmp_path):
    with tarfile.open(ROOT / "tests/e2e/stores/format-1.tar.gz") as tar:
        tar.extractall(tmp_path)
    sources = Sources(origin)
    sources.config["settings"].update(api_token=ADMIN, tokens={
        name: token(name, prefix=name)[name] for name in ("fe", "pu", "ro")})
    running = coordinator(sources.config, env=sources.env, token=ADMIN)
    for prefix, state, count in [("fe", "succeeded", 7), ("pu", "failed", 1)]:
        own = holder(running, prefix)
        running.wait_until(lambda: own.stats()["runs"][state] == count)
        assert own.runs() == [run for run in running.runs() if run["workflow"].startswith(prefix)]
    assert [len(holder(running, prefix).get("/v1/instances")["instances"])
            for prefix in ("fe", "ro")] == [0, 1]
    running.stop()
    run_picket("verify", "--data", running.data)
