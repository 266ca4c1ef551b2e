"""Any node answers any route, and one that waits to take over keeps its config fresh."""

import concurrent.futures

from support import free_port, wait_for, write_config
from support.cluster import Wire, role
from support.hooked import config_of, hooked, push, say

WORKFLOW = hooked(say("${{ item.n }}"))
REVOKED = {"Authorization": "Bearer first-token"}


def guarded(token, **settings):
    return config_of(settings={"api_token": token, **settings}, w=WORKFLOW)


def test_a_follower_answers_as_the_leader_does(cluster, authority):
    def add():
        certificate, key = authority.issue("127.0.0.1")
        tls = {"cert": str(certificate), "key": str(key)}
        return cluster.add(guarded("first-token", read_token="read-token", tls=tls),
                           token="first-token", tls=authority.client_context(),
                           args=["--advertise", "localhost"])

    leader, follower = add(), add()
    with concurrent.futures.ThreadPoolExecutor() as threads:
        waiting = threads.submit(follower.get, "/v1/runs", wait="30s")
        item = {"n": 1, "text": "é " * 100_000}
        run = push(follower, "w", item)
        assert [each["id"] for each in waiting.result()["runs"]] == [run]
    leader.wait_runs(1)
    assert follower.run(run)["item"] == item

    reader = {"Authorization": "Bearer read-token"}
    for method, path, headers, status in [
        ("GET", "/", {"Accept": "text/html"}, 200),
        ("HEAD", "/openapi.json", {}, 200),
        ("GET", "/v1/workflows/a%2Fb%20c?", {}, 404),
        ("GET", "/v1/runs?stat=held", {}, 400),
        ("GET", "/v1/runs", {"Authorization": "Bearer wrong"}, 401),
        ("POST", "/v1/workflows/w/pause", reader, 403),
        ("DELETE", "/v1/stats", {}, 405),
    ]:
        direct, passed = (node.request(method, path, headers) for node in (leader, follower))
        assert (passed.status, passed.body) == (status, direct.body)
        assert sorted(header for header in passed.headers.items() if header[0] != "Date") == sorted(
            header for header in direct.headers.items() if header[0] != "Date")


def test_a_request_never_goes_in_a_circle(cluster):
    port = free_port()
    config = config_of(w=WORKFLOW)
    cluster.add(config, args=["--advertise", f"127.0.0.1:{port}"])
    follower = cluster.add(config, port=port)
    reply = follower.request("GET", "/v1/runs")
    assert reply.status == 503
    assert "does not lead" in reply.json["detail"] and "--advertise" in reply.json["hint"]


def test_a_hook_whose_answer_is_lost_on_its_way_back_is_not_passed_again(cluster, cleanup):
    config, port = config_of(w=WORKFLOW), free_port()
    wire = Wire(port)
    cleanup.callback(wire.close)
    leader = cluster.add(config, port=port, args=["--advertise", f"127.0.0.1:{wire.port}"])
    follower = cluster.add(config)
    push(follower, "w", {"n": 1})
    wire.lose_answer_to = b"POST /hooks/w"
    push(follower, "w", {"n": 2}, expect=503)
    wire.lose_answer_to = b"GET /v1/runs"
    assert [run["item"]["n"] for run in follower.runs()] == [1, 2]
    assert wire.answers_lost == 2 and len(leader.runs()) == 2


def test_a_follower_does_not_open_a_leader_that_has_no_token(cluster):
    leader = cluster.add(config_of(w=WORKFLOW))
    follower = cluster.add(guarded("first-token"), start=False, token="first-token")
    follower.argv[follower.argv.index(follower.address)] = f"0.0.0.0:{follower.port}"
    follower.start()
    follower.token = None
    assert follower.request("GET", "/v1/runs").status == 403
    wait_for(lambda: sorted(node["config_differs"] for node in leader.get("/v1/cluster")["nodes"])
             == [False, True])


def test_a_workflow_stored_through_a_follower_outlives_the_leader(cluster):
    config = config_of(settings={"store_key": "a-long-random-text-8d1c0b7e52aa"}, w=WORKFLOW)
    leader, follower = cluster.add(config), cluster.add(config)
    reply = follower.request("PUT", "/v1/workflows/stored", json=WORKFLOW)
    assert reply.status == 201 and reply.headers["ETag"]
    leader.reload()
    wait_for(lambda: [node["config_differs"] for node in leader.get("/v1/cluster")["nodes"]]
             == [False, False])
    leader.stop()
    push(follower, "stored", {"n": 1})
    follower.wait_runs(1, "stored")


def revoke_and_break(leader, waiting):
    write_config(waiting.config_path, guarded("second-token"))
    leader.reload(guarded("second-token"))
    waiting.wait_for_log("read the changed config")
    write_config(waiting.config_path, "workflows: [")
    leader.stop()
    waiting.token = "second-token"
    waiting.wait_ready()


def test_a_revoked_token_does_not_come_back_with_a_follower(cluster):
    leader, follower = (cluster.add(guarded("first-token"), token="first-token") for _ in range(2))
    revoke_and_break(leader, follower)
    wait_for(lambda: role(follower) == "leader")
    assert follower.request("GET", "/v1/runs", REVOKED).status == 401


def test_a_node_with_the_leader_s_config_takes_over_before_those_with_another(cluster):
    leader, *stale, heir = (
        cluster.add(guarded("second-token", **more), token="second-token")
        for more in ({}, *[{"read_token": "first-token"}] * 2, {}))
    for node in stale:
        wait_for(lambda: len(node.get("/v1/cluster")["nodes"]) == 4)
    leader.stop()
    heir.wait_until(lambda: role(heir) == "leader")
    assert stale[0].request("GET", "/v1/runs", REVOKED).status == 401


def test_a_revoked_token_does_not_come_back_with_a_standby(coordinator):
    leader = coordinator(guarded("first-token"), token="first-token")
    standby = coordinator(guarded("first-token"), start=False, data=leader.data, args=["--standby"])
    standby.start(wait=False).wait_for_log("standby: waiting")
    revoke_and_break(leader, standby)
    assert standby.get("/v1/runs")["runs"] == []
    assert standby.request("GET", "/v1/runs", REVOKED).status == 401
