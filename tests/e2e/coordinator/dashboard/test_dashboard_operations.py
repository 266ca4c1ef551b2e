"""The pages for channels, hosts, instances, the cluster and the audit log."""

from support import Feed, free_port, wait_for
from support.browser import MARKUP
from support.cluster import Cluster, cluster_url, create_database
from support.hooks import hook_workflow, push
from support.stored import feed_workflow, open_config, put


def test_a_channel_that_is_down_comes_first_with_its_error_and_backlog(
        coordinator, origin, page, proxied):
    channels = {"team": {"type": "webhook", "url": origin.serve("/team", "", 503)}}
    picket = coordinator(open_config(
        {"hook": hook_workflow([{"notify": {"channel": "team", "message": "m"}}])},
        channels=channels))
    for n in range(7):
        push(picket, "hook", {"n": n})
    wait_for(lambda: picket.get("/v1/channels", after="log")["channels"][0]["state"] == "down")

    page.open(proxied(picket) + "/#/sources")
    page.press("Channels")
    page.wait_text("h1", "Channels")
    assert page.texts("tbody strong") == ["team", "log"]
    state, summary, backlog, _ = page.texts("tbody tr:first-child td")
    assert (state, backlog) == ("down", "7") and "503" in summary
    page.press("Runs that wait")
    page.wait_text("tbody", "waits for team")


def test_a_host_that_is_behind_is_set_apart_and_instances_show_their_data(
        coordinator, make_origin, page, proxied):
    calm, busy = make_origin(), make_origin()
    url = busy.serve("/feed", Feed())
    picket = coordinator({"settings": {"hosts": {f"127.0.0.1:{busy.port}": {"rate": "1/h"}}},
                          "workflows": {
        "calm": feed_workflow(calm.serve("/feed", Feed()), steps=[]),
        "busy": feed_workflow(sources={"a": url + "?a", "b": url + "?b"}, steps=[]),
        "orders": hook_workflow(trigger={"correlationExpression": "$.id"}),
        "people": hook_workflow(trigger={"correlationExpression": "$.id"})}})
    picket.poll("calm")
    push(picket, "people", {"id": "ada"})
    for step in ("placed", MARKUP):
        push(picket, "orders", {"id": "<b>7</b>", "step": step})

    page.open(proxied(picket) + "/#/hosts")
    page.wait_text("[data-key=Behind]", "Polls wait for its rate")
    host, = page.texts("[data-key=Behind] a")
    assert host in busy.url() and len(page.texts("[data-key='All hosts'] a")) == 2
    page.press(host)
    wait_for(lambda: page.texts("tbody a") == ["busy.a", "busy.b"])

    page.press("Instances")
    wait_for(lambda: page.texts("tbody strong") == ["ada", "<b>7</b>"])
    page.press("orders")
    wait_for(lambda: page.texts("tbody strong") == ["<b>7</b>"])
    page.press("Data")
    now, before = page.texts("pre")
    assert "<b>bold</b>" in now and "placed" in before
    assert page.texts("main img, main script, main b") == []


def test_a_follower_shows_the_nodes_and_drains_a_worker_of_a_pool(
        postgres, picket, remote_worker, supervise, tmp_path, page, proxied):
    keys, endpoint = tmp_path / "keys", f"tcp://127.0.0.1:{free_port()}"
    picket("keygen", keys, "east", "--pool", "dmz")
    cluster = Cluster(cluster_url(create_database(postgres).name, postgres.port), tmp_path,
                      supervise)
    leader = cluster.add({"workflows": {"a": hook_workflow()}},
                         args=["--fleet", endpoint, "--keys", keys])
    follower = cluster.add({"workflows": {"b": hook_workflow()}}, workers=0)
    remote_worker(endpoint, keys / "east.key", name="far")

    def working():
        return [w["name"] for w in leader.get("/v1/workers")["workers"] if not w["draining"]]

    wait_for(lambda: "far" in working() and len(leader.get("/v1/cluster")["nodes"]) == 2)
    page.open(proxied(follower) + "/#/cluster")
    page.wait_text("tr:has(.badge.good)", leader.address)
    page.wait_text("tr:not(:has(.badge.good))", "Its config is not the leader's")
    page.wait_text("[data-key=far]", "key east · pool dmz")
    page.press("Drain far")
    assert "No other worker is in the pool dmz" in page.confirm()
    page.wait_text("#toast", "far gets no more jobs")
    assert "far" not in working() and working()


def test_the_audit_log_is_for_admins_and_a_prefix_has_no_pages_that_refuse(
        coordinator, page, proxied):
    tokens = {"acme": {"token": "acme-7741", "role": "edit", "prefix": "acme.",
                       "channels": ["log"]}}
    picket = coordinator(open_config(settings={"api_token": "admin-2290", "tokens": tokens}),
                         token="admin-2290")
    put(picket, "own", hook_workflow())
    put(picket, "acme.hook", hook_workflow([{"http": {"url": f"http://127.0.0.1:{free_port()}"}}]),
        Authorization="Bearer acme-7741")
    push(picket, "acme.hook", {})
    picket.wait_runs(1, state="waiting")
    picket.request("GET", "/v1/stats", headers={"Authorization": "Bearer mistyped"})

    page.open(proxied(picket) + "/#/sources/acme.hook", width=360)
    page.sign_in("acme-7741")
    page.press("Pause acme.hook")
    page.wait_text("#toast", "paused")
    assert page.texts("#tabs a") == ["Overview", "Sources", "Runs", "Channels", "Instances"]
    for tab, text in [("Overview", "1 step is waiting after a failed"), ("Sources", "acme.hook"),
                      ("Runs", "of acme.hook"), ("Channels", "log"), ("Instances", "are none")]:
        page.press(tab)
        page.wait_text("main", text)
    brand, theme = (page.find(selector).rect for selector in (".brand", "#theme"))
    assert theme["y"] < brand["y"] + brand["height"], "a phone has them on one line"
    page.press("Sign out")
    page.sign_in("admin-2290")
    page.press("Cluster")
    page.wait_text("main", "This one runs alone")
    page.press("Audit")
    page.wait_text("tbody", "put own")
    page.wait_text("tbody", "HTTP 401")
    page.find("[name=token]").send_keys("acme\n")
    wait_for(lambda: page.texts("td.main p:first-child") == ["pause acme.hook", "put acme.hook"])
