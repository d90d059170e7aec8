"""Debian's Chromium, without a window or a network, on pages from the disk."""

import json
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

from support.harness import wait_until

FLAGS = (
    "--headless=new",
    "--no-sandbox",  # The tests run as root.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--window-size=1280,900",
)


class Browser:
    def __init__(self, profile: Path):
        options = webdriver.ChromeOptions()
        options.binary_location = "/usr/bin/chromium"
        for flag in (*FLAGS, f"--user-data-dir={profile}"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)

    def open(self, run_folder: Path, view: str = "") -> None:
        self.driver.get("about:blank")
        self.requests()
        self.driver.get(f"{(run_folder / 'report.html').as_uri()}#{view}")

    def find(self, selector: str) -> WebElement:
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def all(self, selector: str) -> list[WebElement]:
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector: str) -> list[str]:
        # In one step, since the page may replace the elements between two.
        script = """return [...document.querySelectorAll(arguments[0])].map(
            (element) => (element.checkVisibility() ? element.innerText.trim() : ""))"""
        return self.driver.execute_script(script, selector)

    def press(self, *keys: str) -> None:
        ActionChains(self.driver).send_keys(*keys).perform()

    def shows(self, view: str) -> None:
        wait_until(lambda: self.all(f"main[data-name={view}]"), f"the page shows {view}")

    def go(self, view: str) -> None:
        self.find(f"nav a[href='#{view}']").click()
        self.shows(view)

    def requests(self) -> set[str]:
        """The addresses that the page has asked for since the last call."""
        log = self.driver.get_log("performance")
        events = (json.loads(entry["message"])["message"] for entry in log)
        sent = (event for event in events if event["method"] == "Network.requestWillBeSent")
        return {event["params"]["request"]["url"] for event in sent}

    def check_quiet(self) -> None:
        assert self.driver.get_log("browser") == []
        assert all(url.endswith("/report.html") for url in self.requests() - {"data:,"})
