"""Tokens and the audit log on the nodes of a cluster."""

from support import wait_for
from support.cluster import role
from support.hooks import hook_workflow
from support.stored import put
from support.tokens import ADMIN, audit, guarded_config, holder, tenant, token

KEY = {"store_key": "a-long-random-text-8d1c0b7e52aa"}


def test_the_leaders_tokens_decide_and_its_audit_log_outlives_it(cluster):
    config = guarded_config({**tenant("acme"), **token("viewer", "read")}, KEY)
    leader, follower = (cluster.add(config, token=ADMIN) for _ in range(2))
    acme, viewer = holder(follower, "acme"), holder(follower, "viewer")
    put(acme, "acme.w", hook_workflow())
    assert 'picket_workflows{state="healthy"} 1\n' in acme.request("GET", "/metrics").text
    assert "picket_cluster_leader 0\n" in viewer.request("GET", "/metrics").text

    # The follower's own file still has the token.
    leader.reload(guarded_config(tenant("acme"), KEY))
    for path in ("/metrics", "/v1/cluster", "/v1/stats"):
        assert viewer.request("GET", path).status == 401
    wait_for(lambda: any(node["config_differs"] for node in leader.get("/v1/cluster")["nodes"]))

    entries = audit(follower)
    assert (entries[0]["token"], entries[0]["address"]) == ("acme", "127.0.0.1 via 127.0.0.1")
    leader.stop()
    wait_for(lambda: role(follower) == "leader")
    assert audit(follower) == entries
