"""Previews, and the search for a site's feeds. Every address is that of a loopback server that the
test has started."""

import json
import re
import resource
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Feed, Response, corpora, wait_for
from support.hooks import hook_workflow, push
from support.stored import faults, open_config, workflow_names
from support.tokens import ADMIN, guarded_config, holder, tenant


def link(href, title="", kind="rss+xml"):
    return f'<link rel="alternate" type="application/{kind}" title="{title}" href="{href}">'


def page(*head, body=""):
    return f"<!doctype html><html><head>{''.join(head)}</head><body>{body}</body></html>"


def discover(running, url, expect=200):
    return running.post("/v1/discover", {"url": url}, expect)


def urls(found):
    return [feed["url"] for feed in found["feeds"]]


def preview(running, query="", expect=200, **trigger):
    return running.post("/v1/preview" + query, {"trigger": trigger}, expect)


def test_a_feed_is_its_own_and_a_page_gives_its_links_with_comments_last(coordinator, origin):
    running = coordinator(open_config())
    rss = origin.serve("/new/rss", Feed("a", "b", title="Posts"))
    atom = origin.serve("/base/atom", Feed("c", format="atom", title="Atom"))
    plain = origin.serve("/feed.json", Feed(format="json", title="JSON"))
    comments = origin.serve("/base/post", Feed("d", title="Comments on: Hello"))
    origin.serve("/old/rss", Response(status=301, headers={"Location": "/new/rss"}))
    origin.serve("/", Response(status=302, headers={"Location": "/en/home"}))
    origin.serve("/en/home", page(
        link("post"), "<base href='../base/'>", link("/gone"), link("/old/rss"), link(rss),
        link("atom?a=1&amp;b=2#top", kind="atom+xml"), link("/wp-json/", kind="json"),
        f"<!-- {link('/never')} -->", link(f"//{origin.address}/feed.json", kind="json")))

    found = discover(running, origin.url("/"))

    assert [tuple(feed.values()) for feed in found["feeds"]] == [
        (rss, "Posts", 2, False), (atom + "?a=1&b=2", "Atom", 1, False), (plain, "JSON", 0, False),
        (comments, "Comments on: Hello", 1, True)]
    [skipped] = found["skipped"]
    assert skipped["url"] == origin.url("/gone") and "404" in skipped["error"]
    assert found["error"] is None
    assert not origin.received("/never") + origin.received("/wp-json/") + origin.received("/feed")
    origin.requests.clear()
    assert urls(discover(running, plain)) == [plain] and len(origin.requests) == 1
    assert workflow_names(running) == [] and running.runs() == []

    for encoding, head, header in [("utf-16", "", ""), ("cp1251", "<meta charset=cp1251>", ""),
                                   ("koi8-r", "", "; charset=koi8-r")]:
        origin.serve("/%D0%BB", Feed("a"))
        url = origin.serve("/ru", page(head, link("/л")).encode(encoding),
                           headers={"Content-Type": "text/html" + header})
        assert urls(discover(running, url)) == [origin.url("/л")]


def test_without_links_the_usual_paths_are_read_beside_the_page_and_then_at_the_root(
        coordinator, origin, make_origin):
    running = coordinator(open_config())
    other = make_origin()
    origin.fallback = page(body=f"<a href='http://localhost:{other.port}/feed'>")
    found = discover(running, origin.url("/blog"))
    assert found["feeds"] == [] and "links to no feed" in found["error"] and not other.requests
    feed = Feed("a")
    root = origin.serve("/feed", feed)
    origin.serve("/rss.xml", feed)
    assert urls(discover(running, origin.url("/blog"))) == [root]
    beside = origin.serve("/blog/index.xml", Feed("b"))
    for path in ("/blog", "/blog/", "/blog/post.html?a=b/c"):
        assert urls(discover(running, origin.url(path))) == [beside]
    own = origin.serve("/x/all.atom", Feed("c"))
    assert urls(discover(running, origin.serve("/a", page(body="<a href=x/all.atom>")))) == [own]

    found = discover(running, origin.serve("/no-robots", status=403))
    assert (urls(found), found["skipped"]) == ([root], [])
    for status in (401, 404, 500, 429):
        origin.requests.clear()
        found = discover(running, origin.serve("/fails", status=status))
        assert (found["http_status"], len(origin.requests), found["skipped"]) == (status, 1, [])
        assert str(status) in found["error"]
    empty = other.serve("/empty.xml")
    assert discover(running, empty)["error"] == preview(running, rss={"url": empty})["error"]
    for url in ("example", "ftp://a.test/", ""):
        discover(running, url, 400)


