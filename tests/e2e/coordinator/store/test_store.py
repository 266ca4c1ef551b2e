"""The data folder: its lock, standby, backup, format, and a full disk."""

import random
import re
import tarfile

import pytest

from stores.make import SOURCES_BY_FORMAT
from support import ROOT, Feed
from support.disks import mount_small_disk
from support.sources import fired
from support.traffic import Traffic

STORES = ROOT / "tests/e2e/stores"


def test_a_second_coordinator_on_the_same_folder_is_refused(origin, watching, picket):
    running = watching({"url": origin.serve("/feed", Feed())})
    second = picket("run", running.config_path, "--data", running.data, expect=1)
    assert f"another coordinator (process {running.pid})" in second.stderr
    assert "--standby" in second.stderr
    assert running.poll("w")["ok"]


def test_a_restored_backup_repeats_only_under_the_same_delivery_ids(origin, receiver, coordinator,
                                                                    picket, tmp_path):
    rng, traffic = random.Random(3), Traffic(origin, receiver, 3)
    running = coordinator(traffic.config)
    traffic.add(rng, 5)
    running.wait_runs(5)
    running.cli("backup", tmp_path / "deep" / "backup")
    traffic.add(rng, 4)
    running.wait_runs(9)
    running.stop()
    assert "not empty" in picket("restore", "deep/backup", "--data", "data", expect=1).stderr
    assert "no backup" in picket("restore", "deep", "--data", "other", expect=1).stderr
    picket("restore", "deep/backup", "--data", "restored")
    traffic.assert_exactly_once(coordinator(traffic.config, data=tmp_path / "restored"))
    assert len(receiver.requests) == 9 + 4


def test_a_full_disk_acknowledges_nothing_and_recovers_by_itself(origin, receiver, coordinator,
                                                                 tmp_path, cleanup):
    def push(n):
        return running.request("POST", "/hooks/pushed", json={"n": n, "pad": "x" * 9000},
                               headers={"Authorization": "Bearer sender-token"}).status

    small_disk = mount_small_disk(tmp_path, cleanup)
    rng, traffic = random.Random(4), Traffic(origin, receiver, 3)
    pushed = {"pushed": {"trigger": {"webhook": {"token": "sender-token"}}}}
    config = {**traffic.config, "workflows": {**traffic.config["workflows"], **pushed}}
    running = coordinator(config, data=small_disk / "data")
    traffic.add(rng, 5)
    assert push(0) == 202
    running.wait_runs(6)

    with pytest.raises(OSError), open(small_disk / "filler", "wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
    traffic.add(rng, 5)
    assert [push(1), push(2)] == [503, 503]
    assert "No space left" in running.stats()["store"]["error"]
    assert running.request("GET", "/readyz").status == 503

    (small_disk / "filler").unlink()
    running.wait_ready()
    # The push whose sync failed may reach the disk as the store closes, as one cut by a crash may.
    assert [push(0), push(1), push(2)] in ([200, 202, 202], [200, 200, 202])
    assert [run["workflow"] for run in running.runs()].count("pushed") == 3
    assert "error" not in running.stats()["store"]
    traffic.assert_exactly_once(running)


@pytest.mark.parametrize("archive", sorted(STORES.glob("format-*.tar.gz")), ids=lambda p: p.name)
def test_a_store_of_an_earlier_version_opens_whole(archive, make_origin, coordinator, picket,
                                                   tmp_path):
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path)
    picket("verify", "--data", "data")
    sources = SOURCES_BY_FORMAT[int(re.search(r"\d+", archive.name)[0])](make_origin())
    running = coordinator(sources.config, env=sources.env, token=sources.TOKEN)
    assert sorted((r["workflow"], r["state"]) for r in running.runs()) == sorted(sources.RUNS)
    assert [running.workflow(name)["state"] for name in ("paused", "broken")] == [
        "paused", "disabled"]
    assert [i["id"] for i in running.get("/v1/instances")["instances"]] == ["1"]
    assert running.get("/v1/config/versions")["versions"][0]["version"] == 1
    assert sources.push(running).status == 200

    for name in sources.POLLED:
        assert running.poll(name)["fired"] == 0, name
    sources.change()
    for name in sources.POLLED:
        assert running.poll(name)["fired"] == 1, name
    assert fired(running, "removed", "list") == [[{"id": 1, "state": "open"}]]
    running.post(f"/v1/runs/{running.runs(state='held')[0]['id']}/release")
    running.wait_until(lambda: len(running.runs(state="held")) == 4)
    sources.check(running)
