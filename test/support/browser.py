"""Headless Chromium, for the HTML report."""
import base64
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

    def open(self, path, scheme="light", width=None):
        if width:
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
                "width": width, "height": 1300, "deviceScaleFactor": 1, "mobile": False})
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

    def rows(self, selector):
        """Of the table in there, each as its texts by the columns' titles, without marks."""
        titles, *rows = self.run("""return [...arguments[0].querySelectorAll('tr:not(.remark)')]
            .map(row => [...row.cells].map(cell => {
                const copy = cell.cloneNode(true);
                copy.querySelectorAll('.mark').forEach(mark => mark.remove());
                return copy.textContent;
            }))""", self.one(selector))
        return [dict(zip(titles, row)) for row in rows]

    def point(self, selector, share, y=30):
        """Moves the mouse to a share of a chart's time axis, `y` pixels below its top."""
        x, y = self.run("""const [plot, share, y] = arguments;
            plot.scrollIntoView({block: 'center'});
            const {left, top, width} = plot.getBoundingClientRect();
            return [left + PLOT_LEFT + share * (width - PLOT_LEFT - PLOT_RIGHT), top + y]""",
                        self.one(selector), share, y)
        mouse = self.mouse()
        mouse.w3c_actions.pointer_action.move_to_location(round(x), round(y))
        mouse.perform()
        return self.mouse()

    def drag(self, selector, begin, end):
        self.point(selector, begin, y=5).click_and_hold().perform()
        self.point(selector, end, y=5).release().perform()

    def print_a4(self):
        margins = {f"margin{side}": 0.6 for side in ("Top", "Bottom", "Left", "Right")}
        return base64.b64decode(self.driver.execute_cdp_cmd(
            "Page.printToPDF", {"paperWidth": 8.27, "paperHeight": 11.69, **margins})["data"])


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
