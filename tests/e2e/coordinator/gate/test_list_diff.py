"""The `diff` of a `changed` run, and `order: ignore`."""

from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def watch(coordinator, receiver):
    """Gives a function that serves a list, and returns the diffs of the runs that it starts."""
    def config(options):
        trigger = {"url": receiver.url("/list"), "every": "1h", "mode": "json", "path": "$[*]",
                   "changed": True, **options}
        return {"workflows": {"list": {"trigger": {"web": trigger}}}}

    def start(first, **options):
        def show(items, **edited):
            receiver.serve("/list", lambda _: items)
            seen = len(picket.runs())
            if edited:
                picket.reload(config(edited))
            assert picket.poll("list")["ok"]
            return [run["item"]["diff"] for run in picket.runs()[seen:]]

        receiver.serve("/list", lambda _: first)
        picket = coordinator(config(options))
        assert show(first) == []
        return show
    return start


def test_two_lines_that_swap_show_as_a_move(watch):
    show = watch([{"text": letter} for letter in "abcdefgh"])
    assert show([{"text": letter} for letter in "abcedfgh"]) == ["…\nc\n[-d-]\ne\n{+d+}\nf\n…"]


def test_a_field_is_marked_alone_and_an_ignored_one_does_not_mark_its_neighbours(watch):
    show = watch([{"id": 1, "at": 1}, {"id": 2, "tags": ["a", "b"]}], ignore=["at"])
    assert show([{"id": 1, "at": 2}, {"id": 2, "tags": ["a", "c"]}]) == [
        "id: 1 | at: 2\nid: 2 | tags: [ a | [-b-]{+c+} ]"]


def test_lists_that_change_at_once_each_fire_once_through_a_restart(coordinator, origin):
    def serve(word):
        return origin.serve("/", "".join(f"{word} {n}\n" for n in range(5000)))

    names, url = list("abcdef"), serve("old")
    picket = coordinator({"workflows": {name: {"trigger": {"web": {
        "url": url, "every": "1h", "mode": "text", "changed": True}}} for name in names}})
    assert all(picket.poll(name)["ok"] for name in names)
    serve("new")
    with ThreadPoolExecutor(len(names)) as pool:
        assert [poll["fired"] for poll in pool.map(picket.poll, names)] == [1] * len(names)
    picket.restart()
    assert [picket.poll(name)["fired"] for name in names] == [0] * len(names)
    assert picket.run(picket.runs("f")[0]["id"])["item"]["diff"].startswith("[-old")


def test_a_diff_is_never_empty(watch):
    show = watch([{"n": 1}])
    assert show([{"n": "1"}]) == ["(the items read the same as before)"]
    assert show([]) == ["[-n: 1-]"]


def test_a_reordering_is_no_change_if_order_is_ignored(watch):
    a, b, c, d = ({"text": f"costs {price}"} for price in range(4))
    show = watch([a, b, c])
    assert show([c, a, b], order="ignore") == []
    assert show([d, b, a]) == ["costs [-2-]{+3+}"]
    assert show([a, d, a, b]) == ["{+costs 0+}"]
    assert show([b, a, a, d]) == []
    assert show([b, a, a, d], order="keep") == []
    assert len(show([a, a, d, b])) == 1


def test_polls_in_another_order_confirm_a_change(watch):
    a, b, c = ({"text": letter} for letter in "abc")
    show = watch([a], order="ignore", confirm=2)
    assert show([a, b, c]) == []
    assert show([c, a, b]) == ["{+c+}\n{+b+}"]
