"""The page beyond its graph: own lines, table, source, filters, groups, timeline and comparison."""

import colorsys
import os
import re

import pytest
from harness.made_pprof import MS, At, write
from selenium.webdriver.common.keys import Keys
from viewers.browser import about
from viewers.described import FETCH, SHOP, marker, native, profile, python, sample

pytestmark = pytest.mark.untimed


@pytest.fixture
def page(show):
    return show(SHOP)


def seconds_shown(page):
    return float(page.text("#about").split(" s ")[0])


def test_the_first_screen_has_the_users_own_lines(page):
    rows = page.texts("#hot-list li")
    assert rows[:3] == [
        "soften tones.py:46 40.0% return x / (1 + abs(x)) 8.00 s, mostly Python",
        "send mail.py:5 20.0% 4.00 s, mostly Python",
        "save tones.py:57 15.0% np.savez(path, tones) 3.00 s, mostly savez (numpy)",
    ]
    assert "fetch tones.py:70 10.0% 2.00 s, mostly [lock wait]" in rows
    assert any(row.startswith("[native libopenblas] 10.0%") for row in rows)
    page.click("#hot-list button", "save")
    assert page.text("#matched") == "15.0% matched" and ", match," in page.box("save").spoken
    page.click("#hot-list button", "[native")
    assert page.text("#matched") == "10.0% matched"


def test_idle_threads_are_set_aside_from_the_lines(show):
    pool = python(
        "_worker", 81, "/usr/lib/python3.11/concurrent/futures/thread.py", "concurrent.futures.thread"
    )
    idle = sample([pool, marker("[lock wait]")], 9, at=0, tid=101, thread="pool", wait="lock")
    page = show(profile([sample([python("work", 1)], 1, at=0), idle]))
    assert page.texts("#hot-list .name") == ["work"]
    assert page.texts("#hot-list .figure") == ["100.0%"]
    assert page.text("#hot-note") == "Idle threads, with 90.0%, are left out."


def test_of_two_threads_at_one_line_only_the_resting_one_is_set_aside(show):
    nap = [python("loop", 4), marker("[sleep]")]
    samples = [sample([python("loop", 5)], 6, at=0), sample(nap, 4, at=6, wait="sleep")]
    page = show(profile([*samples, sample(nap, 10, at=0, tid=101, thread="beat", wait="sleep")]))
    assert page.texts("#hot-list .figure") == ["60.0%", "40.0%"]
    page.click("#lane-names button", "MainThread")
    assert page.texts("#hot-list .figure") == ["60.0%", "40.0%"] and page.text("#hot-note") == ""


def test_a_library_row_matches_only_what_is_charged_to_it(show):
    serve = python("serve", 1, "/usr/lib/python3/dist-packages/uvicorn/server.py", "uvicorn.server")
    parse = {**serve, "name": "parse"}
    page = show(
        profile(
            [sample([serve, python("view", 2)], 7), sample([serve, parse], 2), sample([marker("[lost]")], 1)]
        )
    )
    assert page.texts("#hot-list li")[-1] == "[lost] 10.0% 1.00 s"
    page.click("#hot-list button", "[library uvicorn]")
    assert page.text("#matched") == "20.0% matched"
    assert [box.name for box in page.boxes() if ", match," in box.spoken] == ["parse"]


def test_lines_of_files_of_one_name_are_told_apart(show):
    files = {"/srv/a/views.py": 3, "/srv/b/views.py": 1}
    page = show(profile([sample([python("run", 4, file)], seconds) for file, seconds in files.items()]))
    assert page.texts("#hot-list .title") == ["run a/views.py:4", "run b/views.py:4"]
    page.click("#hot-list button", "run b")
    assert page.text("#matched") == "25.0% matched" and len(page.texts("#hot-list [aria-pressed=true]")) == 1
    assert page.search("run (views.py:4)") == "100.0% matched"


def test_the_table_sorts_and_follows_search_and_zoom(page):
    page.click("#functions-tab")
    assert page.texts("#table-body tr")[:2] == [
        "9.00 s45.0% 9.00 s45.0% soften tones.py",
        "4.00 s20.0% 4.00 s20.0% send mail.py",
    ]
    page.click("#table-head button", "Total")
    assert page.texts("#table-body tr")[0] == "14.0 s70.0% main tones.py"
    page.type(Keys.ENTER)
    assert page.texts("#table-body .name")[-1] == "main"
    page.click("#table-head button", "Function")
    names = page.texts("#table-body .name")
    assert names[2:] == sorted(names[2:]) and len(names) == 15
    page.search("tones.py:46")
    assert page.texts("#table-body .name") == ["soften"]
    page.escape()
    page.click("#flames-tab")
    page.zoom("limit")
    page.click("#functions-tab")
    assert page.texts("#table-body .name") == ["limit", "main", "soften", "ufunc_loop"]


