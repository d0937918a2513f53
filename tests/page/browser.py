"""Headless Chromium and Firefox, and the few things that tests do with a page."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service as ChromeService
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.firefox.service import Service as FirefoxService

from harness import ROOT, until

AXE = ROOT / "tests/page/lint/node_modules/axe-core/axe.min.js"
# Chromium takes this name to loopback, but does not count it as a secure origin.
INSECURE_HOST = "sidecar.test"

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--hide-scrollbars",
         f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH; `make test-page` installs it"
    return path


class Page:
    def texts(self, selector):
        return self.execute_script("return [...document.querySelectorAll(arguments[0])]"
                                   ".map((element) => element.innerText ?? '')", selector)

    def await_text(self, selector, wanted=""):
        """Waits for an element whose text holds `wanted`, and returns that text."""
        try:
            return until(lambda: [text for text in self.texts(selector) if wanted in text], 30)[0]
        except AssertionError:
            raise AssertionError(f"no {wanted!r} in {selector}: {self.texts('body')}") from None

    def await_count(self, selector, count):
        until(lambda: len(self.texts(selector)) == count)

    def element(self, selector):
        self.await_text(selector)
        return self.find_element(By.CSS_SELECTOR, selector)

    def press(self, label):
        self.await_text("button, a", label)
        self.find_element(By.XPATH, f"(//button|//a)[normalize-space()='{label}']").click()

    def value(self, selector):
        return self.element(selector).get_property("value")

    def type(self, *keys):
        """Into whatever has the focus."""
        self.switch_to.active_element.send_keys(*keys)

    def await_focus(self, selector, wanted=""):
        self.await_text(f":is({selector}):focus", wanted)

    def paste(self):
        self.execute_script('document.body.appendChild(document.createElement("textarea"))')
        self.element("textarea").send_keys(Keys.CONTROL, "v")
        return until(lambda: self.value("textarea"))

    def overflows(self):
        return self.execute_script("return document.documentElement.scrollWidth > innerWidth")

    def violations(self):
        """What axe-core finds: each rule that is broken, and where."""
        if not self.execute_script("return 'axe' in window"):
            self.execute_script(AXE.read_text())
        return self.execute_script("""return axe.run({resultTypes: ["violations"]}).then((found) =>
            found.violations.map(({id, nodes}) => [id, nodes[0].html, nodes[0].failureSummary]))""")


class Chromium(Page, webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium")
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        super().__init__(service=ChromeService(program("chromedriver")), options=options)

    def emulate(self, width=1280, height=900, scheme="light"):
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def complaints(self):
        """Exceptions and breaches of the policy. A refused request is the sidecar's answer."""
        return [entry["message"] for entry in self.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]


class Firefox(Page, webdriver.Firefox):
    def __init__(self):
        options = webdriver.FirefoxOptions()
        options.binary_location = program("firefox-esr")
        options.add_argument("-headless")
        options.set_preference("network.dns.disabled", True)
        super().__init__(service=FirefoxService(program("geckodriver"), log_path=os.devnull),
                         options=options)
        self.set_window_size(1280, 1000)
