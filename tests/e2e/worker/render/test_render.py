"""Pages read in Chromium: what they may reach, and what a bad one can harm."""

import base64
import contextlib
import hashlib
import os
import re
import select
import shutil
import signal
import socket
import threading
from pathlib import Path

import pytest

from support import Feed, Response
from support.sources import fired, wait_first_polls
from support.steps import push, pushed, run_on
from support.stored import feed_workflow, open_config, put

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")

ADD = "const add = text => document.body.appendChild(document.createElement('li')).append(text);"


def serve_page(origin, path, script, html="", **headers):
    return origin.serve(path, f"<!DOCTYPE html><body>{html}<script>{ADD}{script}</script>",
                        headers={"Content-Type": "text/html", **headers})


def rendered(url, **options):
    return {"url": url, "mode": "html_text", "selector": "li", "render": True, "every": "1h",
            "history": "fire", **options}


def start(coordinator, env=None, **triggers):
    config = {"workflows": {name: {"trigger": {"web": each}} for name, each in triggers.items()}}
    return coordinator(config, env=env)


def processes_in(folder):
    """The browser's processes, which all name their profile, by id."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            line = path.read_text(errors="replace")
        except OSError:
            continue
        if f"{folder}/picket-browser-" in line:
            found[int(path.parent.name)] = line
    return found


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def main_process(folder):
    return next(pid for pid, line in processes_in(folder).items()
                if "--remote-debugging-pipe" in line and "--type=" not in line)


@pytest.fixture
def scratch(tmp_path_factory):
    """A TMPDIR that is longer than a socket's name may be."""
    return tmp_path_factory.mktemp("long" * 28)


def test_a_fetched_list_fires_once_for_each_entry_and_starts_clean(coordinator, origin):
    origin.serve("/list", ["é"])
    url = serve_page(origin, "/", """
        if (document.cookie || localStorage.seen) add('remembered');
        localStorage.seen = 1; document.cookie = 'a=1'; alert('hello');
        fetch('/list', {method: 'POST', body: 'q'}).then(r => r.json()).then(l => l.forEach(add))
        """, "<noscript><li>enable scripts</li></noscript>")
    moved = origin.serve("/old", Response(status=302, headers={"Location": url,
                                                               "Set-Cookie": "s=2; HttpOnly"}))
    running = wait_first_polls(start(coordinator, w=rendered(moved), v=rendered(url)), "w", "v")
    origin.serve("/list", ["é", "b"])
    assert running.poll("w")["ok"] and running.poll("w")["ok"]
    assert sorted(fired(running, "text")) == ["b", "é"] and fired(running, "text", "v") == ["é"]
    assert [request.headers["Cookie"] for request in origin.received("/old")] == [None] * 3
    assert sorted((request.headers["Cookie"], request.text) for request in origin.received(
        "/list")) == [("a=1", "q")] + [("s=2; a=1", "q")] * 3


def test_a_page_that_lacks_its_data_is_no_news_and_not_healthy(coordinator, origin, make_origin):
    other, cors = make_origin("127.0.0.2"), {"Access-Control-Allow-Origin": "*"}
    down = other.serve("/", "Down", status=503, headers=cors)
    origin.serve("/me", "Log in", status=401)
    own = serve_page(origin, "/own", "fetch('/me').then(() => add('a'))",
                     "<link rel=stylesheet href=/missing.css>")
    away = serve_page(origin, "/away", f"fetch('{down}').then(() => add('Sorry'))")
    failing = {"own": (rendered(own), "HTTP 401"),
               "empty": (rendered(away, selector="p", expect="body"), "HTTP 503"),
               "whole": (rendered(away, changed=True), "HTTP 503")}
    del failing["whole"][0]["history"]
    triggers = {"checked": rendered(own, render={"wait_for": "li"}), "tracked": rendered(away),
                **{name: trigger for name, (trigger, _) in failing.items()}}
    running = coordinator({"settings": {"allow_private": ["127.0.0.2/32"]}, "workflows": {
        name: {"trigger": {"web": trigger}} for name, trigger in triggers.items()}})
    for name, (_, words) in failing.items():
        error = running.wait_until(lambda: running.workflow(name)["last_error"], "a failure")
        assert words in error and "may be incomplete" in error
    wait_first_polls(running, "checked", "tracked")
    assert sorted(run["workflow"] for run in running.runs()) == ["checked", "tracked"]
    [warning] = running.workflow("checked")["warnings"]
    assert "HTTP 401" in warning and "404" not in warning


