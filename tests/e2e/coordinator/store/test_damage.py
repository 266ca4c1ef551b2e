"""Damaged files: what is refused, what is dropped, and what `picket verify` saves."""

import json
import random

import pytest

from support import Feed
from support.damage import CONFIG, FILES, HARMS, Specimen, contents, items_of, verify
from support.hooked import config_of, hooked, messages, push, say
from support.neighbours import QUICK, goes_on, healthy
from support.sources import wait_first_polls


@pytest.fixture(scope="module")
def specimen(tmp_path_factory):
    return Specimen(tmp_path_factory.mktemp("specimen"))


def flip_at(file, offset):
    data = bytearray(file.read_bytes())
    data[offset] ^= 1
    file.write_bytes(data)


def flip_in_item(data, pattern, item):
    """Random text does not compress, so an item can be found in its file."""
    needle = item["pad"][-24:].encode()
    file = next(f for f in (data / "store").glob(pattern) if needle in f.read_bytes())
    flip_at(file, file.read_bytes().index(needle))


def large_runs(specimen):
    return [run for run, item in list(specimen.items.items())[:60] if len(item["pad"]) > 2000]


def store_attention(running):
    return {entry["kind"]: entry["count"] for entry in running.stats()["attention"]}.get("store", 0)


@pytest.mark.parametrize("kind", FILES)
def test_damage_to_any_file_costs_no_run_silently(specimen, kind, tmp_path):
    for seed in range(len(HARMS)):
        specimen.trial(tmp_path / str(seed), kind, seed)


def test_a_sound_store_verifies_and_one_in_use_is_left_alone(specimen, coordinator, picket,
                                                             tmp_path):
    specimen.copy(tmp_path)
    assert "data is sound: 2 workflows and 90 runs" in picket("verify", "--data", "data").stdout
    assert "Nothing was lost" in picket("verify", "--data", "data/", "--repair").stdout
    assert "not empty" in picket("verify", "--data", "data", "--repair", expect=1).stderr
    assert "holds no store" in picket("verify", "--data", "typo", expect=1).stderr
    assert not (tmp_path / "typo").exists()
    running = coordinator(CONFIG, workers=0, data=tmp_path / "data-repaired")
    assert items_of(running) == specimen.items and "restored" not in running.stats()["store"]
    assert "Stop it first" in picket("verify", "--data", running.data, expect=1).stderr


@pytest.mark.parametrize("lose", ["CURRENT", "a bit of the log"])
def test_what_is_refused_is_repaired(specimen, lose, coordinator, picket, tmp_path):
    data = specimen.copy(tmp_path)
    (data / "store.key").write_text("a key")
    if lose == "CURRENT":
        (data / "store/CURRENT").unlink()
    else:
        flip_at(max((data / "store").glob("*.log")), 1000)
    before = contents(data)
    refusal = picket("run", coordinator(CONFIG, start=False).config_path, "--data", data,
                     "--api", "127.0.0.1:0", expect=2).stderr
    assert "the store is damaged" in refusal and "--repair" in refusal
    assert contents(data) == before
    picket("verify", "--data", data, "--repair", "new")
    assert (tmp_path / "new/store.key").read_text() == "a key"
    running = coordinator(CONFIG, workers=0, data=tmp_path / "new")
    assert len(items_of(running)) >= (90 if lose == "CURRENT" else 60)
    assert int(push(running, "done", {"new": 1})) > 90


def test_a_cut_at_the_very_end_of_the_log_is_a_crash(specimen, coordinator, tmp_path):
    log = max((specimen.copy(tmp_path) / "store").glob("*.log"))
    log.write_bytes(log.read_bytes()[:-5])
    running = coordinator(CONFIG, workers=0)
    assert len(items_of(running)) >= 89
    assert "the very end of the store's log is cut off" in running.log
    assert running.stats()["store"]["restored"]["cause"] == "log_cut"


@pytest.mark.parametrize("tail", [b"\1\2\3", b"\1\2\3\4\5\0\1garbage", bytes(500)])
def test_an_unsynced_torn_record_is_no_news(specimen, tail, coordinator, tmp_path):
    with open(max((specimen.copy(tmp_path) / "store").glob("*.log")), "ab") as log:
        log.write(tail)
    running = coordinator(CONFIG, workers=0)
    assert items_of(running) == specimen.items and store_attention(running) == 0


def test_a_repair_names_each_damaged_run_and_keeps_those_between(specimen, tmp_path):
    data, damaged = specimen.copy(tmp_path), large_runs(specimen)[0:6:2]
    for run in damaged:
        flip_in_item(data, "*.blob", specimen.items[run])
    for report in verify(data), verify(data, "--repair"):
        assert report["runs"] == 90 - 3
        assert all(f"the data of run {run} of" in str(report["problems"]) for run in damaged)


def test_a_lost_table_costs_only_its_own_runs(specimen, tmp_path):
    min((specimen.copy(tmp_path) / "store").glob("*.sst")).unlink()
    assert verify(tmp_path / "data", "--repair")["runs"] == 60


