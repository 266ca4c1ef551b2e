"""What a poll sends, and what it makes of the answer."""

import base64
import datetime
import email.utils
import gzip
import re
import time
import zlib

import pytest

from support import Feed, Response, free_port
from support.sources import fired

FEED = Feed("a", "b").text().encode()


def stored_brotli(data):
    """A brotli stream that holds data, of up to 64 KiB, in one uncompressed block."""
    header = (len(data) - 1) << 4 | 1 << 20
    return header.to_bytes(3, "little") + data + b"\x03"


def raw_deflate(data):
    compressor = zlib.compressobj(wbits=-15)
    return compressor.compress(data) + compressor.flush()


def seconds_to_next_poll(running):
    next_poll = datetime.datetime.fromisoformat(running.workflow("w")["next_poll"])
    return next_poll.timestamp() - time.time()


def test_requests_name_picket_and_the_contact(reader, origin, picket):
    url = origin.serve("/feed", FEED)
    version = picket("--version").stdout.split()[-1]
    reader.items({"url": url})
    reader.items({"url": url}, settings={"contact": "ops@example.com"})
    assert [request.headers["User-Agent"] for request in origin.requests] == [
        f"picket/{version}", f"picket/{version} (+ops@example.com)"]
    assert [request.path for request in origin.requests] == ["/feed"] * 2, "and no robots.txt"


@pytest.mark.parametrize("options, method, body, content_type", [
    ({"method": "POST", "body": "a=1"}, "POST", b"a=1", "application/x-www-form-urlencoded"),
    ({"body": {"q": "é"}}, "POST", '{"q":"é"}'.encode(), "application/json"),
    ({"method": "put", "body": "x", "headers": {"content-type": "text/plain"}},
     "PUT", b"x", "text/plain"),
    ({"method": "GET", "body": "[]"}, "GET", b"[]", "application/json"),
], ids=["form", "json", "put", "get"])
def test_method_and_body_are_sent(reader, origin, options, method, body, content_type):
    reader.items({"url": origin.serve("/feed", FEED), **options})
    [request] = origin.requests
    assert (request.method, request.body) == (method, body)
    assert request.headers.get_all("Content-Type") == [content_type]


def test_a_url_may_hold_credentials_and_accents(reader, origin):
    origin.serve("/caf%C3%A9", FEED)
    reader.items({"url": f"http://me:p%40ss@{origin.address}/café?q=ü#top"})
    assert origin.requests[0].target == "/caf%C3%A9?q=%C3%BC"
    assert origin.requests[0].headers["Authorization"].split() == [
        "Basic", base64.b64encode(b"me:p@ss").decode()]


@pytest.mark.parametrize("encoding, body", [
    ("gzip", gzip.compress(FEED)),
    ("GZIP", gzip.compress(FEED[:100]) + gzip.compress(FEED[100:])),
    ("x-gzip", gzip.compress(FEED) + b"\0\n"),
    ("deflate", zlib.compress(FEED)),
    ("deflate", raw_deflate(FEED)),
    ("br", stored_brotli(FEED)),
    ("UTF-8", FEED),
], ids=["gzip", "members", "padding", "deflate", "raw-deflate", "brotli", "nonsense"])
def test_compressed_bodies_are_read_however_they_arrive(reader, origin, encoding, body):
    pieces = (body[at:at + 7] for at in range(0, len(body), 7))
    url = origin.serve("/feed", pieces, headers={"Content-Encoding": encoding})
    assert reader.titles({"url": url}) == ["b", "a"]
    assert {"gzip", "br"} <= set(origin.requests[0].headers["Accept-Encoding"].split(", "))


