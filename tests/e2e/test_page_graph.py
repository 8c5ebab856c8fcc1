"""The page's flame graph: zoom, toggles, keyboard, links, and windows of all sizes."""

import re

import pytest
from harness import wait_until
from selenium.webdriver.common.keys import Keys
from viewers.browser import about
from viewers.described import SHOP, marker, native, profile, python, sample
from viewers.recording import make_up

pytestmark = pytest.mark.untimed

TOGGLES = "[...document.querySelectorAll('.segments input:checked')].map((each) => each.id)"
SCROLLED = "document.getElementById('scroller').scrollTop"
DEEP = [python(f"step{depth}", depth + 1) for depth in range(3000)]


@pytest.fixture
def page(show):
    return show(SHOP)


def selected(page):
    """What a screen reader says of the frame that has the focus."""
    return page.evaluate(
        "document.getElementById(document.activeElement.getAttribute('aria-activedescendant')).ariaLabel"
    )


def test_shares_and_the_legend_follow_the_zoom(page):
    assert page.texts("#legend span") == ["Python 65.0%", "native 10.0%", "kernel 15.0%", "waiting 10.0%"]
    page.zoom("limit")
    assert page.box("limit").share == about(1) and "save" not in page.names()
    assert page.texts("#legend span") == ["Python 100.0%"]
    assert page.text("#details") == "limit tones.py:52 9.00 s, 45.0% of all"
    assert "8.00 s, 88.9% of the zoom, 40.0% of all" in page.point_at(page.box("soften"))
    page.click("#chips button", "zoom")
    assert page.box("limit").share == about(0.45)


def test_python_only_keeps_native_threads(page):
    legend = page.texts("#legend span")
    page.toggle("Python only")
    assert page.box("[native code]").share == about(0.1)
    assert "deflate" not in page.names() and page.texts("#legend span") == legend
    page.zoom("[native code]")
    assert page.texts("#legend span") == ["native 100.0%"]


def test_folding_keeps_where_each_library_is_entered(page):
    page.toggle("Fold libraries")
    page.zoom("save")
    assert page.names()[3:] == ["save", "savez", "deflate", "vfs_write"]


@pytest.mark.parametrize("toggle", ["Lines", "Python only", "Fold libraries"])
@pytest.mark.parametrize("name, amount", [("soften", "[89].00 s"), ("vfs_write", "3.00 s")])
def test_a_toggle_keeps_the_zoom(page, toggle, name, amount):
    page.zoom(name)
    details = page.text("#details")
    page.toggle(toggle)
    assert re.search(amount, page.text("#details"))
    page.toggle(toggle)
    assert page.text("#details") == details


def test_a_zoom_outlives_the_return_of_hidden_frames(page):
    """Without lines, main() is one frame, and its widest line is not the one that leads to save()."""
    for toggle in "Lines", "Python only", "Fold libraries":
        page.toggle(toggle)
    page.group("program")
    page.zoom("savez")
    for toggle in "Lines", "Python only", "Fold libraries":
        page.toggle(toggle)
    page.group("thread name")
    assert page.text("#details").startswith("savez npyio.py:10 3.00 s")


def test_a_zoom_without_samples_keeps_its_chip_and_says_so(page):
    page.zoom("save")
    page.drag("#lanes", 0, 0.3)
    assert page.texts("#chips button")[-1] == "zoom save (tones.py:57)"
    assert page.text("#chips .note") == "The zoom has no samples here, so the page shows shop (2 processes)."
    page.click("#chips button", "time")
    assert page.texts("#chips .note") == [] and page.box("save").share == about(1)


def test_a_zoom_that_lines_divide_says_so(show):
    page = show(SHOP, "lines=0")
    page.zoom("soften")
    assert page.texts("#chips .note") == []
    page.toggle("Lines")
    assert "this is one part" in page.text("#chips .note")


def test_the_inverted_graph_is_of_the_zoom(page):
    page.zoom("limit")
    page.toggle("Inverted")
    assert page.names(depth=1) == ["soften", "soften"]
    page.zoom("soften")
    assert page.names() == ["all", "soften", "ufunc_loop", "limit", "main"]
    page.escape()
    page.escape()
    assert page.box("send").depth == 1


def test_a_change_never_leaves_a_blank_page(show):
    frames = [native(f"inner{depth}", "/lib/libdeep.so") for depth in range(200)]
    page = show(profile([sample([python("main", 1), *frames], 1), sample(DEEP[:90], 1)]))
    for toggle in "Python only", "Inverted", "Inverted":
        page.evaluate(f"{SCROLLED} = 1e6")
        page.toggle(toggle)
        assert page.evaluate(SCROLLED) == 0 and page.box("all").y > 0


