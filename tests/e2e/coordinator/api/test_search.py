"""One search serves the API, `picket runs --search`, `why` and the list of workflows."""

import json

import pytest

from support import BUILD, Daemon, json_lines, wait_for
from support.hooks import hook_workflow, push

TITLES = ["Élection à Paris", "МОСКВА и Париж", "L’été «\u202fchaud\u202f»", "Paris in the rain"]


@pytest.fixture
def picket(coordinator):
    picket = coordinator({"workflows": {"news": hook_workflow()}})
    for title in TITLES:
        push(picket, "news", {"title": title, "id": f"face{len(title):028}"})
    picket.wait_runs(len(TITLES))
    return picket


def titles(runs):
    return [run["item"]["title"] for run in runs]


def printed(picket, *flags):
    return titles(json.loads(picket.cli("runs", "--json", *flags).stdout)["runs"])


def test_the_api_the_command_and_why_find_the_same_runs(picket):
    key = picket.get("/v1/runs")["runs"][1]["key"]
    for words, expected in {"élection": [0], "москва": [1], "l'été \"chaud\"": [2], "paris": [0, 3],
                            "rain PARIS": [3], "title": [], "face": [], "webhook": [],
                            key: [1]}.items():
        wanted = [TITLES[index] for index in expected]
        assert titles(picket.get("/v1/runs", q=words)["runs"]) == wanted, words
        assert printed(picket, "--search", words) == wanted, words
        assert titles(picket.post("/v1/workflows/news/why", {"text": words})["runs"]) == wanted


def test_a_search_takes_a_range_of_times_and_a_limit(picket):
    assert printed(picket, "--search", "paris", "--limit", "1") == [TITLES[3]]
    assert printed(picket, "--search", "paris", "--since", "1h") == [TITLES[0], TITLES[3]]
    assert printed(picket, "--search", "paris", "--until", "1h") == []


def test_a_search_can_be_followed(picket, supervise):
    argv = [BUILD / "picket", "runs", "--follow", "--json", "--search", "париж"]
    follower = supervise(Daemon([*argv, "--api", picket.address], picket.dir, "follower")).start()

    def seen():
        return titles(json_lines(follower.stdout.rpartition("\n")[0]))

    wait_for(lambda: seen() == [TITLES[1]])
    for title in ["Берлин", "ПАРИЖ"]:
        push(picket, "news", {"title": title})
    wait_for(lambda: seen() == [TITLES[1], "ПАРИЖ"])
    follower.kill()


def test_sources_are_found_by_words_in_any_script(coordinator, origin):
    sources = {f"s{n}": {"url": origin.url(f"/{n}"), "title": title, "category": "Städte"}
               for n, title in enumerate(TITLES)}
    picket = coordinator({"workflows": {"all": {"sources": sources, "trigger": {"rss": {}}}}},
                         workers=0)
    for words, expected in {"москва": ["all.s1"], "STÄDTE ÉLECTION": ["all.s0"],
                            "l'été": ["all.s2"], "москва rain": []}.items():
        found = picket.get("/v1/workflows", q=words)["workflows"]
        assert [row["name"] for row in found] == expected
