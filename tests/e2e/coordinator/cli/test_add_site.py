"""`picket add` with the address of a site, and the export of what was added."""

from support import Feed
from support.stored import (add_sources, feed_workflow, fired, open_config, put, site,
                            workflow_names)


def test_one_command_adds_a_site_to_an_almost_empty_config(coordinator, origin):
    running = coordinator(open_config())
    done = running.cli("add", "news", origin.serve("/bare", "<html></html>"), expect=1)
    assert "links to no feed" in done.stderr
    assert running.get("/v1/definitions")["definitions"] == []
    home = site(origin, Feed("one", title="A blog"))
    name = running.cli("add", "news", home).stdout.split()[-1]
    running.wait_runs(1)
    assert running.events()[0]["data"]["message"].startswith("one http")
    assert running.workflow(name)["title"] == "A blog"
    assert running.cli("add", "news", home).stdout == f"{name} has that URL already\n"

    running.cli("add", "news", origin.url("/later"), "--as-is")
    assert "unread" in running.cli("add", "news", origin.serve("/shut", status=403)).stderr
    origin.serve("/feed", Feed())
    done = running.cli("add", "news", origin.serve("/locked", status=401))
    assert "unread" in done.stderr
    assert running.workflow(done.stdout.split()[-1])["url"] == origin.url("/locked")
    put(running, "pages", {"trigger": {"web": {"mode": "text"}}, "sources": []})
    assert running.workflow(running.cli("add", "pages", home).stdout.split()[-1])["url"] == home

    running.reload(open_config(channels={"other": {"type": "stdout"}}))
    assert "--channel" in running.cli("add", "more", home, expect=2).stderr
    running.cli("add", "more", home, "--channel", "other")
    assert len(workflow_names(running)) == 6


def test_a_site_that_was_added_fires_through_a_restart_a_reload_and_a_restore(
        coordinator, origin, picket, tmp_path):
    feed, titles = Feed(), []
    running = coordinator(open_config())
    name = running.cli("add", "news", site(origin, feed)).stdout.split()[-1]
    assert running.workflow(name)["url"] == origin.url("/posts.xml")
    assert fired(running, name) == []

    def next_item_fires(title):
        feed.add(title)
        titles.append(title)
        assert fired(running, name) == titles
        running.wait_runs(len(titles))

    next_item_fires("first")
    running.restart()
    next_item_fires("after a restart")
    running.reload(open_config(channels={"other": {"type": "stdout"}}))
    next_item_fires("after a reload")
    running.cli("backup", tmp_path / "backup")
    running.stop()
    picket("restore", tmp_path / "backup", "--data", tmp_path / "restored")
    running = coordinator(open_config(), data=tmp_path / "restored")
    next_item_fires("after a restore")
    assert len(origin.received("/")) == 1


def test_an_export_has_public_queries_and_owns_up_to_the_rest(coordinator):
    running = coordinator(open_config({"a": feed_workflow(), "b": feed_workflow()}), workers=0)
    public = ["https://a.test/?feed=rss2&cat=12",
              "https://b.test/feeds/videos.xml?channel_id=UC" + "x" * 22]
    secret = ["https://c.test/?feed=m4rk3r", "https://d.test/?feed=rss2&key=m4rk3r",
              "https://u:m4rk3r@e.test/feed", "https://f.test/?m4rk3r"]
    add_sources(running, "a", public + secret)
    exported = running.cli("export", "a")
    assert "m4rk3r" not in exported.stdout and "4 URLs" in exported.stderr
    assert running.cli("add", "b", "-", input=exported.stdout).stderr.count("left out") == 4
    assert add_sources(running, "b", public, 200)["added"] == []
