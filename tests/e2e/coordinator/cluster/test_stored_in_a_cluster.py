"""The journal carries stored workflows, encrypted, and every node needs their key."""

from support import Feed
from support.hooks import hook_workflow, push
from support.stored import fired, open_config, put, site


def test_stored_workflows_need_store_key_and_outlast_their_leader(cluster, journal):
    keyed = open_config(settings={"store_key": "the-same-on-every-node"})
    first = cluster.add(open_config(), workers=0)
    cluster.leader()
    secret = hook_workflow([{"if": False, "http": {"url": "https://a.test/?key=m4rk3r-5e1f0a"}}])
    assert "needs settings.store_key" in put(first, "in-the-clear", secret, 409).json["detail"]
    first.reload(keyed)
    second = cluster.add(keyed, workers=0)
    second.wait_until(lambda: second.request("GET", "/v1/stats").status == 200)
    etag = put(second, "in-the-clear", secret).headers["ETag"]
    written = b"".join(bytes(row[0]) for row in journal.execute("SELECT data FROM picket_journal"))
    assert b"in-the-clear" in written and b"m4rk3r" not in written

    first.stop()
    assert cluster.leader() is second
    second.wait_until(lambda: second.request("GET", "/v1/workflows/in-the-clear").status == 200)
    assert put(second, "in-the-clear", secret, 200).headers["ETag"] == etag
    assert push(second, "in-the-clear", {})["status"] == "created"


def test_a_site_that_was_added_fires_through_a_failover(cluster, origin):
    keyed = open_config(settings={"store_key": "the-same-on-every-node"})
    first = cluster.add(keyed)
    cluster.leader()
    second = cluster.add(keyed)
    second.wait_until(lambda: second.request("GET", "/v1/stats").status == 200)
    feed = Feed()
    name = second.cli("add", "news", site(origin, feed)).stdout.split()[-1]
    assert fired(first, name) == []
    feed.add("before")
    assert fired(first, name) == ["before"]

    cluster.destroy(first)
    feed.add("meanwhile")
    assert cluster.leader() is second
    second.wait_until(lambda: second.request("GET", f"/v1/workflows/{name}").status == 200)
    assert fired(second, name) == ["before", "meanwhile"]
    feed.add("after")
    assert fired(second, name) == ["before", "meanwhile", "after"]
