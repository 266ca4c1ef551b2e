"""What the dashboard's pages share: outages, roles, single actions and keeping one's place."""

import signal
import threading

import pytest
from selenium.webdriver import ActionChains

from support import Feed, wait_for
from support.hooks import hook_workflow, push

FOCUSED = "document.activeElement.getAttribute('href')"
FOCUSED_TOP = "Math.round(document.activeElement.getBoundingClientRect().top)"


def sources(url, count, **options):
    return {"workflows": {"news": {"sources": {f"s{n:02}": f"{url}?n={n}" for n in range(count)},
                                   "trigger": {"rss": {"every": "1d"}}}}, **options}


def test_a_frozen_coordinator_is_not_called_well(coordinator, page, proxied):
    picket = coordinator({"workflows": {"hook": hook_workflow()}})
    page.open(proxied(picket))
    page.wait_text(".health", "All is well")
    picket.process.send_signal(signal.SIGSTOP)
    try:
        page.wait_text("#trouble:not([hidden])", "does not answer")
        assert page.texts(".health h1") == ["Not known now"]
    finally:
        picket.process.send_signal(signal.SIGCONT)
    page.refresh_now()
    page.find("#trouble[hidden]")
    assert page.texts(".health h1") == ["All is well"]


def test_an_outage_is_in_view_and_gives_the_age_of_what_is_shown(coordinator, origin, page, reach):
    picket = coordinator(sources(origin.url("/feed"), 50), workers=0)
    page.open(reach(picket) + "/#/sources")
    page.wait_text("tbody", "news.s49")
    page.value("scrollTo(0, 1500)")
    picket.stop()
    page.refresh_now()
    page.wait_text("#trouble:not([hidden])", "s old")
    assert page.value("scrollY") > 1000
    assert 0 <= page.value("document.getElementById('trouble').getBoundingClientRect().top") < 100
    assert "news.s49" in page.texts("tbody a")


def test_what_a_proxy_answers_in_its_place_is_shown_by_status(coordinator, page, proxied):
    answers = [(502, '{"message": "bad gateway"}'), (504, '{"detail": 7}'), (502, "null"),
               (503, "{"), (200, "<html>Log in</html>")]
    picket = coordinator({"workflows": {"hook": hook_workflow()}}, workers=0)
    url = proxied(picket, "".join(f"""location /picket/v1/runs/{n} {{
        default_type application/json; return {status} '{body}'; }}"""
                                  for n, (status, body) in enumerate(answers)))
    for n, (status, _) in enumerate(answers):
        page.open(f"{url}/#/runs/{n}")
        page.wait_text("main .notice", f"HTTP {status}")


def test_a_double_click_on_pause_pauses(coordinator, page, reach):
    picket = coordinator({"workflows": {"hook": hook_workflow()}}, workers=0)
    page.open(reach(picket) + "/#/sources")
    page.double_click("Pause hook", between=lambda: page.control("Resume hook"))
    page.press("Overview")
    page.wait_text(".tiles", "1 paused")
    assert picket.workflow("hook")["state"] == "paused"


@pytest.mark.parametrize("has_locks", [True, False])
def test_slow_polls_of_three_tabs_leave_the_page_a_connection(coordinator, origin, page, proxied,
                                                              cleanup, has_locks):
    """A browser has no locks for plain HTTP to another machine."""
    answer = threading.Event()
    cleanup.callback(answer.set)
    url = origin.serve("/feed", lambda request: answer.wait() and Feed("story"))
    picket = coordinator(sources(url, 10, settings={"hosts": {origin.address: {"concurrency": 9}}}))
    address, driver = proxied(picket) + "/#/sources", page.driver
    for numbers in (range(2), range(2, 4), range(4, 10)):
        if numbers.start > 0:
            earlier = driver.current_window_handle
            driver.switch_to.new_window("tab")
            cleanup.callback(lambda tab=earlier: (driver.close(), driver.switch_to.window(tab)))
        page.open(address)
        if not has_locks:
            page.value("delete Navigator.prototype.locks")
        for n in numbers:
            page.press(f"Poll news.s{n:02}")
    page.press("Overview")
    page.wait_text(".tiles", "Sources")
    assert picket.stats()["polls"]["total"] == 0
    answer.set()
    wait_for(lambda: all(picket.workflow(f"news.s{n:02}")["last_poll"] for n in range(10)))


def test_a_reader_is_named_has_no_actions_and_can_sign_out(coordinator, page, reach):
    picket = coordinator({"settings": {"tokens": {
        "ada": {"token": "reader-44ab-0c1e-77f2", "role": "read"},
        "ops": {"token": "worker-81d2-9a3b-10c4", "role": "operate"},
    }}, "workflows": {"hook": hook_workflow([{"wait": "1d"}])}})
    run_id = push(picket, "hook", {"title": "Order"})["id"]
    page.open(f"{reach(picket)}/#/runs/{run_id}")
    page.sign_in("reader-44ab-0c1e-77f2")
    page.wait_text("#identity", "ada")
    page.wait_text("#identity", "read only")
    assert not page.control("Cancel").is_enabled()

    page.press("Sign out")
    page.find("#sign-in[open]")
    assert page.value("sessionStorage.length") == 0 and "Order" not in page.texts("main")[0]
    page.sign_in("worker-81d2-9a3b-10c4")
    page.press("Cancel")
    page.confirm()
    page.wait_text(".heading .badge", "cancelled")


def test_the_focus_stays_on_its_run_and_back_returns_to_it(coordinator, page, reach):
    picket = coordinator({"workflows": {"hook": hook_workflow()}}, workers=0)

    def add(numbers):
        return [push(picket, "hook", {"title": f"Order {n}"})["id"] for n in numbers]

    address = f"#/runs/{add(range(40))[10]}"
    page.open(reach(picket) + "/#/runs")
    page.driver.execute_script("arguments[0].focus()", page.control("Order 10"))
    top = page.value(FOCUSED_TOP)
    add(range(40, 45))
    page.refresh_now()
    page.wait_text("tbody", "Order 44")
    assert (page.value(FOCUSED), page.value(FOCUSED_TOP)) == (address, pytest.approx(top, abs=1))

    ActionChains(page.driver).send_keys("\n").perform()
    page.wait_text(".facts", "Order 10")
    assert page.value("scrollY") == 0
    add(range(45, 50))
    page.driver.back()
    page.wait_text("tbody", "Order 49")
    assert (page.value(FOCUSED), page.value(FOCUSED_TOP)) == (address, pytest.approx(top, abs=1))

    add(range(50, 65))
    page.refresh_now()
    page.wait_text("main", "There are newer runs")
    assert page.value(FOCUSED) == address
    page.value("document.activeElement.blur()")
    page.refresh_now()
    page.wait_text("tbody", "Order 64")
