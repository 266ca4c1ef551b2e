"""Acting on many sources: those of a group, and those that are broken for one cause."""

from support import Feed, wait_for
from support.stored import add_sources, feed_workflow, open_config, workflow_names


def states(picket):
    return {row["name"]: row["state"] for row in picket.get("/v1/workflows")["workflows"]}


def test_a_digests_link_leads_to_its_group_where_pause_asks_first(coordinator, origin, page, reach):
    feed = Feed("story")
    url = origin.serve("/feed", feed)
    picket = coordinator({"workflows": {"news": feed_workflow(
        steps=[], sources={name: f"{url}?{name}" for name in "abc"},
        digest={"max": 3, "every": "1h"})}})
    picket.poll("news")
    digest, = wait_for(lambda: [run for run in picket.runs() if run["digest"]])

    page.open(f"{reach(picket)}/#/runs/{digest['id']}")
    page.press("news")
    page.wait_text(".heading", "group of 3 sources")
    assert page.texts("[data-key=Sources] tbody a") == ["news.a", "news.b", "news.c"]
    page.press("Pause all")
    page.press("Go back")
    page.press("Pause all")
    page.wait_text("#question", "Pause 3 sources of news?")
    assert set(states(picket).values()) == {"healthy"}
    page.confirm()
    page.wait_text("#toast", "3 sources paused")
    assert set(states(picket).values()) == {"paused"}
    page.press("Resume all")
    page.confirm()
    page.wait_text("#toast", "3 sources resumed")
    page.press("news.b")
    page.wait_text(".facts", "Group\nnews")


def test_broken_sources_are_grouped_by_cause_and_each_group_is_acted_on_whole(
        coordinator, origin, page, proxied):
    gone, down = origin.serve("/gone", "", 410), origin.serve("/down", "", 500)
    picket = coordinator(open_config({"news": feed_workflow(sources={
        "of-file": gone, "well": origin.serve("/feed", Feed())})}))
    add_sources(picket, "news", [{"url": f"{url}?n={n}", "name": f"{name}{n}"} for name, url, count
                                 in [("gone", gone, 60), ("down", down, 3)] for n in range(count)])
    picket.poll("news")

    def press_all(verb, code):
        page.wait_text(".cause h2", code)
        cause, = (text for text in page.texts(".cause h2") if code in text)
        page.press(f"{verb} all sources that are failing with the cause “{cause}”")

    page.open(proxied(picket) + "/")
    page.press("64 sources failing")
    wait_for(lambda: page.texts(".cause .step-line strong") == ["61 sources", "3 sources"])
    page.press("3 sources")
    wait_for(lambda: page.texts("tbody a") == ["news.down0", "news.down1", "news.down2"])
    page.press("Broken, by cause")

    origin.serve("/down", Feed())
    press_all("Poll", "500")
    assert "Poll 3 sources" in page.confirm()
    page.wait_text("#toast", "Polled 3 sources")
    press_all("Remove", "410")
    page.wait_text("#question[open]", "Remove 60 sources")
    add_sources(picket, "news", [{"url": f"{gone}?late", "name": "late"}])
    picket.poll("news.late")
    page.confirm()
    page.wait_text("#toast", "none is removed")
    press_all("Remove", "410")
    assert "Remove 61 sources" in page.confirm()
    page.wait_text("#toast", "1 skipped: they are in the config file")
    assert len(workflow_names(picket)) == 5
    press_all("Pause", "410")
    page.confirm()
    page.wait_text("main", "No source is broken")
    assert [name for name, state in states(picket).items() if state != "healthy"] == [
        "news.of-file"]