def test_a_backup_copies_no_damage_and_has_the_run_dropped(specimen, coordinator, picket, tmp_path):
    run = large_runs(specimen)[1]
    flip_in_item(specimen.copy(tmp_path), "*.blob", specimen.items[run])
    running = coordinator({**CONFIG, "alerts": {"channel": "log"}}, workers=0)
    assert "damaged" in running.cli("backup", "backup", expect=1).stderr
    running.wait_for_log(f"the data of run {run} ")
    running.cli("backup", "backup")
    running.wait_until(lambda: store_attention(running) == 1)
    running.wait_until(lambda: any(f"the data of run {run} " in str(e) for e in running.events()))
    running.restart()
    assert running.stats()["store"]["losses"] == store_attention(running) == 1
    # That trouble lasts a day, and hides no other.
    running.reload({**CONFIG, "alerts": {"channel": "log"},
                    "settings": {"backup": {"to": "picket.yaml"}}})
    running.wait_until(lambda: "The backup needs attention" in str(running.events()))
    picket("restore", "backup", "--data", "restored")
    assert verify(tmp_path / "restored")["runs"] == 89


def test_a_damaged_item_is_never_sent_and_holds_up_no_other(coordinator, receiver):
    rng, step = random.Random(2), {"http": {"url": receiver.url("/"), "method": "POST",
                                            "body": "${{ item.n }}"}}
    items = [{"n": n, "pad": rng.randbytes(1500).hex()} for n in range(3)]
    running = coordinator(config_of(w=hooked(step)), workers=0)
    runs = [push(running, "w", item) for item in items]
    running.restart().stop()
    flip_in_item(running.data, "*.blob", items[0])
    running = coordinator(config_of(w=hooked(step)), data=running.data)
    running.wait_runs(2)
    assert [request.body for request in receiver.requests] == [b"1", b"2"]
    assert f"the data of run {runs[0]} (pending) is damaged" in running.log


@pytest.mark.parametrize("pattern, pad", [("*.blob", 1500), ("*.sst", 300)])
def test_old_damaged_runs_expire_and_work_goes_on(pattern, pad, coordinator):
    rng = random.Random(3)
    items = [{"pad": rng.randbytes(pad).hex()} for _ in range(40)]
    running = coordinator(config_of(w=hooked()), workers=0)
    for item in items:
        push(running, "w", item)
    running.restart().stop()
    flip_in_item(running.data, pattern, items[20])
    running.restart(config_of(settings={"keep_runs": "1ms"}, w=hooked()))
    running.wait_until(lambda: running.stats()["runs"]["succeeded"] == 0)
    assert "is damaged, so it was dropped" in running.log and "all work waits" not in running.log
    push(running, "w", {"new": 1})


def test_a_compaction_that_meets_damage_stops_work_only_for_a_moment(coordinator):
    rng = random.Random(4)
    items = [{"pad": rng.randbytes(300).hex()} for _ in range(40)]
    running = coordinator(config_of(w=hooked()), workers=0)
    for item in items:
        push(running, "w", item)
    running.restart().stop()
    flip_in_item(running.data, "*.sst", items[20])
    # Each start adds a table, and eight of them are compacted.
    for n in range(8):
        push(running.restart(), "w", {"n": n}, expect=None)
    running.wait_until(lambda: push(running, "w", {"n": rng.random()}, expect=None)
                       and "cannot shrink" in str(running.stats()["store"]["warnings"]))
    push(running.restart(), "w", {"new": 1})
    assert store_attention(running) == 1


@pytest.mark.parametrize("found_by", ["sending", "a backup", "a repair"])
def test_a_digest_loses_only_its_damaged_entry(found_by, coordinator, tmp_path):
    def config(most):
        return config_of(w=hooked(say("${{ item.count }}"), digest={"every": "1h", "max": most}))

    rng = random.Random(5)
    items = [{"n": n, "pad": rng.randbytes(1500).hex()} for n in range(4)]
    running = coordinator(config(100), workers=0)
    for item in items[:3]:
        push(running, "w", item)
    running.restart().stop()
    flip_in_item(running.data, "*.blob", items[1])
    data = running.data
    if found_by == "a repair":
        assert "entries of the digest" in str(verify(data, "--repair")["problems"])
        data = tmp_path / "data-repaired"
        assert verify(data)["ok"]
    running = coordinator(config(4), workers=0, data=data)
    if found_by == "a backup":
        running.cli("backup", "backup", expect=1)
        running.wait_for_log("without its damaged entries: 1")
        running.cli("backup", "backup")
    push(running, "w", items[3])
    [run] = running.wait_runs(1)
    assert [entry["n"] for entry in run["item"]["items"]] == [0, 2, 3]
    assert messages(running) == ["3"]
    assert running.log.count("without its damaged entries: 1") == (found_by != "a repair")


def test_damage_among_one_workflows_keys_disables_it_alone(coordinator, origin):
    def rows(version):
        return origin.serve("/rows", json.dumps([{"id": n, "v": version} for n in range(3000)]))

    running = coordinator(config_of(
        settings=QUICK, alerts={"channel": "log"}, ok=healthy(origin.serve("/ok", Feed())),
        w=healthy(rows(1), mode="json", history="baseline", idempotency_key="id")))
    wait_first_polls(running, "w").restart().stop()
    table = max((running.data / "store").glob("*.sst"), key=lambda file: file.stat().st_size)
    flip_at(table, table.stat().st_size // 2)
    rows(2)

    running.start(wait=False).wait_for_log("w: disabled: the store is damaged")
    running.wait_until(lambda: "what this workflow has seen" in str(running.events()))
    goes_on(origin, "/ok")
    assert running.workflow("w")["state"] == "disabled" and store_attention(running) == 1
    assert running.log.count("all work waits") == 1 and "fired" not in running.log

    running.request("POST", "/v1/workflows/w/reset")
    goes_on(origin, "/rows")
    assert running.workflow("w")["state"] == "healthy" and running.runs() == []
    assert running.log.count("all work waits") <= 2
