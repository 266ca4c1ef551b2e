"""Adding sources, OPML, and the editor of definitions."""

import html

from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from support import Feed, wait_for
from support.browser import MARKUP
from support.stored import feed_workflow, open_config, put, send, workflow_names

HTML = {"Content-Type": "text/html; charset=utf-8"}


def fill(page, selector, text):
    page.find(selector).send_keys(Keys.CONTROL, "a")
    page.driver.execute_cdp_cmd("Input.insertText", {"text": text})


def test_a_new_install_adds_a_feed_from_a_pages_address_and_its_markup_stays_text(
        coordinator, origin, page, reach):
    feed = Feed("Plain", title=MARKUP, format="json")
    feed.add(MARKUP, link="javascript:document.title=1")
    links = [origin.serve("/news.xml", Feed("Other", title="News")), origin.serve("/b.json", feed),
             "javascript:alert(1)", origin.url('/"><b>bold</b>')]
    site = origin.serve("/", "".join(
        f'<link rel="alternate" type="application/rss+xml" href="{html.escape(link)}">'
        for link in links), headers=HTML)
    picket = coordinator(open_config())

    page.open(reach(picket) + "/#/sources")
    page.press("Add a source")
    page.find("[name=url]").send_keys(f" {site} \n")
    page.wait_text("tbody", "Other")
    assert page.texts(".choice strong") == ["News", MARKUP, "The page itself"]
    page.find(".choice:nth-child(2)").click()
    page.wait_text("tbody", MARKUP)
    page.wait_text("tbody", "javascript:document.title=1")
    page.find("summary").click()
    page.wait_text("details", "bold")
    assert page.texts("main img, main script, main b, a[href^=javascript]") == []
    assert page.texts("tbody a") == ["https://example.com/Plain"]
    assert workflow_names(picket) == []

    page.find("[name=name]").send_keys("reading")
    page.find("[name=category]").send_keys("Friends\n")
    page.wait_text(".facts", MARKUP)
    name, = workflow_names(picket)
    assert page.texts("h1") == [name] and page.texts("main img, main script, main b") == []
    source = picket.workflow(name)
    assert [source[key] for key in ("group", "url", "category")] == ["reading", links[1], "Friends"]
    picket.poll(name)
    feed.add("Fresh")
    picket.poll(name)
    message = "Fresh https://example.com/Fresh"
    wait_for(lambda: message in [event["data"]["message"] for event in picket.events()])


def test_a_page_with_no_feed_is_watched_by_a_selector(coordinator, origin, page, proxied):
    url = origin.serve("/terms", "<h1>Terms</h1><p>Kept 30 days</p>", headers=HTML)
    picket = coordinator(open_config())
    put(picket, "taken", feed_workflow())
    page.open(proxied(picket) + "/#/add")
    page.find("[name=url]").send_keys(url + "\n")
    page.find("[name=selector]").send_keys("p[\n")
    page.wait_text(".notice.bad", "selector")
    fill(page, "[name=selector]", "p")
    page.press("Show the items")
    wait_for(lambda: page.texts("tbody .clamped") == ["Kept 30 days"])
    page.find("[name=name]").send_keys("taken\n")
    page.wait_text("#toast", "Choose another name")
    fill(page, "[name=name]", "terms")
    page.press("Save")
    page.wait_text("main", "No change has been seen")

    picket.poll("terms")
    origin.serve("/terms", "<h1>Other</h1><p>Kept 365 days</p>", headers=HTML)
    page.press("Poll")
    wait_for(lambda: page.texts(".diff ins") == ["365"])
    event, = wait_for(picket.events)
    assert event["data"]["message"] == "Kept [-30-]{+365+} days"


