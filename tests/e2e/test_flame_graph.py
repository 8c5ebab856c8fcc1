"""The page of real recordings, opened in headless Chromium. The other test_page_*.py use made-up profiles."""

import colorsys
import itertools
import re

import pytest
from harness import TARGETS, has, line_of
from viewers.browser import about
from viewers.recording import SHAPES, Recording


@pytest.fixture(scope="module")
def shapes(module_pyperfd, system_python):
    return Recording(module_pyperfd, system_python)


@pytest.fixture
def page(browser, shapes):
    return browser.open(shapes.html)


def samples_in(text):
    return int(re.search(r"([\d,]+) samples?\b", text)[1].replace(",", ""))


def test_widths_and_tips_agree_with_the_folded_stacks(page, shapes):
    assert samples_in(page.text("#details")) == shapes.profile.total
    for function in ("in_child", "in_zlib", "in_kernel"):
        box = page.box(function)
        place = shapes.profile.under(function).counts_by(lambda stack: stack.frame(function).line)
        line, count = place.most_common(1)[0]
        assert box.share == about(count / shapes.profile.total)
        name, where, *_, amount = page.point_at(box).split("\n")
        assert (name, where, samples_in(amount)) == (function, f"{SHAPES}:{line}", count)


def test_it_needs_nothing_but_itself(page, shapes):
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0
    assert not re.search(r"https?:|\b(src|href)=|url\(|@import", shapes.html.read_text())


def test_search(page, shapes):
    plain = page.box("in_zlib").colour
    share = shapes.profile.share(has("in_zlib")) + shapes.profile.share(has("in_child"))
    assert float(page.search("^IN_(zlib|child)$").split("%")[0]) == pytest.approx(100 * share, abs=0.051)
    assert page.box("in_zlib").colour == page.box("in_child").colour != plain
    assert page.box("in_kernel").colour != page.box("in_zlib").colour


def test_inverted_starts_from_own_time(page, shapes):
    page.toggle("Lines")
    page.toggle("Inverted")
    own = shapes.profile.counts_by(lambda stack: stack.frames[-1].name)
    leaves = [box for box in page.boxes() if box.depth == 1]
    assert leaves[0].share == about(max(own.values()) / shapes.profile.total)
    (burn,) = [box for box in leaves if box.name == "burn"]
    assert burn.share == about(own["burn"] / shapes.profile.total)
    page.click_at(burn.x, burn.y)
    assert {box.name for box in page.boxes() if box.depth == 2} == {"in_python", "in_child"}


def test_lines_and_python_only(page, shapes):
    page.toggle("Python only")
    assert {box.kind for box in page.boxes()} <= {"group", "python", "marker", "native"}
    assert {box.name for box in page.boxes() if box.kind == "native"} <= {"[native code]"}
    tips = [page.point_at(box) for box in page.boxes() if box.name == "in_python"]
    for tip, text in zip(tips, ["# the first hot line", "# the second hot line"], strict=False):
        assert f":{line_of(SHAPES, text)}\n" in tip
    assert len(tips) >= 2
    page.toggle("Lines")
    assert page.box("in_python").share == about(shapes.profile.share(has("in_python")))


def test_process_filter(page, shapes):
    (child,) = shapes.profile.under("in_child").pids
    page.filter("process", f"{child}:")
    assert samples_in(page.text("#details")) == shapes.profile.count(lambda stack: stack.pid == child)
    assert page.box("in_child").share > 0.8
    assert "in_zlib" not in [box.name for box in page.boxes()]


def test_each_kind_of_frame_has_its_own_colour(browser, pyperfd, python, tmp_path):
    pyperfd.run("--mode", "wall", "-F", 499, "-o", "wall.html", "--", python, SHAPES, 0.1)
    browser.emulate(width=2400, height=1600)
    browser.open(tmp_path / "wall.html")
    names = {"Python": "in_zlib", "native": "deflate", "kernel": "vfs_read", "waiting": "[sleep]"}
    hues = [360 * colorsys.rgb_to_hls(*browser.box(name).colour)[0] for name in names.values()]
    assert all(25 < abs(a - b) < 335 for a, b in itertools.combinations(hues, 2)), hues
    assert all(kind in browser.text("#legend") for kind in names)
    browser.click("#source-tab")
    browser.choose("#file", SHAPES.name)
    assert any("# the first hot line" in row for row in browser.texts("#source-body tr:not(.cold)"))


def test_names_stay_text(browser, pyperfd, python, launcher, tmp_path):
    target = launcher.start_ready([python, TARGETS / "markup_names.py", 0.1])
    process = pyperfd.start("--pid", target.pid, "-F", 999, "--threads", "-o", "odd.html")
    target.release()
    process.wait()
    names = target.facts
    browser.open(tmp_path / "odd.html")
    tip = browser.point_at(browser.box(names["function"].replace("\033", "\\x1b").replace("\a", "\\x07")))
    assert tip.startswith("</script><script>owned = 1</script>") and "<img src=x" in tip
    assert "\\u202e函数.py" in tip
    assert any("<b>" in name for name in browser.names(depth=1))
    assert any(name.startswith("\\x1b[2J") for name in browser.texts("#lane-names button"))
    assert browser.evaluate("[window.owned, document.scripts.length]") == [None, 2]
    assert browser.evaluate("document.querySelectorAll('img, b:empty, main b').length") == 0


NAPS = """
import concurrent.futures, threading, time
pool = concurrent.futures.ThreadPoolExecutor()
pool.submit(int)  # its worker is idle however busy the machine is
def loop(rounds, nap, work):
    for _ in range(rounds):
        time.sleep(nap)
        sum(range(work))
plans = [(20, 0.005, 10**6), (1, 0.6, 0), (1, 0.6, 0)]
threads = [threading.Thread(target=loop, args=plan) for plan in plans]
[thread.start() for thread in threads], [thread.join() for thread in threads]
"""


def test_the_hottest_lines_are_those_of_the_terminal(pyperfd, system_python, browser, tmp_path):
    (tmp_path / "naps.py").write_text(NAPS)
    stderr = pyperfd.run("record", "--mode", "wall", "-o", "naps.html", "--", system_python, "naps.py").stderr
    rows = re.findall(r"^ *([\d.]+%) +[\d.]+ m?s +(\S+) \((naps.py:\d+)\)", stderr, re.MULTILINE)
    assert "Set aside" in stderr and len(rows) >= 2
    page = browser.open(tmp_path / "naps.html")
    shown = dict(zip(page.texts("#hot-list .title"), page.texts("#hot-list .figure"), strict=True))
    for share, name, place in rows:
        assert float(shown[f"{name} {place}"].strip("<%")) == pytest.approx(float(share[:-1]), abs=0.11)