def listening_ports(pid):
    held = {os.path.realpath(link).rpartition(":")[2] for link in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    return [int(row[1][-4:], 16) for row in rows if row[3] == "0A" and f"[{row[9]}]" in held]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_the_port_for_websockets_answers_no_other_user(coordinator, origin, scratch):
    def greet(user):
        os.seteuid(user)
        try:
            peer = socket.socket()
        finally:
            os.seteuid(0)
        with peer, contextlib.suppress(ConnectionError):
            peer.settimeout(10)
            peer.connect(("127.0.0.1", port))
            peer.sendall(b"\5\1\0")
            return peer.recv(2)

    running = start(coordinator, {"TMPDIR": str(scratch)}, w=rendered(
        serve_page(origin, "/", ""), render={"wait_for": "li"}))
    running.wait_until(lambda: origin.received("/"), "the page")
    worker = main_process(scratch)
    while parent_of(worker) != running.pid:
        worker = parent_of(worker)
    [port] = listening_ports(worker)
    assert greet(0) == b"\5\0" and not greet(65534)
    running.post("/v1/workflows/w/pause")


def greet_websocket(server):
    with server.accept()[0] as peer:
        key = re.search(rb"Key: (\S+)", peer.recv(4096))[1]
        proof = hashlib.sha1(key + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest()
        peer.sendall(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                     b"Sec-WebSocket-Accept: " + base64.b64encode(proof) + b"\r\n\r\n\x81\x02ws")
        peer.recv(1)


def test_a_page_reaches_only_what_is_allowed(coordinator, origin, make_origin, cleanup):
    tcp = cleanup.enter_context(socket.create_server(("127.0.0.3", 0)))
    udp = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind(("127.0.0.3", 0))
    allowed = cleanup.enter_context(socket.create_server(("127.0.0.2", 0)))
    threading.Thread(target=greet_websocket, args=[allowed], daemon=True).start()
    shut, shut_udp = (f"127.0.0.3:{each.getsockname()[1]}" for each in (tcp, udp))
    other = make_origin("127.0.0.2")
    other.serve("/", "other", headers={"Access-Control-Allow-Origin": "*"})
    origin.serve("/away", Response(status=302, headers={"Location": f"http://{shut}/"}))
    origin.serve("/w.js", f"fetch('http://{shut}/').catch(() => fetch('/own')).then(() => "
                 "self.postMessage?.('worker'))", headers={"Content-Type": "text/javascript"})
    tags = f'<iframe src="http://{shut}/"></iframe><img src="http://{shut}/">' + "".join(
        f'<link rel={rel} href="http://{shut}/">' for rel in ["prefetch", "preconnect"])
    url = serve_page(origin, "/", f"""
        fetch('{other.url()}').then(r => r.text()).then(add);
        new WebSocket('ws://127.0.0.2:{allowed.getsockname()[1]}').onmessage = e => add(e.data);
        new Worker('/w.js').onmessage = e => add(e.data);
        new SharedWorker('/w.js'); navigator.serviceWorker.register('/w.js');
        fetch('/away'); fetch('http://{shut}/'); new WebSocket('ws://{shut}/');
        open('http://{shut}/'); navigator.sendBeacon('http://{shut}/');
        new WebTransport('https://{shut_udp}/');
        const call = new RTCPeerConnection({{iceServers: [{{urls: 'stun:{shut_udp}'}},
            {{urls: 'turn:{shut}?transport=tcp', username: 'u', credential: 'c'}}]}});
        call.createDataChannel('c'); call.setLocalDescription();
        """, tags)
    trigger = rendered(url, headers={"X-Key": "key-of-a"}, render={"wait_for": "li ~ li ~ li"})
    running = wait_first_polls(coordinator({"settings": {"allow_private": ["127.0.0.2/32"]},
                                            "workflows": {"w": {"trigger": {"web": trigger}}}}))
    assert sorted(fired(running, "text")) == ["other", "worker", "ws"]
    assert select.select([tcp, udp], [], [], 0)[0] == []
    assert "127.0.0.3 is a private address" in running.workflow("w")["warnings"][0]
    assert {request.headers["X-Key"] for request in origin.requests} == {"key-of-a"}
    assert [request.headers["X-Key"] for request in other.requests] == [None]


def test_a_bad_page_fails_only_its_own_poll(coordinator, origin, scratch):
    bad = {
        "loop": (rendered(serve_page(origin, "/loop", "for (;;);"), timeout="3s"), "timed out"),
        "hog": (rendered(serve_page(origin, "/hog", "for (let a = [];;) a.push(Array(2e7).fill(1))")
                         ), "more memory"),
        "gone": (rendered(origin.url("/gone")), "HTTP 404"),
        "data": (rendered(origin.serve("/data", [1], headers={"Content-Type": "application/json"})),
                 "render needs a page"),
    }
    running = start(coordinator, {"TMPDIR": str(scratch)},
                    w=rendered(serve_page(origin, "/", "add('a')")),
                    **{name: trigger for name, (trigger, _) in bad.items()})
    wait_first_polls(running, "w", *bad)
    for name, (_, words) in bad.items():
        assert words in str(running.workflow(name))
    assert fired(running, "text") == ["a"]
    running.wait_until(lambda: "--type=renderer" not in str(processes_in(scratch)), "no renderer")


def test_a_lost_browser_is_replaced_and_a_killed_worker_leaves_nothing(coordinator, origin,
                                                                       scratch):
    url = serve_page(origin, "/", "fetch('/list').then(r => r.text()).then(add)")

    def crash_once(_):
        origin.serve("/list", "a")
        os.kill(main_process(scratch), signal.SIGKILL)
        return "lost"

    origin.serve("/list", crash_once)
    running = wait_first_polls(start(coordinator, {"TMPDIR": str(scratch)}, w=rendered(url)))
    assert fired(running, "text") == ["a"]
    browser = main_process(scratch)
    worker = parent_of(parent_of(browser))
    os.kill(browser, signal.SIGSTOP)
    os.kill(worker, signal.SIGKILL)
    running.wait_until(lambda: not processes_in(scratch) and not list(scratch.glob("picket-b*")),
                       "the browser to be cleared away")


def test_without_chromium_a_poll_is_stranded_and_says_what_to_install(coordinator, origin, reader):
    env, trigger = {"PATH": "/nowhere"}, rendered(origin.url())
    assert "apt-get install chromium" in reader.failure(trigger, env=env)
    running = start(coordinator, env, w=trigger, plain=rendered(
        serve_page(origin, "/plain", "", "<li>a</li>"), render=False))
    running.wait_for_log("render needs the program chromium")
    running.wait_until(lambda: {"kind": "stranded", "count": 1} in running.stats()["attention"],
                       "attention")
    assert "--allow-browser" in running.workflow("w")["warnings"][0]
    assert fired(wait_first_polls(running, "plain"), "text", "plain") == ["a"]


def test_a_read_step_renders_more_pages_than_the_browser_has_places(coordinator, origin):
    origin.serve("/list", ["a", "b"])
    serve_page(origin, "/page", "fetch('/list').then(r => r.json()).then(l => l.forEach(add))")
    serve_page(origin, "/lacking", "fetch('/gone')")
    running = coordinator(pushed([{"retry": [], "id": "page", "read": {
        "url": origin.url("/${{ item.name }}"), "selector": "li", "render": True}}]))
    runs = [push(running, {"name": "page", "n": n}) for n in range(4)]
    running.wait_runs(len(runs))
    assert {running.run(run)["steps"][0]["result"]["text"] for run in runs} == {"a\n\nb"}
    assert "may be incomplete" in run_on(running, {"name": "lacking"}, "failed")["reason"]


def test_a_rendered_link_reaches_no_private_address(coordinator, make_origin):
    shut = make_origin("127.0.0.3")
    running = coordinator(pushed([{"read": {"url": "${{ item.link }}", "render": True}}]))
    run = run_on(running, {"link": serve_page(shut, "/", "")}, "failed")
    assert "private address" in run["reason"] and shut.requests == []


def test_a_stored_workflow_renders_no_private_address_that_it_names(coordinator, origin,
                                                                    make_origin):
    shut, running = make_origin("127.0.0.3"), coordinator(open_config())
    step = {"read": {"url": serve_page(shut, "/", ""), "render": True}}
    put(running, "w", feed_workflow(origin.serve("/", Feed("a")), [step], {"history": "fire"}))
    [run] = running.wait_runs(1, state="failed")
    assert "from the API may not reach" in run["reason"] and shut.requests == []


def test_without_chromium_a_rendered_read_waits_and_holds_up_no_other(coordinator, origin):
    url = serve_page(origin, "/", "", "<li>a</li>")
    config = pushed([
        {"if": "${{ item.render == %s }}" % str(render).lower(),
         "read": {"url": url, "selector": "li", "render": render}} for render in (True, False)])
    config["workflows"]["job"]["concurrency"] = 2
    running = coordinator(config, env={"PATH": "/nowhere"})
    waiting = push(running, {"render": True})
    running.wait_for_log("no worker has chromium and --allow-browser")
    run_on(running, {"render": False})
    assert running.run(waiting)["state"] not in ("succeeded", "failed")
    assert len(origin.requests) == 1


def test_preview_waits_for_a_selector(picket, origin):
    url = serve_page(origin, "/", "setTimeout(() => add(location.hash), 1200)")
    shown = picket("preview", url + "#late", "--selector", "li", "--wait-for", "li")
    assert "#late" in shown.stdout