def test_callers_and_callees_count_recursion_once(show):
    walk, leaf = python("walk", 2), python("leaf", 9)
    samples = [sample([python("a", 1), walk, walk, walk, leaf], 6), sample([python("b", 1), walk], 4)]
    page = show(profile(samples), "tab=functions")
    page.find("#table-body .chosen button").send_keys(Keys.DOWN)
    page.type(Keys.ENTER)
    assert page.text("#function .note") == "10.0 s, self 4.00 s"
    assert sorted(page.texts("#callers li")) == [
        "a tones.py 60.0%",
        "b tones.py 40.0%",
        "walk tones.py 60.0%",
    ]
    assert sorted(page.texts("#callees li")) == ["leaf tones.py 60.0%", "walk tones.py 60.0%"]
    page.click("#callers button", "b")
    assert page.texts("#callers li") == ["None"] and page.text("#table-body .chosen .name") == "b"


def test_a_file_that_may_not_be_what_ran_is_marked(pyperfd, browser, tmp_path):
    for name, time in (("newer.py", 2000), ("sound.py", 0)):
        (tmp_path / name).write_text("def f():\n    pass\n")
        os.utime(tmp_path / name, (time, time))
    values = {"newer.py": 3, "sound.py": 2, "gone.py": 1}
    samples = [([At("f", str(tmp_path / name), 2, 1)], value * MS) for name, value in values.items()]
    pyperfd.run("report", write(tmp_path / "profile", samples, start=1000 * 10**9), "-o", "page.html")
    page = browser.open(tmp_path / "page.html")

    newer = "newer.py was written after the recording, so its lines may have moved."
    assert page.text("#hot-flaw") == f"{newer} Source has notes on other files too."
    assert len(page.texts("#hot-list code")) == 2 and len(page.texts("#hot-list code.doubtful")) == 1
    page.click("#source-tab")
    for row, flaw in enumerate((newer, "", "gone.py is not shown: it is missing."), 1):
        page.click(f"#hot-list li:nth-child({row}) button")
        assert page.text("#source-flaw") == flaw


def test_the_source_has_each_lines_time(page):
    page.click("#source-tab")
    cells = (
        "[...document.querySelectorAll('#source tr')].map((row) => [...row.cells].map((c) => c.textContent))"
    )
    rows = {row[-2]: row for row in page.evaluate(cells)}
    assert rows["Line"] == ["Total", "This line", "Python", "native", "waiting", "Line", "Source"]
    assert rows["45"] == ["", "", "", "", "", "45", "    # <b>gently</b>"]
    assert rows["46"] == ["8.00 s", "8.00 s40.0%", "8.00 s", "", "", "46", "    return x / (1 + abs(x))"]
    assert rows["57"][:5] == ["3.00 s", "3.00 s15.0%", "", "3.00 s", ""]
    assert rows["65"][:2] == ["9.00 s", ""] and rows["70"][4] == "2.00 s"
    page.click("#hot-list button", "send")
    assert page.texts("#source-body .number") == ["5"] and "does not hold" in page.text("#source-note")
    page.choose("#file", "npyio.py")
    assert page.texts("#source-body tr") == ["3.00 s 10 in savez"]


def test_workers_are_merged_until_the_user_groups_otherwise(page):
    assert page.names(depth=1) == ["shop", "mailer"] and page.box("soften").share == about(0.4)
    page.group("program", "process", "thread name")
    assert page.names(depth=1) == ["100:shop", "200:shop", "300:mailer"] and "blas" in page.names(depth=2)
    page.group("process", "thread name", "endpoint", "task")
    assert page.names(depth=1) == ["[no endpoint]", "endpoint=GET /tones", "endpoint=GET /rates"]
    assert page.box("fetcher").share == about(0.1)


def test_the_workers_of_a_service_are_merged_whatever_their_names(show):
    service = {"process_labels": {"service_name": "api"}}
    page = show(
        profile([{**sample(FETCH, 1, pid=pid, process=f"worker-{pid}"), **service} for pid in (1, 2)])
    )
    assert [box.spoken for box in page.boxes() if box.depth == 1] == ["api (2 processes), 2.00 s, 100.0%"]