@pytest.mark.parametrize("answer", [
    Response(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n" + FEED, raw=True),
    Response(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n"
             % (len(FEED), FEED), raw=True),
    Response(gzip.compress(FEED)[:-4], headers={"Content-Encoding": "gzip"}),
    Response(stored_brotli(FEED)[:-1], headers={"Content-Encoding": "br"}),
], ids=["length", "chunked", "gzip", "brotli"])
def test_a_cut_body_fails_even_if_it_would_parse(reader, origin, answer):
    assert "cut short" in reader.failure({"url": origin.serve("/feed", answer)})


def test_a_body_that_is_not_the_gzip_it_claims_fails(reader, origin):
    url = origin.serve("/feed", FEED, headers={"Content-Encoding": "gzip"})
    assert "not the gzip" in reader.failure({"url": url})


@pytest.mark.parametrize("form", ["length", "chunked", "gzip"])
def test_max_body_is_exact_and_counts_decompressed_bytes(reader, origin, form):
    def serve(size):
        body = FEED.ljust(size)
        if form == "gzip":
            return origin.serve("/feed", gzip.compress(body), headers={"Content-Encoding": "gzip"})
        return origin.serve("/feed", body if form == "length" else iter([body]))

    assert len(reader.items({"url": serve(2 << 20)})) == 2
    assert "max_body (2MiB)" in reader.failure({"url": serve((2 << 20) + 1)})


def test_a_failure_names_the_cause_and_hides_the_query(reader, origin):
    closed = f"127.0.0.1:{free_port()}"
    origin.serve("/not-http", Response(b"SSH-2.0-test\r\n", raw=True))
    origin.serve("/stale", status=304)
    causes = {f"{origin.address}/missing": "HTTP 404", f"{closed}/feed": "Connection refused",
              f"{origin.address}/not-http": "not HTTP", f"{origin.address}/stale": "HTTP 304"}
    for place, cause in causes.items():
        said = reader.failure({"url": f"http://me:hunter2@{place}?token=hunter2"})
        assert cause in said and said.count(f"http://{place}") == 1 and "hunter2" not in said


def test_fewer_than_min_items_fails_and_fires_nothing(watching, origin):
    feed = Feed("a", "b", "c")
    running = watching({"url": origin.serve("/feed", feed), "min_items": 3})
    feed.add("d")
    assert running.poll("w")["fired"] == 1, "items that are skipped as known count too"
    feed.remove("a", "b", "c")
    feed.add("e")
    assert "2 items, and min_items is 3" in running.poll("w")["error"]
    assert fired(running, "title") == ["d"]


def test_polls_are_conditional_on_one_connection(watching, origin):
    validators = {"ETag": 'W/"1"', "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
    url = origin.serve_in_turn("/feed", Response(FEED, headers=validators), Response(status=304))
    running = watching({"url": url})
    assert running.poll("w")["ok"] and running.poll("w")["ok"]
    sent = [(request.headers["If-None-Match"], request.headers["If-Modified-Since"])
            for request in origin.requests]
    assert sent == [(None, None)] + [tuple(validators.values())] * 2
    assert running.stats()["polls"]["not_modified"] == 2
    assert len({request.peer for request in origin.requests}) == 1


def test_a_200_is_read_even_if_its_etag_is_unchanged(watching, origin):
    feed = Feed("a")
    url = origin.serve("/feed", lambda request: Response(feed.text(), headers={"ETag": '"1"'}))
    running = watching({"url": url})
    feed.add("b")
    assert running.poll("w")["fired"] == 1


def test_a_reused_handle_carries_nothing_over(coordinator, origin):
    url = origin.serve("/feed", FEED)
    triggers = {"post": {"url": f"http://me:pw@{origin.address}/feed", "method": "PUT",
                         "body": "x", "headers": {"X-Key": "k"}},
                "get": {"url": url}}
    running = coordinator({"workflows": {name: {"trigger": {"web": trigger}}
                                         for name, trigger in triggers.items()}})
    assert running.poll("post")["ok"] and running.poll("get")["ok"]
    request = origin.requests[-1]
    assert (request.method, request.body) == ("GET", b"")
    assert sorted(request.headers) == ["Accept", "Accept-Encoding", "Host", "User-Agent"]


def test_a_kept_connection_that_the_server_drops_never_fails_a_poll(watching, origin):
    def answer_once_a_connection(request):
        is_reused = sum(other.peer == request.peer for other in origin.requests) > 1
        return Response(raw=True) if is_reused else FEED

    running = watching({"url": origin.serve("/feed", answer_once_a_connection)})
    assert [running.poll("w")["error"] for _ in range(12)] == [None] * 12
    assert len(origin.requests) == 25


def test_http2_with_gzip_and_validators_against_nginx(watching, nginx, authority):
    server = nginx(certificate=authority.issue())
    feed = Feed(*(f"old {n}" for n in range(500)))
    running = watching({"url": server.put("/feed.xml", feed.text()),
                        "ca_file": str(authority.ca_file)})
    assert running.poll("w")["ok"]
    feed.add("new")
    server.put("/feed.xml", feed.text())
    assert running.poll("w")["fired"] == 1
    running.wait_until(lambda: len(server.access_log) == 3)
    answers = [re.search(r'HTTP/2.0" (\d+) (\d+)', line).groups() for line in server.access_log]
    assert [status for status, _ in answers] == ["200", "304", "200"]
    assert int(answers[0][1]) < len(feed.text()) / 4


def test_tls_is_verified(reader, make_origin, authority, tmp_path):
    url = make_origin(tls=True).serve("/feed", FEED)
    ca_file = str(authority.ca_file)
    assert len(reader.items({"url": url, "ca_file": ca_file})) == 2
    assert len(reader.items({"url": url}, env={"SSL_CERT_FILE": ca_file})) == 2
    assert "ca_file" in reader.failure({"url": url})
    other_name = make_origin(tls=authority.server_context("other.example")).serve("/feed", FEED)
    assert "TLS verification failed" in reader.failure({"url": other_name, "ca_file": ca_file})
    (tmp_path / "empty.pem").write_text("no certificate\n")
    assert "empty.pem" in reader.failure({"url": url, "ca_file": "empty.pem"})


def test_one_workflows_ca_file_does_not_vouch_for_another(coordinator, make_origin, authority):
    url = make_origin(tls=True).serve("/feed", FEED)
    running = coordinator({"workflows": {
        "trusting": {"trigger": {"web": {"url": url, "ca_file": str(authority.ca_file)}}},
        "plain": {"trigger": {"web": {"url": url}}}}})
    assert running.poll("trusting")["ok"]
    assert "TLS verification failed" in running.poll("plain")["error"]


def test_tls_sessions_are_resumed_for_many_hosts(coordinator, make_origin, authority):
    hosts = [f"127.0.1.{n}" for n in range(1, 13)]
    context = authority.server_context(*hosts)
    urls = [make_origin(host, tls=context).serve("/feed", FEED, headers={"Connection": "close"})
            for host in hosts]
    running = coordinator({"workflows": {
        f"w{n}": {"trigger": {"web": {"url": url, "ca_file": str(authority.ca_file)}}}
        for n, url in enumerate(urls)}})

    def poll_all():
        assert all(running.poll(f"w{n}")["ok"] for n in range(len(urls)))
        return context.session_stats()["hits"]

    before = poll_all()
    assert poll_all() - before >= len(hosts)


@pytest.mark.parametrize("status, headers, wait_s", [
    (503, lambda now: {"Retry-After": "7200"}, 7200),
    (429, lambda now: {"Retry-After": email.utils.formatdate(now + 7200, usegmt=True)}, 7200),
    (429, lambda now: {"Retry-After": "9" * 30}, 7 * 86400),
    (403, lambda now: {"Retry-After": "7200"}, 7200),
    (403, lambda now: {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": int(now + 7200)}, 7200),
    (403, lambda now: {"X-RateLimit-Remaining": "9", "X-RateLimit-Reset": int(now + 7200)}, None),
    (503, lambda now: {"Retry-After": "soon"}, None),
], ids=["seconds", "date", "capped", "403", "reset", "plain-403", "unreadable"])
def test_the_next_poll_waits_as_the_server_asks(watching, origin, status, headers, wait_s):
    url = origin.serve("/feed", lambda request: Response("", status, headers(time.time())))
    running = watching({"url": url})
    assert f"HTTP {status}" in running.workflow("w")["last_error"]
    least_s, most_s = (wait_s - 90, wait_s + 90) if wait_s else (100, 301)
    assert least_s < seconds_to_next_poll(running) < most_s
