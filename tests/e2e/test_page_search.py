"""The page's search."""

import pytest
from selenium.webdriver.common.keys import Keys
from viewers.browser import about
from viewers.described import SHOP, native, profile, python, sample

pytestmark = pytest.mark.untimed


def test_text_means_what_it_says(show):
    page = show(SHOP)
    verdicts = {
        "[network wait]": "No match",
        "[lock wait]": "10.0% matched",
        "[task a|b]": "No match",
        "soften (tones.py:46)": "40.0% matched",
        "soften (/srv/app/tones.py:460)": "5.0% matched",
        "  SOFTEN (tones.py) ": "45.0% matched",
        "tones.py:46": "40.0% matched",
        "tones.soften": "45.0% matched",
        "numpy.lib.npyio.savez": "15.0% matched",
        "savez (numpy)": "15.0% matched",
        "deflate (libz.so.1)": "15.0% matched",
        "vfs_write_[k]": "15.0% matched",
        "process 300:mailer": "20.0% matched",
        "process 300": "20.0% matched",
        "process": "No match",
        "native": "No match",
        "[native libopenblas]": "10.0% matched",
        "send|srv|process": "20.0% matched as a regular expression",
        "srv/app/(mail|post)": "20.0% matched as a regular expression",
        "srv": "No match",
        "/srv/app/mail": "20.0% matched",
        "write": "15.0% matched",
        '"write"': "No match",
        '"vfs_write"': "15.0% matched",
        "s.ften": "No match",
        "operator+(": "No match",
        "^(soften|send)$": "65.0% matched as a regular expression",
        "/s.ften/": "45.0% matched as a regular expression",
        "^often": "No match as a regular expression",
    }
    assert {text: page.search(text) for text in verdicts} == verdicts


def test_a_name_that_looks_like_a_pattern_is_text(show):
    page = show(
        profile([sample([native("f(char const*)", "/a.so")], 1), sample([python("fchar cons", 1)], 3)])
    )
    assert page.search("f(char const*)") == "25.0% matched"


def test_toggles_do_not_change_what_is_matched(show):
    page = show(SHOP, "lines=0&python=1")
    assert page.search("soften (tones.py:46)") == "40.0% matched"
    assert ", match," in page.box("soften").spoken
    assert page.search("deflate") == "15.0% matched, in hidden frames"


def test_the_share_is_of_the_zoom(show):
    page = show(SHOP)
    page.zoom("limit")
    assert page.search("[lock wait]") == "No match in the zoom"
    assert page.search("tones.py:460") == "11.1% of the zoom matched"


def test_a_pathological_pattern_leaves_the_page_alive(show):
    page = show(profile([sample([python("main", 1), native("a" * 60, "/lib/libslow.so.1")], 1)]))
    page.find("#search").send_keys(r"(\w+)+\.so$")
    page.toggle("Inverted")
    assert page.names(depth=1) == ["a" * 60]
    page.wait_for_text("#matched", "takes too long")
    assert page.search("^a+$") == "100.0% matched as a regular expression"


def test_every_match_is_marked_and_reached(show):
    deep = [python(f"step{depth}", 1) for depth in range(200)]
    needle = python("needle", 9)
    page = show(
        profile(
            [
                sample([python("near", 1), needle], 50),
                sample([*deep, needle], 30),
                sample([python("hay", 1)], 20),
                sample([python("tiny", 1), python("below", 1), needle], 0.001),
            ]
        )
    )
    plain = {name: page.box(name).colour for name in ("step0", "hay")}
    page.search("needle")
    assert page.box("step0").colour == plain["step0"] and page.box("hay").colour != plain["hay"]
    assert page.columns_in("#boxes", page.box("needle").colour)[-1] > 0.99

    for position, amount in [
        ("1 of 3", "50.0 s"),
        ("2 of 3", "30.0 s"),
        ("3 of 3", "1.00 ms"),
        ("1 of 3", "50.0 s"),
    ]:
        page.type(Keys.ENTER)
        assert page.text("#position") == position and amount in page.text("#details")
        (box,) = [box for box in page.boxes() if box.name == "needle" and amount in box.spoken]
        assert page.point_at(box).startswith("needle\n")
    page.type(Keys.SHIFT, Keys.ENTER)
    assert page.text("#position") == "3 of 3" and page.box("needle").share == about(1)
