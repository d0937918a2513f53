"""Headless Chromium, and the few things that tests do with a page."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from harness import until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--hide-scrollbars",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH; `make test-page` installs it"
    return path


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium")
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        super().__init__(service=Service(program("chromedriver")), options=options)

    def emulate(self, width=1280, height=900, scheme="light"):
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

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
        self.await_text("button", label)
        self.find_element(By.XPATH, f"//button[normalize-space()='{label}']").click()

    def overflows(self):
        return self.execute_script("return document.documentElement.scrollWidth > innerWidth")

    def complaints(self):
        """Exceptions and breaches of the policy. A refused request is the sidecar's answer."""
        return [entry["message"] for entry in self.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]
