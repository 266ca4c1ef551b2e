"""Fixtures of the dashboard's tests."""

import pytest

from support.browser import Page, start_chromium


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with start_chromium(tmp_path_factory.mktemp("chromium")) as driver:
        yield driver


@pytest.fixture
def page(browser):
    """A script error, a breach of the policy or a request to another host fails the test."""
    yield Page(browser)
    elsewhere = browser.execute_script(
        "return performance.getEntriesByType('resource').map(entry => entry.name)"
        ".filter(url => !url.startsWith(location.origin))")
    if browser.current_url.startswith("http://127."):
        browser.execute_script("sessionStorage.clear(); localStorage.clear()")
    browser.get("about:blank")
    faults = [entry for entry in browser.get_log("browser") if entry["source"] != "network"]
    assert (elsewhere, faults) == ([], [])


@pytest.fixture
def proxied(nginx):
    """Puts a real nginx before a coordinator, under a path prefix, and gives the URL to use in
    place of picket.url. `server` is more text for nginx's server block."""
    def start(picket, server=""):
        return nginx(server=f"""{server}
            location /picket/ {{ proxy_pass {picket.url}/; proxy_set_header Host $http_host; }}
            """).url("/picket")

    return start


@pytest.fixture(params=["direct", "nginx"])
def reach(request, proxied):
    """Runs a test twice: reach(picket) is the coordinator's own URL, and then a proxy's."""
    return proxied if request.param == "nginx" else lambda picket: picket.url
