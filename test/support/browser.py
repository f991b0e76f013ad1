"""Headless Chromium, for the HTML report."""
import contextlib
import json
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from harness import IS_ROOT

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
         "--window-size=1200,1400", "--hide-scrollbars"]


class Browser:
    def __init__(self, driver):
        self.driver = driver
        self.run = driver.execute_script

    def open(self, path, scheme="light"):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.requests()
        self.driver.get(path.as_uri())
        assert self.errors() == []
        assert self.requests() <= {path.as_uri(), "data:,"}

    def errors(self):
        return self.driver.get_log("browser")

    def requests(self):
        """Since the last call."""
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        return {event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"}

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return " ".join(self.one(selector).text.split())

    def mouse(self):
        return webdriver.ActionChains(self.driver, duration=0)


@contextlib.contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or shutil.which("chromium-browser")
    for flag in FLAGS + ["--no-sandbox"] * IS_ROOT:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        driver.get("about:blank")
        yield Browser(driver)
