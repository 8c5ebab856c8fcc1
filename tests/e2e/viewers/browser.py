"""Headless Chromium, which can reach no host but 127.0.0.1, and the page as a user finds it."""

import os
import shutil
from typing import NamedTuple

import pytest
from harness import wait_until
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

FLAGS = [
    "--headless",
    "--window-size=1400,900",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--enable-unsafe-swiftshader",  # speedscope draws with WebGL
    # An emulated GPU, and a new process for each page, would make these tests take half as long again.
    "--disable-gpu-compositing",
    "--disable-gpu-rasterization",
    "--disable-accelerated-2d-canvas",
    "--disable-site-isolation-trials",
    "--disable-features=RenderDocument,ProactivelySwapBrowsingInstance,SpareRendererForSitePerProcess",
]

# The boxes that have room for a name. The colour is read back from the canvas, at the box's upper edge.
BOXES = """
const canvas = document.getElementById("boxes");
const sheet = canvas.getBoundingClientRect();
return [...document.querySelectorAll("[role=treeitem]")].map((item) => {
  const { x, y, width, height } = item.getBoundingClientRect();
  const pixel = canvas.getContext("2d").getImageData(x + width / 2 - sheet.x, y + 1 - sheet.y, 1, 1).data;
  return [item.firstChild?.textContent, item.dataset.kind, item.ariaLevel - 1, (width + 1) / sheet.width,
          x + width / 2, y + height / 2, [...pixel.slice(0, 3)], item.ariaLabel];
});
"""
COLUMNS_IN = """
const canvas = document.querySelector(arguments[0]);
const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
const columns = new Set();
for (let at = 0; at < data.length; at += 4) {
  const same = arguments[1].every((part, i) => Math.abs(data[at + i] - part) < 3);
  if (same) columns.add(((at / 4) % width) / width);
}
return [...columns].sort((a, b) => a - b);
"""
MIDDLE_OF = """
const [selector, start] = arguments;
const found = [...document.querySelectorAll(selector)].find((each) => each.innerText.startsWith(start));
found.scrollIntoView({ block: "nearest" });
const { x, y, width, height } = found.getBoundingClientRect();
const middle = [x + width / 2, y + height / 2];
if (!found.contains(document.elementFromPoint(...middle))) throw Error("It is out of reach");
return middle;
"""
WIDTH, HEIGHT = 1400, 800


def about(share):
    """A box's edges are whole pixels."""
    return pytest.approx(share, abs=0.002)


class Box(NamedTuple):
    name: str
    kind: str
    depth: int
    share: float  # of the graph's width
    x: float
    y: float
    colour: list
    spoken: str


class Browser:
    def __init__(self, directory):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + [f"--user-data-dir={directory}"] + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        self.emulate()

    def open(self, page, fragment=""):
        """A file or a URL, in a fresh document."""
        if self.driver.current_url != "about:blank":
            self.driver.get("about:blank")
        self.driver.get((page if isinstance(page, str) else page.as_uri()) + (fragment and f"#{fragment}"))
        return self

    def reset(self):
        self.driver.get("about:blank")
        self.emulate()

    def emulate(self, width=WIDTH, height=HEIGHT, scheme="light", zone="UTC"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        self.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": zone})

    def evaluate(self, expression):
        return self.driver.execute_script("return " + expression)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        """As it is shown, on one line."""
        return " ".join(self.find(selector).text.split())

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.innerText)"
        return [" ".join(text.split()) for text in self.driver.execute_script(script, selector)]

    def wait_for_text(self, selector, part):
        wait_until(lambda: part in self.text(selector), f"{part!r} in {selector}")
        return self.text(selector)

    def errors(self):
        """Since the last call: uncaught exceptions, failed loads, and breaches of the page's policy."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def type(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def escape(self):
        self.type(Keys.ESCAPE)

    def mouse(self, event, x, y):
        """Straight to Chromium, which takes a fraction of the time that WebDriver's way does."""
        button = {} if event == "mouseMoved" else {"button": "left", "clickCount": 1}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": event, "x": x, "y": y, **button})

    def click_at(self, x, y):
        self.mouse("mousePressed", x, y)
        self.mouse("mouseReleased", x, y)

    def click(self, selector, start=""):
        """The first whose text starts so."""
        self.click_at(*self.driver.execute_script(MIDDLE_OF, selector, start))

    def toggle(self, label):
        self.click(".segments label", label)

    def search(self, text):
        """Pastes it, and returns the verdict."""
        self.driver.execute_script("document.getElementById('search').select()")
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})
        wait_until(lambda: self.text("#matched") != "Searching…", "the search")
        return self.text("#matched")

    def filter(self, dimension, value):
        self.click("#filter-button")
        Select(self.find("#dimension")).select_by_visible_text(dimension)
        self.click("#values label", value)
        self.escape()

    def group(self, *dimensions):
        """Switches each on or off."""
        self.click("#group-button")
        for dimension in dimensions:
            self.click("#groups label", dimension)
        self.escape()

    def drag(self, selector, start, end):
        """Between two shares of the element's width."""
        area = self.evaluate(f"document.querySelector('{selector}').getBoundingClientRect()")
        for event, share in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            self.mouse(event, area["x"] + share * area["width"], area["y"] + 8)

    def columns_in(self, canvas, colour):
        """Where the canvas has that colour, as shares of its width."""
        return self.driver.execute_script(COLUMNS_IN, canvas, colour)

    def choose(self, selector, start):
        menu = Select(self.find(selector))
        menu.select_by_index([option.text.startswith(start) for option in menu.options].index(True))

    def boxes(self):
        return [Box(*box) for box in self.driver.execute_script(BOXES)]

    def names(self, depth=None):
        return [box.name for box in self.boxes() if depth in (None, box.depth)]

    def box(self, name):
        """The widest of that name."""
        return max((box for box in self.boxes() if box.name == name), key=lambda box: box.share)

    def point_at(self, box):
        """Returns the tip that appears."""
        self.mouse("mouseMoved", box.x, box.y)
        return self.find("#tip").text

    def zoom(self, name):
        box = self.box(name)
        self.click_at(box.x, box.y)
