"""A pool outlasts its leader."""

import shutil

from releases.build import release_build
from support import Daemon, Feed, free_port, run_picket, wait_for, write_config
from support.cluster import metric
from support.stored import feed_workflow, fired, open_config


def test_a_release_s_worker_keeps_its_pool_under_a_new_leader(cluster, origin, tmp_path, supervise):
    keys, endpoints = tmp_path / "keys", [f"tcp://127.0.0.1:{free_port()}" for _ in range(2)]
    run_picket("keygen", keys, "edge", "--pool", "dmz")
    feed = Feed("a")
    config = open_config({"w": feed_workflow(origin.serve("/feed", feed),
                                             trigger={"pool": "dmz", "history": "fire"})})
    for endpoint in endpoints:
        cluster.add(config, workers=1, args=["--fleet", endpoint, "--keys", keys])
    supervise(Daemon([release_build() / "picket-worker", "--join", ",".join(endpoints), "--key",
                      keys / "edge.key", "--name", "old"], tmp_path, "old")).start()
    cluster.leader().wait_runs(1)
    cluster.destroy(cluster.leader())
    feed.add("b")
    leader = cluster.leader()
    wait_for(lambda: any(worker["local"] for worker in leader.stats()["workers"]))
    assert fired(leader, "w") == ["a", "b"]
    assert {worker["pool"]: worker["polls"] > 0 for worker in leader.stats()["workers"]} == {
        "dmz": True, None: False}


def test_a_follower_shows_that_its_keys_differ_and_reads_them_beside_a_broken_config(
        cluster, tmp_path):
    run_picket("keygen", tmp_path / "a", "edge", "--pool", "dmz")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    leader, follower = (
        cluster.add(open_config(), workers=0,
                    args=["--fleet", f"tcp://127.0.0.1:{free_port()}", "--keys", tmp_path / keys])
        for keys in "ab")
    assert metric(follower, "cluster_config_differs") == 0
    (tmp_path / "a/edge.key").unlink()
    leader.reload()
    wait_for(lambda: metric(follower, "cluster_config_differs") == 1)
    write_config(follower.config_path, "workflows: [")
    (tmp_path / "b/edge.key").unlink()
    wait_for(lambda: metric(follower, "cluster_config_differs") == 0)