def test_the_tip_follows_a_scroll(show):
    page = show(profile([sample(DEEP, 1)]))
    assert page.point_at(page.box("step5")).startswith("step5\n")
    page.evaluate(f"{SCROLLED} = 21 * 2900")
    page.wait_for_text("#tip", "step2905 ")
    assert 0 < page.box("step2905").y < 800 and len(page.boxes()) < 100


def test_the_keyboard_selects_and_zooms(page):
    page.type(Keys.DOWN)
    assert selected(page) == "shop (2 processes), 16.0 s, 80.0%"
    page.type(Keys.DOWN, Keys.RIGHT, Keys.DOWN)
    assert selected(page) == "save (tones.py:57), 3.00 s, 15.0%"
    page.type(Keys.LEFT)
    assert selected(page).startswith("limit") and page.text("#details").startswith("limit")
    page.type(Keys.ENTER, Keys.DOWN, Keys.DOWN)
    assert page.box("limit").share == about(1) and selected(page).startswith("soften (tones.py:46)")
    page.type(Keys.BACKSPACE, Keys.BACKSPACE)
    assert page.box("limit").share == about(9 / 16) and selected(page).startswith("soften")
    page.type("c")
    assert page.text("#function h2") == "soften tones.py"
    page.type(Keys.LEFT)
    page.type("s")
    assert page.text("#source-body .chosen .number") == "46"


def test_the_keyboard_reaches_a_frame_too_narrow_to_see(show):
    page = show(profile([sample([python("wide", 1)], 100), sample([python("narrow", 2)], 0.001)]))
    page.type(Keys.DOWN)
    page.type(Keys.DOWN, Keys.RIGHT)
    assert selected(page).startswith("narrow (tones.py:2), 1.00 ms, <0.1%")
    page.type(Keys.ENTER)
    assert page.box("narrow").share == about(1)


def test_a_screen_reader_gets_a_tree_and_named_controls(page):
    nodes = page.driver.execute_cdp_cmd("Accessibility.getFullAXTree", {})["nodes"]
    heard = [(node["role"]["value"], node["name"]["value"]) for node in nodes if not node["ignored"]]
    assert ("tree", "Flame graph") in heard and ("treeitem", "limit (tones.py:52), 9.00 s, 45.0%") in heard
    controls = [name for role, name in heard if role in ("button", "checkbox", "searchbox", "slider", "tab")]
    assert len(controls) > 15 and all(controls)
    depths = [box.depth for box in page.boxes()]
    assert page.names()[:5] == ["all", "shop", "main", "limit", "ufunc_loop"]
    assert all(later <= earlier + 1 for earlier, later in zip(depths, depths[1:], strict=False))


def test_escape_undoes_one_thing(page):
    page.drag("#lanes", 0, 0.5)
    page.zoom("limit")
    page.search("soften")
    page.escape()
    assert page.text("#matched") == "" and len(page.texts("#chips button")) == 2
    page.search("soften")
    page.find("#graph").send_keys(Keys.ESCAPE)
    assert "matched" in page.text("#matched") and "send" in page.names()
    page.escape()
    assert page.text("#matched") == "" and len(page.texts("#chips button")) == 1
    page.escape()
    assert page.texts("#chips button") == []


def look_of(page):
    search = page.find("#search").get_property("value")
    return (
        page.evaluate(TOGGLES),
        search,
        page.text("body") + str(page.texts("[data-tab=functions] [aria-sort]")),
        [box[:4] for box in page.boxes()],
    )


def test_reload_links_and_back_restore_the_view(page):
    steps = [
        lambda: page.toggle("Python only"),
        lambda: page.filter("program", "shop"),
        lambda: page.group("process"),
        lambda: page.drag("#lanes", 0.1, 0.9),
        lambda: page.zoom("limit"),
        lambda: page.toggle("Inverted"),
        lambda: page.search("soften (tones.py:46)"),
        lambda: page.click("#functions-tab"),
        lambda: page.click("#table-head button", "Total"),
    ]

    def look():
        page.mouse("mouseMoved", 1, 1)  # no tip
        return look_of(page)[: 3 if page.find("#functions").is_displayed() else 4]

    looks = [look()]
    for step in steps:
        step()
        looks.append(look())
        assert looks[-1] != looks[-2]
    link = page.driver.current_url
    page.driver.refresh()
    for expected in reversed(looks[1:]):
        assert look() == expected
        page.driver.back()
    assert look() == looks[0]
    page.open(link)
    assert look() == looks[-1]


def test_coming_back_from_another_page_restores_controls_and_graph(page):
    page.toggle("Inverted")
    page.type("/")
    page.type("soften", Keys.ENTER)
    wait_until(lambda: "select=" in page.driver.current_url, "the address")
    before = look_of(page)
    page.driver.get("about:blank")
    page.driver.back()
    assert look_of(page) == before


