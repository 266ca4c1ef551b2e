"""Scheduled backups, and what holds after a restore."""

import datetime
import re
import time

import pytest

from support import Feed
from support.hooked import config_of, hooked, push
from support.sources import wait_first_polls


def backups_in(folder):
    return sorted(int(file.name) for file in folder.glob("meta/[0-9]*") if file.name.isdigit())


def wait_for_next_second(running):
    """A backup's time is kept to the second."""
    second = int(time.time())
    running.wait_until(lambda: time.time() >= second + 1.05)


def test_no_run_id_is_used_again_and_an_old_cursor_misses_nothing(coordinator, picket, tmp_path):
    config = config_of(w=hooked())
    running = coordinator(config, workers=0)
    push(running, "w", {"n": 1})
    running.cli("backup", "backup")
    used = [push(running, "w", {"n": n}) for n in (2, 3)]
    assert "restored" not in running.stats()["store"]
    for data in "first", "second":
        picket("restore", "backup", "--data", data)
        running = coordinator(config, workers=0, data=tmp_path / data)
        run = push(running, "w", {"in": data})
        assert int(run) > int(used[-1])
        assert [r["id"] for r in running.get("/v1/runs", after=used[-1])["runs"]] == [run]
        assert f"run ids go on from {run}" in running.log
        restored = running.restart().stats()["store"]["restored"]
        assert (restored["cause"], restored["first_run_id"]) == ("backup", run)
        assert running.log.count("was restored") == 1 and "restored" in running.cli("stats").stdout
        used.append(run)


def test_a_workflow_newer_than_the_backup_repeats_under_its_delivery_ids(
        origin, receiver, coordinator, picket, tmp_path):
    feed = Feed()
    feed.add("ancient", date=time.time() - 86400)
    config = config_of(old=hooked())
    running = coordinator(config)
    running.cli("backup", "backup")
    config["workflows"]["late"] = {
        "trigger": {"rss": {"url": origin.serve("/feed", feed)}},
        "steps": [{"http": {"url": receiver.url("/"), "method": "POST"}}]}
    running.reload(config)
    wait_for_next_second(wait_first_polls(running, "late"))
    feed.add("news", date=time.time())
    assert running.poll("late")["fired"] == 1
    running.wait_runs(1)
    running.stop()

    picket("restore", "backup", "--data", "restored")
    running = coordinator(config, data=tmp_path / "restored")
    assert [run["item"]["title"] for run in running.wait_runs(1)] == ["news"]
    first, again = (request.headers["Idempotency-Key"] for request in receiver.requests)
    assert first == again
    assert re.findall(r"(\w+)\W+the restored store does not know", running.log) == ["late"]


@pytest.mark.parametrize("options", [{"changed": True},
                                     {"idempotency_key": "id", "on_edit": "fire"}], ids=str)
def test_a_new_change_never_gets_the_delivery_id_of_a_lost_one(
        options, origin, receiver, coordinator, picket, tmp_path):
    def show(price):
        return origin.serve("/", f'[{{"id": 1, "price": {price}}}]')

    def change_to(*prices):
        for price in prices:
            count = len(receiver.requests)
            show(price)
            assert running.poll("w")["fired"] == 1
            receiver.wait_requests(count + 1)

    config = config_of(w={
        "trigger": {"web": {"url": show(100), "mode": "json", "history": "baseline", **options}},
        "steps": [{"http": {"url": receiver.url("/"), "method": "POST"}}]})
    running = wait_first_polls(coordinator(config))
    running.cli("backup", "backup")
    change_to(45, 100, 45)
    running.stop()

    picket("restore", "backup", "--data", "restored")
    running = coordinator(config, data=tmp_path / "restored")
    running.poll("w")
    receiver.wait_requests(4)
    running.restart()
    change_to(100, 45)
    ids = [request.headers["Idempotency-Key"] for request in receiver.requests]
    assert ids.pop(3) == ids[0] and len(set(ids)) == len(ids) == 5


def test_restore_picks_an_earlier_backup_with_its_key(coordinator, picket, tmp_path):
    running = coordinator(config_of(w=hooked()), workers=0)
    times = []
    for n in 1, 2:
        wait_for_next_second(running)
        push(running, "w", {"n": n})
        (running.data / "store.key").write_text(f"key {n}")
        running.cli("backup", "backup")
        times.append(datetime.datetime.now(datetime.timezone.utc).isoformat())
    for n, at in enumerate([times[0], "0s"], 1):
        picket("restore", "backup", "--data", f"at-{n}", "--at", at)
        assert f"and {n} run" in picket("verify", "--data", f"at-{n}").stdout
        key = tmp_path / f"at-{n}/store.key"
        assert (key.read_text(), key.stat().st_mode & 0o777) == (f"key {n}", 0o600)
    assert "its first is of" in picket("restore", "backup", "--data", "x", "--at", "1d",
                                       expect=1).stderr
    assert "--at must be" in picket("restore", "backup", "--data", "x", "--at", "soon",
                                    expect=2).stderr


def test_a_url_is_no_place_for_a_backup(coordinator, tmp_path):
    running = coordinator(config_of(w=hooked()), workers=0)
    assert "URL" in running.cli("backup", "s3://bucket/x", expect=2).stderr
    assert "URL" in running.post("/v1/backup", {"path": "s3://bucket/x"}, expect=400)["detail"]
    config = config_of(settings={"backup": {"to": "s3://bucket/x"}}, w=hooked())
    assert "URL" in running.reload(config, expect=422)["detail"]
    assert not (tmp_path / "s3:").exists()


def test_the_default_schedule_backs_up_at_once_and_not_at_each_start(coordinator, tmp_path):
    running = coordinator(config_of(settings={"backup": {"to": "backups"}}, w=hooked()), workers=0)
    for _ in range(2):
        running.wait_until(lambda: "last_backup_at" in running.stats()["store"])
        metrics = running.request("GET", "/metrics").text
        assert int(re.search(r"^picket_backup_age_seconds (\d+)", metrics, re.M)[1]) < 60
        assert "picket_backup_interval_seconds 3600\n" in metrics
        assert backups_in(tmp_path / "backups") == [1] and "warning" not in running.log
        running.restart()


def test_a_failing_schedule_is_alerted_and_old_backups_go(coordinator, tmp_path):
    def store_alerts():
        return [event["data"]["item"]["alert"] for event in running.events()
                if "store" in [entry["kind"] for entry in event["data"]["item"]["items"]]]

    folder = tmp_path / "backups"
    folder.write_text("in the way")
    running = coordinator(config_of(
        settings={"backup": {"to": "backups", "every": "300ms", "keep": "1s"}},
        alerts={"channel": "log"}, w=hooked()))
    running.wait_until(lambda: store_alerts() == ["trouble"])
    assert running.stats()["attention"] == [{"kind": "store", "count": 1}]
    assert "is not a folder" in running.cli("stats").stdout
    folder.unlink()
    running.wait_until(lambda: min(backups_in(folder), default=0) > 1)
    running.wait_until(lambda: store_alerts() == ["trouble", "recovery"])
    assert running.stats()["attention"] == []