def test_filters_add_up_within_a_dimension_and_narrow_across(page):
    page.filter("process", "100:")
    page.filter("process", "200:")
    assert seconds_shown(page) == 16
    page.filter("thread name", "MainThread")
    page.filter("endpoint", "[no endpoint]")
    assert seconds_shown(page) == 8
    page.click("#chips button", "endpoint")
    page.filter("task", "fetcher")
    assert seconds_shown(page) == 2
    page.click("#lane-names button", "MainThread 100")
    page.click("#chips button", "task")
    assert seconds_shown(page) == 10


def test_a_filter_that_leaves_nothing_says_so(show):
    page = show(SHOP, "only=label%3Atenant%3Dacme")
    assert page.text("main") == "The filters leave no samples."
    page.click("#chips button")
    assert page.box("limit").share == about(0.45)


def test_one_of_very_many_values_is_found_by_typing(show):
    page = show(profile([sample([python(f"f{n}", 1)], 1, trace_id=f"{n:032x}") for n in range(3000)]))
    page.click("#filter-button")
    assert len(page.texts("#values label")) == 100 and "2,900 more" in page.text("#values")
    page.find("#narrow").send_keys("0abc", Keys.TAB)
    page.type(" ")
    assert page.names(depth=2) == [f"f{0xABC}"]


def test_a_range_of_the_timeline_filters_the_graph(page):
    assert page.texts("#lane-names button") == [
        "MainThread 100",
        "MainThread 200",
        "MainThread 300",
        "blas 101",
    ]
    page.drag("#lanes", 0.5, 0.7)
    start, end = map(float, re.findall(r"[\d.]+", page.text("#chips")))
    assert (start, end) == pytest.approx((5, 7), abs=0.02)
    assert seconds_shown(page) == pytest.approx(4, abs=0.05)
    assert page.box("save").share == pytest.approx(0.5, abs=0.01) and "fetch" not in page.names()
    page.find("#lanes").click()
    assert seconds_shown(page) == 20


def test_the_timeline_by_keyboard(page):
    page.find("#lanes").send_keys(Keys.RIGHT)
    page.type(Keys.SHIFT, Keys.RIGHT * 4)
    page.type(Keys.RIGHT * 20)
    assert page.find("#lanes").get_attribute("aria-valuetext") == "4.0 s to 5.0 s"
    assert seconds_shown(page) == 2 and page.box("soften").spoken.startswith("soften (tones.py:460), 1.00 s")
    page.type("+")
    assert page.texts("#offsets span")[:2] == ["4.0 s", "4.1 s"]
    page.type("--", Keys.ESCAPE)
    assert page.texts("#offsets span")[0] == "0 s" and seconds_shown(page) == 20


def test_the_timeline_shows_when_a_match_ran(page):
    swatch = page.evaluate("document.querySelector('#legend i').style.background")
    page.search("send")
    columns = page.columns_in("#lane-canvas", [int(part) for part in re.findall(r"\d+", swatch)])
    assert (columns[0], columns[-1]) == pytest.approx((0.2, 0.6), abs=0.005)


def release(shift, **seconds):
    file = "/srv/app.py"
    stacks = {name: [python("main", 1 + shift, file), python(name, 9 + shift, file)] for name in seconds}
    return [sample(stacks[name], seconds[name], pid=100 + shift) for name in seconds]


@pytest.fixture
def comparison(show):
    """In the later release the lines have moved."""
    before = profile(release(0, grew=2, shrank=4, same=3, gone=1), seconds=10)
    return show(profile(release(7, grew=8, shrank=1, same=3, new=2), seconds=20, before=before))


def test_a_comparison_shows_what_grew_and_what_shrank(comparison):
    page = comparison
    assert page.text("#about").startswith("wall-clock time: 10.0 s → 14.0 s, +4.00 s (+40.0%)")
    assert {box.name: box.spoken.split(", ")[-1] for box in page.boxes() if box.depth == 2} == {
        "grew": "+6.00 s (+300.0%)",
        "shrank": "−3.00 s (−75.0%)",
        "same": "0 s (the same)",
        "new": "+2.00 s (new)",
        "gone": "−1.00 s (gone)",
    }
    tones = {box.name: colorsys.rgb_to_hsv(*box.colour) for box in page.boxes()}
    assert tones["grew"][0] < 0.1 and 0.5 < tones["shrank"][0] < 0.7 and tones["same"][1] < 0.05
    assert page.texts("#hot-list .name") == ["grew", "shrank", "new", "gone", "same"]
    page.click("#functions-tab")
    assert page.texts("#table-body tr")[0] == "+6.00 s+300.0% +6.00 s+300.0% 2.00 s 8.00 s grew app.py"


