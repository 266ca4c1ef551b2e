"""Headless Chromium, for the dashboard's tests and its benchmark."""

import base64
import os

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys

from .environment import need_program
from .waiting import wait_for

MARKUP = '<img src=x onerror="document.title=1"><script>alert(1)</script><b>bold</b>'

# A page stays on show until the next one is drawn, and is then gone. The router gives each entry of
# the history a state as it marks the old page busy.
CURRENT = """const current = (selector) => location.hash && !history.state ? [] :
    [...document.querySelectorAll(selector)].filter((e) => !e.closest("#view[aria-busy]"));
"""


def start_chromium(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = need_program("chromium")
    for flag in ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                 "--disable-background-networking", "--disable-component-update",
                 "--disable-dev-shm-usage", "--no-proxy-server", "--disable-sync",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    return webdriver.Chrome(service=Service(need_program("chromedriver")), options=options)


class Page:
    """The page redraws itself, so a look is one script, and an action finds its element anew."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, url, width=1200, height=800, scheme="light"):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.driver.get(url)

    def sign_in(self, token):
        self.find("#sign-in[open] input").send_keys(token, Keys.ENTER)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)", selector)

    def wait_text(self, selector, text):
        try:
            wait_for(lambda: self.driver.execute_script(
                CURRENT + "return current(arguments[0]).some("
                "e => e.innerText.includes(arguments[1]))", selector, text),
                f"{text!r} in {selector}")
        except BaseException:
            print("The page says:", *self.texts("body"))
            raise

    def find(self, selector):
        return wait_for(lambda: self.driver.execute_script(
            CURRENT + "return current(arguments[0])[0]", selector), selector)

    def control(self, label):
        """The first link or button with this label that is on show and not busy."""
        return wait_for(lambda: self.driver.execute_script(CURRENT + """
            return current("a, button, summary").find((e) =>
              [e.textContent.trim(), e.ariaLabel].includes(arguments[0]) && e.checkVisibility() &&
              !e.closest("[aria-disabled], [aria-busy]"))""", label), label)

    def press(self, label):
        try:
            self.control(label).click()
        except StaleElementReferenceException:
            self.control(label).click()

    def double_click(self, label, between):
        """Two clicks on one spot. `between` waits for what the first one does to the page."""
        x, y = self.driver.execute_script("""const box = arguments[0].getBoundingClientRect();
            return [box.right - 10, box.top + 10]""", self.control(label))

        def click(count):
            for kind in ("mousePressed", "mouseReleased"):
                self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
                    "type": kind, "x": x, "y": y, "button": "left", "clickCount": count})

        click(1)
        between()
        click(2)

    def confirm(self):
        """Says yes to the question that an action asks, and gives its text."""
        button = self.find("#question[open] .primary")
        question, = self.texts("#question")
        button.click()
        return question

    def type(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def value(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def refresh_now(self):
        """Spares a test the wait for the page's next refresh."""
        self.value("document.dispatchEvent(new Event('visibilitychange'))")

    def screenshot(self, path):
        """Saves the whole page as a PNG."""
        width, height = self.value("[innerWidth, document.documentElement.scrollHeight]")
        shot = self.driver.execute_cdp_cmd("Page.captureScreenshot", {
            "captureBeyondViewport": True,
            "clip": {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}})
        with open(path, "wb") as file:
            file.write(base64.b64decode(shot["data"]))
