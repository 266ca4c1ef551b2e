"""The journal carries WebSub callbacks, and any node takes a hub's calls."""

from support import free_port
from support.websub import Hub, HubFeed, websub_config


def test_a_callback_outlasts_its_leader(cluster, origin):
    hub, port = Hub(origin), free_port()
    feed = HubFeed(hub.url, "https://example.com/feed")
    triggers = {"w": {"url": origin.serve("/feed", feed)}}
    first = cluster.add(websub_config(port, triggers))
    cluster.leader()
    first.wait_until(lambda: first.workflow("w")["websub"])
    first.wait_until(lambda: "settings.store_key" in str(first.workflow("w")["websub"]["error"]))

    keyed = websub_config(port, triggers, store_key="the-same-on-every-node")
    second = cluster.add(keyed, port=port)
    first.reload(keyed)
    subscriber = hub.wait_verified()
    cluster.destroy(first)
    assert cluster.leader() is second
    feed.add("news")
    second.wait_until(lambda: subscriber.push() == 202)
    second.wait_runs(1)
    assert second.workflow("w")["websub"]["state"] == "active" and len(hub.asked) == 1
