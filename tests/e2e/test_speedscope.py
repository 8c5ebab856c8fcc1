"""The speedscope file, opened by speedscope itself in headless Chromium."""

import json
import re

import pytest
from harness import SPIN, TOOLS, wait_until
from viewers.recording import Recording, make_up


@pytest.fixture(scope="module")
def shapes(module_pyperfd, system_python):
    return Recording(module_pyperfd, system_python)


def open_in_speedscope(browser, path):
    """Its Sandwich view, which is a table."""
    browser.open(TOOLS / "speedscope" / "index.html")
    wait_until(lambda: browser.evaluate("!!document.querySelector('#file')"), "speedscope to start")
    browser.find("#file").send_keys(str(path))
    wait_until(lambda: "pyperfd" in browser.driver.title, "speedscope to load the file")
    browser.type("3")
    return wait_until(lambda: "Symbol Name" in browser.text("body") and browser.text("body"), "the table")


@pytest.mark.conda
def test_speedscope_opens_it_at_the_busiest_process(browser, shapes):
    text = open_in_speedscope(browser, shapes.speedscope)
    assert f"process {shapes.pid}:" in text
    parent = shapes.profile.where(lambda stack: stack.pid == shapes.pid)
    leaf, count = parent.counts_by(lambda stack: stack.frames[-1].text).most_common(1)[0]
    own_share = re.search(r"\(([\d.]+)%\)\s+" + re.escape(leaf), text)[1]
    assert float(own_share) == pytest.approx(100 * count / parent.total, abs=0.51)

    profiles = json.loads(shapes.speedscope.read_text())["profiles"]
    assert sum(sum(each["weights"]) for each in profiles) == shapes.profile.total * (10**9 // 999)


@pytest.mark.conda
def test_speedscope_opens_odd_names(browser, launcher, helpers):
    text = open_in_speedscope(browser, make_up(launcher, helpers, "speedscope", "random", 5)[0])
    assert "</script>" in text


@pytest.mark.conda
def test_speedscope_opens_a_trace(browser, pyperfd, python, tmp_path):
    pyperfd.run("-F", 999, "-o", "pyperfd.chrometrace.json", "--", python, SPIN, 0.1)
    assert "inner (" in open_in_speedscope(browser, tmp_path / "pyperfd.chrometrace.json")
