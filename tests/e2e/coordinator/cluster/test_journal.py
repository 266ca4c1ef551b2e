"""The database holds all of the store, within bounds, and a folder joins only its own history."""

import base64
import hashlib
import os
import signal

import pytest

from releases.build import release_build
from support import Feed, free_port, run_picket, wait_for
from support.cluster import (Cluster, Replica, cluster_url, create_database, database_bytes,
                             kill_server, metric, pgbouncer)
from support.databases import Postgres
from support.hooked import config_of, hooked, push, say

HOOKED = config_of(w=hooked(say("${{ item.n }}")))


def numbers(node):
    return [run["item"]["n"] for run in node.runs("w")]


def noise(size):
    return base64.b64encode(os.urandom(size * 3 // 4)).decode()


def fingerprint(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest()
            for path in folder.rglob("*") if path.is_file()}


def refusal(node, status):
    node.start(wait=False)
    assert node.wait() == status
    return node.log


def test_a_release_s_store_becomes_a_cluster_that_outlives_all_its_folders(
        cluster, coordinator, origin):
    feed = Feed("old")
    watcher = {"trigger": {"rss": {"url": origin.serve("/feed", feed), "every": "1h"}},
               "steps": [say("${{ item.title }}")]}
    config = config_of(feed=watcher, idle=watcher, orders=hooked(say("order"), trigger={
        "correlationExpression": "$.order"}))
    single = coordinator(config, program=release_build() / "picket")
    single.poll("feed")
    feed.add("before")
    single.poll("feed")
    push(single, "orders", {"order": "a"})
    single.wait_runs(1, "feed")
    single.stop()

    first = cluster.add(config, data=single.data)
    cluster.add(config), cluster.add(config)
    feed.add("after")
    assert first.poll("feed")["fired"] == 1
    push(first, "orders", {"order": "b"})
    first.post("/v1/workflows/idle/pause")
    wait_for(lambda: all(run["state"] == "succeeded" for run in first.runs()))
    runs, instances = first.runs(), first.get("/v1/instances")["instances"]
    assert len(runs) >= 4 and len(instances) == 2
    for node in cluster.nodes:
        node.signal(signal.SIGSTOP)
    for node in cluster.nodes:
        cluster.destroy(node)

    fresh = cluster.add(config)
    assert fresh.runs() == runs
    assert fresh.get("/v1/instances")["instances"] == instances
    assert fresh.workflow("idle")["state"] == "paused"
    assert fresh.poll("feed")["fired"] == 0


def test_snapshots_trim_the_journal_and_nodes_behind_it_start_from_them(cluster, journal, origin):
    rows = []
    config = config_of(w={"steps": [say("${{ item.n }}")], "trigger": {"web": {
        "url": origin.serve("/rows", lambda _: rows), "mode": "json", "every": "1h",
        "max_body": "32MiB"}}})
    first, away = cluster.add(config), cluster.add(config)
    first.poll("w")
    away.stop()
    # One batch, in several parts.
    rows += [{"n": n, "noise": noise(200_000)} for n in range(48)]
    assert first.poll("w")["fired"] == 48
    wait_for(lambda: metric(first, "cluster_snapshot_bytes") > 5e6)
    wait_for(lambda: journal.execute("SELECT count(DISTINCT snapshot) FROM picket_snapshots")[0][0]
             == 1)
    assert journal.execute("SELECT min(seq) FROM picket_journal")[0][0] > 1
    assert database_bytes(journal) < 3 * metric(first, "cluster_snapshot_bytes")
    away.start()
    assert "building this node's store anew" in away.log
    first.stop()
    assert sorted(numbers(cluster.leader())) == list(range(48))
    assert away.run(away.runs()[0]["id"])["item"]["noise"] in {row["noise"] for row in rows}


def test_a_node_with_a_damaged_store_builds_it_anew(cluster):
    node = cluster.add(HOOKED)
    push(node, "w", {"n": 1})
    node.stop()
    for table in (node.data / "store").glob("*.sst"):
        table.write_bytes(bytes(table.stat().st_size))
    assert numbers(node.start()) == [1]


def stop_and_damage(node, text):
    node.stop()
    file = next(f for f in (node.data / "store").glob("*.blob")
                if text[-24:].encode() in f.read_bytes())
    file.write_bytes(file.read_bytes().replace(text[-24:].encode(), bytes(24)))


def test_a_leader_gives_up_no_run_that_is_damaged_only_on_its_own_disk(cluster):
    node, item = cluster.add(HOOKED), {"n": 1, "noise": noise(5000)}
    run = push(node, "w", item)
    node.wait_runs(1)
    stop_and_damage(node, item["noise"])
    node.start().request("GET", f"/v1/runs/{run}")
    node.wait_for_log("building this node's store anew")
    node.wait_ready()
    assert node.run(run)["item"] == item


def test_a_damaged_store_never_becomes_the_snapshot(cluster):
    node, item = cluster.add(HOOKED), {"n": 1, "noise": noise(5000)}
    run = push(node, "w", item)
    node.wait_runs(1)
    stop_and_damage(node, item["noise"])
    node.start()
    for n in range(20):
        push(node, "w", {"n": n, "noise": noise(500_000)}, expect=None)
    wait_for(lambda: metric(node, "cluster_snapshot_bytes") > 5e6)
    cluster.destroy(node)
    assert cluster.add(HOOKED).run(run)["item"] == item


def test_a_folder_of_another_history_is_refused_untouched(cluster, coordinator, new_journal,
                                                          postgres):
    cluster.add(HOOKED)
    single = coordinator(HOOKED)
    other = cluster.add(HOOKED, url=cluster_url(new_journal().name, postgres.port))
    for node, why in (single, "has run alone"), (other, "belongs to another cluster"):
        push(node, "w", {"n": 1})
        node.stop()
        before = fingerprint(node.data)
        assert why in refusal(cluster.add(HOOKED, start=False, data=node.data), 2)
        assert fingerprint(node.data) == before
    assert "without --cluster" in refusal(coordinator(HOOKED, start=False, data=other.data), 2)
    assert fingerprint(other.data) == before


def test_a_backup_is_the_way_out(cluster, coordinator, tmp_path):
    node = cluster.add(HOOKED)
    push(node, "w", {"n": 1})
    node.cli("backup", tmp_path / "backup")
    run_picket("restore", tmp_path / "backup", "--data", tmp_path / "alone")
    alone = coordinator(HOOKED, data=tmp_path / "alone")
    assert numbers(alone) == [1]
    assert "not a node of a cluster" in alone.cli("cluster", expect=None).stderr


@pytest.mark.parametrize("url, status, words", [
    ("postgres://picket:Tr0ub4dor@127.0.0.1:{port}/{name}", 2, "password authentication failed"),
    ("postgres://picket@127.0.0.1:{port}/{name}?password=Tr0ub4dor", 2, "authentication failed"),
    ("postgres://picket:Tr0ub4dor@127.0.0.1:{closed}/{name}", 1, "Connection refused"),
    ("postgres://picket:x@Tr0ub4dor@127.0.0.1:{port}/{name}", 2, "percent-encode"),
    ("postgres://picket:Tr0ub4dor/x@127.0.0.1:{port}/{name}", 2, "percent-encode"),
    ("postgres://picket:Tr0ub4dor%zz@127.0.0.1:{port}/{name}", 2, "percent-encode"),
    ("mysql://picket:Tr0ub4dor@127.0.0.1:{port}/{name}", 2, "not a PostgreSQL URL"),
])
def test_a_bad_database_gets_a_clear_error_and_no_secret(coordinator, postgres, url, status, words):
    url = url.format(port=postgres.port, closed=free_port(), name="postgres")
    log = refusal(coordinator(HOOKED, start=False, env={"PICKET_CLUSTER": url}), status)
    assert words in log and "Tr0ub4dor" not in log


def test_it_works_through_a_pooler_in_transaction_mode(cluster, journal, postgres):
    with pgbouncer(postgres) as port:
        cluster.url = cluster_url(journal.name, port)
        first, second = cluster.add(HOOKED), cluster.add(HOOKED)
        for n in range(10):
            push(second, "w", {"n": n})
        first.stop()
        push(second, "w", {"n": 10})
        assert numbers(second) == list(range(11))
        second.stop()


@pytest.fixture
def replicated(tmp_path, cleanup, supervise):
    """A cluster whose URL names a primary and its replica."""
    primary = cleanup.enter_context(Postgres())
    name = create_database(primary).name
    replica = cleanup.enter_context(Replica(primary))
    return Cluster(cluster_url(name, primary.port, replica.port), tmp_path, supervise), replica


def test_a_synchronous_replica_is_promoted_and_nothing_is_lost(replicated):
    cluster, replica = replicated
    replica.make_synchronous()
    first = cluster.add(HOOKED)
    for n in range(20):
        push(first, "w", {"n": n})
    kill_server(replica.primary)
    cluster.destroy(first)
    replica.promote()
    second = cluster.add(HOOKED)
    assert numbers(second) == list(range(20))
    assert push(second, "w", {"n": 20}) == "21"


def test_a_lagging_replica_is_promoted_and_that_is_treated_as_a_restore(replicated):
    cluster, replica = replicated
    first, second = cluster.add(HOOKED), cluster.add(HOOKED)
    push(first, "w", {"n": 1})
    replica.stop_streaming()
    lost = push(first, "w", {"n": 2})
    kill_server(replica.primary)
    replica.promote()
    wait_for(lambda: "the store was restored" in first.log + second.log)
    assert "lost the journal's end" in first.log + second.log
    leader = cluster.leader()
    assert int(push(leader, "w", {"n": 3})) > int(lost)
    assert numbers(leader) == [1, 3]
    assert "journal_cut" in str(leader.stats()["store"])
    leader.stop()
    assert numbers(cluster.leader()) == [1, 3]


def test_an_emptied_database_is_founded_again_on_a_node_s_store(cluster, journal):
    first, second = cluster.add(HOOKED), cluster.add(HOOKED)
    last = push(first, "w", {"n": 1})
    first.wait_runs(1)
    first.stop()
    cluster.leader().stop()
    journal.execute("DROP TABLE picket_lease, picket_journal, picket_snapshots, picket_nodes")
    second.start(), first.start()
    assert "lost the whole journal" in second.log
    assert int(push(first, "w", {"n": 2})) > int(last) + 1
    assert numbers(first) == [1, 2]