def test_saved_pages_give_the_feeds_that_they_advertise(coordinator, origin):
    running = coordinator(open_config())
    origin.fallback = lambda request: Feed("a", title=request.path)
    for name, expected in {
        "netnewswire/DaringFireball": ["/feeds/main"],
        "netnewswire/coco": ["/feed/all/", "/feed/best-of/"],
        "netnewswire/furbo": ["/feed/"],
        "netnewswire/inessential": ["/xml/rss.xml"],
        "netnewswire/sixcolors": ["/sixcolors"],
        "readability/heise": ["/mac-and-i/news-atom.xml", "/mac-and-i/news.rdf"],
        "readability/lwn-1": ["/headlines/newrss"],
        "readability/v8-blog": ["/blog.atom", "/features.atom"],
        "readability/firefox-nightly-blog": [
            "/feed/", "/comments/feed/", "/2020/12/18/these-weeks-in-firefox-issue-85/feed/"],
    }.items():
        saved = corpora("html", f"{name}.html").read_bytes()
        local = re.sub(rb"(https?:)?//[\w.-]+\.\w+", origin.url("").encode(), saved)
        found = discover(running, origin.serve("/page", local))
        assert urls(found) == [origin.url(path) for path in expected], name
    assert [feed["comments"] for feed in found["feeds"]] == [False, True, True]


def test_a_preview_gives_items_or_faults_and_stores_nothing(coordinator, origin):
    running = coordinator(open_config())
    url = origin.serve("/feed", Feed("keep 1", "drop", "keep 2", "keep 3", title="Posts"))
    where = "${{ 'keep' in item.title }}"
    shown = preview(running, "?limit=2", rss={"url": url, "where": where})
    assert (shown["ok"], shown["count"], shown["filtered"], shown["complete"]) == (True, 4, 1, True)
    assert [item["title"][:4] for item in shown["items"]] == ["keep"] * 2
    assert shown["feed"]["title"] == "Posts"
    many = origin.serve("/many", json.dumps([{"id": n, "a": "x" * 200} for n in range(30000)]))
    shown = preview(running, web={"url": many, "mode": "json", "max_body": "10MiB"})
    assert (shown["error"], shown["complete"], len(shown["items"])) == (None, False, 100)
    failed = preview(running, rss={"url": origin.url("/gone?key=m4rk3r")})
    assert (failed["ok"], failed["http_status"], failed["items"]) == (False, 404, [])
    assert "m4rk3r" not in json.dumps(failed)
    for body, pointer in [
        ({"trigger": {"rss": {"url": url, "evry": 1}}}, "/trigger/rss/evry"),
        ({"trigger": {"rss": {"url": url + "?${{ env.HOME }}"}}}, "/trigger/rss/url"),
        ({"trigger": {"rss": {"url": url, "ca_file": "a"}}}, "/trigger/rss/ca_file"),
        ({"trigger": {"stream": {"url": url}}}, "/trigger"),
        ({"trigger": {"rss": {}}, "sources": []}, "/sources"), ({}, ""), ([], ""),
    ]:
        reply = running.request("POST", "/v1/preview", json=body)
        assert reply.status == 422 and pointer in faults(reply), reply.text
    assert workflow_names(running) == [] and running.runs() == []


def test_a_private_address_is_read_only_within_allow_private(coordinator, origin, make_origin):
    barred = make_origin(host="127.0.0.2")
    inside = barred.serve("/feed", Feed("a"))
    running = coordinator(open_config())
    hop = origin.serve("/hop", Response(status=302, headers={"Location": inside}))
    paged = origin.serve("/paged", [{"id": 1}], headers={"Link": f'<{inside}>; rel="next"'})
    for web in ({"url": inside}, {"url": hop},
                {"url": paged, "mode": "json", "pages": {"next": "link_header"}}):
        assert "private" in preview(running, web=web)["error"]
    for url in (inside, hop):
        assert "private" in discover(running, url)["error"]
    found = discover(running, origin.serve("/", page(link(inside))))
    assert found["feeds"] == [] and "private" in found["skipped"][0]["error"]
    assert barred.requests == []