def test_a_comparison_of_unequal_profiles(comparison):
    comparison.choose("#scale", "Per second")
    assert "6.00 s → 3.00 s" in comparison.box("same").spoken and "scaled by 2.00" in comparison.text(
        "#about"
    )
    comparison.choose("#scale", "By share")
    assert "4.20 s → 3.00 s" in comparison.box("same").spoken


def test_hostile_names_stay_text_everywhere(show):
    markup = "<img src=x onerror=owned=1></script><!--\"'=&#,%\n"
    frames = [python(markup, 1, markup, markup), marker(f"[task {markup}]"), native("__proto__", markup)]
    odd = sample(frames, 1, at=0, process=markup, thread=markup, **{markup: markup, "__proto__": "x"})
    source = [{"file": markup, "line": 1, "text": markup}]
    page = show(profile([odd, sample([python("constructor", 1)], 1, at=0)], sources=source))
    shown = markup.replace("\n", "\\x0a")
    page.filter(shown, shown)
    page.group(shown, "task", "__proto__")
    page.zoom("__proto__")
    page.driver.refresh()
    assert page.names()[1:5] == [shown, f"{shown}={shown}", shown, "__proto__=x"]
    assert page.search(shown) == "100.0% matched"
    for tab in "#functions-tab", "#source-tab":
        page.click(tab)
        assert shown in page.text("main")
    assert page.evaluate("[window.owned, document.scripts.length, document.images.length]") == [None, 2, 0]


def test_the_policy_stops_a_script_that_got_in(page):
    page.evaluate("document.body.appendChild(document.createElement('script')).append('window.owned = 1')")
    assert page.evaluate("window.owned") is None
    assert any("Content Security Policy" in error for error in page.errors())


def test_a_diff_follows_a_moved_folder_and_keeps_files_of_one_name_apart(pyperfd, browser, tmp_path):
    for folder, values in ("v1", {"a": 300, "b": 100}), ("v2", {"a": 100, "b": 300}):
        files = {f"/srv/{folder}/app/{part}/views.py": value for part, value in values.items()}
        write(tmp_path / folder, [([At("run", file, 4, 1)], value * MS) for file, value in files.items()])
    pyperfd.run("diff", "v1", "v2", "-o", "diff.html")
    assert sorted(box.spoken for box in browser.open(tmp_path / "diff.html").boxes()[1:]) == [
        "run (a/views.py), 300 ms → 100 ms, −200 ms (−66.7%)",
        "run (b/views.py), 100 ms → 300 ms, +200 ms (+200.0%)",
    ]


def test_a_thread_that_is_renamed_keeps_its_lane(show):
    names = ["Thread-1", "indexer"]
    page = show(profile([sample(FETCH, 1, at=at, tid=7, thread=name) for at, name in enumerate(names)]))
    assert page.texts("#lane-names button") == ["indexer 7"]
    page.click("#lane-names button")
    assert seconds_shown(page) == 2


def test_a_comparison_gives_both_durations_and_names_a_gap(show):
    holed = profile([sample(FETCH, 30, at=0), sample(FETCH, 30, at=270)], seconds=300)
    page = show({**profile([sample(FETCH, 60, at=0)], seconds=60), "before": holed})
    assert " in 5 min (no samples for 4 min) → 60 s" in page.text("#about")


def test_the_end_of_a_long_threads_name_shows(show):
    page = show(profile([sample(FETCH, 1, at=0, tid=4194000, thread="ThreadPoolExecutor-0_12")]))
    lane, start = page.find("#lane-names button"), page.find("#lane-names span")
    assert page.texts("#lane-names button") == ["ThreadPoolExecutor-0_12 4194000"]
    assert start.get_property("scrollWidth") > start.get_property("clientWidth")
    assert lane.get_property("scrollWidth") == lane.get_property("clientWidth")


def test_the_keyboards_focus_outlives_its_control(page):
    page.zoom("limit")
    page.find("#chips button").send_keys(Keys.ENTER)
    assert page.evaluate("document.activeElement.id") == "chips"
    page.click("#functions-tab")
    page.find("#function button").send_keys(Keys.NULL)
    page.evaluate("location.hash += '&sort=total'")
    page.wait_for_text("#function h2", "main")
    page.type(Keys.ENTER)
    assert page.evaluate("document.activeElement.id") == "graph" and page.text("#matched") == "70.0% matched"


def test_a_profile_without_own_code_lists_amounts(show):
    page = show(profile([sample([native("work", "/lib/libx.so")], 6056), sample([native("rest", "")], 1200)]))
    assert page.texts("#hot-list .note") == ["1 h 41 min", "20 min 0 s"]
