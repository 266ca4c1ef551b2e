"""Who may use the API, and what it does with requests that are slow, large or malformed."""

import http.client
import json
import resource
import select
import socket
import ssl

import pytest

from support import Feed, free_port, http_request, write_config
from support.hooks import hook_workflow, push

TOKENS = {"api_token": "writer-token-81d2", "read_token": "reader-token-44ab"}
HOOK_ONLY = {"hook": hook_workflow()}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def connect(cleanup):
    """Opens a socket to a coordinator, and sends the start of a request."""
    def open_socket(picket, start=b""):
        client = cleanup.enter_context(socket.create_connection(("127.0.0.1", picket.port), 60))
        if picket.tls:
            client = cleanup.enter_context(
                picket.tls.wrap_socket(client, server_hostname="localhost"))
        client.sendall(start)
        return client

    return open_socket


def read_problem(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    assert response.headers["Content-Type"] == "application/problem+json"
    problem = json.loads(response.read())
    assert problem["status"] == response.status
    return problem


def is_readable(client, timeout=0):
    return bool(select.select([client], [], [], timeout)[0])


def test_every_route_but_health_and_hooks_needs_the_right_token(coordinator):
    picket = coordinator({"settings": TOKENS, "workflows": HOOK_ONLY}, token=TOKENS["api_token"])
    routes = [(method.upper(), route)
              for route, methods in picket.get("/openapi.json")["paths"].items()
              for method in methods
              if route not in ("/healthz", "/readyz", "/hooks/{name}", "/websub/{token}")]
    assert len(routes) > 25
    for method, route in routes:
        url = picket.url + route.format(name="hook", id=1, version=1)
        for headers in ({}, bearer("wrong"), bearer(TOKENS["api_token"][:-1]), bearer("")):
            refusal = http_request(method, url, headers=headers)
            assert refusal.status == 401, route
            assert refusal.headers["WWW-Authenticate"].startswith("Bearer")
        as_reader = http_request(method, url, headers=bearer(TOKENS["read_token"])).status
        only_reads = method == "GET" and route != "/v1/audit" or route.endswith("/why")
        assert as_reader in ((200, 404) if only_reads else (403,)), route

    assert picket.workflow("hook")["state"] == "healthy"
    assert [http_request("GET", picket.url + path).status
            for path in ("/healthz", "/readyz", "/unknown")] == [200, 200, 401]
    push(picket, "hook", {})
    push(picket, "hook", {"n": 2}, expect=401, **bearer(TOKENS["api_token"]))
    assert picket.request("GET", "/v1/stats", headers={"Host": "picket.example.com"}).status == 200

    picket.reload({"settings": {"api_token": "next-token-07ce"}, "workflows": HOOK_ONLY})
    picket.get("/v1/stats", expect=401)
    assert picket.request("GET", "/v1/stats", headers=bearer("next-token-07ce")).status == 200


def test_without_a_token_a_foreign_host_or_origin_is_refused(coordinator):
    picket = coordinator({"workflows": HOOK_ONLY}, workers=0)
    port = picket.port
    for headers in [{"Host": f"example.com:{port}"}, {"Host": f"127.0.0.1.example.com:{port}"},
                    {"Host": "localhost.example.com"}, {"Host": f"localhost:{port}@example.com"},
                    {"Origin": "https://example.com"}, {"Origin": f"http://example.com:{port}"},
                    {"Origin": "null"}, {"Origin": f"http://127.0.0.1:{port + 1}"}]:
        assert picket.request("GET", "/v1/stats", headers=headers).status == 403, headers
        assert picket.request("POST", "/v1/workflows/hook/pause", headers=headers).status == 403
    assert picket.workflow("hook")["state"] == "healthy"
    for headers in [{"Host": f"LOCALHOST:{port}"}, {"Host": f"[::1]:{port}"},
                    {"Origin": picket.url},
                    {"Host": "localhost:8000", "Origin": "http://localhost:8000"}]:
        assert picket.request("GET", "/v1/stats", headers=headers).status == 200, headers


def test_an_address_that_cannot_be_used_is_refused_with_the_cause(picket, origin, tmp_path):
    config = write_config(tmp_path / "picket.yaml", {"workflows": HOOK_ONLY})
    for address, cause in [(f"0.0.0.0:{free_port()}", "api_token"), (origin.address, "in use"),
                           ("127.0.0.1", "HOST:PORT"), ("127.0.0.1:99999", "HOST:PORT")]:
        refusal = picket("run", config, "--api", address, "--workers", 0, expect=None)
        assert refusal.returncode != 0 and cause in refusal.stderr, refusal.stderr


def test_tls_serves_the_certificate_and_a_reload_renews_it(coordinator, authority, connect):
    def config(cert, key):
        return {"settings": {"tls": {"cert": str(cert), "key": str(key)}}, "workflows": HOOK_ONLY}

    def served():
        return ssl.DER_cert_to_PEM_cert(connect(picket).getpeercert(binary_form=True))

    first, second = authority.issue(), authority.issue()
    picket = coordinator(config(*first), tls=authority.client_context())
    push(picket, "hook", {"text": "x" * 500_000})
    assert "1MiB" in push(picket, "hook", {"text": "x" * 2**22}, expect=413)["detail"]
    assert read_problem(connect(picket, b"nonsense\r\n\r\n"))["status"] == 400
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        http_request("GET", f"http://{picket.address}/healthz")

    assert "settings.tls.key" in picket.reload(config(second[0], first[1]), expect=422)["detail"]
    assert served() == first[0].read_text()
    picket.reload(config(*second))
    assert served() == second[0].read_text()


def test_a_malformed_or_oversized_request_is_refused_at_once(coordinator, connect):
    picket = coordinator({"workflows": HOOK_ONLY}, workers=0)
    post = b"POST /hooks/hook HTTP/1.1\r\nHost: localhost\r\n"
    for request, status in [
        (b"\x00\xff\x16 nonsense\r\n\r\n", 400),
        (b"GET /healthz HTTP/9.9\r\n\r\n", 400),
        (b"GET /healthz HTTP/1.1\r\nno colon\r\n\r\n", 400),
        (b"BREW /healthz HTTP/1.1\r\n\r\n", 501),
        (b"GET /" + b"a" * 100_000, 431),
        (b"GET /healthz HTTP/1.1\r\n" + b"Filler: text\r\n" * 5000, 431),
        (post + b"Content-Length: -1\r\n\r\n", 400),
        (post + b"Content-Length: 9999999999\r\n\r\n", 413),
        (post + b"Content-Length: 2000000\r\nExpect: 100-continue\r\n\r\n", 413),
        (post + b"Transfer-Encoding: chunked\r\n\r\n200000\r\n", 413),
        (post + b"Transfer-Encoding: chunked\r\n\r\n" + b"0" * 3_000_000, 413),
    ]:
        assert read_problem(connect(picket, request))["status"] == status, request[:80]


def test_one_connection_serves_head_continue_and_pipelined_requests(coordinator, connect):
    picket = coordinator({"workflows": HOOK_ONLY}, workers=0)
    client = connect(picket, b"POST /v1/workflows/hook/why HTTP/1.1\r\nContent-Length: 2\r\n"
                             b"Expect: 100-continue\r\n\r\n")
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(b"{}HEAD /healthz HTTP/1.1\r\n\r\n"
                   b"GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n")
    with client.makefile("rb") as stream:
        answers = stream.read()
    assert answers.count(b"HTTP/1.1 200 OK") == 3 and answers.count(b'{"ok":true}') == 1


def test_slow_requests_time_out_and_hold_up_no_poll(coordinator, origin, connect):
    picket = coordinator({"workflows": {
        "feed": {"trigger": {"rss": {"url": origin.serve("/feed", Feed("story"))}}}}})
    stalled = [connect(picket, b"POST /v1/reload HTTP/1.1\r\nContent-Length: 10\r\n\r\n{")
               for _ in range(50)]
    dripping = connect(picket, b"GET /healthz HTTP/1.1\r\nFiller: ")
    assert picket.poll("feed")["ok"]
    assert not is_readable(dripping)

    for _ in range(150):
        if is_readable(dripping, 0.2):
            break
        dripping.sendall(b"x")
    assert is_readable(dripping)
    assert {read_problem(client)["status"] for client in [dripping, *stalled]} == {408}


def test_idle_connections_make_way_and_abandoned_ones_are_released(coordinator, connect):
    picket = coordinator({"workflows": HOOK_ONLY}, workers=0, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_NOFILE, (200, 200)))
    idle = [connect(picket) for _ in range(300)]
    assert picket.get("/healthz") == {"ok": True}
    assert is_readable(idle[0]) and not is_readable(idle[-1])

    waiting = []
    while len(waiting) < 200 and picket.request("GET", "/v1/runs?wait=10ms").status == 200:
        waiting.append(connect(picket, b"GET /v1/runs?wait=300 HTTP/1.1\r\n\r\n"))
    assert 36 <= len(waiting) < 50
    assert picket.get("/healthz") == {"ok": True}
    for client in waiting:
        client.close()
    picket.wait_until(lambda: picket.request("GET", "/v1/runs?wait=100ms").status == 200)


def test_a_stop_answers_those_who_wait_and_forgets_those_who_left(coordinator, origin, connect):
    picket = coordinator({"workflows": {
        "feeds": {"sources": {"a": origin.url("/a")}, "trigger": {"rss": {}}}}}, workers=0)
    requests = [b"GET /v1/runs?wait=300", b"POST /v1/workflows/feeds/poll",
                b"POST /v1/workflows/feeds.a/poll", b"POST /v1/workflows/feeds.a/why"]
    for request in requests:
        connect(picket, request + b" HTTP/1.1\r\n\r\n").close()
    waiting = [connect(picket, request + b" HTTP/1.1\r\n\r\n") for request in requests]
    picket.get("/v1/runs", wait="1200ms")
    picket.stop()
    assert [read_problem(client)["status"] for client in waiting] == [503] * len(requests)
