"""Headless Chromium, which can reach no host, and the flame graph as a user's mouse and eyes find it."""

import os
import shutil
from typing import NamedTuple

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

FLAGS = [
    "--headless",
    "--window-size=1400,900",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--enable-unsafe-swiftshader",  # speedscope draws with WebGL
]

# The colour is read back from the canvas, at the box's upper edge, where there is no text.
BOXES = """
const bounds = canvas.getBoundingClientRect();
const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
return view.rows.flatMap((row, depth) => row.map(({ node, x, width }) => {
  const [middle, top] = [Math.floor(x + width / 2), depth * ROW - Math.round(scroller.scrollTop)];
  const at = 4 * ((top + 1) * canvas.width + middle);
  return [node.frame.name, node.frame.kind, depth, width / canvas.width, bounds.x + middle,
          bounds.y + top + ROW / 2, [...pixels.slice(at, at + 3)]];
}));
"""


class Box(NamedTuple):
    name: str
    kind: str
    depth: int
    share: float  # of the graph's width
    x: float
    y: float
    colour: list


class Browser:
    def __init__(self, directory):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + [f"--user-data-dir={directory}"] + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)

    def open(self, path):
        self.driver.get(path.as_uri())

    def evaluate(self, expression):
        return self.driver.execute_script("return " + expression)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.find(selector).text

    def errors(self):
        """Since the last call: uncaught exceptions, failed loads, and breaches of the page's policy."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def type(self, text):
        self.driver.switch_to.active_element.send_keys(text)

    def escape(self):
        self.type(Keys.ESCAPE)

    def toggle(self, label):
        self.driver.find_element(By.XPATH, f"//label[text() = '{label}']").click()

    def choose(self, selector, start):
        menu = Select(self.find(selector))
        menu.select_by_index([option.text.startswith(start) for option in menu.options].index(True))

    def boxes(self):
        return [Box(*box) for box in self.driver.execute_script(BOXES)]

    def box(self, name):
        """The widest of that name."""
        return max((box for box in self.boxes() if box.name == name), key=lambda box: box.share)

    def point_at(self, box, click=False):
        """Returns the tip that appears."""
        actions = ActionBuilder(self.driver, duration=0)
        actions.pointer_action.move_to_location(box.x, box.y)
        if click:
            actions.pointer_action.click()
        actions.perform()
        return self.text("#tip")