def test_reads_keep_to_the_hosts_rate(coordinator, origin):
    running = coordinator(open_config(settings={"hosts": {"127.0.0.1": {"rate": "4/1s"}}}))
    discover(running, origin.serve("/", page()))
    times = [request.at for request in origin.requests]
    assert len(times) == 8 and all(b - a > 0.95 for a, b in zip(times, times[4:]))


@pytest.mark.parametrize("route", ["preview", "discover"])
def test_hung_reads_are_limited_and_end_with_their_clients(coordinator, origin, route):
    config = open_config(settings={"hosts": {"127.0.0.1": {"concurrency": 32}}})
    running = coordinator(config)
    release = threading.Event()
    feed = Feed("a")
    slow = origin.serve("/slow", lambda request: release.wait(60) and feed)
    hung = origin.serve("/hung", lambda request: origin.stopped.wait(60) and None)

    def body(url):
        return {"url": url} if route == "discover" else {"trigger": {"rss": {"url": url}}}

    def ask(url):
        return running.request("POST", f"/v1/{route}", json=body(url))

    def ask_and_stay(url):
        host, port = running.address.rsplit(":", 1)
        text = json.dumps(body(url))
        client = socket.create_connection((host, int(port)))
        client.sendall(f"POST /v1/{route} HTTP/1.1\r\nHost: {running.address}\r\n"
                       f"Content-Length: {len(text)}\r\n\r\n{text}".encode())
        return client

    def in_flight():
        return running.get("/v1/workers")["workers"][0]["in_flight"]

    with ThreadPoolExecutor() as pool:
        patient = pool.submit(ask, slow)
        clients = [ask_and_stay(hung) for _ in range(15)]
        origin.wait_requests(16)
        assert ask(slow).status == 503
        running.reload({**config, "channels": {}})
        for client in clients:
            client.close()
        wait_for(lambda: in_flight() == 1, "the reads of those who left to end", timeout=8)
        release.set()
        assert patient.result().json["error"] is None
        cut_off = pool.submit(ask, hung)
        origin.wait_requests(17)
        running.stop()
        assert cut_off.result().status == 503


def test_one_prefix_cannot_take_all_the_places(coordinator, origin):
    running = coordinator(guarded_config({**tenant("acme"), **tenant("zulu")},
                                         {"hosts": {"127.0.0.1": {"concurrency": 32}}}),
                          token=ADMIN)
    acme, release, feed = holder(running, "acme"), threading.Event(), Feed("a")
    slow = origin.serve("/slow", lambda request: release.wait(60) and feed)
    quick = origin.serve("/quick", feed)
    with ThreadPoolExecutor(4) as pool:
        held = [pool.submit(discover, acme, slow) for _ in range(3)]
        held.append(pool.submit(preview, acme, rss={"url": slow}))
        origin.wait_requests(4)
        assert "this token is at its limit of 4" in discover(acme, quick, 503)["detail"]
        preview(acme, expect=503, rss={"url": quick})
        for other in (holder(running, "zulu"), running):
            assert urls(discover(other, quick)) == [quick]
        release.set()
        assert [each.result()["error"] for each in held] == [None] * 4
    assert urls(discover(acme, quick)) == [quick]


def test_a_store_that_fails_ends_the_reads_in_hand_and_they_work_once_it_is_back(coordinator,
                                                                                 origin):
    running = coordinator(open_config({"hook": hook_workflow()}))
    release, feed = threading.Event(), Feed("a")
    slow = origin.serve("/slow", lambda request: release.wait(60) and feed)
    home = origin.serve("/", page(link(slow)))
    limits = resource.prlimit(running.pid, resource.RLIMIT_FSIZE)
    with ThreadPoolExecutor(2) as pool:
        cut_off = [pool.submit(discover, running, home, 503),
                   pool.submit(preview, running, expect=503, rss={"url": slow})]
        origin.wait_requests(3)
        resource.prlimit(running.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
        push(running, "hook", {}, expect=503)
        for each in cut_off:
            assert "too large" in each.result()["detail"]
    assert "too large" in discover(running, home, 503)["detail"]
    release.set()
    resource.prlimit(running.pid, resource.RLIMIT_FSIZE, limits)
    running.wait_ready()
    assert urls(discover(running, home)) == [slow]
    assert preview(running, rss={"url": slow})["count"] == 1