def test_each_new_match_of_a_selector_is_sent_with_its_link(coordinator, origin, page):
    def publish(*jobs):
        return origin.serve("/jobs", "".join(f'<li><a href="/{job}">{job}</a>' for job in jobs),
                            headers=HTML)

    picket = coordinator(open_config())
    page.open(picket.url + "/#/add")
    page.find("[name=url]").send_keys(publish("cook") + "\n")
    Select(page.find("[name=watch]")).select_by_value("items")
    page.find("[name=selector]").send_keys("li\n")
    page.wait_text("tbody a", origin.url("/cook"))
    page.find("[name=name]").send_keys("jobs\n")
    page.wait_text("h1", "jobs")
    picket.poll("jobs")
    publish("cook", "pilot")
    picket.poll("jobs")
    event, = wait_for(picket.events)
    assert event["data"]["message"] == f"pilot {origin.url('/pilot')}"


def test_a_feed_joins_a_group_that_reads_no_feeds_only_after_a_question(coordinator, origin, page):
    picket = coordinator(open_config())
    put(picket, "pages", {"sources": [],
                          "Trigger": {"Web": {"mode": "html_text", "selector": "p"}}})
    for count in range(2):  # An empty group is described in another way.
        page.open(picket.url + "/#/add")
        page.find("[name=url]").send_keys(origin.serve(f"/feed{count}", Feed("story")) + "\n")
        page.press("Save")
        page.wait_text("#question[open]", "pages does not read feeds")
        assert len(workflow_names(picket)) == count
        assert "Its trigger is web" in page.confirm()
        page.wait_text(".facts", f"/feed{count}")


def test_opml_goes_in_in_any_encoding_and_comes_out(coordinator, origin, page, proxied, tmp_path):
    url = origin.serve("/feed", Feed())
    picket = coordinator(open_config({"news": feed_workflow(), "other": feed_workflow()},
                                     settings={"api_token": "admin-3391"}), token="admin-3391")
    page.open(proxied(picket) + "/#/sources/news")
    page.sign_in("admin-3391")
    page.wait_text("main", "It has no source yet")
    page.press("Add a source")
    page.press("Import OPML")

    def upload(name, content):
        (tmp_path / name).write_bytes(content)
        page.find("[name=file]").send_keys(str(tmp_path / name))
        page.press("Import")

    upload("cut.opml", b"<html><body>")
    page.wait_text(".notice.bad", "OPML")
    upload("huge.opml", b" " * (2 ** 20 + 1))
    page.wait_text(".notice.bad", "picket add")
    for encoding, said in [("UTF-16", "Added 1 source to news."), ("ISO-8859-1", "had 1 already")]:
        upload(f"{encoding}.opml", f"""<?xml version="1.0" encoding="{encoding}"?><opml><body>
            <outline text="Café"><outline text="Élan" xmlUrl="{url}"/></outline>
            <outline text="Bad" xmlUrl="javascript:alert(1)"/></body></opml>""".encode(encoding))
        page.wait_text(".notice.good", said)
        page.wait_text(".notice.warn", "Line 3")
    source, = picket.get("/v1/workflows")["workflows"]
    assert (source["title"], source["category"]) == ("Élan", "Café")

    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior",
                                {"behavior": "allow", "downloadPath": str(tmp_path)})
    page.press("news")
    page.press("Export OPML")
    saved, expected = tmp_path / "news.opml", send(picket, "GET", "news/sources").body
    wait_for(lambda: saved.exists() and saved.read_bytes() == expected)