def test_a_damaged_link_shows_the_profile(show):
    junk = "tab=x&zoom=..-.p&izoom=%&select=g.n-9&time=9_1&span=1e9_x&group=a,,b&only=x&sort=-&fn=1&line=%00"
    assert show(SHOP, junk).box("limit").share == about(0.45)


@pytest.mark.parametrize("width", [320, 500, 640, 900])
def test_a_narrow_window_loses_nothing(browser, show, width):
    long = python("a_function_with_a_very_long_name_" * 6, 7, "/" + "folder/" * 30 + "x" * 90 + ".py")
    browser.emulate(width=width)
    page = show({**SHOP, "gil": True, "samples": [*SHOP["samples"], sample([long], 20, at=0, pid=9)]})
    page.zoom(long["name"])
    page.search("a_function")
    outside = """[...document.querySelectorAll("header *, nav > *, #limits *, main > *, footer *, [popover]")]
        .filter((each) => each.getBoundingClientRect().right > innerWidth && !each.closest(".title > *"))
        .map((each) => each.outerHTML)"""
    assert page.text("#details .figures").startswith("20.0 s, 50.0% of all")
    for control in "#flames-tab", "#functions-tab", "#source-tab", "#filter-button", "#help-button":
        page.click(control)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(outside) == []


def test_the_header_says_what_the_profile_is(browser, show):
    browser.emulate(zone="Asia/Kolkata")
    page = show({**SHOP, "gil": True})
    moment = "2023-11-15 03:43:20 GMT+5:30"
    assert page.text("#about") == f"20.0 s of wall-clock time in 10 s · {moment} only while holding the GIL"
    page.filter("process", "300:")
    assert page.text("#about").startswith("4.00 s of 20.0 s of wall-clock time")
    assert "GIL" not in show(SHOP).text("#about")
    assert show({**SHOP, "thinned": True}).text("#about").endswith("rare stacks are estimates")


def test_bytes_and_plain_counts(show):
    page = show(profile([sample([python("load", 3)], 1.5), sample([marker("[before]")], 0.5)], "memory"))
    assert page.text("#about").startswith("2.00 GB of resident memory · 2023")
    assert page.box("load").spoken == "load (tones.py:3), 1.50 GB, 75.0%, self 1.50 GB"
    page = show(profile([sample([native("main.work", "")], 1234e-9, pid=0, process="")], unit="count"))
    assert page.text("#about") == "1,234 of things" and page.names() == ["all", "main.work"]


def test_dark_follows_the_system_at_once(page):
    light = page.box("limit").colour
    page.emulate(scheme="dark")
    wait_until(lambda: page.box("limit").colour != light, "the dark colours")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 24, 29)"


def test_an_empty_profile(browser, launcher, helpers):
    browser.open(make_up(launcher, helpers, "html", "large", 0)[0])
    assert browser.text("#details") == "No samples" and browser.text("main") == "This profile has no samples."


def test_a_hundred_thousand_stacks_and_a_full_timeline(browser, launcher, helpers):
    page = browser.open(make_up(launcher, helpers, "html", "timed", 100000)[0])
    assert "100,000 samples" in page.text("#details")
    assert page.texts("#lane-names button")[-1] == "37 others"
    assert page.search("level39_b") == "25.0% matched"
    page.search("level59_a")
    page.type(Keys.ENTER)
    assert page.text("#position") == "1 of 100,000" and " 1 sample," in page.text("#details")
    assert page.evaluate("document.querySelectorAll('*').length") < 2000
    page.click("#chips button", "zoom")
    page.toggle("Inverted")
    page.zoom("level55_b")
    assert f"{100000 - 4**8:,} samples" in page.text("#details")
    page.drag("#lanes", 0, 0.5)
    assert "level55_a" in page.names() and "level55_b" not in page.names()
    page.click("#functions-tab")
    assert page.texts("#table-body th") == ["level59_a app.py"]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_graph_and_the_table_of_a_random_profile_agree(browser, launcher, helpers, seed):
    path, total = make_up(launcher, helpers, "html", "random", seed)
    page = browser.open(path)
    figure, unit = page.text("#details .figures").split(",")[0].split()
    assert float(figure) * {"s": 1e9, "ms": 1e6}[unit] == pytest.approx(total, rel=0.005)
    for toggles in "", "&python=1", "&python=1&fold=1":
        page.open(path, f"inverted=1&lines=0{toggles}")
        leaves = [100 * box.share for box in page.boxes() if box.depth == 1]
        page.click("#functions-tab")
        shares = [float(text.strip("<%")) for text in page.texts("#table-body .self .share")]
        assert sum(shares) == pytest.approx(100, abs=0.1 * len(shares))
        assert leaves and leaves == pytest.approx(shares[: len(leaves)], abs=0.25)
