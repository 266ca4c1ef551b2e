"""What a command for many runs tells before and after."""

from support.hooks import hook_workflow, push


def test_a_dry_run_counts_and_its_mark_leaves_later_runs_alone(coordinator):
    picket = coordinator({"workflows": {"hook": hook_workflow([{"wait": "1d"}])}})
    for n in range(120):
        push(picket, "hook", {"n": n})
    picket.wait_runs(120, state="waiting")
    counted = picket.post("/v1/runs/cancel?workflow=hook&dry_run=true")
    assert (counted["runs"], counted["changed"], picket.stats()["runs"]["waiting"]) == (120, 0, 120)

    late = push(picket, "hook", {"n": "late"})["id"]
    assert picket.post("/v1/runs/cancel?workflow=hook&through=0")["changed"] == 0
    assert picket.post(f"/v1/runs/cancel?workflow=hook&through={counted['through']}") == {
        "changed": 120, "skipped": 0}
    assert [run["id"] for run in picket.wait_runs(1, state="waiting")] == [late]


def test_skipped_runs_are_counted_by_reason_up_to_ten(coordinator):
    names = [f"hook{n:02}" for n in range(12)]
    picket = coordinator({"workflows": {name: hook_workflow([{"wait": "1d"}]) for name in names}})
    for name in names:
        for n in range(2):
            push(picket, name, {"n": n})
    picket.reload({"workflows": {"other": hook_workflow()}})
    picket.wait_runs(24, state="held")

    result = picket.post("/v1/runs/release?state=held")
    assert (result["changed"], result["skipped"]) == (0, 24)
    assert [(entry["count"], entry["reason"]) for entry in result["reasons"]] == [
        (2, f'each belongs to "{name}", which is no longer in the config') for name in names[:10]]
    said = picket.cli("release", "--state", "held", expect=1).stderr
    assert '2 runs: each belongs to "hook00"' in said