def test_the_editor_marks_faults_at_their_lines_and_overwrites_no_one_unasked(
        coordinator, origin, page, reach):
    url = origin.serve("/feed", Feed())
    picket = coordinator(open_config())
    put(picket, "news", feed_workflow(url + "?key=secret-8120", steps=[]))

    def marked():
        return page.value("[...document.querySelectorAll('.sheet li')]"
                          ".flatMap((line, index) => line.matches('.bad') ? [index + 1] : [])")

    page.open(reach(picket) + "/#/sources/news")
    page.press("Edit")
    text = page.find("#yaml").get_property("value")
    assert text == f"trigger:\n  rss:\n    url: {url}?***\n    every: 1h\nsteps: []\n"
    fill(page, "#yaml", text.replace("every", "evry") + "ordered: maybe\n")
    page.press("Save")
    page.wait_text(".findings", 'Did you mean "every"?')
    assert marked() == [4, 6]
    page.press("Line 4")
    assert page.value("getSelection().toString()") == "evry: 1h"
    page.type(Keys.HOME, Keys.UP, Keys.END, Keys.ENTER)
    wait_for(lambda: marked() == [5, 7])

    fill(page, "#yaml", text.replace("1h", "2h"))
    page.press("Its page")
    page.press("Edit")
    page.wait_text(".heading", "not saved")
    put(picket, "news", text.replace("1h", "3h"), 200)
    page.press("Save")
    page.wait_text("pre", "every: 3h")
    assert picket.workflow("news")["every_s"] == 3 * 3600
    page.press("Replace it with mine")
    page.wait_text("#toast", "news is saved")
    assert picket.workflow("news")["every_s"] == 2 * 3600
    picket.poll("news")
    assert origin.received("/feed")[-1].query == {"key": "secret-8120"}


def test_a_workflow_is_created_from_yaml_and_one_of_the_file_is_only_shown(
        coordinator, origin, page, proxied):
    picket = coordinator(open_config({"fixed": feed_workflow(origin.serve("/feed", Feed()))}))
    page.open(proxied(picket) + "/#/sources/fixed")
    page.press("Definition")
    assert page.find("#yaml").get_property("readOnly") and "Save" not in page.texts("button")

    page.press("Sources")
    page.press("New workflow")
    page.find("[name=name]").send_keys("fresh")
    fill(page, "#yaml", "sources: []\ntrigger: rss: {}\n")
    page.press("Save")
    page.wait_text(".findings", "Line 2 not valid YAML")
    fill(page, "#yaml", "sources: []\ntrigger: {rss: {}}\n")
    page.press("Save")
    page.wait_text(".heading", "group of 0 sources")

    page.press("Add a source")
    page.find("[name=url]").send_keys(origin.url("/feed") + "\n")
    assert Select(page.find("[name=group]")).first_selected_option.text == "fresh"
    page.press("Save")
    page.press("fresh")
    page.wait_text(".heading", "group of 1 source")
    page.press("Edit")
    page.find("#yaml").send_keys("orderd: true")
    page.press("Save")
    page.wait_text(".findings", 'Did you mean "ordered"?')
    assert len(page.texts(".findings li")) == 1, "the added source has no fault"
    page.press("Discard my edits")
    page.confirm()
    wait_for(lambda: "Discard my edits" not in page.texts("button"))
    page.press("Its page")
    page.press("Remove")
    assert "Remove fresh and its 1 source?" in page.confirm()
    page.wait_text("#toast", "fresh is removed")
    assert workflow_names(picket) == ["fixed"]


def test_a_long_definition_is_edited_whole_and_one_of_the_file_is_cut(coordinator, origin, page):
    long = feed_workflow(sources={f"s{n}": origin.url(f"/{n}") for n in range(2100)})
    picket = coordinator(open_config({"fixed": long}), workers=0)
    put(picket, "kept", long)
    page.open(picket.url + "/#/edit/fixed")
    lines = page.find("#yaml").get_property("value").splitlines()
    assert len(lines) == 200 and lines[100].endswith("lines left out")
    assert {"trigger:", "sources:", "steps:"} <= set(lines)

    page.open(picket.url + "/#/edit/kept")
    page.wait_text("h1", "Edit kept")
    last = page.find("#yaml").get_property("value").count("\n") + 1
    page.find("#yaml").send_keys("no: 1")
    page.press("Save")
    page.value("document.getElementById('yaml').scrollTop = 0")
    page.press(f"Line {last}")
    assert last > 2100 and page.value("getSelection().toString()") == "no: 1"
    assert page.value("document.getElementById('yaml').scrollTop") > 40_000
